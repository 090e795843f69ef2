"""Tests the Helm chart: its values, what it renders, and upgrades and uninstalls."""

import asyncio
import base64
import subprocess
import sys

import pytest
import yaml

import hostward
from hostward.api import crds
from hostward.base.errors import HostwardError
from hostward.cluster.capabilities import DESCRIPTIONS
from hostward.hub.features.capabilities import installer
from hostward.install import programs
from scripts import helm
from tests.support.authorities import cert_manager_style_ca
from tests.support.chart import ACCOUNT, CHART, ROOT, render
from tests.support.clusterctl import only
from tests.support.helm_cluster import SYSTEM, VALUES, Cluster
from tests.support.store import CACHE, start_store

EVERYTHING = VALUES | {
    "image": {"repository": "example.com/hw", "digest": f"sha256:{'a' * 64}", "pullSecrets": ["pull"]},
    "hub": {
        "replicas": 3,
        "ports": {"link": 30443, "web": 30444},
        "service": {"type": "NodePort", "annotations": {"a": "b: {c}"}},
        "southbound": {"enabled": True, "port": 30446, "existingSecret": "south"},
        "podLabels": {"app.kubernetes.io/name": "mine", "team": "1"},
        "extraArgs": ["--watch-filter=a: b #c"],
        "extraEnv": [{"name": "no_proxy", "value": "1"}],
    },
}


def pods_of(objects):
    return [each["spec"]["template"] for each in objects if "template" in each.get("spec", {})]


def test_helm_finds_no_fault(cluster):
    monitoring = {"serviceMonitor": {"enabled": True}, "prometheusRule": {"enabled": True}}
    cluster.helm("lint", "--strict", CHART, values=EVERYTHING | {"monitoring": monitoring})


def test_with_every_option_the_store_takes_it_and_its_pods_are_restricted(cluster):
    objects = render("--namespace=hostward-system", **EVERYTHING)
    strictly = ["--dry-run=server", "--validate=strict", "-f", "-"]
    cluster.kubectl("apply", "--server-side", "--field-manager=helm", *strictly, given=objects)
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "p"}, "spec": pod["spec"]}
        for pod in pods_of(objects)
    ]
    assert [pod["spec"]["containers"][0]["image"] for pod in pods] == [f"example.com/hw@sha256:{'a' * 64}"] * 3
    for pod in pods:
        assert pod["spec"]["imagePullSecrets"] == [{"name": "pull"}]
        pod["spec"]["serviceAccountName"] = "hostward-hub"
    cluster.kubectl("create", *SYSTEM, "--warnings-as-errors", *strictly, given=pods)
    pods[0]["spec"]["containers"][0]["securityContext"] = {}
    assert not cluster.kubectl("create", *SYSTEM, *strictly, given=pods[:1], check=False)

    pod = only("StatefulSet", objects)["spec"]["template"]
    (manager,) = pod["spec"]["containers"]
    assert manager["args"][-1] == "--watch-filter=a: b #c"
    assert (
        only("PodDisruptionBudget", objects)["spec"]["selector"]["matchLabels"].items()
        < pod["metadata"]["labels"].items()
    )
    (service,) = (each["spec"] for each in objects if each.get("spec", {}).get("type") == "NodePort")
    for port in service["ports"]:  # tokens carry the hub's own port, so it must be the same all the way
        assert {"name": port["targetPort"], "containerPort": port["nodePort"]} in manager["ports"]
        assert f"--{port['name']}-port={port['port']}" in manager["args"]


def test_a_workload_cluster_gets_its_agent_as_the_hub_would_give_it_and_nothing_of_a_hub():
    objects = render(hub={"enabled": False}, clusterAgent=VALUES["clusterAgent"])
    image = f"hostward:{hostward.__version__}"
    wanted = list(yaml.safe_load_all(installer.manifest_text(DESCRIPTIONS, "hw1.body.ca", image)))
    assert sorted(each["kind"] for each in objects) == sorted(each["kind"] for each in wanted)
    assert base64.b64decode(only("Secret", objects)["data"]["token"]) == b"hw1.body.ca"
    assert pods_of(objects)[0]["metadata"] == pods_of(wanted)[0]["metadata"]


@pytest.mark.parametrize(
    ("hub", "words"),
    [
        ({"advertize": "a"}, "advertize"),
        ({"advertise": "https://hub.example.com"}, "advertise"),
        ({"advertise": "hub.example.com:7443"}, "advertise"),
        ({"ports": {"link": 443}}, "link"),
        ({"ports": {"link": 7444}}, "a number of its own"),
        ({"southbound": {"enabled": True}}, "existingSecret"),
    ],
)
def test_a_wrong_value_is_named(hub, words):
    with pytest.raises(HostwardError, match=words):
        render(hub=hub)


