"""Which API servers a cluster has, what each node is told of them, and the state of its virtual IP."""

import asyncio
from collections import Counter

import msgspec
import pytest
from msgspec.structs import replace

from hostward.api.api_servers import ApiServer
from hostward.api.clusters import HostwardClusterSpec, HostwardClusterStatus, KubeadmCluster
from hostward.api.host_facts import Facts, Nic
from hostward.api.machines import MachinePhase, Role
from hostward.api.meta import ObjectMeta
from hostward.hub.features.failover.decide import SETTLING_TIME, ControlPlane, next_servers, virtual_ip_condition
from hostward.hub.features.failover.dns import pod_to_move
from hostward.hub.runtime.api_proxy import proxy_document
from hostward.hub.runtime.node_addresses import Neighbours
from hostward.hub.runtime.subnets import refusals_of_virtual_ip
from hostward.hub.workloads.api_servers import first_ready
from hostward.hub.workloads.pods import Pod, PodSpec, PodStatus
from hostward.wire import api_proxy as wire
from tests.support import objects
from tests.support.objects import NOW

VIRTUAL_IP = "10.0.0.100"
CLUSTER = replace(objects.cluster(), spec=HostwardClusterSpec(kubeadm=KubeadmCluster(), virtual_ip=VIRTUAL_IP))


def host(number, *more_addresses, online=True, **facts):
    nics = (Nic(addresses=(f"10.0.0.{number}/24", *more_addresses), default_route=True),)
    return objects.host(f"h{number}", online=online, status={"facts": Facts(nics=nics, **facts)})


def machine(name, **options):
    made = objects.machine(**options)
    return replace(made, metadata=replace(made.metadata, name=name))


def plane(number, *, joined=True, its_host=True, status=None, **options):
    status = {"node_address": f"10.0.0.{number}"} if joined and status is None else status
    made = machine(f"m{number}", role=Role.CONTROL_PLANE, provider_id="p" if joined else None, status=status, **options)
    return ControlPlane(made, host(number) if its_host is True else its_host, Neighbours())


def server(number, **fields):
    address = f"10.0.0.{number}"
    usual = {"address": address, "external_address": address, "vrrp_address": address, "joined": True}
    return ApiServer(machine=f"m{number}", **usual | fields)


def test_servers_are_listed_before_their_install_and_keep_their_places():
    first = next_servers(CLUSTER, (), [plane(number, joined=False) for number in (1, 3, 2)], "m3")
    assert first == tuple(server(number, joined=False) for number in (3, 1, 2))
    later = next_servers(CLUSTER, first, [plane(number) for number in (4, 2, 1, 3)], "m3")
    assert later == tuple(map(server, (3, 1, 2, 4)))


def test_a_deleted_control_plane_is_a_last_resort_until_it_is_wiped():
    stored = (server(1), server(2))
    assert next_servers(CLUSTER, stored, [plane(1, deleting=True), plane(2)], "")[0] == server(1, leaving=True)
    wiped = plane(1, deleting=True, status={"phase": MachinePhase.DELETING})
    assert next_servers(CLUSTER, stored, [wiped, plane(2)], "") == (server(2),)


def test_what_the_hub_has_lost_takes_no_server_away():
    stored = (server(1, external_address="203.0.113.1"),)
    assert next_servers(CLUSTER, stored, [], "") == stored
    assert next_servers(CLUSTER, stored, [plane(2, joined=False)], "") == stored
    assert next_servers(CLUSTER, stored, [plane(1, its_host=None, status={})], "") == stored
    assert next_servers(CLUSTER, (), [plane(1), plane(2, status={})], "") == ()


def test_the_hub_dials_the_address_that_the_host_dials_it_from_unless_there_is_a_tunnel():
    planes = [plane(1, its_host=host(1, "203.0.113.1/24", link_address="203.0.113.1"))]
    tunnelled = replace(CLUSTER, spec=replace(CLUSTER.spec, access="tunnel"))
    assert next_servers(CLUSTER, (), planes, "") == (server(1, external_address="203.0.113.1"),)
    assert next_servers(tunnelled, (), planes, "") == (server(1),)


def test_an_address_that_a_team_has_written_into_a_status_reaches_no_host():
    assert next_servers(CLUSTER, (), [plane(1, status={"node_address": "1.2.3.4\nx"})], "") == ()


