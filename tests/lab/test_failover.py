"""A cluster with three control planes loses each in turn, while a client on its worker keeps writing."""

import pytest

from hostward.wire import api_proxy
from tests.support.failover_cluster import FailoverCluster, Writer
from tests.support.lab_site import assert_as_before, condition, disk, main_pid, until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(2400)]
DNS_NODES = ("-n", "kube-system", "-l", "k8s-app=kube-dns", "-o", "jsonpath={.items[*].spec.nodeName}")


def test_a_cluster_outlives_each_control_plane_and_the_first_can_be_replaced(own_lab):
    lab = own_lab(hosts=4, bare=True)
    shop = FailoverCluster(lab)
    before = [disk(host) for host in lab.hosts]
    assert f"holds {shop.virtual_ip}" in shop.start().stdout
    assert f"server: https://{shop.virtual_ip}:6443" in shop.kubeconfig.read_text()
    writer = Writer(shop.worker, "writer")

    proxy_outlives_its_agent(shop, writer)
    until(lambda: len(set(shop.kubectl("get", "pods", *DNS_NODES).stdout.split())) == 2)
    proxies = [each["status"]["apiProxy"]["servers"] for each in lab.hub_get("hostwardmachines")["items"]]
    assert proxies == [sorted(host.address for host in shop.control_planes)] * 4
    lab.hub.stop()
    each_loses_its_power(shop, writer)
    one_hangs(shop, writer)
    acknowledged = {each.name for each in writer.writes() if each.succeeded}
    shop.worker.reboot()
    writer = Writer(shop.worker, "after-reboot")
    lab.hub.start()
    the_first_is_replaced(shop, writer)

    stored = shop.kubectl("get", "configmaps", "-o", "name").stdout.replace("configmap/", "").split()
    assert acknowledged <= set(stored)
    writer.stop()
    lab.hostward("cluster", "delete", "shop", "--timeout", "5m", timeout=330)
    assert shop.holders() == []
    for host, listing in zip(lab.hosts, before, strict=True):
        assert_as_before(host, listing)
        assert host.sh("pgrep -a -f 'hostward[.]api_proxy|[k]eepalived' || :") == ""


def proxy_outlives_its_agent(shop, writer):
    """The agent is replaced by one in another folder, as in an upgrade, and the old folder is deleted."""
    worker, proxy = shop.worker, main_pid(shop.worker, api_proxy.UNIT)
    old = worker.sh("readlink /opt/hostward/current")
    for source, target in (old, "0" * 16), ("0" * 16, old):
        worker.sh(f"""
            systemctl stop hostward-agent; cd /opt/hostward
            mv {source} {target}; ln -sfn {target} current
            systemctl start hostward-agent
        """)
        until(lambda target=target: worker.sh(f"ls {api_proxy.PROGRAM_FOLDER}") == target)
    writer.wait_for_write()
    assert main_pid(worker, api_proxy.UNIT) == proxy
    assert {each.result for each in writer.writes()} == {"201"}


def each_loses_its_power(shop, writer):
    for host in shop.control_planes:
        host.power_cut()
        writer.wait_for_write()
        until(lambda: len(shop.holders()) == 1 and shop.nodes())
        until(lambda host=host: shop.states_seen_of(host)[-1] == "UNREACHABLE")
        host.power_on()
        shop.wait_until_ready(host)
        until(lambda: len(shop.holders()) == 1)
    preferred = shop.servers_of(shop.worker)[0]
    journal = shop.worker.journal(api_proxy.UNIT)
    assert f"{preferred.address}:6443 is UNREACHABLE. [Errno 110] Its host did not acknowledge" in journal
    assert f"A connection leaves {preferred.address}" in journal


def one_hangs(shop, writer):
    """The server that holds the virtual IP is frozen, and then the one that the writer uses."""
    (holder,) = shop.holders()
    holder.sh("kill -STOP $(pidof kube-apiserver)")
    until(lambda: (holders := shop.holders()) and holder not in holders and shop.nodes())
    holder.sh("kill -CONT $(pidof kube-apiserver)")
    shop.wait_until_ready(holder)

    writer.stop()
    preferred = shop.servers_of(shop.worker)[0]
    fresh = Writer(shop.worker, "to-the-hung")
    preferred.sh("kill -STOP $(pidof kube-apiserver)")
    fresh.wait_for_write()
    assert shop.states_seen_of(preferred)[-1] == "HUNG"
    assert f"A connection leaves {preferred.address}" in shop.worker.journal(api_proxy.UNIT, lines=5)
    preferred.sh("kill -CONT $(pidof kube-apiserver)")
    shop.wait_until_ready(preferred)


def the_first_is_replaced(shop, writer):
    lab, (first, *others) = shop.lab, shop.control_planes
    until(lambda: [condition(each)["status"] for each in lab.hub_get("hostwardmachines")["items"]] == ["True"] * 4, 300)

    # The hub uses the first control plane, and must find another by itself.
    first.sh("kill -STOP $(pidof kube-apiserver)")
    lab.hub_kubectl("annotate", "hostwardcluster", "shop", "hostward.dev/refresh=hung")
    until(lambda: lab.hub_get("hostwardclusters", "shop")["status"].get("refreshed") == "hung")
    assert condition(lab.hub_get("hostwardclusters", "shop"))["reason"] == "Reachable"
    first.sh("kill -CONT $(pidof kube-apiserver)")
    shop.wait_until_ready(first)

    flags = ("--notice-period", "0s", "--timeout", "5m")
    lab.hostward("machine", "delete", f"shop-{first.name}", *flags, timeout=330)
    until(lambda: {host.name for host in shop.servers_of(shop.worker)} == {host.name for host in others})
    writer.wait_for_write()
    assert until(lambda: shop.etcd_members(others[0].name)) == [host.name for host in others]

    flags = ("--cluster", "shop", "--host", first.name, "--control-plane", "--timeout", "8m")
    lab.hostward("machine", "create", "replacement", *flags, timeout=500)
    shop.wait_until_ready(first)
    assert until(lambda: shop.etcd_members(first.name)) == [host.name for host in shop.control_planes]
    until(lambda: condition(lab.hub_get("hostwardclusters", "shop"), "VirtualIPHeld")["status"] == "True")
    assert len(shop.holders()) == 1
