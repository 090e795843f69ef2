"""The compiled rules, loaded by the real nft, with real packets between network namespaces."""

import contextlib
import itertools
import os
import random
import select
import socket
import struct
import threading

import msgspec
import pytest

from hostward.agent.pod_network import packet_filter
from hostward.enforcer import ruleset
from hostward.enforcer.decide import local_pods
from hostward.enforcer.objects import Attachment, Cluster, Namespace, Pod, Policy
from hostward.wire.network_policy import REMOVAL
from hostward.wire.pod_network import VXLAN_ID, VXLAN_PORT, Member, Network
from tests.support import namespaced_node
from tests.support.namespaced_node import GATEWAY, NODE_ADDRESS, RANGE, NamespacedNode
from tests.support.policy_matrix import pods_with, policy
from tests.support.policy_reference import EXTERNAL, LOCAL, PORTS, REMOTE, node_allows, random_cluster

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(not namespaced_node.is_possible(), reason="it needs root, and `hostward lab prepare`"),
]
SEEDS = int(os.environ.get("HOSTWARD_POLICY_SEEDS", "12"))
A, B, C = LOCAL[:3]
FAR = REMOTE[0]
DNS_CACHE = "169.254.20.10"
_SOURCE_PORTS = itertools.cycle(range(20000, 30000))


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with NamespacedNode(tmp_path_factory.mktemp("node")) as made:
        made.at = {address: made.add_pod(address) for address in LOCAL}
        made.at |= dict.fromkeys(REMOTE + EXTERNAL, made.add_outside(*REMOTE, *EXTERNAL))
        made.at |= dict.fromkeys((GATEWAY, NODE_ADDRESS, DNS_CACHE, "127.0.0.1"), made.host)
        made.host.sh(f"ip address add {DNS_CACHE}/32 dev lo")
        yield made


def rules_for(node, pods, namespaces, policies):
    shapes = (pods, Pod), (namespaces, Namespace), (policies, Policy)
    cluster = Cluster(*(msgspec.convert(objects, list[kind]) for objects, kind in shapes))
    named = {each.metadata.name: each.metadata for each in cluster.pods}
    attachments = [Attachment(node.at[each].interface, each, named[each].namespace, each) for each in LOCAL]
    return ruleset.render(local_pods(cluster, attachments, RANGE), RANGE)


def under(node, *policies):
    """Give the rules for pods that are labelled with their addresses."""
    pods = [
        {"metadata": {"name": each, "namespace": "n", "labels": {"at": each}}, "status": {"podIP": each}}
        for each in LOCAL + REMOTE
    ]
    return rules_for(node, pods, [], policies)


def closed(address, *directions):
    return policy("n", f"closed-{address}", {"at": address}, **{each: [] for each in directions})


@contextlib.contextmanager
def bound(node, address, port=0, kind=socket.SOCK_DGRAM):
    with node.at[address].socket(socket.AF_INET, kind) as made:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.bind((address, port))
        yield made


def assert_only_these_pass(node, flows, expected):
    """Each flow is a client, a server, a protocol and a port. All are begun before the expected ones are waited for."""
    with contextlib.ExitStack() as stack:
        listeners, connecting = {}, {}
        for server, protocol, port in {flow[1:] for flow in flows}:
            kind = socket.SOCK_STREAM if protocol == "TCP" else socket.SOCK_DGRAM
            listener = stack.enter_context(bound(node, server, port, kind))
            if protocol == "TCP":
                listener.listen()
            else:
                listeners[listener] = server, protocol, port
        for flow in sorted(flows, key=expected.__contains__):
            client, server, protocol, port = flow
            if protocol == "TCP":
                stream = stack.enter_context(bound(node, client, next(_SOURCE_PORTS), socket.SOCK_STREAM))
                stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                stream.setblocking(False)
                stream.connect_ex((server, port))
                connecting[stream] = flow
            else:
                with bound(node, client) as sender:
                    sender.sendto(b"x", (server, port))
        passed = set()
        while any(ready := select.select(listeners, connecting, [], 0 if passed >= expected else 10)):
            passed |= {(each.recvfrom(1)[1][0], *listeners[each]) for each in ready[0]}
            passed |= {connecting.pop(each) for each in ready[1]}
    assert passed == expected


def arrivals(receiver):
    found = []
    while select.select([receiver], [], [], 0.05)[0]:
        found.append(receiver.recv(100))
    return found


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_policies_pass_exactly_what_a_plain_reading_of_them_allows(node, seed, monkeypatch):
    monkeypatch.setattr(ruleset, "_SMALL_SET", seed % 3)  # so that these few pods make large sets too
    cluster = random_cluster(random.Random(seed))
    node.load(rules_for(node, *cluster))
    pairs = [pair for pair in itertools.permutations(LOCAL + REMOTE + EXTERNAL, 2) if set(pair) & set(LOCAL)]
    flows = [(*pair, protocol, port) for pair in pairs for protocol in ("TCP", "UDP") for port in PORTS]
    assert_only_these_pass(node, flows, {flow for flow in flows if node_allows(cluster, *flow)})


