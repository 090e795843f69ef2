"""Tests which tasks may reach a host, and when a host must be cleaned."""

import pytest

from hostward.api import cluster_api
from hostward.api.checks import ClusterCheck
from hostward.api.hosts import Host
from hostward.api.machines import MachinePhase
from hostward.api.meta import ObjectMeta
from hostward.api.names import ID, PAUSED
from hostward.api.pools import HostPool
from hostward.api.tasks import Action, new_task
from hostward.hub.gateway.task_types import TaskType, TaskTypes
from hostward.hub.runtime import tenancy
from tests.support.objects import CLAIMED, host, machine, task

GIVEN_BACK = {"claim_id": "c1", "dirty": True}
LEAVING = {"deleting": True, "status": {"phase": MachinePhase.DELETING}}


@pytest.mark.parametrize(
    ("job", "stored_host", "allowed"),
    [
        (task(), host(**CLAIMED), True),
        (task(namespace="other"), host(**CLAIMED), False),
        (task(machine="other"), host(**CLAIMED), False),
        (task(claim_id="c0"), host(**CLAIMED), False),
        (task(), host(**GIVEN_BACK), False),
        (task(), host(**CLAIMED, revoked=True), False),
        (task(), host(**CLAIMED, approved=False), False),
        (task(), host(**CLAIMED | {"dirty": False}), False),
        (task(claim_id=""), host(**CLAIMED | {"claim_id": ""}), False),
        (task(action=Action.CLEAN_UP), host(**CLAIMED), False),
        (task(action=Action.CLEAN_UP, namespace="hostward-system"), host(**GIVEN_BACK), True),
        (task(action=Action.CLEAN_UP, namespace="hostward-system", claim_id="c0"), host(**GIVEN_BACK), False),
        (task(), host(**CLAIMED, retiring=True), False),
        (task(action=Action.REBOOT), host(**CLAIMED), False),  # no feature has registered it
        (task(action=Action.CHECK), host(), True),
        (task(action=Action.CHECK), host(revoked=True), False),
        (task(action=Action.CHECK), host("other"), False),
    ],
)
def test_a_task_reaches_a_host_only_as_its_type_allows(job, stored_host, allowed):
    types = TaskTypes(
        TaskType(Action.INSTALL, "Install", None),
        TaskType(Action.CLEAN_UP, "Clean-up", None, may_deliver=tenancy.is_hub_task_of_claim),
        TaskType(Action.CHECK, "Check", None, may_deliver=lambda *_: True),
    )
    assert types.is_due(job, stored_host) is allowed


def test_any_kind_can_own_a_task_and_two_owners_get_two():
    stored_host = host(**CLAIMED)
    team = stored_host.spec.machine.namespace
    first, second = (HostPool(metadata=ObjectMeta(name=n, namespace=team, annotations={ID: n})) for n in "ab")
    job = new_task(Action.REBOOT, stored_host, first)
    assert (job.owner_keys(HostPool), job.owner_keys(Host)) == ([first.key], [])
    assert task(check="c").owner_keys(ClusterCheck) == [(task().namespace, "c")]  # as release 0.1.0 stored it
    assert tenancy.is_task_of_machine(job, stored_host)
    assert job == new_task(Action.REBOOT, stored_host, first)
    assert job.name != new_task(Action.REBOOT, stored_host, second).name


@pytest.mark.parametrize(
    ("stored_host", "holder", "due"),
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
def test_a_host_is_cleaned_only_when_its_own_machine_lets_go(stored_host, holder, due):
    assert tenancy.needs_cleaning(stored_host, holder) is due