def test_a_control_plane_prefers_its_own_server_and_workers_spread_over_those_that_stay():
    servers = (server(1, leaving=True), server(2), server(3), server(4, joined=False))
    own = proxy_document(CLUSTER, servers, machine("m3"))
    assert (own.servers[0], own.local, own.servers[-1]) == ("10.0.0.3:6443", "10.0.0.3:6443", "10.0.0.1:6443")
    assert own.virtual_ip == wire.VirtualIP(VIRTUAL_IP, ("10.0.0.1", "10.0.0.2", "10.0.0.4"), 102)
    assert msgspec.json.decode(msgspec.json.encode(own), type=wire.Document) == own
    assert [proxy_document(CLUSTER, servers, machine(name)).virtual_ip for name in ("m1", "m4")] == [None, None]
    assert proxy_document(CLUSTER, servers[:1], machine("m1")).virtual_ip  # the last one, whose deletion is refused

    workers = [proxy_document(CLUSTER, servers, machine(f"w{number}")) for number in range(300)]
    shares = Counter(each.servers[0] for each in workers)
    assert (sorted(shares), min(shares.values()) > 120) == (["10.0.0.2:6443", "10.0.0.3:6443"], True)
    assert {(each.local, each.virtual_ip) for each in workers} == {(None, None)}


@pytest.mark.parametrize(
    ("pods", "other_is_ready", "moved"),
    [("AA", True, "dns-1"), ("AA", False, None), ("AB", True, None), ("Aa", True, None), ("A", True, None)],
)
def test_a_dns_pod_is_moved_only_if_all_are_ready_on_one_node_and_another_can_take_it(pods, other_is_ready, moved):
    """Each letter is a pod's node, and a capital one says that the pod is Ready."""
    pods = [
        Pod(
            metadata=ObjectMeta(name=f"dns-{number}"),
            spec=PodSpec(node_name=letter.lower()),
            status=PodStatus(conditions=objects.ready(letter.isupper())),
        )
        for number, letter in enumerate(pods)
    ]
    readiness = {"a": True, "b": other_is_ready}
    nodes = [replace(objects.node(is_ready=ready), metadata=ObjectMeta(name=name)) for name, ready in readiness.items()]
    chosen = pod_to_move(pods, nodes)
    assert (chosen and chosen.name) == moved


HOLDS = f"{VIRTUAL_IP}/32"


@pytest.mark.parametrize(
    ("hosts", "at_first", "later"),
    [
        ([host(1, HOLDS), host(2)], "VirtualIPHeld", "VirtualIPHeld"),
        ([host(1, HOLDS, online=False), host(2, HOLDS)], "VirtualIPHeld", "VirtualIPHeld"),
        ([host(1, online=False), host(2)], "VirtualIPUnknown", "VirtualIPUnknown"),
        ([host(1), host(2)], "VirtualIPSettling", "VirtualIPNotHeld"),
        ([host(1, HOLDS), host(2, HOLDS)], "VirtualIPSettling", "VirtualIPConflict"),
    ],
)
def test_the_virtual_ip_needs_a_person_only_if_it_stays_unheld_or_held_twice(hosts, at_first, later):
    first = replace(virtual_ip_condition(CLUSTER, hosts, NOW), last_transition_time=NOW)
    judged = replace(CLUSTER, status=HostwardClusterStatus(conditions=(first,)))
    second = virtual_ip_condition(judged, hosts, NOW + SETTLING_TIME)
    assert (first.reason, second.reason) == (at_first, later)
    health = replace(CLUSTER, status=HostwardClusterStatus(conditions=(*objects.ready(True), second))).status_health()
    assert (health.state == "broken") == (later in ("VirtualIPNotHeld", "VirtualIPConflict"))


@pytest.mark.parametrize(
    ("address", "of_control_plane", "of_worker"),
    [(VIRTUAL_IP, 0, 0), ("10.0.0.5", 1, 1), ("10.0.0.255", 1, 1), ("10.9.0.9", 1, 0)],
)
def test_a_virtual_ip_must_be_unused_and_on_the_network_of_each_control_plane(address, of_control_plane, of_worker):
    its_host = host(5)
    refusals = [refusals_of_virtual_ip(its_host, address, is_control_plane=role) for role in (True, False)]
    assert list(map(len, refusals)) == [of_control_plane, of_worker]


@pytest.mark.parametrize(
    ("urls", "head_start", "chosen", "asked"),
    [
        (["ready", "ready too"], 3600, "ready", ["ready"]),
        (["failing", "ready"], 3600, "ready", ["failing", "ready"]),
        (["silent", "ready"], 0, "ready", ["silent", "ready"]),
        (["failing"], 0, None, ["failing"]),
    ],
)
async def test_the_hub_asks_the_next_server_only_if_the_one_before_fails_or_is_slow(urls, head_start, chosen, asked):
    seen = []

    async def is_ready(url):
        seen.append(url)
        if url == "silent":
            await asyncio.Event().wait()
        return url.startswith("ready")

    assert (await first_ready(urls, is_ready, head_start), seen) == (chosen, asked)
