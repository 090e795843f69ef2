"""The writer of operations against a real store, for the writes of a leader that comes late."""

import contextlib

import pytest

from hostward.api.maintenances import NodeMaintenance, NodeMaintenanceSpec
from hostward.api.names import PAUSED, is_paused
from hostward.api.operations import JobType, NodeOperation, NodeOperationSpec, OperationState, Progress, Requester
from hostward.hub.operations.writer import send_operation
from hostward.hub.operations.writes import OperationWrites, Put, as_unconfirmed, drain_writes
from hostward.kube.errors import Conflict

DRAINING = Progress(state=OperationState.DRAINING)


async def stored_operation(site, state):
    requester = Requester(kind="Test", name="t")
    spec = NodeOperationSpec(
        cluster="edge", node="n", job=JobType.UPGRADE, requester=requester, run="r", progress=Progress(state=state)
    )
    return await site.client.create(NodeOperation(metadata=site.meta("o"), spec=spec))


def drain(site):
    return NodeMaintenance(metadata=site.meta("m"), spec=NodeMaintenanceSpec(cluster="edge", node="n"))


@pytest.mark.parametrize(
    ("state", "by_hand", "begins"),
    [
        (OperationState.DRAINING, False, True),
        (OperationState.SUCCEEDED, False, False),
        (OperationState.DRAINING, True, False),
    ],
)
async def test_a_drain_begins_only_if_it_is_still_wanted_and_no_person_has_paused_it(site, state, by_hand, begins):
    operation = await stored_operation(site, state)
    found = await site.client.create(as_unconfirmed(drain(site)))
    if by_hand:
        found = await site.client.patch(found, {"metadata": {"annotations": {PAUSED: "true"}}}, checked=False)
    puts = drain_writes(found, drain(site), may_change=True)
    with contextlib.nullcontext() if state is OperationState.DRAINING else pytest.raises(Conflict):
        await send_operation(site.client, OperationWrites(operation.with_progress(DRAINING), puts))
    assert is_paused(await site.get(NodeMaintenance, "m")) != begins


async def test_no_drain_is_created_for_a_state_that_the_operation_has_left(site):
    operation = await stored_operation(site, OperationState.SUCCEEDED)
    with pytest.raises(Conflict):
        await send_operation(site.client, OperationWrites(operation.with_progress(DRAINING), [Put(None, drain(site))]))
    assert await site.get(NodeMaintenance, "m") is None
