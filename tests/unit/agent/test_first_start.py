"""Tests the wait for the agent's first start."""

import pytest

from hostward.agent.first_start import Progress, outcome
from hostward.agent.status_file import LinkStatus
from hostward.base.errors import HostwardError

DIALLING = LinkStatus("connecting", "No connection.")


@pytest.mark.parametrize(
    "progress",
    [
        Progress(seconds=599, active_state="active"),
        Progress(seconds=45, active_state="activating", restarts=1),
        Progress(seconds=620, status=DIALLING, seconds_with_status=29, active_state="active"),
    ],
)
def test_an_agent_that_systemd_still_runs_is_waited_for(progress):
    assert outcome(progress, "unit", "hub:1") is None


def test_an_agent_that_connects_late_is_a_success():
    assert outcome(Progress(seconds=500, status=LinkStatus("connected", "Hello.")), "unit", "hub:1") == "Hello."


@pytest.mark.parametrize(
    ("progress", "words", "code"),
    [
        (Progress(seconds=5, restarts=2), "does not start", 1),
        (Progress(seconds=1, active_state="failed"), "does not start", 1),
        (Progress(seconds=1, status=LinkStatus("refused", "Spent.")), "Spent.", 1),
        (Progress(seconds=600, active_state="active"), "still starting after 10 minutes", 3),
        (Progress(seconds=31, status=DIALLING, seconds_with_status=30), "has not reached hub:1. No connection.", 3),
    ],
)
def test_a_failure_is_distinguished_from_a_slow_start(progress, words, code):
    with pytest.raises(HostwardError, match=words) as failure:
        outcome(progress, "unit", "hub:1")
    assert failure.value.exit_code == code
