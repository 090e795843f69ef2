"""A default install on hosts as people have them: behind a proxy, with two interfaces, a firewall and leftovers."""

import json

import pytest

from hostward.lab import rootfs
from tests.support.lab_site import assert_as_before, disk, output_of, until
from tests.support.provisioned_cluster import ProvisionedCluster
from tests.support.tinyproxy import PASSWORD, egress_proxy

# As under Vagrant: the default route leaves by an interface that has the same address on every host.
SECOND_INTERFACE = """
    ip link add eth1 type veth peer name veth-nowhere
    ip address add 10.0.2.15/24 dev eth1
    ip link set eth1 up && ip link set veth-nowhere up
    ip route add default via 10.0.2.2
"""
DOCKERS_FORWARD_CHAIN = "iptables -P FORWARD DROP"
DEBIANS_FORWARD_CHAIN = (
    "nft 'table inet filter { chain forward { type filter hook forward priority 0; policy drop; }; }'"
)
LEFTOVERS = """
    ip link add cni0 type bridge && ip address add 10.244.7.1/24 dev cni0 && ip link set cni0 up
    ip link add flannel.1 type vxlan id 1 dstport 8472 && ip link set flannel.1 up
    ip route add 10.244.0.0/24 dev flannel.1
    iptables -t nat -N KUBE-SVC-OLD && iptables -t nat -A OUTPUT -d 10.96.0.1 -j KUBE-SVC-OLD
    cd /etc/cni/net.d
    echo '{"cniVersion": "0.3.1", "name": "cilium", "plugins": [{"type": "cilium-cni"}]}' >05-cilium.conflist
"""
STUB_RESOLVER = """
    mkdir -p /run/systemd/resolve && cp /etc/resolv.conf /run/systemd/resolve/resolv.conf
    echo nameserver 127.0.0.53 >/etc/resolv.conf
"""
SEND_VXLAN = """
import socket, sys
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
    sender.bind((sys.argv[1], 40000))
    sender.sendto(bytes([8, 0, 0, 0]) + (7443).to_bytes(3, "big") + bytes(61), (sys.argv[2], 4789))
"""


def kernel_state(host):
    """List rules, policies, interfaces and sysctls. iptables keeps a built-in chain once it is used, also if empty."""
    return host.sh("""
        nft --stateless list ruleset 2>/dev/null | grep -vE '^\\s*(table ip nat|chain [A-Z]+ |type .*accept;|}|$)'
        ls /sys/class/net
        grep -r . /proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv4/conf/all /proc/sys/net/ipv4/conf/eth0
        grep -r . /proc/sys/net/netfilter/nf_conntrack_tcp_*
    """).splitlines()


def packets_taken_by_vxlan(host):
    """Count those that pass the pod network's filter."""
    listing = json.loads(host.sh("nft -j list chain ip test in"))["nftables"]
    return listing[-1]["rule"]["expr"][-1]["counter"]["packets"]


@pytest.mark.extended
@pytest.mark.timeout(1200)
def test_a_cluster_works_behind_a_proxy_with_two_interfaces_dropping_firewalls_and_leftovers(own_lab, tmp_path):
    lab = own_lab(hosts=2, bare=True, enrol=False)
    shop, (first, second) = ProvisionedCluster(lab), lab.hosts
    with egress_proxy(lab, tmp_path) as (proxy, proxy_log):
        first.sh(f"{SECOND_INTERFACE}\n{DEBIANS_FORWARD_CHAIN}\n{STUB_RESOLVER}")
        second.sh(f"{SECOND_INTERFACE}\n{DOCKERS_FORWARD_CHAIN}\n: >/etc/resolv.conf")
        for host in lab.hosts:
            variables = f"export https_proxy={proxy} http_proxy={proxy} no_proxy=localhost,127.0.0.1"
            host.paste(f"{variables}\n{lab.token('--auto-approve')['command']}")
        kernel_before = [kernel_state(host) for host in lab.hosts]
        second.sh(LEFTOVERS)
        disk_before = [disk(host) for host in lab.hosts]

        report = lab.hostward_json("host", "check", second.name)
        assert (report["passed"], report["problems"]) == (True, [])
        assert [word in " ".join(report["notes"]) for word in ("cni0", "flannel.1", "05-cilium")] == [True] * 3
        assert disk(second) == disk_before[1]

        shop.create()
        shop.log_in()
        addresses = [node["status"]["addresses"][0]["address"] for node in shop.nodes().values()]
        assert addresses == [first.address, second.address]
        shop.run_pod(
            "server", first.name, "mkdir /w; echo hello >/w/index.html; httpd -p 0.0.0.0:80 -h /w; exec /pause"
        )
        shop.run_pod("client", second.name, "exec /pause")
        shop.kubectl("expose", "pod", "server", "--port=80")
        ask = ("exec", "client", "--", "timeout", "3", "wget", "-qO-", "http://server.default.svc.cluster.local")
        assert until(lambda: shop.kubectl(*ask).stdout, 60) == "hello\n"
        resolvers = [host.sh("sed -n 's/^resolvConf: //p' /var/lib/kubelet/config.yaml") for host in lab.hosts]
        assert resolvers == ["/run/systemd/resolve/resolv.conf", "/etc/kubernetes/hostward-resolv.conf"]

        # Images and programs came through the proxy, and its password is only in the two files that root alone reads.
        assert f"CONNECT {lab.registry}" in proxy_log.read_text()
        everything = shop.kubectl("get", "pods,daemonsets,configmaps", "--all-namespaces", "-o", "yaml").stdout
        everything += lab.hub_kubectl("get", "hosts,hosttasks,events", "--all-namespaces", "-o", "yaml").stdout
        assert PASSWORD not in everything
        assert "_proxy" not in shop.kubectl("exec", "client", "--", "env").stdout.lower()
        for host in lab.hosts:
            holders = host.sh(f"grep -rls {PASSWORD} /etc /var/lib/kubelet /var/log | sort | xargs stat -c '%a %n'")
            assert holders.splitlines() == ["600 /etc/hostward-agent.env", "600 /etc/hostward-runtime.env"]

        # Of two VXLAN packets from the other host, only the one from its node's address gets in.
        counter = "udp sport 40000 udp dport 4789 counter;"
        first.run("nft", f"table ip test {{ chain in {{ type filter hook input priority 10; {counter} }}; }}")
        stranger = f"{second.address.rpartition('.')[0]}.250"
        second.sh(f"ip address add {stranger}/32 dev lo")
        for source in stranger, second.address:
            second.run(rootfs.CLOUD_INIT[0], "-c", SEND_VXLAN, source, first.address)
        assert until(lambda: packets_taken_by_vxlan(first)) == 1
        second.sh(f"ip address delete {stranger}/32 dev lo")
        first.sh("nft delete table ip test")

        # A new address under a running node shows in `status`, until the host has the old one again.
        second.sh(f"ip address delete {second.address}/24 dev eth0; ip address add {stranger}/24 dev eth0")
        second.sh("systemctl restart hostward-agent")
        until(lambda: f"Its node has the address {second.address}" in output_of(lab.hostward("status", check=False)))
        second.sh(f"ip address delete {stranger}/24 dev eth0; ip address add {second.address}/24 dev eth0")
        second.sh("systemctl restart hostward-agent")
        until(lambda: "Its node has the address" not in output_of(lab.hostward("status", check=False)))

        lab.hostward("cluster", "delete", "shop", "--timeout", "3m")  # with no drain, and pods on the pod network
        for host, listing, state in zip(lab.hosts, disk_before, kernel_before, strict=True):
            assert_as_before(host, listing)
            assert kernel_state(host) == state
