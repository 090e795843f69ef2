"""The decisions about tokens, hosts' names and hosts' phases."""

import re
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.api.host_facts import Facts, Smbios
from hostward.api.hosts import Clone
from hostward.api.machines import MachinePhase
from hostward.api.schema import DNS_LABEL
from hostward.api.tasks import TaskPhase
from hostward.api.tokens import JoinTokenSpec
from hostward.hub.features.enrolment import decide, phases
from hostward.hub.gateway.facts import clock_skew
from tests.support.objects import CLAIMED, NOW, host, machine, task

_ATTEMPTS = st.lists(st.tuples(st.sampled_from("abcdefg"), st.booleans()), min_size=1, max_size=4)


@given(st.integers(1, 5), st.lists(st.tuples(_ATTEMPTS, st.booleans())))
def test_through_any_crashes_and_retries_each_key_costs_a_token_one_use(uses, batches):
    spec = JoinTokenSpec(secret_hash="0" * 64, expires_at=NOW + timedelta(hours=1), uses=uses)
    enrolled, counted = set(), set()
    for attempts, another_replica_is_ahead in batches:
        asking = [key for key, _ in attempts if key not in enrolled]
        if another_replica_is_ahead:  # it makes their Hosts after this one has looked for them
            enrolled |= counted & set(asking)
        spec, refusals = decide.spend_on_all(spec, asking, enrolled.__contains__, NOW)
        assert not counted & set(refusals)
        counted |= set(asking) - set(refusals)
        assert spec.used == len(counted) <= uses
        assert not refusals or spec.used == uses
        assert set(spec.reserved) - set(asking) == counted - enrolled - set(asking)
        enrolled |= {key for key, crashes_first in attempts if key in counted and not crashes_first}


@given(st.text(max_size=300), st.text(max_size=300))
def test_any_name_gives_valid_node_names_and_one_that_no_other_key_has(wanted, hostname):
    one, other = (decide.candidate_names(wanted, hostname, digit * 32) for digit in "12")
    assert all(len(name) <= 63 and re.fullmatch(DNS_LABEL, name) for name in one)
    assert one[-1] not in other


@pytest.mark.parametrize(
    ("wanted", "hostname", "first"),
    [
        ("", "Rack4-N11.corp.example", "rack4-n11"),
        ("shop_7", "x", "shop-7"),
        ("", "localhost.localdomain", "host-abcdef"),
    ],
)
def test_a_host_is_named_after_its_host_name(wanted, hostname, first):
    assert decide.candidate_names(wanted, hostname, "abcdef" + "0" * 26)[0] == first


@pytest.mark.parametrize(
    ("stored_host", "holder", "clean_up", "expected"),
    [
        (host(approved=False), None, None, ("Pending", "NotApproved")),
        (host(revoked=True), None, None, ("Pending", "Revoked")),
        (host(**CLAIMED, revoked=True), machine(), None, ("Quarantined", "Revoked")),
        (host(), None, None, ("Available", "Available")),
        (host(**CLAIMED), machine(), None, ("Claimed", "Claimed")),
        (host(**CLAIMED), machine(status={"phase": MachinePhase.INSTALLING}), None, ("Installing", "Installing")),
        (host(**CLAIMED), machine(status={"phase": MachinePhase.FAILED}), None, ("Installing", "InstallFailed")),
        (host(**CLAIMED, online=False), machine(provider_id="x"), None, ("Running", "Running")),
        (host(**CLAIMED), None, None, ("Quarantined", "ClaimOrphaned")),
        (
            host(**CLAIMED),
            machine(deleting=True, status={"phase": MachinePhase.DELETING}),
            None,
            ("Cleaning", "Cleaning"),
        ),
        (
            host(**CLAIMED, online=False),
            machine(deleting=True, status={"phase": MachinePhase.DELETING}),
            None,
            ("Quarantined", "Unreachable"),
        ),
        (host(dirty=True), None, None, ("Quarantined", "LeftOver")),
        (host(claim_id="c1", status={"footprint_claim_id": "c1"}), None, None, ("Quarantined", "LeftOver")),
        (
            host(**CLAIMED, status={"footprint_claim_id": "c2"}),
            machine(provider_id="x"),
            None,
            ("Quarantined", "LeftOver"),
        ),
        (host(waived_claim_id="c1", status={"footprint_claim_id": "c1"}), None, None, ("Available", "Available")),
        (host(dirty=True, claim_id="c1"), None, task(TaskPhase.FAILED), ("Quarantined", "CleanUpFailed")),
        (host(dirty=True, claim_id="c1"), None, task(TaskPhase.SUCCEEDED), ("Cleaning", "Cleaning")),
        (
            host(**CLAIMED | {"dirty": False}),
            machine(deleting=True, status={"phase": MachinePhase.DELETING}),
            None,
            ("Cleaning", "Releasing"),
        ),
    ],
)
def test_the_phase_follows_from_the_facts(stored_host, holder, clean_up, expected):
    where = phases.decide_phase(stored_host, holder, clean_up)
    assert (where.phase, where.reason) == expected


def test_a_refused_copy_is_shown_for_a_while():
    stored_host = host(status={"clone": Clone(seen_at=NOW, address="10.0.0.9")})

    def cloned(minutes):
        found = phases.conditions(
            stored_host, phases.decide_phase(stored_host, None, None), "", NOW + timedelta(minutes=minutes)
        )
        return next(condition.status for condition in found if condition.type == "Cloned")

    assert (cloned(14), cloned(16)) == ("True", "False")


@pytest.mark.parametrize(
    "filler", ["", "To Be Filled By O.E.M.", "00000000-0000-0000-0000-000000000000", "Not Specified"]
)
def test_what_vendors_leave_in_empty_fields_makes_no_duplicates(filler):
    facts = Facts(smbios=Smbios(uuid=filler, serial=filler), machine_id="AB12")
    assert phases.hardware_ids(host(status={"facts": facts})) == ["machine-id=ab12"]


@pytest.mark.parametrize(
    ("ahead", "stored", "skew"), [(119, 0, 0), (-121, 0, -121), (5003, 5000, 5000), (9000, 5000, 9000), (3, 5000, 0)]
)
def test_clock_skew_moves_only_when_it_matters(ahead, stored, skew):
    assert clock_skew(10**9 + ahead, 10**9, stored) == skew