def test_a_node_always_reaches_its_pods_and_an_isolated_pod_does_not_reach_its_node(node):
    node.load(under(node, closed(A, "ingress", "egress")))
    allowed = {(GATEWAY, A, "TCP", 80), (NODE_ADDRESS, A, "TCP", 80), (B, NODE_ADDRESS, "TCP", 80)}
    assert_only_these_pass(node, [*allowed, (A, GATEWAY, "TCP", 80), (A, NODE_ADDRESS, "UDP", 80)], allowed)


@contextlib.contextmanager
def other_table(node, chains):
    """Rules of another program on the node."""
    node.load(f"table ip other {{\n{chains}\n}}")
    try:
        yield
    finally:
        node.load("delete table ip other")


def is_answered(node, client, dialled, server, kind, *, expected):
    """Whether a request from `client` to the address and port `dialled` reaches `server`, and the answer comes back."""
    with contextlib.ExitStack() as stack, contextlib.suppress(TimeoutError):
        listener = stack.enter_context(bound(node, *server, kind))
        asker = stack.enter_context(bound(node, client, next(_SOURCE_PORTS), kind))
        for each in listener, asker:
            each.settimeout(5 if expected else 0.05)
        if kind == socket.SOCK_STREAM:
            listener.listen()
            asker.connect(dialled)
            return True
        asker.connect(dialled)
        asker.send(b"ask")
        listener.sendto(b"answer", listener.recvfrom(10)[1])
        return asker.recv(10) == b"answer"
    return False


SERVICE, FAR_SERVICE, NODE_SERVICE = (("10.96.0.20", port) for port in (70, 71, 72))
NODE_PORT, FAR_NODE_PORT, HOST_PORT = ((NODE_ADDRESS, port) for port in (30080, 30081, 8080))
LOOPBACK_HOST_PORT, WORLD = ("127.0.0.1", 8080), (EXTERNAL[1], 80)
SERVERS = {SERVICE: A, FAR_SERVICE: FAR, NODE_SERVICE: NODE_ADDRESS, NODE_PORT: A, FAR_NODE_PORT: FAR, HOST_PORT: A}
SERVERS |= {LOOPBACK_HOST_PORT: A, WORLD: WORLD[0]}
_DNAT = "\n".join(
    f"ip daddr {address} meta l4proto {{ tcp, udp }} th dport {port} dnat to {server}:80"
    for (address, port), server in SERVERS.items()
)
TRANSLATIONS = f"""
chain arriving {{ type nat hook prerouting priority -100; {_DNAT}; }}
chain own {{ type nat hook output priority -100; {_DNAT}; }}
chain local {{ type nat hook input priority 100; }}
chain leaving {{
    type nat hook postrouting priority 100;
    meta l4proto {{ tcp, udp }} ct original proto-dst {{ 30080, 30081 }} masquerade
    ip saddr {{ {A}, 127.0.0.1 }} ip daddr {A} masquerade
    ip saddr {RANGE} ip daddr != 10.244.0.0/16 masquerade
}}
"""
"""What kube-proxy, the portmap plugin and the pod network do to addresses."""
FROM_NODE = {(NODE_ADDRESS, to) for to in (SERVICE, NODE_PORT, HOST_PORT, FAR_SERVICE, FAR_NODE_PORT)}
FROM_NODE |= {(GATEWAY, SERVICE), ("127.0.0.1", LOOPBACK_HOST_PORT)}
HAIRPINS = {(A, to) for to in (SERVICE, NODE_PORT, HOST_PORT)}
FROM_NEIGHBOUR = {(B, to) for to in (SERVICE, NODE_PORT, HOST_PORT)}
FROM_BEYOND = {(EXTERNAL[0], NODE_PORT), (EXTERNAL[0], HOST_PORT), (REMOTE[1], NODE_PORT)}
OUTWARD = {(A, to) for to in (FAR_SERVICE, FAR_NODE_PORT, NODE_SERVICE, WORLD)}
PASSED_ON = {(EXTERNAL[0], FAR_NODE_PORT)}
TRANSLATED = FROM_NODE | HAIRPINS | FROM_NEIGHBOUR | FROM_BEYOND | OUTWARD | PASSED_ON
_NEIGHBOUR_AND_FAR = {
    "ingress": [{"from": [pods_with(at=B)], "ports": [{"port": 80}, {"protocol": "UDP", "port": 80}]}],
    "egress": [{"to": [pods_with(at=FAR)], "ports": [{"port": 80}, {"protocol": "UDP", "port": 80}]}],
}


