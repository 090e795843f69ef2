"""The cluster agent on the lab's cluster, with its real controllers and kubelets."""

import json

import pytest

from hostward.cluster.node_state.client import NodeStateClient, State
from hostward.lab import cluster_agent, hostward_image, node_state, sample_shop
from hostward.lab.hosts import Host
from tests.support.lab_site import until

pytest_plugins = ["tests.support.lab_site"]


def install(site, capability, *flags):
    site.afterwards.callback(
        site.hostward, "capability", "uninstall", capability, "--force", "--delete-stored-data", *flags
    )
    site.hostward("capability", "install", capability, *flags)


@pytest.mark.extended
def test_the_labs_agent_says_what_a_real_host_would_take_with_it(site, host):
    site.create(host)
    install(site, "topology", "--cluster", "lab")
    site.afterwards.callback(
        site.lab.kubectl, "delete", "-n", sample_shop.NAMESPACE, "all,pdb,ingress", "--all", "--force"
    )
    site.lab.kubectl("apply", "-f", "-", stdin=sample_shop.manifest(host.name))

    def all_of_the_shop():
        (lost,) = site.lab.hostward_json("topology", "impact", host.name)["clusters"]
        assert [(each["name"], each["ready"], each["left"]) for each in lost["workloads"]] == [
            ("db", 1, 0),
            ("web", 3, 0),
        ]
        assert [(each["name"], each["ingresses"]) for each in lost["services"]] == [("db", []), ("web", ["shop"])]
        return [each["name"] for each in lost["budgets"]] == ["db"]

    until(all_of_the_shop)
    tree = site.hostward("topology", "show", "--cluster", "lab", "--around", f"host/{host.name}").stdout
    assert f"Host {host.name}  Running; in Pool default" in tree


@pytest.mark.extended
def test_the_agent_runs_as_a_pod_from_its_manifest_and_keeps_its_key_when_it_is_replaced(site, host):
    team, on = site.new_team(), Host(site.lab.folder, host.name)
    hostward_image.publish(site.lab.folder)
    site.create(host, "-n", team)
    manifest = site.hostward("capability", "manifest", "--image", hostward_image.IMAGE, "-n", team).stdout
    site.afterwards.callback(site.lab.kubectl, "delete", "pods", "-A", "--all", "--force")
    site.afterwards.callback(site.lab.kubectl, "delete", "-f", "-", "--ignore-not-found", stdin=manifest)
    site.lab.kubectl("apply", "-f", "-", stdin=cluster_agent.as_pod(manifest, on))

    def cluster():
        return site.lab.hub_get("hostwardclusters", "lab", "-n", team)

    def own_pods():
        shown = site.hostward("topology", "show", "-n", team, "--around", "deploy/hostward-cluster-agent", "-o", "json")
        nodes = json.loads(shown.stdout)["nodes"]
        assert f"Host/{host.name}" in {node["id"] for node in nodes}
        return {node["name"] for node in nodes if (node["kind"], node["health"]) == ("Pod", "healthy")}

    until(lambda: "link" in cluster()["status"])
    key = cluster()["spec"]["agentKey"]
    for capability in ("topology", "node-state"):
        install(site, capability, "-n", team)
    first = until(own_pods)
    site.lab.kubectl("delete", "pod", "-n", "kube-system", *first)
    until(lambda: own_pods() - first)
    assert cluster()["spec"]["agentKey"] == key

    site.afterwards.callback(site.hostward, "maintenance", "end", host.name, "-n", team)
    site.hostward(
        "maintenance", "start", host.name, "--reason", "New disk", "--notice-period", "10m", "--no-wait", "-n", team
    )
    state = NodeStateClient(node_state.url(on)).wait(host.name, 60)
    assert (state.state, state.reason) == (State.SHUTTING_DOWN, "New disk")
