"""A real kubeadm control plane, from 1.33.4 to 1.34.3."""

import pytest

from hostward.lab import images
from tests.support.lab_cluster_api import PATCHES, ClusterApiCluster, start_stand_in
from tests.support.lab_site import output_of, until
from tests.support.provisioned_cluster import FAST_RESTART_PATCHES

OLD, NEW = "1.33.4", "1.34.3"
FLAGS = ("--cluster", "shop", "--notice-period", "0s", "--timeout", "30m", "--patches", PATCHES)


def old_cluster(lab):
    """Every host is control plane and worker, with one pod each of a Deployment."""
    start_stand_in(lab)
    shop = ClusterApiCluster(lab, FAST_RESTART_PATCHES)
    shop.create(version=OLD)
    shop.node_of("first")
    for host in lab.hosts[1:]:
        shop.add_control_plane(host.name, host.name, version=OLD)
        shop.node_of(host.name)
    shop.kubectl("taint", "nodes", "--all", "node-role.kubernetes.io/control-plane-")
    shop.kubectl(
        "create", "deployment", "web", f"--image={images.BUSYBOX}", f"--replicas={len(lab.hosts)}", "--", "/pause"
    )
    shop.kubectl("rollout", "status", "deployment/web", "--timeout=3m")
    return shop


@pytest.mark.timeout(1800)
@pytest.mark.slow
def test_a_one_node_cluster_with_a_budget_is_upgraded_on_consent_with_the_hub_away(own_lab):
    lab = own_lab(hosts=1)
    shop, host, consent = old_cluster(lab), lab.host("host-1"), ("--allow-downtime", "--allow-drift")
    shop.kubectl("create", "pdb", "web", "--selector=app=web", "--min-available=1")
    (before,) = shop.get("pods")["items"]
    refused = output_of(lab.hostward("upgrade", "start", NEW, *FLAGS, check=False))
    assert [flag for flag in consent if flag in refused] == list(consent)

    until(lambda: lab.hostward("upgrade", "start", NEW, *consent, *FLAGS, "--no-wait"))
    until(lambda: "kubeadm upgrade apply" in lab.hostward("upgrade", "status").stdout, timeout=300)
    lab.hub.kill()
    until(lambda: NEW in host.sh("kubelet --version"), timeout=900)
    lab.hub.start()
    lab.hostward("upgrade", "status", "--watch", "--timeout", "8m", timeout=500)

    (node,) = shop.get("nodes")["items"]
    assert (node["status"]["nodeInfo"]["kubeletVersion"], node["spec"].get("unschedulable")) == (f"v{NEW}", None)
    assert f'"v{NEW}"' in shop.kubectl("get", "--raw=/version").stdout
    assert [pod["metadata"]["uid"] for pod in shop.get("pods")["items"]] == [before["metadata"]["uid"]]
    assert int(host.sh("stat -c %s /var/lib/hostward-upgrade/etcd-*.db")) > 100_000


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_three_nodes_that_are_control_plane_and_worker_go_one_at_a_time_with_no_spare_host(own_lab):
    lab = own_lab(hosts=3)
    shop = old_cluster(lab)
    shop.kubectl("create", "pdb", "web", "--selector=app=web", "--min-available=2")
    before = {pod["metadata"]["name"] for pod in shop.get("pods")["items"]}

    assert "--allow-drift" in output_of(lab.hostward("upgrade", "start", NEW, *FLAGS, check=False))
    until(lambda: lab.hostward("upgrade", "plan", NEW, "--cluster", "shop", "--allow-drift"))
    lab.hostward("upgrade", "start", NEW, "--allow-drift", "--max-unavailable", "3", *FLAGS, timeout=1900)

    assert [node["status"]["nodeInfo"]["kubeletVersion"] for node in shop.get("nodes")["items"]] == [f"v{NEW}"] * 3
    assert f'"v{NEW}"' in shop.kubectl("get", "--raw=/version").stdout
    turns = lab.hostward_json("upgrade", "status")["nodes"]
    times = [time for turn in turns for time in (turn["startedAt"], turn["endedAt"])]
    assert times == sorted(times)
    tasks = [task for task in lab.hub_get("hosttasks")["items"] if task["spec"]["action"] == "Upgrade"]
    steps = [step["name"] for task in tasks for step in task["status"]["steps"]]
    assert [name for name in steps if name.startswith(("kubeadm", "save"))] == [
        *("save a snapshot of etcd", "kubeadm upgrade apply"),
        *["kubeadm upgrade node"] * 2,
    ]
    assert int(lab.host("host-1").sh("stat -c %s /var/lib/hostward-upgrade/etcd-*.db")) > 100_000
    assert not before & {pod["metadata"]["name"] for pod in shop.get("pods")["items"]}
    assert not any(node["spec"].get("unschedulable") for node in shop.get("nodes")["items"])
