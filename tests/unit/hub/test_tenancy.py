import pytest

from hostward.api import cluster_api
from hostward.api.machines import MachinePhase
from hostward.api.names import ID, PAUSED
from hostward.api.tasks import Action
from hostward.hub.runtime import tenancy
from tests.support.objects import CLAIMED, host, machine, task

GIVEN_BACK = {"claim_id": "c1", "dirty": True}
LEAVING = {"deleting": True, "status": {"phase": MachinePhase.DELETING}}


@pytest.mark.parametrize(
    ("job", "box", "allowed"),
    [
        (task(), host(**CLAIMED), True),
        (task(namespace="other"), host(**CLAIMED), False),
        (task(machine="other"), host(**CLAIMED), False),
        (task(claim_id="c0"), host(**CLAIMED), False),
        (task(), host(**GIVEN_BACK), False),
        (task(), host(**CLAIMED, revoked=True), False),
        (task(), host(**CLAIMED, approved=False), False),
        (task(), host(**CLAIMED | {"dirty": False}), False),
        (task(action=Action.CLEAN_UP), host(**CLAIMED), False),
        (task(action=Action.CLEAN_UP, namespace="hostward-system"), host(**GIVEN_BACK), True),
    ],
)
def test_a_task_reaches_a_host_only_under_its_present_claim(job, box, allowed):
    assert tenancy.may_deliver(job, box) is allowed


@pytest.mark.parametrize(
    ("box", "holder", "due"),
    [
        (host(), None, False),
        (host(**GIVEN_BACK), None, True),
        (host(**CLAIMED), machine(), False),
        (host(**CLAIMED), machine(**LEAVING), True),
        (host(**CLAIMED), machine(deleting=True), False),
        (host(**CLAIMED), machine(status={"phase": MachinePhase.DELETING}), False),
        (host(**CLAIMED), machine(**LEAVING, annotations={PAUSED: ""}), False),
        (host(**CLAIMED), machine(**LEAVING, annotations={cluster_api.PAUSED: ""}), False),
        (host(**CLAIMED), machine(**LEAVING, annotations={cluster_api.DELETE_FOR_MOVE: ""}), False),
        (host(**CLAIMED), None, False),
        (host(**CLAIMED), machine(**LEAVING, annotations={ID: "namesake"}), False),
    ],
)
def test_a_host_is_cleaned_only_when_its_own_machine_lets_go(box, holder, due):
    assert tenancy.needs_cleaning(box, holder) is due
