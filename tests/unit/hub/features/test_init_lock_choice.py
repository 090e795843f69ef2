"""Which machine runs `kubeadm init`, and how its nodes reach the API."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from hostward.api.clusters import Endpoint, HostwardCluster, HostwardClusterSpec, KubeadmCluster
from hostward.api.host_facts import Facts, Nic
from hostward.api.init_locks import (
    INITIALIZED,
    LEGACY_LOCK,
    USES_API_PROXY,
    ClusterInitLock,
    ClusterInitLockSpec,
    init_state_of,
)
from hostward.api.machines import HOST_CLAIMED, Adopt, Bootstrap, HostwardMachineSpec, Role
from hostward.api.meta import Key, ObjectMeta
from hostward.hub.features.clusters.actions.create import build
from hostward.hub.features.clusters.decide import MachineHost, next_init_lock
from hostward.hub.runtime.status import condition
from tests.support.objects import NOW, host, machine

FREE = ClusterInitLockSpec()


def cluster(endpoint=None, uid="u1", annotations=None):
    given = Endpoint(host=endpoint, port=6443) if endpoint else None
    spec = HostwardClusterSpec(kubeadm=KubeadmCluster(), control_plane_endpoint=given)
    return HostwardCluster(metadata=ObjectMeta(name="edge", uid=uid, annotations=annotations or {}), spec=spec)


def member(number, *, has_host=True, role=Role.CONTROL_PLANE, **options):
    """Make machine mN, created at second N, on a host with the address 10.0.0.N."""
    made = machine(claimed=has_host, role=role, **options)
    metadata = replace(made.metadata, name=f"m{number}", creation_timestamp=NOW + timedelta(seconds=number))
    facts = Facts(nics=(Nic(addresses=(f"10.0.0.{number}/24",), default_route=True),))
    stored_host = host(f"h{number}", status={"facts": facts}) if has_host else None
    return MachineHost(replace(made, metadata=metadata), stored_host)


def held_by(number, endpoint=""):
    return ClusterInitLockSpec(machine=f"m{number}", claim="c1", chosen_endpoint=endpoint)


def proxied_by(number):
    return replace(held_by(number), api_proxy=True)


@pytest.mark.parametrize(
    ("given", "expected"), [(None, proxied_by(1)), ("10.0.0.2", held_by(2)), ("api.example", held_by(1))]
)
def test_the_host_with_the_endpoint_is_chosen_and_otherwise_the_oldest_machine(given, expected):
    assert next_init_lock(cluster(given), FREE, [member(3), member(2), member(1)]) == expected


@pytest.mark.parametrize(
    "unfit",
    [{"role": Role.WORKER}, {"deleting": True}, {"adopt": Adopt()}, {"bootstrap": Bootstrap(data_secret_name="s")}],
)
def test_only_a_control_plane_with_the_built_in_install_is_chosen(unfit):
    assert next_init_lock(cluster(), FREE, [member(1, **unfit)]) == FREE
    assert next_init_lock(cluster(), FREE, [member(1, **unfit), member(2)]) == proxied_by(2)


def test_the_choice_waits_for_every_machine_that_can_get_a_host():
    refused = {"conditions": (condition(HOST_CLAIMED, False, "NoFreeHost"),)}
    for other, expected in [
        (member(2, has_host=False, status=refused), FREE),
        (member(2, has_host=False, role=Role.WORKER), FREE),
        (member(2, has_host=False, role=Role.WORKER, status=refused), proxied_by(1)),
    ]:
        assert next_init_lock(cluster(), FREE, [member(1), other]) == expected


def test_the_holder_keeps_the_lock_until_it_is_gone_and_an_endpoint_that_was_taken_from_it_goes_too():
    lock, started = held_by(2, "10.0.0.2"), cluster("10.0.0.2")
    assert next_init_lock(started, lock, [member(1), member(2, deleting=True)]) == lock
    assert next_init_lock(started, lock, [member(1)]) == proxied_by(1)
    assert next_init_lock(started, replace(lock, claim="earlier"), [member(1), member(2)]) == proxied_by(1)


def test_once_a_node_has_joined_no_machine_is_ever_chosen_again():
    initialized = next_init_lock(cluster(), held_by(1), [member(1, provider_id="p")])
    assert initialized == replace(held_by(1), initialized=True)
    assert next_init_lock(cluster(), initialized, [member(2)]) == initialized


def test_the_annotations_count_only_without_a_lock_of_this_very_cluster():
    old = cluster(annotations={LEGACY_LOCK: '{"machine": "m1", "claim": "c1", "chosenEndpoint": "10.0.0.1"}'})
    lock = ClusterInitLock(metadata=ObjectMeta(name="edge", owner_references=(old.as_owner(),)), spec=held_by(2))
    assert init_state_of(old, None).lock == held_by(1, "10.0.0.1")
    assert init_state_of(old, lock).lock == held_by(2)
    assert init_state_of(cluster(uid="u2"), lock).lock == FREE
    assert init_state_of(cluster(annotations={INITIALIZED: "true"}), None).is_initialized


def test_the_first_of_the_named_hosts_runs_init_whatever_its_machines_name():
    new = build(Key("default", "edge"), cluster().spec, HostwardMachineSpec(), ["h3", "h1", "h2"], 3, {})
    members = []
    for name, built in new.machines.items():
        claimed, its_host = member(int(name[1:]))
        annotations = claimed.metadata.annotations | built.metadata.annotations
        metadata = replace(claimed.metadata, annotations=annotations, creation_timestamp=NOW)
        members.append(MachineHost(replace(claimed, metadata=metadata), its_host))
    assert next_init_lock(cluster(), FREE, members) == proxied_by(3)


def test_with_a_virtual_ip_the_nodes_use_the_proxy_even_if_there_is_an_endpoint():
    named = cluster("api.example")
    named = replace(named, spec=replace(named.spec, virtual_ip="10.0.0.100"))
    assert next_init_lock(named, FREE, [member(1)]) == proxied_by(1)


def test_a_running_cluster_keeps_its_way_to_the_api_whatever_becomes_of_its_endpoint_and_its_lock():
    for lock, edited in (proxied_by(1), cluster("api.example")), (held_by(1), cluster()):
        running = replace(lock, initialized=True)
        assert next_init_lock(edited, running, [member(2)]) == running
    for applied_anew in cluster(), cluster("api.example"):
        found = next_init_lock(applied_anew, FREE, [member(1, provider_id="p")])
        assert found.api_proxy == (applied_anew.spec.control_plane_endpoint is None)
    assert init_state_of(cluster(annotations={INITIALIZED: "true", USES_API_PROXY: "true"}), None).lock.api_proxy
    assert not init_state_of(cluster(annotations={INITIALIZED: "true"}), None).lock.api_proxy