@pytest.mark.parametrize(
    ("policies", "denied"),
    [
        ([], set()),
        ([closed(A, "ingress", "egress")], FROM_NEIGHBOUR | FROM_BEYOND | OUTWARD),
        ([policy("n", "some", {"at": A}, **_NEIGHBOUR_AND_FAR)], FROM_BEYOND | {(A, NODE_SERVICE), (A, WORLD)}),
    ],
    ids=["no policy", "closed", "some peers"],
)
def test_a_translated_connection_is_judged_by_its_real_ends_and_gets_its_answers(node, policies, denied):
    node.load(under(node, *policies))
    node.host.sh(f"""
        echo 1 >/proc/sys/net/ipv4/conf/cni0/route_localnet
        ip link set {node.at[A].interface} type bridge_slave hairpin on
    """)
    with other_table(node, TRANSLATIONS):
        wrong = [
            (client, to, kind.name)
            for (client, to), kind in itertools.product(sorted(TRANSLATED), (socket.SOCK_STREAM, socket.SOCK_DGRAM))
            for expected in [(client, to) not in denied]
            if is_answered(node, client, to, (SERVERS[to], 80), kind, expected=expected) != expected
        ]
    assert wrong == []


def test_a_pod_that_the_rules_do_not_know_cannot_send_from_an_address_outside_the_range(node):
    stranger, forged = node.add_pod("10.244.0.77"), "203.0.113.9"
    stranger.sh(f"ip address add {forged}/32 dev eth0")
    node.host.sh("for each in /proc/sys/net/ipv4/conf/*/rp_filter; do echo 0 >$each; done")
    node.outside.sh("for each in /proc/sys/net/ipv4/conf/*/rp_filter; do echo 0 >$each; done")
    node.at[forged] = stranger
    flows = {(forged, to, "UDP", 80) for to in (NODE_ADDRESS, FAR)}
    node.load(REMOVAL)
    assert_only_these_pass(node, flows, flows)
    node.load(under(node))
    control = (A, FAR, "UDP", 80)
    assert_only_these_pass(node, [*flows, control], {control})
    node.remove_pod(stranger)


def test_masquerading_does_not_let_a_pod_send_the_overlays_packets_in_its_nodes_name(node):
    other_node = EXTERNAL[0]
    network = Network("10.244.0.0/16", Member(RANGE, NODE_ADDRESS), (Member("10.244.1.0/24", other_node),))
    ours, other_overlay = (struct.pack("!II", 1 << 27, number << 8) for number in (VXLAN_ID, VXLAN_ID + 1))
    node.load(under(node) + packet_filter._own_table(network))
    try:
        with bound(node, other_node, VXLAN_PORT) as overlay, bound(node, A) as pod, bound(node, NODE_ADDRESS) as host:
            pod.sendto(ours + b"pod", overlay.getsockname())
            pod.sendto(other_overlay + b"pod", overlay.getsockname())
            host.sendto(ours + b"node", overlay.getsockname())
            assert set(arrivals(overlay)) == {other_overlay + b"pod", ours + b"node"}
    finally:
        node.load("delete table ip hostward-pods")


UNTRACKED = f"""
chain arriving {{ type filter hook prerouting priority -300; ip daddr {DNS_CACHE} notrack; }}
chain own {{ type filter hook output priority -300; ip saddr {DNS_CACHE} notrack; }}
"""
"""NodeLocal DNSCache has such rules for port 53."""
_TO_CACHE = [{"ipBlock": {"cidr": f"{DNS_CACHE}/32"}}]


@pytest.mark.parametrize(
    ("rules", "answered"),
    [
        ({"ingress": []}, {"TCP 53", "UDP 53", "UDP 54"}),
        ({"egress": []}, set()),
        ({"ingress": [], "egress": [{"to": _TO_CACHE}]}, {"TCP 53", "UDP 53"}),
        ({"egress": [{"ports": [{"protocol": "UDP", "port": 53}]}]}, {"UDP 53"}),
        ({"egress": [{"to": _TO_CACHE, "ports": [{"port": 50, "endPort": 60}]}]}, {"TCP 53"}),
        ({"egress": [{"to": [pods_with(at=FAR)]}, {"to": _TO_CACHE, "ports": [{"port": 80}]}]}, set()),
    ],
)
def test_untracked_dns_to_a_cache_on_the_node_follows_egress_rules_alone(node, rules, answered):
    node.load(under(node, policy("n", "dns", {"at": A}, **rules), closed(B, "egress")))
    with other_table(node, UNTRACKED):
        for name in "TCP 53", "UDP 53", "UDP 54":
            kind = socket.SOCK_STREAM if name.startswith("TCP") else socket.SOCK_DGRAM
            cache, expected = (DNS_CACHE, int(name.split()[1])), name in answered
            assert is_answered(node, A, cache, cache, kind, expected=expected) == expected, name
        cache = DNS_CACHE, 53
        assert not is_answered(node, B, cache, cache, socket.SOCK_DGRAM, expected=False)


