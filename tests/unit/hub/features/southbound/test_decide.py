"""The answer to a heartbeat, and what reports make of an install."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hostward.api.cluster_api import DELETE_FOR_MOVE
from hostward.api.hosts import INSTALLED_FOR, UNINSTALL_WANTED, canonical_guid
from hostward.api.machines import MachinePhase
from hostward.api.meta import Condition
from hostward.api.names import AGENT_STATUS, HOST_CLEANUP_FINALIZER, PAUSED
from hostward.api.tasks import TaskPhase
from hostward.hub.features.southbound import runs
from hostward.hub.features.southbound.callers import may_speak_for
from hostward.hub.features.southbound.decide import (
    NOTHING,
    Answer,
    Observed,
    Report,
    decide,
    install_state,
    is_settling,
)
from tests.support import objects
from tests.support.objects import CLAIMED, NOW

CODES = st.sampled_from(Report.Code.values())
CLUSTER_PAUSED = (Condition(type="Paused", status="True"),)


def machine(**options):
    made = objects.machine(**options)
    return replace(made, metadata=replace(made.metadata, finalizers=(HOST_CLEANUP_FINALIZER,)))


def answer(code, seen):
    return decide(code, install_state(seen), seen.machine)


HOST = objects.host(**CLAIMED)
STATES = {
    "absent": Observed(objects.host()),
    "waiting": Observed(HOST, machine()),
    "due": Observed(HOST, machine(), objects.task()),
    "failed": Observed(HOST, machine(), objects.task(TaskPhase.FAILED)),
    "done": Observed(HOST, machine(), objects.task(TaskPhase.SUCCEEDED)),
    "node": Observed(HOST, machine(provider_id="p")),
    "deleting": Observed(HOST, machine(provider_id="p", deleting=True, status={"phase": MachinePhase.DELETING})),
    "forced": Observed(objects.host(dirty=True, claim_id="c1")),
    "to clean": Observed(objects.host(dirty=True, claim_id="c1", annotations={UNINSTALL_WANTED: "c1"})),
    "cleaned for an earlier claim": Observed(
        objects.host(dirty=True, claim_id="c1", annotations={UNINSTALL_WANTED: "c0"})
    ),
}


@pytest.mark.parametrize(
    ("code", "status", "actions"),
    [
        ("INACTIVE", "inactive", {"due": "REGISTER", "done": "REGISTER", "node": "REGISTER", "to clean": "DEREGISTER"}),
        ("REGISTERING", "in-progress", {}),
        ("INSTALL_IN_PROGRESS", "in-progress", {}),
        ("ACTIVE", "active", dict.fromkeys(list(STATES)[-4:], "DEREGISTER")),
        ("DEREGISTERING", "in-progress", {}),
        ("UNINSTALL_IN_PROGRESS", "in-progress", {}),
        ("ERROR", "error", {}),
    ],
)
def test_the_table(code, status, actions):
    for name, seen in STATES.items():
        action = Answer.ActionRequest.Value(actions.get(name, "NONE"))
        expected = (action, status if seen.machine else "", (code, name) == ("INACTIVE", "deleting"))
        assert answer(Report.Code.Value(code), seen) == expected, name


def test_an_answer_waits_only_just_after_a_change_that_the_controller_has_not_seen():
    new = replace(machine(), metadata=replace(machine().metadata, creation_timestamp=NOW))
    for seen in (Observed(HOST, new), Observed(HOST, machine(deleting=True), objects.task())):
        assert is_settling(seen, NOW)
        assert not is_settling(seen, NOW + timedelta(minutes=1))
    settled = [
        Observed(HOST, new, objects.task()),
        Observed(HOST, new, objects.task(TaskPhase.FAILED)),
        STATES["deleting"],
    ]
    assert not any(is_settling(seen, NOW) for seen in settled)


def notes(**choices):
    return st.fixed_dictionaries({}, optional={name: st.sampled_from(values) for name, values in choices.items()})


@st.composite
def situations(draw):
    held = draw(st.booleans())
    claim = CLAIMED if held else {"dirty": draw(st.booleans()), "claim_id": draw(st.sampled_from(["", "c1"]))}
    host = objects.host(
        approved=draw(st.integers(0, 9)) > 0,
        annotations=draw(notes(**{UNINSTALL_WANTED: ["c0", "c1"]}) | notes(**{PAUSED: [""]})),
        **claim,
    )
    if not (held and draw(st.integers(0, 5))):
        return Observed(host)
    marks = notes(**{AGENT_STATUS: ["active", "inactive"]}) | notes(**{PAUSED: [""], DELETE_FOR_MOVE: [""]})
    status = {"phase": draw(st.sampled_from(MachinePhase)), "conditions": draw(st.sampled_from([(), CLUSTER_PAUSED]))}
    found = machine(
        deleting=draw(st.booleans()),
        provider_id=draw(st.sampled_from([None, "p"])),
        annotations=draw(marks),
        status=status,
    )
    return Observed(host, found, draw(st.none() | st.sampled_from(TaskPhase).map(objects.task)))


@given(situations())
def test_only_a_real_deletion_takes_a_node_from_its_machine(seen):
    host, found, _ = seen
    for code in Report.Code.values():
        decision = answer(code, seen)
        if decision.action == Answer.DEREGISTER or decision.lets_go:
            assert host.spec.dirty
            assert host.spec.approved
            assert PAUSED not in host.metadata.annotations
            if host.spec.machine:
                assert found.deleting
                assert not {PAUSED, DELETE_FOR_MOVE} & set(found.metadata.annotations)
                assert not found.status.conditions
        if decision.action == Answer.REGISTER:
            assert code == Report.INACTIVE
            assert not found.deleting


@given(situations(), CODES)
def test_a_report_is_written_once(seen, code):
    first = answer(code, seen)
    if seen.machine is None:
        assert first._replace(action=Answer.NONE) == NOTHING
        return
    metadata = seen.machine.metadata
    written = replace(
        metadata,
        annotations=metadata.annotations | ({AGENT_STATUS: first.agent_status} if first.agent_status else {}),
        finalizers=() if first.lets_go else metadata.finalizers,
    )
    assert answer(code, seen._replace(machine=replace(seen.machine, metadata=written))) == (first.action, "", False)


@given(st.lists(CODES | st.just("fetch") | st.just(Report.INACTIVE), min_size=8))
def test_an_install_succeeds_only_right_after_it_was_fetched_and_fails_on_the_third_run(events):
    task, has_command, failures = objects.task(), False, 0
    for event in events:
        progress = runs.handed_out(task) if event == "fetch" else runs.reported(task, event)
        if progress:
            task = replace(task, status=replace(task.status, phase=progress.phase, steps=progress.runs))
        assert task.succeeded == (has_command and event == Report.ACTIVE)
        if event in (Report.INACTIVE, Report.ERROR):
            has_command, failures = False, failures + has_command
        has_command = has_command or event == "fetch"
        assert task.failed == (failures == 3)
        if task.ended:
            break


@given(st.uuids(), st.sampled_from(["{", ""]), st.sampled_from(["}", ""]), st.randoms())
def test_a_guid_has_one_spelling(guid, opening, closing, random):
    mixed = "".join(random.choice([letter, letter.upper()]) for letter in str(guid))
    assert canonical_guid(f"{opening}{mixed}{closing}") == str(guid)
    assert canonical_guid(f"{mixed}0") == canonical_guid(f"{mixed}\n") == canonical_guid(f"}}{mixed}") == ""


def test_a_team_speaks_for_a_host_that_it_gave_back_only_while_its_own_install_is_on_it():
    def given_back(mark, **spec):
        return objects.host(annotations={INSTALLED_FOR: mark}, **{"dirty": True, "claim_id": "c1", **spec})

    assert may_speak_for("team", given_back("team/c1"))
    assert not may_speak_for("other", given_back("team/c1"))
    assert not may_speak_for("team", given_back("team/c0"))
    assert not may_speak_for("team", given_back("team/c1", dirty=False))
    assert not may_speak_for("other", given_back("other/c1", **CLAIMED))
