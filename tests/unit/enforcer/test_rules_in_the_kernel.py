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

from hostward.enforcer import ruleset
from hostward.enforcer.decide import local_pods
from hostward.enforcer.objects import Attachment, Cluster, Namespace, Pod, Policy
from hostward.wire.network_policy import REMOVAL
from tests.support import namespaced_node
from tests.support.namespaced_node import GATEWAY, NODE_ADDRESS, RANGE, NamespacedNode
from tests.support.policy_matrix import pods_with, policy
from tests.support.policy_reference import EXTERNAL, LOCAL, PORTS, REMOTE, node_allows, random_cluster

pytestmark = pytest.mark.skipif(not namespaced_node.is_possible(), reason="it needs root, and `hostward lab prepare`")
SEEDS = int(os.environ.get("HOSTWARD_POLICY_SEEDS", "12"))
A, B, C = LOCAL[:3]
FAR = REMOTE[0]
_SOURCE_PORTS = itertools.cycle(range(20000, 30000))


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with NamespacedNode(tmp_path_factory.mktemp("node")) as made:
        made.at = {address: made.add_pod(address) for address in LOCAL}
        made.at |= dict.fromkeys(REMOTE + EXTERNAL, made.add_outside(*REMOTE, *EXTERNAL))
        made.at |= dict.fromkeys((GATEWAY, NODE_ADDRESS), made.host)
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


@pytest.mark.parametrize("way", ["another pod's address", "a VLAN tag", "a broadcast", "IPv6"])
def test_a_neighbour_on_the_bridge_has_no_other_way_into_an_isolated_pod(node, way):
    def send():
        if way == "IPv6":
            with node.at[B].socket(socket.AF_INET6, socket.SOCK_DGRAM) as sender:
                sender.sendto(b"x", ("ff02::1", 80, 0, node.at[B].call(socket.if_nametoindex, "eth0")))
        elif way == "a broadcast":
            with bound(node, B) as sender:
                sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
                sender.sendto(b"x", ("255.255.255.255", 80))
        else:
            frame = udp_frame(B, A, b"\x81\x00\x00\x00") if way == "a VLAN tag" else udp_frame(C, A)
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
