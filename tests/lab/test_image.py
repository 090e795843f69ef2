"""The chart in a real cluster, with the image from the Dockerfile. `make test-image` builds that and runs this."""

import json
import os
from pathlib import Path

import pytest

from hostward import __version__
from hostward.lab import images
from tests.support.chart import CHART
from tests.support.helm_cluster import SYSTEM, Cluster
from tests.support.lab import HOSTWARD, run
from tests.support.lab_site import is_connected, until
from tests.support.provisioned_cluster import ProvisionedCluster
from tests.support.ssh_keys import Key

ARCHIVE = os.environ.get("HOSTWARD_IMAGE_ARCHIVE")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not ARCHIVE, reason="`make test-image` runs this")]

LINK_PORT, WEB_PORT = 30443, 30444


def push(host, repository):
    """Push the image to the lab's registry, from a host that is no node. The nodes then have to pull it."""
    host.write("/var/lib/containerd/image.tar", Path(ARCHIVE).read_bytes())
    host.sh(f"""
        ctr -n push images import --no-unpack /var/lib/containerd/image.tar
        ctr -n push images tag "$(ctr -n push images list -q | head -n 1)" {repository}:{__version__}
        ctr -n push images push {repository}:{__version__}
    """)


def pods(cluster, name):
    return cluster.get("pods", "-A", "-l", f"app.kubernetes.io/name={name}")["items"]


def wait_for_rollout(cluster, namespace, workload):
    def is_rolled_out():
        found = cluster.get(workload, "-n", namespace)
        status = found["status"]
        counts = {status.get(name) for name in ("replicas", "updatedReplicas", "readyReplicas")}
        return status.get("observedGeneration") == found["metadata"]["generation"] and counts == {
            found["spec"]["replicas"]
        }

    until(is_rolled_out, 300)


@pytest.fixture
def site(own_lab, tmp_path):
    """A cluster of two nodes with kube-proxy and DNS, and a host outside it that knows nothing of the lab's hub."""
    lab = own_lab(hosts=2)
    shop = ProvisionedCluster(lab)
    shop.create()
    shop.log_in()
    node, outsider = lab.hosts[0], lab.add_host()
    push(outsider, f"{lab.registry}/hostward")
    cluster = Cluster(tmp_path, shop.kubeconfig)
    yield lab, cluster, node, outsider
    print(cluster.kubectl("get", "pods,events", "-A", "-o", "wide"))


@pytest.mark.timeout(1800, func_only=False)
def test_the_hub_runs_from_the_image_behind_a_service_through_which_a_host_enrols(site):
    lab, cluster, node, host = site

    def hostward(*words):
        return run([*HOSTWARD, *words, "--kubeconfig", cluster.kubeconfig]).stdout

    hub = {"advertise": node.address, "service": {"type": "NodePort"}, "ports": {"link": LINK_PORT, "web": WEB_PORT}}
    hub["releaseMirror"] = "none"
    values = {"image": {"repository": f"{lab.registry}/hostward"}, "hub": hub}
    cluster.kubectl("create", "namespace", SYSTEM[1])
    cluster.kubectl("label", "namespace", SYSTEM[1], "pod-security.kubernetes.io/enforce=restricted")
    cluster.helm("install", "hostward", CHART, *SYSTEM, values=values)
    wait_for_rollout(cluster, SYSTEM[1], "statefulset/hostward-hub")
    assert [pod["spec"].get("hostNetwork") for pod in pods(cluster, "hostward-hub")] == [None, None]

    # The commands of the chart's notes. The agent comes out of the image, since the pods have no way out of the lab.
    hostward("grant", "create", "default", "--team", "default")
    hostward("pool", "create", "default", "-n", "default")
    line = json.loads(hostward("token", "create", "--auto-approve", "-o", "json"))["command"]
    assert f"https://{node.address}:{WEB_PORT}" in line
    host.paste(line)
    until(lambda: is_connected(host))
    assert "In effect on 1 of 1 host" in hostward("user", "add", "dana", "--key", Key().line, *SYSTEM)
    assert host.name in hostward("host", "list")

    # An upgrade replaces both pods, and adds the two other programs of the image.
    first_pods = {pod["metadata"]["uid"] for pod in pods(cluster, "hostward-hub")}
    hostward("cluster", "add", "own", "--cluster-kubeconfig", cluster.kubeconfig)
    token = hostward("capability", "manifest", "--cluster", "own", "--token-only").strip()
    hub["podAnnotations"] = {"restarted": "yes"}
    values |= {"nodeState": {"enabled": True, "replicas": 1}, "clusterAgent": {"enabled": True, "token": token}}
    cluster.helm("upgrade", "hostward", CHART, *SYSTEM, values=values)
    wait_for_rollout(cluster, SYSTEM[1], "statefulset/hostward-hub")
    assert not first_pods & {pod["metadata"]["uid"] for pod in pods(cluster, "hostward-hub")}
    assert "Removed from 1 of 1 host" in hostward("user", "revoke", "dana", "--timeout", "3m", *SYSTEM)
    until(lambda: cluster.get("hostwardclusters", "own")["status"].get("link"))

    wait_for_rollout(cluster, "kube-system", "deployment/hostward-node-state")
    cluster.kubectl("run", "asker", f"--image={images.BUSYBOX}", "--", "/pause")
    url = f"http://hostward-node-state.kube-system.svc:9376/nodes/{node.name}"
    assert node.name in until(lambda: cluster.kubectl("exec", "asker", "--", "timeout", "5", "wget", "-qO-", url))

    for name in ("hostward-hub", "hostward-node-state", "hostward-cluster-agent"):
        assert {each["restartCount"] for pod in pods(cluster, name) for each in pod["status"]["containerStatuses"]} == {
            0
        }
    log = cluster.kubectl("logs", *SYSTEM, "-l", "app.kubernetes.io/name=hostward-hub", "--tail=-1")
    print(log)
    assert [line for line in map(json.loads, log.splitlines()) if line["level"] == "error"] == []
