"""The decisions of agent upgrades and moves."""

import subprocess
from collections import Counter

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hostward.api.agents import AgentMoveSpec, AgentUpgrade, AgentUpgradeSpec
from hostward.api.agents import AgentUpgradePhase as Phase
from hostward.api.host_facts import Facts
from hostward.api.hosts import Holder, HostStatus
from hostward.api.meta import Condition, ObjectMeta
from hostward.api.names import PAUSED
from hostward.api.tasks import Action, HostTaskStatus, TaskPhase
from hostward.api.tasks import new_task as claim_task
from hostward.base.clock import now
from hostward.base.errors import HostwardError
from hostward.hub.features.agents import decide, move_progress
from hostward.hub.features.agents.bundles import AgentBundles, upgrade_steps
from hostward.hub.features.agents.decide import new_task
from hostward.hub.features.agents.upgrade_state import AgentState, observe_agent
from hostward.hub.gateway.task_types import TaskType, TaskTypes
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.status import Cause
from hostward.wire import hub_move
from hostward.wire import link_pb2 as pb
from tests.support import objects
from tests.support.waiting import eventually

BUILD = "b" * 16
NEW = f"0.1.0+{BUILD}"


TYPES = TaskTypes(
    TaskType(Action.UPGRADE_AGENT, "Upgrade", None, may_deliver=tenancy.is_hub_task, exclusive=True),
    TaskType(Action.CLEAN_UP, "Clean-up", None, may_deliver=tenancy.is_hub_task_of_claim),
)


def next_step(upgrade, agents, lacking):
    return decide.next_step(upgrade, agents, lacking, now())


def rollout(**spec):
    return AgentUpgrade(metadata=ObjectMeta(name="all"), spec=AgentUpgradeSpec(build=BUILD, **spec))


def host(name="h", version="0.1.0", architecture="amd64", **more):
    facts = Facts(agent_version=version, architecture=architecture)
    return objects.host(name, status={"facts": facts}, **{"dirty": True, "claim_id": "c"} | more)


def task(phase, of=None, attempt=1):
    return replace(new_task(rollout(), of or host(), attempt), status=HostTaskStatus(phase=phase))


def clean_up(phase=None):
    return replace(claim_task(Action.CLEAN_UP, host(), host()), status=HostTaskStatus(phase=phase))


@pytest.mark.parametrize(
    ("seen", "tasks", "state", "words"),
    [
        (host(), [], AgentState.BEHIND, ""),
        (host(version=f"0.1.0+{'a' * 16}"), [], AgentState.BEHIND, ""),
        (host(version=NEW, online=False), [], AgentState.CURRENT, ""),
        (host(version=NEW), [task(TaskPhase.RUNNING)], AgentState.UPGRADING, ""),
        (host(version=NEW), [task(TaskPhase.FAILED)], AgentState.CURRENT, ""),
        (host(online=False), [task(TaskPhase.RUNNING)], AgentState.UPGRADING, "went offline"),
        (host(online=False), [task(None)], AgentState.OFFLINE, ""),
        (host(online=False), [task(TaskPhase.TIMED_OUT)], AgentState.FAILED, ""),
        (host(), [task(TaskPhase.FAILED), task(None, attempt=2)], AgentState.BEHIND, ""),
        (host(), [task(TaskPhase.SUCCEEDED)], AgentState.SKIPPED, "gone back"),
        (host(), [clean_up()], AgentState.BEHIND, "busy with the task hostward-system/cleanup-h"),
        (host(claim_id="later"), [clean_up()], AgentState.BEHIND, ""),
        (host(approved=False), [], AgentState.SKIPPED, "not approved"),
        (host(annotations={PAUSED: ""}), [task(TaskPhase.RUNNING)], AgentState.SKIPPED, "paused"),
        (host(version="0.1.0+local"), [], AgentState.SKIPPED, "by hand"),
        (host(architecture="riscv64"), [], AgentState.SKIPPED, "no bundle for riscv64"),
    ],
)
def test_the_state_of_a_hosts_agent(seen, tasks, state, words):
    found = observe_agent(seen, tasks, BUILD, is_due=TYPES.is_due)
    assert (found.state, words in found.note, bool(found.note)) == (state, True, bool(words))


def test_a_listing_calls_a_host_busy_only_with_a_task_that_is_running():
    notes = [observe_agent(host(), [clean_up(phase)], BUILD).note for phase in (None, TaskPhase.RUNNING)]
    assert ["busy" in note for note in notes] == [False, True]


def test_a_failure_is_forgiven_only_by_a_later_attempt_or_another_build():
    failed = [task(TaskPhase.FAILED, attempt=2)]
    assert [observe_agent(host(), failed, BUILD, n).state for n in (1, 2, 3)] == [
        AgentState.FAILED,
        AgentState.FAILED,
        AgentState.BEHIND,
    ]
    assert observe_agent(host(), failed, "c" * 16).state is AgentState.BEHIND


def test_hosts_with_no_node_go_first_and_a_missing_bundle_holds_up_only_its_own():
    node = Holder(namespace="t", name="m", id="i")
    hosts = [
        observe_agent(each, [], BUILD) for each in (host("a", architecture="arm64"), host("b", machine=node), host("c"))
    ]
    lacking = {"arm64": Cause("NoBundle", "No network.")}
    assert [each.host.name for each in next_step(rollout(), hosts, lacking).start] == ["c"]
    assert next_step(rollout(), hosts[:1], lacking).why == ("NoBundle", f"Build {BUILD} is on 0 of 1 host. No network.")


