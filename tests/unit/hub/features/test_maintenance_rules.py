from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster
from hostward.api.core import NodeSpec
from hostward.api.hosts import Holder
from hostward.api.maintenances import (
    NOTICE_PERIOD,
    Blocker,
    NodeMaintenance,
    NodeMaintenanceSpec,
    NodeMaintenanceStatus,
)
from hostward.api.maintenances import MaintenancePhase as Phase
from hostward.api.meta import Key, ObjectMeta, OwnerReference
from hostward.api.names import ID
from hostward.api.operations import RECORDED
from hostward.api.selectors import Selector
from hostward.api.tasks import HostTaskStatus, StepStatus, TaskPhase
from hostward.hub.features.maintenance import drain, notices
from hostward.hub.features.maintenance.decide import Observed, next_step
from hostward.hub.features.maintenance.reboot_job import LEGACY_BOOT_ID, Reboot, RebootJob, new_operation, next_writes
from hostward.hub.workloads.pods import Budget, BudgetSpec, EmptyDir, Pod, PodSpec, PodStatus, Volume
from hostward.wire.notice import PREFIX, Notice, read_notices
from tests.support.objects import NOW, host, node, ready

CLUSTER = HostwardCluster(metadata=ObjectMeta(name="edge", namespace="team"))
SECOND = timedelta(seconds=1)
SCRATCH = (Volume(empty_dir=EmptyDir()),)


def pod(name="p", owner="ReplicaSet", asks=None, phase="Running", volumes=(), made=NOW, annotations=None, **metadata):
    owners = (OwnerReference(api_version="apps/v1", kind=owner, name="o", uid="u", controller=True),) if owner else ()
    notes = (annotations or {}) | ({NOTICE_PERIOD: asks} if asks else {})
    meta = ObjectMeta(
        name=name, namespace="shop", owner_references=owners, annotations=notes, creation_timestamp=made, **metadata
    )
    return Pod(metadata=meta, spec=PodSpec(volumes=volumes), status=PodStatus(phase=phase))


def spec(**fields):
    return NodeMaintenanceSpec(cluster="edge", node="h", **fields)


def maintenance(name="m", **fields):
    return NodeMaintenance(metadata=ObjectMeta(name=name, namespace="team"), spec=spec(**fields))


def patched(target, changes):
    notes = target.metadata.annotations | changes.get("metadata", {}).get("annotations", {})
    metadata = replace(target.metadata, annotations={name: text for name, text in notes.items() if text is not None})
    cordoned = changes["spec"]["unschedulable"] if "spec" in changes else target.spec.unschedulable
    return replace(target, metadata=metadata, spec=NodeSpec(unschedulable=bool(cordoned)))


@pytest.mark.parametrize(
    ("asked", "pods", "seconds"),
    [
        (None, [], 0),
        (None, [pod(phase="Succeeded")], 0),
        (None, [pod()], 30),
        ("5s", [], 5),
        ("5s", [pod(asks="2m"), pod(asks=" 1M ")], 120),
        ("5s", [pod(asks="2m", phase="Succeeded"), pod(asks="1m", owner="DaemonSet")], 60),
        ("5s", [pod(asks="3h")], 900),
        ("1h", [pod(asks="2m")], 3600),
        *(("5s", [pod(asks=unreadable)], 900) for unreadable in ("10 min", "-1m", "9" * 5000)),
    ],
)
def test_the_notice_lasts_as_long_as_a_running_pod_asks_up_to_the_cap(asked, pods, seconds):
    assert drain.notice_period(spec(notice_period=asked), pods)[0] == seconds * SECOND


@pytest.mark.parametrize(
    ("one", "silent_at", "leaves"),
    [
        (pod(), None, True),
        (pod(owner="DaemonSet"), None, False),
        (pod(owner="DaemonSet", phase="Failed"), None, True),
        (pod(owner="Node", annotations={"kubernetes.io/config.mirror": "x"}), None, False),
        (pod(made=NOW + SECOND), None, False),
        (pod(deletion_timestamp=NOW), None, True),
        (pod(deletion_timestamp=NOW), NOW - SECOND, True),
        (pod(deletion_timestamp=NOW), NOW, False),
    ],
)
def test_which_pods_must_leave(one, silent_at, leaves):
    assert drain.must_leave(one, NOW, silent_at) is leaves


