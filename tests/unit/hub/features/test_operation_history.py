"""When an operation is cancelled, and when its record is deleted."""

from datetime import timedelta

import pytest

from hostward.api.meta import ObjectMeta
from hostward.api.operations import JobType, NodeOperation, NodeOperationSpec, Progress, Requester
from hostward.api.operations import OperationState as State
from hostward.api.upgrade_runs import UpgradeRun, UpgradeRunSpec
from hostward.hub.features.operations.decide import Act, next_step, next_step_for_run
from tests.support.objects import NOW

DAY = timedelta(days=1)


def operation(state, age):
    progress = Progress(state=state, since=NOW - age)
    requester = Requester(kind="NodeMaintenance", name="m")
    spec = NodeOperationSpec(
        cluster="edge", node="n", job=JobType.REBOOT, requester=requester, run="r", progress=progress
    )
    return NodeOperation(metadata=ObjectMeta(name="o", creation_timestamp=NOW - age), spec=spec)


@pytest.mark.parametrize(
    ("state", "age", "has_requester", "has_machine", "decision"),
    [
        (State.RUNNING, 90 * DAY, True, True, (Act.KEEP, None)),
        (State.RUNNING, DAY, False, True, (Act.CANCEL, None)),
        (State.PREPARING, DAY, True, False, (Act.CANCEL, None)),
        (State.RUNNING, timedelta(seconds=10), False, True, (Act.KEEP, 50)),
        (State.SUCCEEDED, 90 * DAY, True, False, (Act.KEEP, None)),
        (State.FAILED, 29 * DAY, False, False, (Act.KEEP, DAY.total_seconds())),
        (State.SUCCEEDED, 30 * DAY, False, True, (Act.DELETE, None)),
    ],
)
def test_an_orphan_is_cancelled_and_history_goes_after_thirty_days(state, age, has_requester, has_machine, decision):
    assert next_step(operation(state, age), NOW, has_requester=has_requester, has_machine=has_machine) == decision


@pytest.mark.parametrize(
    ("started", "stored", "has_upgrade", "decision"),
    [
        (90 * DAY, 90 * DAY, True, (Act.KEEP, None)),
        (29 * DAY, 29 * DAY, False, (Act.KEEP, DAY.total_seconds())),
        (90 * DAY, timedelta(seconds=10), False, (Act.KEEP, 50)),
        (30 * DAY, 30 * DAY, False, (Act.DELETE, None)),
    ],
)
def test_the_run_of_an_upgrade_that_has_gone_is_deleted_after_thirty_days(started, stored, has_upgrade, decision):
    metadata = ObjectMeta(name="r", creation_timestamp=NOW - stored)
    run = UpgradeRun(metadata=metadata, spec=UpgradeRunSpec(upgrade="u", started_at=NOW - started))
    assert next_step_for_run(run, NOW, has_upgrade=has_upgrade) == decision
