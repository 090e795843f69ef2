"""Write the chart's generated parts, and then the plain manifests that are made from the chart.

With --check, fail if any is out of date.
"""

from typing import Any

import chart_files
import helm
from chart_files import MADE, dump
from generate import ROOT, write

from hostward.api import cluster_api, crds
from hostward.cli.paths import cache_dir

CHART = ROOT / "deploy/chart"
_CHARTS_OWN = ("app.kubernetes.io/part-of", "app.kubernetes.io/instance", "app.kubernetes.io/version")
_SERVER = """\
# The node-state server, for any cluster. It needs no hub.
#   HOSTWARD_IMAGE=REGISTRY/hostward:0.1.0 envsubst < deploy/node-state/server.yaml | kubectl apply -f -
"""
_EVENTS = """\
# Lets the node-state server write Events. Those of a Node are kept in the namespace `default`.
#   kubectl apply -f deploy/node-state/events.yaml
#   kubectl set env -n kube-system deployment/hostward-node-state HOSTWARD_NODE_STATE_EVENTS=true
"""


def into_the_chart() -> dict[str, str]:
    files = chart_files.files((CHART / "Chart.yaml").read_text())
    files["files/alerts.yaml"] = _copy("deploy/monitoring/alerts.yaml")
    return {f"deploy/chart/{name}": text for name, text in files.items()}


def from_the_chart() -> dict[str, str]:
    def node_state(template: str, **values: Any) -> str:
        values = {"hub": {"enabled": False}, "nodeState": {"enabled": True, **values}}
        return dump(_plain(values, f"--show-only=templates/node-state/{template}.yaml"))

    note, server = "# Made by `make generate`, from the chart. Do not edit.\n", node_state("server")
    return {
        "deploy/cluster-api/infrastructure-components.yaml": note + dump(_for_clusterctl()),
        "deploy/node-state/server.yaml": _SERVER + note + server,
        "deploy/node-state/events.yaml": _EVENTS + note + node_state("events", events=True),
        "src/hostward/lab/manifests/node-state.yaml": note + server,
        "src/hostward/lab/manifests/checkpoint.yaml": _copy("examples/checkpoint.yaml"),
    }


def _copy(source: str) -> str:
    return f"# A copy of {source}. {MADE}\n{(ROOT / source).read_text()}"


def _plain(values: dict[str, Any], *flags: str) -> list[dict[str, Any]]:
    """The chart's objects with no trace of Helm, and with a variable for the image."""

    def cleaned(value: Any) -> Any:
        if isinstance(value, list):
            return [cleaned(each) for each in value]
        if not isinstance(value, dict):
            return value
        unwanted = (*_CHARTS_OWN, "helm.sh/resource-policy", "imagePullPolicy")
        kept = {key: cleaned(each) for key, each in value.items() if key not in unwanted}
        kept |= {"image": "${HOSTWARD_IMAGE}"} if "image" in kept else {}
        optional = ("labels", "annotations", "affinity", "args", "imagePullSecrets")
        return {key: each for key, each in kept.items() if each or key not in optional}

    return cleaned(helm.render(cache_dir(), CHART, values, *flags))


def _for_clusterctl() -> list[dict[str, Any]]:
    objects = _plain({"hub": {"replicas": 1, "advertise": "ADVERTISE"}})
    objects = [each for each in objects if each["metadata"]["name"] != "hostward-hub-replicas"]
    objects = [_as_deployment(each) if each["kind"] == "StatefulSet" else each for each in objects]
    objects.sort(key=lambda each: each["kind"] != "Namespace")
    objects[1:1] = map(crds.definition, crds.KINDS)
    for metadata in (each["metadata"] for each in objects):
        metadata["labels"] = {**metadata.get("labels", {}), cluster_api.PROVIDER_LABEL: cluster_api.PROVIDER}
    return objects


def _as_deployment(replicas: dict[str, Any]) -> dict[str, Any]:
    """clusterctl knows only Deployments. So there is one replica with a fixed name, whose old pod ends first."""
    pod = replicas["spec"]["template"]
    pod["metadata"]["labels"] |= {"hostward.dev/replica": "manager"}
    (manager,) = pod["spec"]["containers"]
    del manager["env"]
    manager["args"] = [
        flag.replace("$(POD_NAME)", "manager").replace("ADVERTISE", "${HOSTWARD_ADVERTISE}") for flag in manager["args"]
    ]
    spec = {"replicas": 1, "strategy": {"type": "Recreate"}, "selector": {"matchLabels": pod["metadata"]["labels"]}}
    return replicas | {"kind": "Deployment", "spec": spec | {"template": pod}}


if __name__ == "__main__":
    for make in into_the_chart, from_the_chart:
        write({ROOT / name: text for name, text in make().items()})
