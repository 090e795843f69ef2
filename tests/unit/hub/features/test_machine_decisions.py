"""Tests the next step that the hub decides for a live or deleted machine."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hostward.api.clusters import HostwardClusterSpec, KubeadmCluster
from hostward.api.host_facts import Facts, Nic
from hostward.api.init_locks import LEGACY_LOCK, InitState, init_state_of
from hostward.api.machines import Role
from hostward.api.names import ALLOW_DELETION, FORCE_DELETE, PAUSED
from hostward.api.tasks import StepStatus, TaskPhase
from hostward.hub.features.machines.decide import Act, held_by_protection, next_step, next_step_in_deletion
from hostward.hub.features.machines.plan import Blocked, binaries_for
from hostward.hub.features.machines.provisioned_clusters import wait_for_others
from hostward.hub.runtime.host_addresses import node_address
from tests.support.objects import CLAIMED, NOW, cluster, host, machine, node, observed_machine, release, task

HOST, DONE = host(**CLAIMED), task(TaskPhase.SUCCEEDED)
CLEANED = host(**CLAIMED | {"dirty": False})
FORCED = {FORCE_DELETE: "true"}


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        (observed_machine(machine(claimed=False)), ("Pending", "WaitingForHost", Act.WAIT)),
        (observed_machine(machine()), ("Failed", "HostLost", Act.WAIT)),
        (observed_machine(machine(), HOST), ("Pending", "ClusterMissing", Act.WAIT)),
        (observed_machine(machine(), host(**CLAIMED, online=False), cluster()), ("Pending", "HostOffline", Act.WAIT)),
        (observed_machine(machine(), HOST, cluster()), ("Pending", "WaitingForDelivery", Act.START_INSTALL)),
        (observed_machine(machine(), HOST, cluster(), task(TaskPhase.RUNNING)), ("Installing", "Installing", Act.WAIT)),
        (
            observed_machine(machine(), HOST, cluster(), task(TaskPhase.TIMED_OUT)),
            ("Failed", "InstallTimedOut", Act.WAIT),
        ),
        (
            observed_machine(machine(), HOST, cluster(), task(TaskPhase.FAILED), node()),
            ("Failed", "InstallFailed", Act.WAIT),
        ),
        (observed_machine(machine(), HOST, cluster(), DONE), ("Installing", "WaitingForNode", Act.WAIT)),
        (
            observed_machine(machine(), HOST, cluster(), DONE, node("")),
            ("Installing", "Installing", Act.SET_PROVIDER_ID),
        ),
        (observed_machine(machine(), HOST, cluster(), DONE, node()), ("Installing", "Installing", Act.RECORD_NODE)),
        (observed_machine(machine(provider_id="x"), HOST, cluster(), None, node()), ("Running", "NodeReady", Act.WAIT)),
        (observed_machine(machine(provider_id="x"), HOST, cluster()), ("Running", "NodeMissing", Act.WAIT)),
        (
            observed_machine(machine(provider_id="x"), HOST, cluster(False), None, node()),
            ("Running", "ClusterNotReady", Act.WAIT),
        ),
    ],
)
def test_a_live_machine(observed, expected):
    decision = next_step(observed, NOW)
    assert (decision.phase, decision.reason, decision.act) == expected


def test_a_deletion_says_when_it_waits_for_a_paused_host():
    observed = observed_machine(machine(), host(**CLAIMED, annotations={PAUSED: ""}), cluster())
    assert next_step_in_deletion(observed).reason == "HostPaused"


def test_an_install_that_makes_no_node_fails_in_the_end():
    observed = observed_machine(machine(), HOST, cluster(), DONE)
    assert next_step(observed, NOW + timedelta(minutes=4)).again == 60
    assert next_step(observed, NOW + timedelta(minutes=5)).reason == "NodeNeverJoined"


def test_a_script_that_succeeded_past_a_failed_command_names_it_and_is_not_waited_for_long():
    failure = "runcmd entry 2 (systemctl start), exit 5"
    step = StepStatus(number=3, name="runcmd", phase=TaskPhase.SUCCEEDED, output=f"Failed on the way: {failure}\n")
    done = replace(DONE, status=replace(DONE.status, steps=(step,)))
    lost = next_step(observed_machine(machine(), HOST, cluster(), done), NOW + timedelta(minutes=1))
    assert (lost.reason, failure in lost.message) == ("NodeNeverJoined", True)
    joined = next_step(observed_machine(machine(provider_id="x"), HOST, cluster(), done, node()), NOW)
    assert (joined.ready, failure in joined.message) == (True, True)


@pytest.mark.parametrize(
    ("observed", "act"),
    [
        (observed_machine(machine(claimed=False)), Act.FINISH),
        (observed_machine(machine(provider_id="x"), HOST, cluster()), Act.WAIT),
        (observed_machine(machine(provider_id="x"), CLEANED, cluster()), Act.DELETE_NODE),
        (observed_machine(machine(provider_id="x"), None, cluster()), Act.DELETE_NODE),
        (observed_machine(machine(provider_id="x"), CLEANED, cluster(False)), Act.WAIT),
        (observed_machine(machine(provider_id="x"), CLEANED, None), Act.LEAVE_NODE),
        (observed_machine(machine(provider_id="x"), CLEANED, cluster(False, "KubeconfigMissing")), Act.LEAVE_NODE),
        (observed_machine(machine(provider_id="x", annotations=FORCED), HOST, cluster()), Act.DELETE_NODE),
        (observed_machine(machine(provider_id="x", annotations=FORCED), HOST, cluster(False)), Act.LEAVE_NODE),
    ],
)
def test_a_machine_in_deletion(observed, act):
    assert next_step_in_deletion(observed).act is act


@pytest.mark.parametrize(
    ("kubeadm", "protected", "allowed", "held"),
    [
        (KubeadmCluster(), None, False, True),
        (KubeadmCluster(), None, True, False),
        (KubeadmCluster(), False, False, False),
        (KubeadmCluster(), True, True, True),
        (None, None, False, False),
    ],
)
def test_a_deletion_that_the_store_should_have_refused_is_blocked(kubeadm, protected, allowed, held):
    its_cluster = replace(cluster(), spec=HostwardClusterSpec(kubeadm=kubeadm, protected=protected))
    deleted = machine(annotations={ALLOW_DELETION: "true"} if allowed else {})
    decision = held_by_protection(observed_machine(deleted, HOST, its_cluster))
    assert (decision and decision.reason) == ("Protected" if held else None)


@pytest.mark.parametrize(("annotation", "says"), [("{", "is damaged. Remove it."), ('{"format":2}', "A newer hub")])
def test_an_old_init_lock_that_cannot_be_read_holds_up_new_installs_and_nothing_else(annotation, says):
    metadata = replace(cluster().metadata, annotations={LEGACY_LOCK: annotation})
    own = replace(cluster(), metadata=metadata, spec=HostwardClusterSpec(kubeadm=KubeadmCluster()))
    init = init_state_of(own, None)
    waiting = next_step(
        observed_machine(machine(), HOST, own, other_machine_wait=wait_for_others(machine(), own, init, [])), NOW
    )
    assert (waiting.act, waiting.reason, says in waiting.message) == (Act.WAIT, "FoundingUnreadable", True)
    assert next_step(observed_machine(machine(), HOST, own, DONE, init=init), NOW).reason == "WaitingForNode"
    for provider_id in "x", None:
        assert (
            next_step_in_deletion(observed_machine(machine(provider_id=provider_id), CLEANED, own, DONE, init=init)).act
            is Act.DELETE_NODE
        )
    silent = replace(own, status=cluster(False, "Unreachable").status)
    stuck = next_step_in_deletion(observed_machine(machine(), CLEANED, silent, DONE, init=init))
    assert (stuck.act, says in stuck.message, "--force" in stuck.message) == (Act.WAIT, True, True)


def test_control_planes_join_etcd_one_at_a_time_and_a_blocked_one_holds_up_no_other():
    provisioned = replace(cluster(), spec=HostwardClusterSpec(kubeadm=KubeadmCluster()))

    def waits_for(name, **status):
        other = machine(role=Role.CONTROL_PLANE, status=status)
        other = replace(other, metadata=replace(other.metadata, name=name))
        return wait_for_others(machine(role=Role.CONTROL_PLANE), provisioned, InitState(), [other]) is not None

    assert (waits_for("a", queued_to_join=True), waits_for("z", task="install")) == (True, True)
    assert (waits_for("z", queued_to_join=True), waits_for("a")) == (False, False)


observations = st.builds(
    observed_machine,
    st.builds(
        machine,
        claimed=st.booleans(),
        provider_id=st.sampled_from([None, "x"]),
        annotations=st.sampled_from([{}, FORCED]),
    ),
    st.sampled_from([None, HOST, CLEANED, host(**CLAIMED, online=False), host(**CLAIMED, revoked=True)]),
    st.sampled_from([None, cluster(), cluster(False)]),
    st.none() | st.builds(task, st.sampled_from([None, *TaskPhase])),
    st.sampled_from([None, node(), node(""), node(is_ready=False)]),
)


@given(observations)
def test_whatever_is_observed_nothing_installs_twice_and_no_dirty_host_is_let_go_unforced(observed):
    live, deleting = next_step(observed, NOW), next_step_in_deletion(observed)
    forced = FORCE_DELETE in observed.machine.metadata.annotations
    if live.act is Act.START_INSTALL:
        assert (observed.task, observed.machine.spec.provider_id, observed.host.trusted) == (None, None, True)
    if live.act is Act.RECORD_NODE:
        assert observed.task.succeeded
    assert deleting.act is Act.WAIT or forced or not (observed.host and observed.host.spec.dirty)
    assert not (forced and deleting.act is Act.WAIT)
    assert live.message
    assert deleting.message


def test_a_release_is_found_with_or_without_its_v():
    assert [file.name for file in binaries_for("v1.31.0", "amd64", cluster(), [release("1.31.0")])] == [
        "kubeadm",
        "kubelet",
    ]


@pytest.mark.parametrize(
    ("version", "architecture", "words"),
    [
        ("1.35.0", "amd64", "never newer"),
        ("1.30.0", "amd64", "up to 3 minor"),
        ("1.34.3", "arm64", "no kubeadm and kubelet for arm64"),
        ("1.34.2", "amd64", "hostward release add 1.34.2"),
    ],
)
def test_a_version_that_cannot_be_installed_says_why(version, architecture, words):
    with pytest.raises(Blocked, match=words):
        binaries_for(version, architecture, cluster(), map(release, ("1.35.0", "1.30.0", "1.34.3")))


@pytest.mark.parametrize(
    ("routed", "server", "address"),
    [(True, "10.2.0.1", ""), (False, "10.2.0.1", "10.2.0.7"), (False, "api", "10.1.0.7")],
)
def test_the_kubelet_is_told_its_address_only_where_it_could_not_find_one(routed, server, address):
    nic = Nic(addresses=("fe80::1%x --evil/64", "fd00::7/64", "10.1.0.7/24", "10.2.0.7/24"), default_route=routed)
    assert node_address(Facts(nics=(nic,)), server) == address
