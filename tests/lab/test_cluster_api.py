"""Cluster API's machines on real hosts, through real kubeadm. The lab's stand-in plays Cluster API's controllers."""

import json
import re

import pytest
import yaml

from hostward.lab import images
from hostward.lab.cluster_api import manifests
from tests.support.clusterctl import FOR_GENERATE, filled, kubeadm_specs
from tests.support.lab_cluster_api import ClusterApiCluster, is_provisioned, start_stand_in, stop_stand_in, worker
from tests.support.lab_site import assert_as_before, condition, disk, is_connected, until

HOSTS = ("host-1", "host-2", "host-3")
AVAILABLE = dict.fromkeys(HOSTS, "Available")

pytestmark = pytest.mark.extended


@pytest.fixture(scope="module")
def disks_before(lab):
    return {name: disk(lab.host(name)) for name in HOSTS}


@pytest.fixture(scope="module")
def kept_shop(lab, disks_before):
    start_stand_in(lab)
    shop = ClusterApiCluster(lab)
    try:
        yield shop
        shop.delete()
        until(lambda: AVAILABLE.items() <= shop.phases().items())
    finally:
        stop_stand_in(lab)


@pytest.fixture
def shop(lab, kept_shop):
    """Its control plane is kept from test to test, and may be still on its way. Other Machines are deleted."""
    if not kept_shop.exists():
        kept_shop.create()
    yield kept_shop
    lab.hub_kubectl("delete", "machines", "--field-selector=metadata.name!=first", "--timeout=3m")


def test_kubeadm_init_makes_a_cluster_and_a_worker_joins_it(lab, shop):
    shop.add("worker", host="host-2")
    for name, host in (("first", lab.host("host-1")), ("worker", lab.host("host-2"))):
        node, machine = shop.node_of(name), shop.machine(name)
        assert node["metadata"]["name"] == host.name
        assert node["spec"]["providerID"] == machine["spec"]["providerID"]
        assert {"type": "InternalIP", "address": host.address} in machine["status"]["addresses"]
        assert ("node-role.kubernetes.io/control-plane" in node["metadata"]["labels"]) == (name == "first")
        assert condition(shop.reaches(name, "NodeReady"))["status"] == "True"
    output = lab.hub_kubectl("get", "hosttasks", shop.infrastructure("first")["status"]["task"], "-o", "json").stdout
    assert "--discovery-token-ca-cert-hash" in output  # kubeadm init prints a join command, with a token of its own
    assert not re.search(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b", output)
    until(lambda: shop.get("serviceaccount", "default"))
    shop.kubectl("run", "hello", f"--image={images.BUSYBOX}", "--", "sh", "-c", "echo alive; exec /pause")
    until(lambda: shop.kubectl("logs", "hello").stdout == "alive\n")
    assert shop.get("pod", "hello")["spec"]["nodeName"] == "host-2"
    shop.kubectl("delete", "pod", "hello", "--force")


def test_a_machine_is_not_provisioned_until_its_node_has_the_provider_id(shop):
    shop.node_of("first")
    nodes = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["nodes"]}
    rule = {"expression": "object.metadata.name != 'host-2' || !has(object.spec.providerID)", "message": "not yet"}
    specs = {
        "ValidatingAdmissionPolicy": {"matchConstraints": {"resourceRules": [nodes]}, "validations": [rule]},
        "ValidatingAdmissionPolicyBinding": {"policyName": "hold", "validationActions": ["Deny"]},
    }
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "hold"}}
    policy = "".join(json.dumps(common | {"kind": kind, "spec": spec}) for kind, spec in specs.items())
    probe = json.dumps(
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "host-2"}, "spec": {"providerID": "a"}}
    )
    shop.kubectl("create", "-f", "-", stdin=policy)
    try:
        until(
            lambda: "not yet" in shop.kubectl("create", "--dry-run=server", "-f", "-", stdin=probe, check=False).stderr
        )
        shop.add("worker", worker(provider_id=""), host="host-2")
        refusals = r'apiserver_validating_admission_policy_check_total\{.*"deny".*\} (\d+)'

        def refused():
            return sum(map(int, re.findall(refusals, shop.kubectl("get", "--raw", "/metrics").stdout)))

        before = refused()
        until(lambda: refused() >= before + 2)  # the hub has tried, gone on with its work, and tried again
        assert "providerID" not in shop.get("node", "host-2")["spec"]
        assert not is_provisioned(shop.infrastructure("worker"))
    finally:
        shop.kubectl("delete", "-f", "-", stdin=policy)
    assert shop.node_of("worker")["spec"]["providerID"] == shop.infrastructure("worker")["spec"]["providerID"]