async def test_the_hub_installs_its_kinds_and_agents_trust_it_by_the_given_ca(cluster, site):
    assert len(cluster.get("crds")["items"]) == len(crds.KINDS)
    assert site.ca.encode() == cluster.ca.certificate
    simulated = await site.enrol()
    await site.open_for_machines()
    await site.machine()
    await site.register_node()
    assert simulated.name in (await site.cli("host", "list")).out
    assert "The hub's CA ends on" in site.hub.log
    for request in ("create customresourcedefinitions", "list secrets -A", "create hostgrants"):
        assert cluster.kubectl("auth", "can-i", *request.split(), "--as", ACCOUNT, check=False) == "no\n"


@pytest.mark.extended
async def test_a_renewed_ca_changes_nothing_and_another_is_refused(cluster, site, tmp_path):
    simulated = await site.enrol()
    cluster.put_ca("company-ca", cert_manager_style_ca())
    with cluster.replica(tmp_path / "renewed") as second:
        await asyncio.to_thread(second.start)
        await simulated.disconnect()
        await site.simulate(hub=second, key=simulated.key).connect()
    cluster.put_ca("other-ca", cert_manager_style_ca())
    for name, code, words in ("other-ca", 2, "trust no other"), ("missing", 1, "There is no Secret"):
        with cluster.replica(tmp_path / name) as refused:
            refused.store_flags.remove("--ca-secret=company-ca")
            assert refused.launch("--ca-secret", name).process.wait(60) == code
            assert words in refused.log
    assert base64.b64decode(cluster.get("secret", "hub-ca", *SYSTEM)["data"]["tls.crt"]) == cluster.ca.certificate


@pytest.mark.extended
def test_an_upgrade_and_an_uninstall_keep_the_data_and_the_keys(tmp_path):
    with start_store(tmp_path / "store") as store:
        own = Cluster(tmp_path, store.kubeconfig)
        own.helm("install", "hostward", CHART, values=VALUES | {"hub": {"advertise": "127.0.0.1"}})
        with own.replica(tmp_path / "hub") as hub:
            assert hub.start().stop() == 0
        agent = ("secret", "hostward-cluster-agent", "-n", "kube-system")
        own.kubectl("patch", *agent, "--type=merge", '--patch={"data": {"key": "a2V5", "token": null}}')
        own.helm("upgrade", "hostward", CHART, values={"clusterAgent": {"enabled": True}, "hub": {"replicas": 3}})
        assert own.get("statefulset", "hostward-hub", *SYSTEM)["spec"]["replicas"] == 3
        own.helm("uninstall", "hostward")
        assert own.get("statefulsets", *SYSTEM)["items"] == []
        assert own.get("namespace", SYSTEM[1])["status"]["phase"] == "Active"
        assert own.get("secret", "hub-ca", *SYSTEM)["data"]
        assert own.get(*agent)["data"] == {"key": "a2V5"}
        assert len(own.get("crds")["items"]) == len(crds.KINDS)
        for words in ("namespace", SYSTEM[1]), ("secret", "hub-ca", *SYSTEM), ("crd", "hosts.hostward.dev"):
            assert own.kubectl("delete", *words, "--dry-run=server", check=False) == ""
        own.helm("install", "hostward", CHART, values={"hub": {"advertise": "127.0.0.1"}})  # it takes its policies back


async def test_the_release_workflow_passes_actionlint():
    tools = await programs.fetch(CACHE, "actionlint==1.7.12", "shellcheck==0.11.0") / "bin"
    command = [tools / "actionlint", f"-shellcheck={tools / 'shellcheck'}", ROOT / ".github/workflows/release.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_releases_files_name_its_image(tmp_path):
    def release(tag):
        command = [sys.executable, ROOT / "scripts/release_files.py", tag, "example.com/a/hw", tmp_path]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    assert "The tag is v9.9.9" in release("v9.9.9").stderr
    assert release(f"v{hostward.__version__}").returncode == 0
    subprocess.run(["sha256sum", "--quiet", "--check", "SHA256SUMS"], cwd=tmp_path, check=True)
    assert (tmp_path / "CHANGELOG.md").read_text() == (ROOT / "CHANGELOG.md").read_text()
    image = f"example.com/a/hw:{hostward.__version__}"
    (pod,) = pods_of(helm.render(CACHE, tmp_path / f"hostward-{hostward.__version__}.tgz", {}))
    assert pod["spec"]["containers"][0]["image"] == image
    assert f"${{HOSTWARD_IMAGE:={image}}}" in (tmp_path / "infrastructure-components.yaml").read_text()
