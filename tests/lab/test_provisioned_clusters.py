"""`hostward cluster create`, on hosts that have no container runtime."""

import socket

import pytest

from tests.support.broken_cluster import assert_each_fault_is_named
from tests.support.lab_site import assert_as_before, condition, disk, output_of, until
from tests.support.policy_matrix import Matrix
from tests.support.provisioned_cluster import FAST_RESTART_PATCHES, ProvisionedCluster, behind_nat

OLD, NEW = "1.33.4", "1.34.3"
WHO_ASKS = "mkdir -p /w/cgi-bin; printf '#!/bin/sh\\necho; echo $REMOTE_ADDR' >/w/cgi-bin/who; chmod +x /w/cgi-bin/who"


def delete(lab, *words, **options):
    return lab.hostward("machine", "delete", *words, "--notice-period", "0s", "--timeout", "3m", **options)


@pytest.mark.timeout(1200)
def test_bare_hosts_become_a_cluster_whose_pods_meet_through_a_service_and_come_back_bare(own_lab):
    lab = own_lab(hosts=2, bare=True)
    shop, (first, second) = ProvisionedCluster(lab), lab.hosts
    first.sh(f"ip address change {first.address}/24 dev eth0 valid_lft 86400 preferred_lft 86400")
    first.sh("systemctl restart hostward-agent")
    assert first.sh("command -v containerd runc || cat /proc/sys/net/ipv4/ip_forward") == "0"
    before = [disk(host) for host in lab.hosts]

    assert f"only on lease: {first.address} of host-1" in shop.create().stderr
    assert "cluster shop exists" in shop.create().stdout
    shop.log_in()
    assert [node["spec"].get("taints") for node in shop.nodes().values()] == [None, None]
    shop.run_pod("server", first.name, f"{WHO_ASKS}; httpd -p 0.0.0.0:80 -h /w; exec /pause")
    client = shop.run_pod("client", second.name, "exec /pause")
    shop.kubectl("expose", "pod", "server", "--port=80")
    ask = (
        "exec",
        "client",
        "--",
        "timeout",
        "3",
        "wget",
        "-qO-",
        "http://server.default.svc.cluster.local/cgi-bin/who",
    )
    assert until(lambda: shop.kubectl(*ask).stdout.strip(), 60) == client
    assert "KUBE-SERVICES" in second.sh("iptables-save -t nat")  # kube-proxy's default mode
    runtimes = {node["status"]["nodeInfo"]["containerRuntimeVersion"] for node in shop.nodes().values()}
    assert [runtime.startswith("containerd://2.") for runtime in runtimes] == [True]

    assert "server: https://127.0.0.1:7445" in second.read("/etc/kubernetes/kubelet.conf")
    assert f"server: https://{first.address}:6443" in shop.kubeconfig.read_text()

    matrix = Matrix(shop)
    matrix.assert_is(matrix.allow_some())

    assert_each_fault_is_named(shop, second)

    assert second.read("/etc/modules-load.d/hostward.conf").split() == ["overlay", "br_netfilter"]  # though loaded
    assert "would have no control plane" in output_of(delete(lab, "shop-host-1", check=False))
    lab.hostward("cluster", "delete", "shop", "--timeout", "3m")
    assert [each["status"]["phase"] for each in lab.hub_get("hosts")["items"]] == ["Available"] * 2
    assert [each["metadata"]["name"] for each in lab.hub_get("secrets")["items"]] == ["lab-kubeconfig"]
    for host, listing in zip(lab.hosts, before, strict=True):
        assert_as_before(host, listing)
        assert "hostward" not in host.sh("nft list tables")
        assert host.sh("ls -A /var/lib/containerd; ls /sys/class/net; cat /proc/sys/net/ipv4/ip_forward").split() == [
            *("eth0", "lo", "0")
        ]


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_behind_nat_a_cluster_is_made_drained_and_upgraded_and_its_network_outlasts_a_reboot(own_lab):
    lab = own_lab(hosts=2, bare=True)
    shop, (first, second) = ProvisionedCluster(lab), lab.hosts
    behind_nat(lab)
    shop.create("--tunnel", version=OLD, patches=FAST_RESTART_PATCHES)
    with pytest.raises(TimeoutError):
        socket.create_connection((first.address, 6443), 1)

    with shop.through_proxy():
        server = shop.run_pod("server", first.name, "exec /pause")
        flags = ("--cluster", "shop", "--notice-period", "0s", "--evict-unmanaged-pods")
        lab.hostward("maintenance", "start", second.name, "--reboot", *flags, timeout=400)
        shop.run_pod("client", second.name, "exec /pause")
        until(lambda: shop.kubectl("exec", "client", "--", "ping", "-c1", "-W2", server), 60)

        lab.hostward("release", "delete", NEW)
        until(lambda: lab.hostward("upgrade", "start", NEW, *flags, "--no-wait"))
        lab.hostward("upgrade", "status", "--watch", "--timeout", "20m", timeout=1250)
        assert [node["status"]["nodeInfo"]["kubeletVersion"] for node in shop.nodes().values()] == [f"v{NEW}"] * 2


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_of_three_control_planes_one_goes_at_a_time_and_never_with_the_quorum(own_lab):
    lab = own_lab(hosts=3, bare=True)
    shop, (first, second, _) = ProvisionedCluster(lab), lab.hosts
    created = shop.create("--tunnel", "--endpoint", first.address, control_planes=3)
    assert "workers lose the API while that host is down" in created.stderr

    with shop.through_proxy():
        assert until(lambda: shop.etcd_members(first.name)) == ["host-1", "host-2", "host-3"]
        assert "which is host-1's own address" in output_of(delete(lab, "shop-host-1", check=False))

        reboot = ("--reboot", "--cluster", "shop", "--notice-period", "0s", "--no-wait")
        lab.hostward("maintenance", "start", "host-2", "--name", "two", *reboot)
        until(lambda: [lock for lock in lab.hub_get("clusterlocks")["items"] if lock["spec"].get("slots")])
        lab.hostward("maintenance", "start", "host-3", "--name", "three", *reboot)
        until(lambda: condition(lab.hub_get("nodemaintenances", "three"))["reason"] == "QuorumAtRisk")
        lab.hub_kubectl("wait", "nodemaintenance/two", "--for=condition=Ready", "--timeout=4m", timeout=300)
        until(lambda: lab.hub_get("nodemaintenances", "three")["status"]["phase"] != "Pending")
        lab.hub_kubectl("wait", "nodemaintenance/three", "--for=condition=Ready", "--timeout=4m", timeout=300)

        second.power_cut()
        refusal = until(lambda: output_of(delete(lab, "shop-host-3", "--dry-run", check=False)).partition("Error: ")[2])
        assert "etcd would lose its quorum: 1 of 2 members would be healthy" in refusal
        lab.hostward("machine", "unprotect", "shop-host-3")
        lab.hub_kubectl("delete", "hostwardmachine", "shop-host-3", "--wait=false")
        held = "--for=jsonpath={.status.conditions[?(@.type=='Ready')].reason}=QuorumAtRisk"
        lab.hub_kubectl("wait", "hostwardmachine/shop-host-3", held, "--timeout=2m")
        assert until(lambda: shop.etcd_members(first.name)) == ["host-1", "host-2", "host-3"]

        # Without the dead member, two of two are healthy, and the deletion that was held goes on.
        delete(lab, "shop-host-2", "--force")
        lab.hub_kubectl("wait", "hostwardmachine/shop-host-3", "--for=delete", "--timeout=3m")
        until(lambda: shop.kubectl("create", "configmap", "written", "--request-timeout=10s"))
        assert (shop.etcd_members(first.name), list(shop.nodes())) == (["host-1"], ["host-1"])
