"""Network policies on real nodes, through outages. The matrix alone is also part of test_provisioned_clusters.py."""

import json

import pytest

from hostward.wire.network_policy import UNIT
from tests.support import policy_matrix
from tests.support.broken_cluster import check, dropping
from tests.support.lab_site import assert_as_before, disk, main_pid, output_of, until
from tests.support.policy_matrix import Matrix, addresses_once_ready, apply, node_reaches, pod, policy, reached_from
from tests.support.provisioned_cluster import ProvisionedCluster


def enforcement(lab):
    conditions = lab.hub_get("hostwardcluster", "shop")["status"]["conditions"]
    return next(each for each in conditions if each["type"] == "NetworkPolicyEnforced")


def tables(host):
    return [line for line in host.sh("nft list tables").splitlines() if "hostward-policy" in line]


def assert_a_new_pod_at_an_old_address_is_never_open(shop, matrix, node):
    """The enforcer is frozen, as if it were slow, and its rules still allow all for the address that the pod takes."""
    address, open_port = matrix.addresses["auditor"], f"{matrix.addresses['till-copy']}:80"
    before_it = f"{address.rpartition('.')[0]}.{int(address.rpartition('.')[2]) - 1}"
    node.sh(f"systemctl kill --signal=STOP {UNIT}")
    shop.kubectl("delete", "-n", "audit", "pod/auditor", "--grace-period=1")
    until(lambda: not node.exists(f"/var/lib/cni/networks/hostward/{address}"))
    node.write("/var/lib/cni/networks/hostward/last_reserved_ip.0", before_it)
    apply(shop, pod("shop", "heir", node.name))
    assert addresses_once_ready(shop, "shop", "heir")["heir"] == address

    def assert_closed():
        assert reached_from(shop, "audit", "till-copy", [f"{address}:80", open_port]) == {open_port}
        assert reached_from(shop, "shop", "heir", [open_port]) == set()

    assert_closed()
    node.sh(f"systemctl kill --signal=CONT {UNIT}")
    until(lambda: node_reaches(node, address), 30)
    assert_closed()


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_policies_hold_without_the_hub_without_the_api_and_over_a_reboot_and_leave_nothing(own_lab):
    lab = own_lab(hosts=2, bare=True)
    shop, (first, second) = ProvisionedCluster(lab), lab.hosts
    before = [disk(host) for host in lab.hosts]
    assert "NetworkPolicy" in output_of(shop.create())
    shop.log_in()
    until(lambda: enforcement(lab)["message"] == "Network policies are enforced on 2 nodes.", 30)

    apply(shop, policy("kube-system", "deny-all", ingress=[], egress=[]))
    code, unpassed = check(shop, "--patience", "0s")
    assert (code, {(test, each["reason"]) for (_, test), each in unpassed.items()}) == (0, {("DNS", "DeniedByPolicy")})
    shop.kubectl("delete", "-n", "kube-system", "networkpolicy/deny-all")

    lab.hub.stop()
    matrix = Matrix(shop)
    matrix.assert_is(matrix.under_deny_all())
    expected = matrix.allow_some()
    matrix.assert_is(expected)

    # No policy applies to a pod on the host's network, and to other nodes it is its node.
    apply(shop, pod("shop", "on-host", first.name, "true", host_network=True, app="till"))
    addresses_once_ready(shop, "shop", "on-host")
    kubelet, web = f"{second.address}:10250", f"{matrix.addresses['web-2']}:8080"
    assert reached_from(shop, "shop", "on-host", [kubelet, web]) == {kubelet}

    with dropping(first, f"ip saddr {second.address} tcp dport 6443"):
        # An upgraded agent finds a unit that is not its own, and restarts the enforcer.
        earlier = main_pid(second, UNIT)
        second.sh(f"echo '# Earlier' >>/etc/systemd/system/{UNIT}; systemctl restart hostward-agent")
        until(lambda: main_pid(second, UNIT) not in (0, earlier), 30)
        second.sh("nft delete table ip hostward-policy")
        matrix.assert_is(expected)

        # A static pod starts without the API, and gets no traffic until the enforcer knows the policies.
        static = pod("shop", "static", "", f"{policy_matrix.LISTEN}; ip -4 -o address show eth0 >/out/static-address")
        static["spec"]["volumes"] = [{"name": "out", "hostPath": {"path": "/run"}}]
        static["spec"]["containers"][0]["volumeMounts"] = [{"name": "out", "mountPath": "/out"}]
        second.write("/etc/kubernetes/manifests/static.json", json.dumps(static))
        second.reboot()
        address = until(lambda: second.sh("cat /run/static-address").split()[3]).partition("/")[0]
        assert not node_reaches(second, address)
        assert reached_from(shop, "audit", "till-copy", [f"{address}:80"]) == set()
    until(lambda: node_reaches(second, address))
    assert reached_from(shop, "audit", "till-copy", [f"{address}:80"]) == set()
    second.sh("rm /etc/kubernetes/manifests/static.json")

    assert_a_new_pod_at_an_old_address_is_never_open(shop, matrix, first)

    lab.hub.start()
    denied = [f"{matrix.addresses['web-1']}:80"]
    lab.hostward("cluster", "enforce-policies", "shop", "--off")
    assert (tables(first), tables(second), first.exists("/var/lib/hostward-network-policy")) == ([], [], False)
    assert reached_from(shop, "audit", "till-copy", denied) == set(denied)
    assert "are enforced on 2 nodes" in lab.hostward("cluster", "enforce-policies", "shop").stdout
    assert reached_from(shop, "audit", "till-copy", denied) == set()

    lab.hostward("cluster", "delete", "shop", "--timeout", "3m")
    for host, listing in zip(lab.hosts, before, strict=True):
        assert_as_before(host, listing)
        assert (tables(host), host.sh("pgrep -f 'hostward[.]enforcer' || :")) == ([], "")


@pytest.mark.slow
def test_a_node_whose_enforcer_cannot_start_at_boot_denies_all_pod_traffic(own_lab):
    lab = own_lab(hosts=1, bare=True)
    (host,) = lab.hosts
    ProvisionedCluster(lab).create()
    until(lambda: enforcement(lab)["status"] == "True", 30)

    host.sh("mv /opt/hostward /opt/hostward-away")
    host.power_cut()
    host.power_on()
    until(lambda: main_pid(host, "kubelet"))
    assert (main_pid(host, UNIT), len(tables(host))) == (0, 2)
    assert "veth" not in host.sh("nft list set bridge hostward-policy owners")

    host.sh("mv /opt/hostward-away /opt/hostward; systemctl restart hostward-agent")
    until(lambda: "veth" in host.sh("nft list set bridge hostward-policy owners"))