def test_untracked_packets_between_pods_pass_only_where_neither_end_is_isolated_in_their_direction(node):
    node.load(under(node, closed(A, "ingress"), closed(B, "egress")))
    flows = {(*pair, "UDP", 53) for pair in itertools.permutations((A, B, C, FAR), 2)}
    with other_table(node, "chain arriving { type filter hook prerouting priority -300; notrack; }"):
        assert_only_these_pass(node, flows, {flow for flow in flows if flow[0] != B and flow[1] != A})


def test_a_connection_outlasts_new_rules_that_allow_it_and_ends_in_both_directions_with_those_that_do_not(node):
    node.load(under(node))
    with bound(node, A, 80) as server, bound(node, FAR) as client:

        def exchange():
            client.sendto(b"ask", (A, 80))
            server.sendto(b"answer", client.getsockname())
            return arrivals(server) + arrivals(client)

        assert exchange() == [b"ask", b"answer"]
        node.load(under(node, policy("n", "far", {"at": A}, ingress=[{"from": [pods_with(at=FAR)]}], egress=[])))
        assert exchange() == [b"ask", b"answer"]
        node.load(under(node, closed(A, "ingress")))
        assert exchange() == []


def test_a_pod_that_the_rules_do_not_know_has_no_traffic_even_at_the_address_of_an_open_one(node):
    node.load(under(node))
    node.remove_pod(node.at[C])
    node.at[C] = node.add_pod(C)
    flows = {(*pair, "UDP", 80) for other in (A, FAR, GATEWAY) for pair in ((other, C), (C, other))}
    control = (A, B, "UDP", 80)
    assert_only_these_pass(node, [*flows, control], {control})
    node.load(under(node))
    assert_only_these_pass(node, flows, flows)


def test_no_packet_slips_through_while_the_rules_are_replaced(node):
    rules = [under(node, closed(A, "ingress")), under(node, closed(A, "ingress"), closed(C, "egress"))]
    node.load(rules[0])
    with bound(node, A, 80) as server, bound(node, B) as near, bound(node, FAR) as far:
        reloads = threading.Thread(target=lambda: [node.load(each) for each in rules * 4])
        reloads.start()
        while reloads.is_alive():
            near.sendto(b"x", (A, 80))
            far.sendto(b"x", (A, 80))
        assert arrivals(server) == []


def udp_frame(source, destination, tag=b""):
    header = struct.pack("!BBHIBB", 0x45, 0, 29, 0, 64, 17), socket.inet_aton(source) + socket.inet_aton(destination)
    checksum = 0xFFFF - int.from_bytes(b"".join(header)) % 0xFFFF
    ethernet = b"\x02\x01" + socket.inet_aton(destination) + b"\x02\x01" + socket.inet_aton(B) + tag + b"\x08\x00"
    return ethernet + header[0] + checksum.to_bytes(2) + header[1] + struct.pack("!4H", 999, 80, 9, 0) + b"x"


@pytest.mark.parametrize("route", ["another pod's address", "a VLAN tag", "a broadcast", "IPv6"])
def test_a_neighbour_on_the_bridge_has_no_other_way_into_an_isolated_pod(node, route):
    def send():
        if route == "IPv6":
            with node.at[B].socket(socket.AF_INET6, socket.SOCK_DGRAM) as sender:
                sender.sendto(b"x", ("ff02::1", 80, 0, node.at[B].call(socket.if_nametoindex, "eth0")))
        elif route == "a broadcast":
            with bound(node, B) as sender:
                sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
                sender.sendto(b"x", ("255.255.255.255", 80))
        else:
            frame = udp_frame(B, A, b"\x81\x00\x00\x00") if route == "a VLAN tag" else udp_frame(C, A)
            with node.at[B].socket(socket.AF_PACKET, socket.SOCK_RAW) as sender:
                node.at[B].call(sender.sendto, frame, ("eth0", 0))

    with node.at[A].socket(socket.AF_INET6, socket.SOCK_DGRAM) as server:
        server.bind(("::", 80))
        node.load(REMOVAL)
        send()
        assert arrivals(server) == [b"x"]
        node.load(under(node, policy("n", "only-c", {"at": A}, ingress=[{"from": [pods_with(at=C)]}])))
        send()
        assert arrivals(server) == []
