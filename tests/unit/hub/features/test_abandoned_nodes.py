"""Tests when a Node counts as abandoned."""

import pytest

from hostward.api.names import PAUSED
from hostward.hub.features.clusters.abandoned_nodes import is_abandoned
from tests.support.objects import CLAIMED, host, node

GIVEN_BACK = host(claim_id="c1", dirty=True)


@pytest.mark.parametrize(
    ("provider_id", "known", "abandoned"),
    [
        ("hostward://h/c1", GIVEN_BACK, True),
        ("hostward://h/c1", host(**CLAIMED), False),
        ("hostward://h/c1", host(claim_id="c1", annotations={PAUSED: "true"}), False),
        # Another hub's Node, or one that a restored hub has not heard of.
        ("hostward://h/c2", GIVEN_BACK, False),
        ("hostward://other/c1", GIVEN_BACK, False),
        ("h/c1", GIVEN_BACK, False),
        ("", GIVEN_BACK, False),
    ],
)
def test_a_node_is_abandoned_only_if_its_host_was_given_back_from_that_very_claim(provider_id, known, abandoned):
    assert is_abandoned(node(provider_id), {known.name: known}.get) is abandoned
