"""Tests how Cluster API's owners change a machine's effective spec and its next step."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hostward.api import cluster_api as capi
from hostward.api.core import NodeInfo
from hostward.api.machines import Bootstrap
from hostward.api.meta import ObjectMeta, OwnerReference
from hostward.api.names import HOST_CLEANUP_FINALIZER
from hostward.api.tasks import TaskPhase
from hostward.hub.features.machines.decide import Act, next_step, next_step_in_deletion
from hostward.hub.runtime.ownership import effective_spec_of
from hostward.hub.runtime.scope import Scope
from tests.support.objects import CLAIMED, NOW, cluster, host, machine, node, observed_machine, task

HOST = host(**CLAIMED)
GUID = "0a0b0c0d-0000-4000-8000-00000000000f"


def owned(stored, api_version="cluster.x-k8s.io/v1beta2"):
    reference = OwnerReference(api_version=api_version, kind="Machine", name="owner", uid="u")
    return replace(stored, metadata=replace(stored.metadata, owner_references=(reference,)))


def owner(secret="data"):
    bootstrap = capi.MachineBootstrap(data_secret_name=secret)
    spec = capi.MachineSpec(cluster_name="shop", version="v1.34.3", bootstrap=bootstrap)
    return capi.Machine(metadata=ObjectMeta(name="owner"), spec=spec)


def shop(provisioned=True, initialized=True, kind="HostwardCluster"):
    done = capi.ClusterInitialization(infrastructure_provisioned=provisioned, control_plane_initialized=initialized)
    spec = capi.ClusterSpec(infrastructure_ref=capi.Reference(kind=kind, name="shop-x"))
    return capi.Cluster(metadata=ObjectMeta(name="shop"), spec=spec, status=capi.ClusterStatus(initialization=done))


def test_an_owner_overrules_the_machines_own_spec():
    stored = owned(machine(version="v1.30.0", bootstrap=Bootstrap(data_secret_name="mine")))
    spec = effective_spec_of(stored, owner(), shop()).machine.spec
    assert (spec.cluster, spec.version, spec.bootstrap.data_secret_name) == ("shop-x", "v1.34.3", "data")


def test_a_machine_of_another_group_is_no_owner():
    assert not effective_spec_of(owned(machine(), "machine.openshift.io/v1beta1"), None, None).managed


def test_a_cluster_on_another_provider_is_reached_through_the_hostward_cluster_of_its_name():
    assert effective_spec_of(owned(machine()), owner(), shop(kind="OtherCluster")).machine.spec.cluster == "shop"


@pytest.mark.parametrize(("initialized", "act"), [(False, Act.START_INSTALL), (True, Act.WAIT)])
def test_only_a_cluster_that_has_no_control_plane_yet_may_be_out_of_reach(initialized, act):
    effective = effective_spec_of(owned(machine()), owner(), shop(initialized=initialized))
    assert next_step(observed_machine(effective, HOST, cluster(False)), NOW).act is act


def test_a_first_node_that_never_came_up_fails_naming_the_cluster():
    effective = effective_spec_of(owned(machine()), owner(), shop(initialized=False))
    decision = next_step(
        observed_machine(effective, HOST, cluster(False), task(TaskPhase.SUCCEEDED)), NOW.replace(hour=1)
    )
    assert (decision.reason, "cannot be reached" in decision.message) == ("NodeNeverJoined", True)


def test_a_node_is_marked_only_once_the_bootstrap_data_has_run():
    effective = effective_spec_of(owned(machine()), owner(), shop())
    assert (
        next_step(observed_machine(effective, HOST, cluster(), task(TaskPhase.RUNNING), node("")), NOW).act is Act.WAIT
    )


def test_a_kubelet_of_another_version_is_pointed_out():
    effective, joined = effective_spec_of(owned(machine(provider_id="x")), owner(), shop()), node()
    joined = replace(joined, status=replace(joined.status, node_info=NodeInfo(kubelet_version="v1.30.0")))
    message = next_step(observed_machine(effective, HOST, cluster(), None, joined, lacks_release=True), NOW).message
    assert "v1.30.0, and its Machine asks for v1.34.3" in message
    assert "hostward release add 1.34.3" in message


def test_a_southbound_machine_is_deleted_once_the_host_cleanup_finalizer_is_gone():
    stored_host, stored = host(**CLAIMED, southbound_guid=GUID), machine(provider_id="x")
    waiting = replace(stored, metadata=replace(stored.metadata, finalizers=(HOST_CLEANUP_FINALIZER,)))
    assert next_step_in_deletion(observed_machine(waiting, stored_host, cluster())).reason == "WaitingForAgent"
    assert next_step_in_deletion(observed_machine(stored, stored_host, cluster())).act is Act.DELETE_NODE


@given(
    st.builds(machine, claimed=st.booleans(), provider_id=st.sampled_from([None, "x"])).map(owned),
    st.sampled_from([None, owner(), owner("")]),
    st.none() | st.builds(shop, st.booleans(), st.booleans()),
    st.sampled_from([None, HOST, host(**CLAIMED | {"dirty": False})]),
    st.sampled_from([None, cluster(), cluster(False)]),
    st.none() | st.builds(task, st.sampled_from([None, *TaskPhase])),
    st.sampled_from([None, node(), node("")]),
)
def test_whatever_is_observed_the_contracts_order_holds(
    stored, owner_machine, owner_cluster, stored_host, target, install, joined
):
    observed = observed_machine(
        effective_spec_of(stored, owner_machine, owner_cluster), stored_host, target, install, joined
    )
    live, deleting = next_step(observed, NOW), next_step_in_deletion(observed)
    if live.act is Act.START_INSTALL:
        assert owner_cluster.status.initialization.infrastructure_provisioned
        assert owner_machine.spec.bootstrap.data_secret_name
    if live.act is Act.RECORD_NODE:
        assert joined.spec.provider_id
    assert (deleting.act is Act.WAIT) == bool(stored_host and stored_host.spec.dirty)


def test_each_scope_has_a_lease_of_its_own_and_the_whole_store_keeps_the_plain_name():
    leases = [scope.lease for scope in (Scope(), Scope("a"), Scope("", "a"), Scope("a", "a"))]
    assert (leases[0], len(set(leases))) == ("hub-leader", 4)
