"""The state machine of a capability's uninstall."""

import itertools
from datetime import UTC, datetime, timedelta

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from hostward.api.capabilities import MAX_ENTRIES, Uninstall, UninstallState
from hostward.hub.features.capabilities import uninstall
from hostward.hub.features.capabilities.uninstall import AgentState

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
AGENTS = [
    AgentState(),
    AgentState(online=True),
    AgentState(stopped=True, online=True),
    AgentState(error="no"),
    AgentState(excused="gone."),
]


class Uninstalls(RuleBasedStateMachine):
    """A user who keeps changing their mind, and a hub that may not look in between."""

    def __init__(self):
        super().__init__()
        self.now, self.asked, self.record, self.confirmed = NOON, None, None, None

    @rule(seconds=st.sampled_from([1, 59, 3600]))
    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)

    @rule(delay=st.sampled_from(["", "1m", "1h"]), delete=st.booleans())
    def ask(self, delay, delete):
        self.now += timedelta(microseconds=1)
        began = self.asked.requested_at if self.asked else self.now
        self.asked = Uninstall(initial_delay=delay, delete_stored_data=delete, requested_at=began)

    @precondition(lambda self: not (self.record and uninstall.is_removing(self.record)))
    @rule()
    def cancel(self):
        self.asked = None

    @rule(agent=st.sampled_from(AGENTS), works=st.booleans())
    def look(self, agent, works):
        before = self.record
        if self.asked is None:
            self.record = uninstall.withdrawn(before, self.now)
            assert self.record is None or self.record.state in (UninstallState.CANCELED, UninstallState.COMPLETED)
            return
        self.confirmed = self.asked.requested_at if agent.stopped or agent.excused else self.confirmed
        self.record = record = uninstall.advance(before, self.asked, agent, self.now)
        assert uninstall.advance(record, self.asked, agent, self.now) == record
        if record.committed and record != before:
            assert (self.confirmed, record.delete_stored_data) == (
                self.asked.requested_at,
                self.asked.delete_stored_data,
            )
            assert self.now - self.asked.requested_at >= timedelta(
                seconds={"": 0, "1m": 60, "1h": 3600}[self.asked.initial_delay]
            )
        if uninstall.is_removing(record):
            self.record = uninstall.completed(record, self.now) if works else uninstall.failed(record, "No.", self.now)

    @invariant()
    def its_history_follows_the_table(self):
        if self.record:
            states = [each.state for each in self.record.transitions]
            assert states[-1] is self.record.state
            assert all(later in uninstall.NEXT[earlier] for earlier, later in itertools.pairwise(states))
            assert not {UninstallState.RUNNING, UninstallState.CANCELED} <= set(states)
            assert 0 < len(self.record.logs) <= MAX_ENTRIES


TestUninstalls = Uninstalls.TestCase


def test_a_pending_uninstall_can_fail_and_still_be_cancelled():
    failed = uninstall.advance(None, Uninstall(requested_at=NOON), AgentState(error="It is stuck."), NOON)
    assert (failed.state, failed.committed, "It is stuck" in failed.logs[-1].message) == ("Failed", False, True)
    assert uninstall.withdrawn(failed, NOON).state is UninstallState.CANCELED
