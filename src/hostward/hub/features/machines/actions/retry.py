"""Runs a machine's failed install, or its failed check, again."""

from enum import Enum, auto

from hostward.api.checks import ClusterCheck, install_check_name
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.meta import ready_message
from hostward.api.names import ATTEMPT, attempt_of
from hostward.base.errors import InputError
from hostward.kube.client import Client
from hostward.kube.edits import patch_as_read


class Retried(Enum):
    """What a retry has run again."""

    NOTHING = auto()
    CHECK = auto()
    INSTALL = auto()


async def retry(client: Client, machine: HostwardMachine) -> Retried:
    """Have the hub repeat whatever has failed on the machine. Raise if that could erase an etcd."""
    has_failed = machine.status.phase is MachinePhase.FAILED and machine.status.attempt == attempt_of(machine)
    if machine.deleting or (has_failed and not machine.status.host):
        raise InputError(f"Machine {machine.name} has no install to retry. {ready_message(machine.status.conditions)}")
    if has_failed and machine.has_etcd_to_lose and machine.status.node:
        danger = f"A retry would erase the etcd that machine {machine.name} has started"
        raise InputError(f"{danger}. To replace it: {machine.delete_command}")
    if await repeat_failed_check(client, machine):
        return Retried.CHECK
    if not has_failed:
        return Retried.NOTHING
    changes = {"metadata": {"annotations": {ATTEMPT: str(attempt_of(machine) + 1)}}}
    await patch_as_read(client, machine, changes, "phase", "node")
    return Retried.INSTALL


async def repeat_failed_check(client: Client, machine: HostwardMachine) -> bool:
    """If the machine's check has failed, delete it so that the hub makes a new one. Give whether it had failed."""
    if machine.ready_reason is not MachineReason.CHECK_FAILED:
        return False
    if check := await client.get(ClusterCheck, install_check_name(machine.name), machine.namespace):
        await client.delete(check)
    return True