@pytest.mark.parametrize(
    ("one", "consent", "reason"),
    [
        (pod(), {}, None),
        (pod(owner=None), {}, "Unmanaged"),
        (pod(owner=None, phase="Succeeded", volumes=SCRATCH), {}, None),
        (pod(owner=None, volumes=SCRATCH), {"evict_unmanaged_pods": True}, "EmptyDir"),
        (pod(volumes=SCRATCH), {"delete_empty_dir_data": True}, None),
    ],
)
def test_which_pods_need_consent(one, consent, reason):
    found = drain.lacking_consent(one, spec(**consent))
    assert (found and found.reason) == reason


def test_a_budget_with_no_selector_is_not_blamed_and_several_are_all_named():
    def budget(name, selector):
        return Budget(metadata=ObjectMeta(name=name, namespace="shop"), spec=BudgetSpec(selector=selector))

    budgets = [budget("none", None), budget("all", Selector()), budget("also", Selector())]
    assert drain.refused(pod(), "more than one PodDisruptionBudget", budgets).budgets == ("all", "also")
    assert drain.refused(pod(), "a webhook says no", budgets).reason == "Refused"


@given(st.text() | st.just('{"since": "2030-01-01T00:00:00Z", "format": 2}') | st.just("[" * 4000))
def test_a_notice_that_cannot_be_read_is_no_notice(text):
    assert read_notices({f"{PREFIX}x": text, "other": text}) == {f"{PREFIX}x": None}


@given(st.booleans(), st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["notify", "cordon", "end"]))))
def test_in_any_order_maintenances_keep_a_cordon_while_one_needs_it_and_leave_the_node_as_found(by_hand, steps):
    found = target = replace(node(), spec=NodeSpec(unschedulable=by_hand))
    needing = set()
    for name, step in [*steps, *((name, "end") for name in "abc")]:
        notice = None if step == "end" else Notice(since=NOW, cordoned_at=NOW if step == "cordon" else None)
        target = patched(target, notices.changes_for(target, Key("team", name), notice))
        needing = needing | {name} if step == "cordon" else needing - {name}
        assert target.spec.unschedulable == (by_hand or bool(needing))
        assert notices.changes_for(target, Key("team", name), notice) == {}
    assert target == found


EVENTS = st.sampled_from(["pass", "pass", "pass", "crash", "wait", "long wait", "budget", "uncordon", "restore"])


@given(st.lists(EVENTS, max_size=40), st.booleans())
def test_through_crashes_no_pod_is_evicted_before_its_notice_ends_and_every_end_is_true(events, blocked):
    wanted, target, now = maintenance(notice_period="10s", drain_timeout="30s"), node(), NOW
    pods = [pod("a", asks="20s"), pod("b"), pod("logs", owner="DaemonSet")]
    told = None
    for event in [*events, *["wait", "pass"] * 15]:
        now += {"wait": 7, "long wait": 100}.get(event, 0) * SECOND
        blocked ^= event == "budget"
        if event == "uncordon":
            target = replace(target, spec=NodeSpec())
        if event == "restore":
            wanted = replace(wanted, status=NodeMaintenanceStatus())
        if event not in ("pass", "crash"):
            continue
        decision = next_step(Observed(wanted, target, pods), now)
        target = patched(target, notices.changes_for(target, wanted.key, decision.notice))
        told = (told or now) if decision.notice else None
        if decision.evict:
            assert target.spec.unschedulable
            assert now - told >= (20 if pods[0].name == "a" else 10) * SECOND
            pods = pods if blocked else [each for each in pods if each not in decision.evict]
        if decision.phase is Phase.DRAINED:
            assert (target.spec.unschedulable, [each.name for each in pods]) == (True, ["logs"])
        if decision.phase is Phase.FAILED:
            assert (target.spec.unschedulable, target.metadata.annotations) == (False, {})
        if event == "pass":
            conditions = ready(False, decision.reason, decision.message)
            fields = {"newest_pod": decision.newest_pod, "blockers": decision.blockers, "attempt": 1}
            fields["draining_since"] = decision.draining_since
            wanted = replace(
                wanted, status=NodeMaintenanceStatus(phase=decision.phase, conditions=conditions, **fields)
            )
    assert wanted.status.phase in (Phase.DRAINED, Phase.FAILED)


def cordoned(wanted, at=NOW, target=None):
    target = target or node()
    return patched(target, notices.changes_for(target, wanted.key, Notice(since=NOW, cordoned_at=at)))


def standing(wanted, phase, **fields):
    return replace(wanted, status=NodeMaintenanceStatus(phase=phase, attempt=1, **fields))


