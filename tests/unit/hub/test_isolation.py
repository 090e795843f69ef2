"""When a replica concludes that it has lost the store, and when it tells a peer that it has not."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.hub.gateway.isolation import CHECK_SECONDS, IsolationState, StoreContact
from hostward.hub.gateway.replicas import INTERVAL, MISSED_RENEWALS
from hostward.hub.runtime.peers import PeerAnswer

WELL = [True, False] * 10
"""A renewal at every other check."""


def states(checks):
    return list(
        itertools.accumulate(checks, lambda state, heard: state.after_check(heard=heard), initial=StoreContact())
    )


def test_a_replica_gives_up_long_before_the_others_take_it_for_dead():
    lost = [state.is_lost for state in states([True, *[False] * 20])[1:]]
    assert lost.index(True) * CHECK_SECONDS == 45 == INTERVAL * MISSED_RENEWALS / 2


def test_one_renewal_ends_the_loss_and_one_that_is_missed_is_no_break():
    assert not states([*[False] * 20, True])[-1].is_lost
    assert all(state.is_steady for state in states([*WELL, False, False, *WELL])[len(WELL) :])


@given(outage=st.integers(4, 40), ahead=st.integers(0, 2), slower=st.integers(0, 7))
def test_in_an_outage_for_all_no_replica_looks_steady_to_one_that_is_lost(outage, ahead, slower):
    """One heard its last renewal earlier than the other, and is slower to hear its next."""
    one = states([*WELL, True, *[False] * (ahead + outage + slower), *WELL])
    other = states([*WELL, *[True] * (1 + ahead), *[False] * outage, *[True] * slower, *WELL])
    assert not any(a.is_lost and b.is_steady for a, b in zip(one, other, strict=True))


@pytest.mark.parametrize(
    ("rounds", "alone"),
    [
        ([""] * 3, "---"),
        (["lacks lacks"] * 3, "---"),
        (["lacks has"], "A"),
        (["none", "lacks", "none", "lacks"], "----"),
        (["none lacks"] * 3, "-AA"),
        (["has", "none", "lacks"], "AA-"),
        (["new", "has", "none", "new lacks", "lacks"], "-AAA-"),
    ],
)
def test_a_replica_is_alone_while_another_has_the_store_or_keeps_silent(rounds, alone):
    meaning = {
        "has": PeerAnswer.HAS_THE_STORE,
        "lacks": PeerAnswer.LACKS_THE_STORE,
        "new": PeerAnswer.CANNOT_SAY,
        "none": PeerAnswer.NONE,
    }
    answers = [[meaning[word] for word in each.split()] for each in rounds]
    _, *states = itertools.accumulate(answers, IsolationState.after_asking, initial=IsolationState())
    assert "".join("A" if each.is_alone else "-" for each in states) == alone
