"""The parts of the chart whose source is Python: the hub's rules, the roles, the policies and the cluster agent."""

import re
from typing import Any

import yaml

import hostward
from hostward.api import admission, crds, roles
from hostward.api.schema import Writer
from hostward.cluster.capabilities import DESCRIPTIONS
from hostward.hub.features.capabilities import installer

MADE = "Made by `make generate`. Do not edit."

_READ = ["get", "list", "watch"]
_USUAL = [*_READ, "patch"]
"""What a controller needs of its kind, for its finalizer and annotations."""
_OF_OWN_KIND = [*_USUAL, "create", "delete"]
"""What the hub needs of a kind that only it writes."""
_VERBS = {
    **dict.fromkeys(["HostGrant", "NetworkBroker", "HostwardClusterTemplate", "HostwardMachineTemplate"], _READ),
    "KubernetesRelease": [*_READ, "create"],
    **dict.fromkeys(["Host", "ClusterCapability", "HostUserID"], (*_USUAL, "create")),
    **dict.fromkeys(["HostTask", "AccessRoster"], (*_READ, "create", "delete")),
    **dict.fromkeys(["HostUser", "HostwardMachine"], (*_USUAL, "delete")),
    **dict.fromkeys(["JoinToken", "NodeMaintenance", "ClusterCheck", "AddressLease"], (*_USUAL, "create", "delete")),
    "HostCheck": [*_READ, "delete"],
    "RestoreRun": [*_READ, "create"],
    "CapabilityCheckpoint": ["get", "list", "create", "patch", "deletecollection"],
}
"""The kinds for which the hub needs more or less than that."""


def files(chart_yaml: str) -> dict[str, str]:
    """By their path in the chart."""
    lists = {"hub-rules": _hub_rules(), "roles": roles.manifests(), "protection": _kept(admission.manifests())}
    made = {f"files/{name}.yaml": f"# {MADE}\n{dump([objects])}" for name, objects in lists.items()}
    made["templates/cluster-agent.yaml"] = _cluster_agent()
    made["Chart.yaml"] = re.sub(r"(?m)^(version|appVersion): .*", rf"\1: {hostward.__version__}", chart_yaml)
    return made


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def dump(documents: list[Any]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=120)


def _kept(objects: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """`helm uninstall` leaves the hub's data, so it must leave what protects the data too."""
    for each in objects:
        each["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    return objects


def _hub_rules() -> list[dict[str, list[str]]]:
    resources: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    definitions = [crds.definition(model) for model in crds.KINDS]
    for model, definition in zip(crds.KINDS, definitions, strict=True):
        kind = model.KIND
        default = _OF_OWN_KIND if model.WRITER is Writer.HUB else _USUAL
        resources.setdefault((kind.group, tuple(_VERBS.get(kind.name, default))), []).append(kind.plural)
        if "status" in definition["spec"]["versions"][0].get("subresources", {}):
            resources.setdefault((kind.group, ("patch",)), []).append(f"{kind.plural}/status")
    rules = [
        {"apiGroups": [group], "resources": sorted(names), "verbs": list(verbs)}
        for (group, verbs), names in sorted(resources.items())
    ]
    # An apply names its object, so even `create` is held to these names.
    own = {"resourceNames": sorted(each["metadata"]["name"] for each in definitions), "verbs": ["create", "patch"]}
    return [*rules, {"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], **own}]


def _cluster_agent() -> str:
    """What `capability manifest` prints, with marks that are then replaced by the chart's values."""
    texts = []
    for each in yaml.safe_load_all(installer.manifest_text(DESCRIPTIONS, "@token", "@image")):
        each["metadata"]["labels"] |= {"labels": "@labels"}
        if each["kind"] == "Secret":  # the agent keeps its key there, so it must outlast the token's removal
            each["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
            each["data"] = each.pop("stringData")
        if each["kind"] == "Deployment":
            pod = each["spec"]["template"]
            pod["metadata"]["annotations"] = dict.fromkeys(pod["metadata"]["annotations"], "@digest")
            pod["spec"] = {"imagePullSecrets": "@pullSecrets", **pod["spec"]}
            pod["spec"]["containers"][0]["env"] = "@env"
        text = f"---\n{dump([each])}"
        texts.append(_only_if(".Values.clusterAgent.token", text) if each["kind"] == "Secret" else text)
    text = re.sub(
        r"( +)\w+: '@(labels|image|pullSecrets)'",
        lambda mark: f'{mark[1]}{{{{- include "hostward.{mark[2]}" . | nindent {len(mark[1])} }}}}',
        "".join(texts),
    )
    values = {"token": "token | trim | b64enc", "digest": "token | sha256sum | trunc 12 | quote"}
    for mark, value in (values | {"env": "extraEnv | toJson"}).items():
        text = text.replace(f"'@{mark}'", f"{{{{ .Values.clusterAgent.{value} }}}}")
    return f"{{{{- /* {MADE} */}}}}\n{_only_if('.Values.clusterAgent.enabled', text)}"


def _only_if(condition: str, text: str) -> str:
    return f"{{{{- if {condition} }}}}\n{text}{{{{- end }}}}\n"