def test_after_a_gap_a_drain_gets_some_time_and_then_names_only_what_still_blocks_it():
    blockers = (Blocker(pod="shop/p", reason="Unmanaged"),)
    wanted, later = standing(maintenance(), Phase.DRAINING, draining_since=NOW, blockers=blockers), NOW + 3600 * SECOND
    observed = Observed(wanted, cordoned(wanted), [pod()], watched_since=later)
    assert next_step(observed, later + 29 * SECOND).evict
    given_up = next_step(observed, later + 30 * SECOND)
    assert (given_up.reason, given_up.blockers[0].reason) == ("DrainTimedOut", "Terminating")


def test_a_pod_that_was_made_before_the_cordon_and_bound_after_it_is_evicted():
    wanted, late = standing(maintenance(), Phase.DRAINED, newest_pod=NOW), pod(made=NOW + 5 * SECOND)
    assert next_step(Observed(wanted, cordoned(wanted, NOW + 9 * SECOND), [late]), NOW + 10 * SECOND).evict == (late,)


def test_it_is_no_longer_drained_if_a_pod_came_before_another_maintenance_cordoned_again():
    wanted, late = standing(maintenance(), Phase.DRAINED, newest_pod=NOW), pod(made=NOW + 5 * SECOND)
    target = cordoned(wanted)
    assert next_step(Observed(wanted, target, [late]), NOW + 10 * SECOND).phase is Phase.DRAINED
    target = cordoned(maintenance("other"), NOW + 9 * SECOND, replace(target, spec=NodeSpec()))
    assert next_step(Observed(wanted, target, [late]), NOW + 10 * SECOND).phase is Phase.DRAINING


def test_the_notice_of_an_earlier_namesake_is_not_taken_for_its_own():
    wanted = maintenance(notice_period="1h")
    wanted = replace(wanted, metadata=replace(wanted.metadata, annotations={ID: "second"}))
    decision = next_step(Observed(wanted, cordoned(wanted), [pod()]), NOW + 7200 * SECOND)
    assert (decision.phase, decision.notice.deadline) == (Phase.NOTIFYING, NOW + 10800 * SECOND)


def test_a_finished_reboot_that_lost_its_status_in_a_restore_disturbs_nothing():
    wanted = maintenance(reboot=True)
    wanted = replace(wanted, metadata=replace(wanted.metadata, annotations={LEGACY_BOOT_ID: "earlier"}))
    operation = next_writes(wanted, Reboot(new_operation(wanted, CLUSTER)), node(), NOW).operation
    decision = next_step(Observed(wanted, node(), [pod()], Reboot(operation)), NOW)
    assert (decision.reason, decision.notice, decision.reboot) == ("Rebooted", None, False)


@pytest.mark.parametrize(("other", "stays"), [("oops", False), ('{"format": 2}', True)])
def test_only_a_later_releases_notice_holds_the_cordon_unread(other, stays):
    wanted = maintenance()
    target = patched(cordoned(wanted), {"metadata": {"annotations": {f"{PREFIX}other": other}}})
    assert patched(target, notices.changes_for(target, wanted.key, None)).spec.unschedulable is stays


def test_a_reboot_whose_operation_was_not_restored_is_not_begun_again():
    wanted = maintenance(reboot=True)
    wanted = replace(wanted, metadata=replace(wanted.metadata, annotations={ID: "id", RECORDED: "id"}))
    decision = next_step(Observed(wanted, node(), [pod()], Reboot(new_operation(wanted, CLUSTER))), NOW)
    assert (decision.reason, decision.notice, decision.reboot) == ("RecordMissing", None, False)


def test_a_failed_reboot_keeps_its_cordon_and_is_not_repeated_and_a_later_boot_ends_it():
    target, wanted = node(), maintenance(reboot=True)
    wanted = replace(
        wanted, metadata=replace(wanted.metadata, annotations={LEGACY_BOOT_ID: target.status.node_info.boot_id})
    )
    operation, the_host = new_operation(wanted, CLUSTER), host(machine=Holder(namespace="team", name="m", id="m"))
    status = HostTaskStatus(
        phase=TaskPhase.FAILED, steps=(StepStatus(number=1, name="reboot", phase=TaskPhase.FAILED),)
    )
    task = replace(RebootJob(wanted, the_host).task(operation.progress), status=status)
    rebooted = replace(target.status, node_info=replace(target.status.node_info, boot_id="later"))
    reasons = []
    for now_there in target, target, replace(target, status=rebooted):
        operation = next_writes(
            wanted, Reboot(operation, task, the_host), now_there, NOW, may_start_task=True
        ).operation
        reasons.append(next_step(Observed(wanted, now_there, [], Reboot(operation, task, the_host)), NOW).reason)
    assert reasons == ["RebootFailed", "RebootFailed", "Rebooted"]