def test_a_host_that_fell_silent_keeps_its_place():
    hosts = [observe_agent(host(online=False), [task(TaskPhase.RUNNING)], BUILD), observe_agent(host("b"), [], BUILD)]
    decision = next_step(rollout(), hosts, {})
    assert (decision.why.reason, list(decision.start)) == ("HostsSilent", [])


@given(st.lists(st.booleans(), max_size=25), st.integers(1, 6), st.integers(0, 2), st.randoms(use_true_random=False))
def test_any_rollout_keeps_to_its_limits_tries_each_host_once_and_ends(works, parallel, tolerated, random):
    upgrade = rollout(max_parallel=parallel, max_failed=tolerated)
    hosts = {f"h{n}": host(f"h{n}", online=random.random() < 0.7) for n in range(len(works))}
    tasks = {}
    while True:
        seen = [observe_agent(each, [tasks[name]] if name in tasks else [], BUILD) for name, each in hosts.items()]
        decision, tally = next_step(upgrade, seen, {}), Counter(each.status.phase for each in tasks.values())
        assert decision.counts["total"] * 2 == sum(decision.counts.values())
        for each in decision.start:
            assert each.host.name not in tasks
            assert each.host.status.link
            assert tally[TaskPhase.FAILED] <= tolerated
            tasks[each.host.name] = task(TaskPhase.RUNNING, each.host)
        running = [name for name, each in tasks.items() if not each.ended]
        assert len(running) <= min(parallel, 1 + tally[TaskPhase.SUCCEEDED])
        if not (could_change := running + [name for name, each in hosts.items() if not each.status.link]):
            break
        name = random.choice(could_change)
        upgraded = name in running and works[int(name[1:])]
        hosts[name] = host(name, NEW if upgraded else "0.1.0")
        if name in running:
            tasks[name] = task(TaskPhase.SUCCEEDED if upgraded else TaskPhase.FAILED, hosts[name])
    halts = works.count(False) > tolerated
    assert decision.phase is (Phase.HALTED if halts else Phase.SUCCEEDED)
    assert halts or len(tasks) == len(hosts)


@pytest.mark.parametrize(
    ("upgrade", "other", "offered"),
    [
        (None, None, ["CleanUp"]),
        (TaskPhase.PENDING, TaskPhase.RUNNING, ["CleanUp"]),
        (None, TaskPhase.FAILED, ["UpgradeAgent"]),
        (TaskPhase.RUNNING, None, ["UpgradeAgent"]),
        (TaskPhase.RUNNING, TaskPhase.RUNNING, ["UpgradeAgent", "CleanUp"]),
        (TaskPhase.FAILED, None, ["CleanUp"]),
    ],
)
def test_an_upgrade_and_other_work_never_overlap(upgrade, other, offered):
    assert [each.spec.action for each in TYPES.to_offer([task(upgrade), clean_up(other)], host())] == offered


def test_an_upgrade_needs_no_claim_but_a_trusted_host_and_the_hubs_namespace():
    own = task(None)
    assert TYPES.to_offer([own], host(dirty=False, claim_id="")) == [own]
    assert TYPES.to_offer([own], host(revoked=True)) == TYPES.to_offer([own], host("other")) == []
    assert TYPES.to_offer([replace(own, metadata=replace(own.metadata, namespace="team"))], host()) == []


def test_the_steps_are_of_the_oldest_sort_leave_no_record_and_parse():
    for step in upgrade_steps("a'; b", "arm64", "0" * 64, 60).steps:
        assert {field.name for field, _ in step.ListFields()} == {"name", "repeatable", "timeout_seconds", "run"}
        subprocess.run(["sh", "-n"], input=step.run.script, text=True, check=True)  # parses, and runs nothing


def test_what_an_agent_said_of_one_address_does_not_count_for_another():
    first, report = AgentMoveSpec(host="a.invalid"), pb.SettingReport(state=msgspec.json.encode(hub_move.State(True)))
    moved, answer = move_progress.status_from_report(first, report)
    as_first_release_stored_it = Condition(type="Moved", status="True", reason="Moved", message=f"{first}: There.")
    for status in (HostStatus(conditions=(moved,), move=answer), HostStatus(conditions=(as_first_release_stored_it,))):
        seen = replace(host(), status=status)
        assert move_progress.progress_of(seen, first).reason == "Moved"
        for other in (replace(first, host="b.invalid"), replace(first, link_port=744), replace(first, web_port=1)):
            assert move_progress.progress_of(seen, other).reason == "NotTold"


@given(st.binary(max_size=40), st.text(max_size=20))
def test_an_answer_that_is_an_error_or_noise_is_never_taken_for_a_move(state, error):
    found, _ = move_progress.status_from_report(
        AgentMoveSpec(host="a.invalid"), pb.SettingReport(state=state, error=error)
    )
    assert found.status == "False"
    assert "\n" not in found.message


def test_a_move_is_ready_once_no_agent_would_be_stranded():
    tallies = [Counter(Moved=1, NotTold=1), Counter(Moved=1, Told=1), Counter(Moved=2)]
    found = [move_progress.ready_condition(AgentMoveSpec(host="a.invalid"), tally) for tally in tallies]
    assert [(each.status, each.reason) for each in found] == [("False", "NotTold"), ("True", "Told"), ("True", "Moved")]


async def test_a_bundle_that_is_still_being_made_has_not_failed():
    async def bundle_for(_):
        raise HostwardError("No network.")

    bundles = AgentBundles(None, BUILD, bundle_for)
    assert ("getting the agent" in bundles.why_missing("arm64"), bundles.has_failed("arm64")) == (True, False)
    await eventually(lambda: bundles.has_failed("arm64"))
    assert bundles.why_missing("arm64").endswith("No network.")