def test_a_node_that_has_another_provider_id_is_adopted_as_it_is(shop):
    shop.add("worker", worker(provider_id="rack://4/11"), host="host-2")
    assert shop.node_of("worker")["spec"]["providerID"] == "rack://4/11"
    assert shop.infrastructure("worker")["spec"]["providerID"] == "rack://4/11"
    shop.remove("worker")
    assert shop.get("node", "host-2") is None


def test_a_host_that_was_away_until_its_token_died_joins_with_the_new_one(lab, shop):
    shop.node_of("first")
    host = lab.host("host-2")
    until(lambda: is_connected(host))

    def token():
        return (data := shop.secret("worker")) and re.search(r"token: (\w{6})\.", data)[1]

    host.unplug()
    try:
        shop.add("worker", host=host.name)
        old = until(token)
        until(lambda: shop.infrastructure("worker").get("status", {}).get("task"))
        shop.kubectl("delete", "secret", "-n", "kube-system", f"bootstrap-token-{old}")
        new = until(lambda: (current := token()) != old and current)
    finally:
        host.plug()
    assert shop.node_of("worker")["metadata"]["name"] == host.name
    assert f"token: {new}." in host.read("/run/kubeadm/kubeadm-join-config.yaml")


def test_a_rollout_to_a_new_version_needs_no_spare_host(lab, shop):
    """As a MachineDeployment with maxSurge 0 does it, but with no wait for the old Machine to be gone."""
    for name in ("old-a", "old-b"):
        shop.add(name, version="1.33.4")
    old = {name: shop.node_of(name) for name in ("old-a", "old-b")}
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in old.values()} == {"v1.33.4"}
    assert "Available" not in shop.phases().values()
    for name, before in old.items():
        shop.remove(name, wait=False)
        shop.add(name.replace("old", "new"), version="1.34.3")
        node = shop.node_of(name.replace("old", "new"))
        assert node["metadata"]["name"] == before["metadata"]["name"]
        assert node["metadata"]["uid"] != before["metadata"]["uid"]
        assert node["status"]["nodeInfo"]["kubeletVersion"] == "v1.34.3"
        assert lab.host(node["metadata"]["name"]).sh("kubeadm version -o short") == "v1.34.3"


def test_deleting_the_cluster_leaves_every_host_clean_and_available(lab, shop, disks_before):
    shop.add_control_plane("second", "host-2")
    shop.add("worker", host="host-3")
    for name in ("first", "second", "worker"):
        shop.node_of(name)
    assert all(lab.host(name).exists("/var/lib/etcd/member") for name in ("host-1", "host-2"))
    shop.delete()
    assert lab.hub_get("hostwardclusters", "shop") is None
    until(lambda: shop.phases() == AVAILABLE)
    for name, before in disks_before.items():
        assert_as_before(lab.host(name), before)
        assert lab.host(name).sh("pgrep -l 'etcd|kube-' || :") == ""


_KUBE_VIP_STAND_IN = """
grep -q kubernetes-super-admin /etc/kubernetes/admin.conf && grep -qw kubernetes /etc/hosts || exit 1
trap 'ip address del $address/$vip_subnet dev $vip_interface; exit' TERM
ip address add $address/$vip_subnet dev $vip_interface
sleep 86400 & wait
"""


def test_the_templates_virtual_address_serves_the_cluster_and_goes_with_it(lab, kept_shop, disks_before):
    """The template's own pod and commands, with a script where kube-vip's program would be."""
    shop, host = kept_shop, lab.host("host-1")
    shop.delete()
    virtual = f"{host.address.rpartition('.')[0]}.250"
    variables = {"CONTROL_PLANE_ENDPOINT_IP": virtual, "VIP_INTERFACE": "eth0", "KUBE_VIP_IMAGE": images.BUSYBOX}
    template = kubeadm_specs(filled("cluster-template.yaml", FOR_GENERATE | variables))["control-plane"]
    pod = yaml.safe_load(template["files"][0]["content"])
    pod["spec"]["containers"][0]["command"] = ["sh", "-c", _KUBE_VIP_STAND_IN]
    template["files"][0]["content"] = yaml.safe_dump(pod)
    config = manifests.control_plane(lab.folder.load(), host.name)
    config |= {part: config[part] + template[part] for part in ("files", "preKubeadmCommands")}
    shop.apply(manifests.cluster("shop", virtual))
    try:
        shop.add("first", config, host=host.name)
        shop.node_of("first")
        assert f"{virtual}/32" in host.sh("ip address")
        assert virtual not in [each["address"] for each in shop.machine("first")["status"]["addresses"]]
    finally:
        shop.delete()
    assert virtual not in host.sh("ip address")
    assert_as_before(host, disks_before[host.name])
