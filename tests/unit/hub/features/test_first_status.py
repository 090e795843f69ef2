"""The status that a new host gets in the write that records its link."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from hostward.api.hosts import HostPhase
from hostward.api.meta import is_condition_true
from hostward.api.names import ID, PAUSED
from hostward.hub.features.enrolment import first_status
from tests.support.objects import NOW, host


def enrolled(generation=1, annotations=None, **options):
    made = host(annotations={ID: "1"} if annotations is None else annotations, **options)
    return replace(made, metadata=replace(made.metadata, generation=generation, creation_timestamp=NOW))


@pytest.mark.parametrize(("approved", "phase"), [(True, HostPhase.AVAILABLE), (False, HostPhase.PENDING)])
def test_the_first_write_has_the_phase_and_conditions(approved, phase):
    status = first_status.first_status(enrolled(approved=approved))
    assert (status.phase, status.observed_generation) == (phase, 1)
    assert (is_condition_true(status.conditions, "Ready"), is_condition_true(status.conditions, "Connected")) == (
        approved,
        True,
    )


@pytest.mark.parametrize(
    "odd",
    [
        enrolled(status={"clock_skew_seconds": 4000}),
        enrolled(status={"footprint_claim_id": "c0"}),
        enrolled(annotations={ID: "1", PAUSED: ""}),
        enrolled(annotations={}),
        enrolled(generation=2),
    ],
    ids=["wrong clock", "left-over install", "paused", "made by hand", "changed since"],
)
def test_any_other_host_is_left_to_the_controller(odd):
    assert first_status.first_status(odd) == odd.status


@pytest.mark.parametrize(("age", "wait"), [(0, 10), (4, 6), (10, None), (3600, None), (-3600, None)])
def test_the_controller_waits_only_a_short_time_for_a_link(age, wait):
    assert first_status.time_to_link(enrolled(online=False), NOW + timedelta(seconds=age)) == wait


def test_the_controller_does_not_wait_for_a_host_that_is_linked_or_was_made_by_hand():
    assert first_status.time_to_link(enrolled(), NOW) is None
    assert first_status.time_to_link(enrolled(online=False, annotations={}), NOW) is None
