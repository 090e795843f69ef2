"""Decides the answer to a heartbeat of Intel's cluster agent."""

from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from hostward.api.hosts import UNINSTALL_WANTED, Host
from hostward.api.machines import HostwardMachine
from hostward.api.names import AGENT_STATUS, HOST_CLEANUP_FINALIZER, is_paused
from hostward.api.tasks import HostTask
from hostward.hub.runtime import tenancy
from hostward.wire import southbound_pb2 as pb

Report = pb.UpdateClusterStatusRequest
Answer = pb.UpdateClusterStatusResponse

AGENT_STATUSES: dict[int, str] = {
    Report.INACTIVE: "inactive",
    Report.REGISTERING: "in-progress",
    Report.INSTALL_IN_PROGRESS: "in-progress",
    Report.ACTIVE: "active",
    Report.DEREGISTERING: "in-progress",
    Report.UNINSTALL_IN_PROGRESS: "in-progress",
    Report.ERROR: "error",
}

_MOMENT = timedelta(seconds=5)


class Observed(NamedTuple):
    """The objects that a decision about one host rests on."""

    host: Host
    machine: HostwardMachine | None = None
    """The machine that holds the host."""
    task: HostTask | None = None
    """The install of the machine's current attempt."""


class InstallState(Enum):
    """What the hub wants on a southbound host."""

    FROZEN = auto()
    """Paused, not approved, or with a machine that a restore has lost: it may be a working node."""
    FREE = auto()
    """It has no machine, and no install that the hub knows of."""
    WAITING = auto()
    """Its machine has no install to run: not yet, not after a failure, or not while it is being moved."""
    DUE = auto()
    """Its machine has an install to run."""
    INSTALLED = auto()
    DELETING = auto()
    """Its machine is being deleted."""
    ABANDONED = auto()
    """Its machine has gone, and the install may be on it still."""
    TO_CLEAN = auto()
    """The same, and an administrator has asked for the uninstall."""


class Decision(NamedTuple):
    """The answer to a heartbeat, and the changes to the host's machine."""

    action: Answer.ActionRequest = Answer.NONE
    agent_status: str = ""
    """For the machine's annotation. Empty if that stays as it is."""
    lets_go: bool = False
    """Whether the machine's finalizer is to be removed."""


NOTHING = Decision()

# The agent empties a volume group after each uninstall, so DEREGISTER is never used just to reset its state.
_ACTIONS: dict[tuple[int, InstallState], Answer.ActionRequest] = {
    (Report.INACTIVE, InstallState.DUE): Answer.REGISTER,
    (Report.INACTIVE, InstallState.INSTALLED): Answer.REGISTER,
    (Report.INACTIVE, InstallState.TO_CLEAN): Answer.DEREGISTER,
    (Report.ACTIVE, InstallState.DELETING): Answer.DEREGISTER,
    (Report.ACTIVE, InstallState.ABANDONED): Answer.DEREGISTER,
    (Report.ACTIVE, InstallState.TO_CLEAN): Answer.DEREGISTER,
}


def install_state(observed: Observed) -> InstallState:
    """Work out what the hub wants on a host. The first rule that applies decides."""
    host, machine, task = observed
    if not host.trusted or is_paused(host):
        return InstallState.FROZEN
    if machine is None:
        if host.spec.machine:
            return InstallState.FROZEN
        if host.idle or not (host.spec.dirty and host.spec.claim_id):
            return InstallState.FREE
        wanted = host.metadata.annotations.get(UNINSTALL_WANTED) == host.spec.claim_id
        return InstallState.TO_CLEAN if wanted else InstallState.ABANDONED
    if tenancy.is_machine_paused(machine):
        return InstallState.FROZEN
    if machine.deleting:
        return InstallState.DELETING if tenancy.is_releasing_host(machine) else InstallState.WAITING
    if machine.spec.provider_id or (task and task.succeeded):
        return InstallState.INSTALLED
    return InstallState.DUE if task and not (task.ended or is_paused(task)) else InstallState.WAITING


def has_joined(observed: Observed) -> bool:
    """Whether the install has been run, and its machine has a Node."""
    return bool(observed.machine and observed.machine.status.node and observed.task and observed.task.status.steps)


def footprint(code: int, state: InstallState, host: Host) -> str:
    """Give the claim whose install is on the host. ACTIVE on a free host is an install that the hub does not know."""
    if code == Report.ACTIVE and state is InstallState.FREE:
        waived = host.spec.claim_id and host.spec.waived_claim_id == host.spec.claim_id
        return host.status.footprint_claim_id if waived else "unknown"
    return "" if code == Report.INACTIVE and state is not InstallState.FROZEN else host.status.footprint_claim_id


def is_settling(observed: Observed, now: datetime) -> bool:
    """Whether the machine was made or deleted a moment ago, and its controller has yet to act on that."""
    machine = observed.machine
    if (
        machine is None
        or install_state(observed) is not InstallState.WAITING
        or (observed.task and not machine.deleting)
    ):
        return False
    since = machine.metadata.deletion_timestamp or machine.metadata.creation_timestamp
    return since is not None and abs(now - since) < _MOMENT


def decide(code: int, state: InstallState, machine: HostwardMachine | None) -> Decision:
    """Choose the answer to the status `code` that the agent reports."""
    action = _ACTIONS.get((code, state), Answer.NONE)
    if machine is None or state is InstallState.FROZEN:
        return Decision(action)
    status = AGENT_STATUSES[code]
    is_new_status = machine.metadata.annotations.get(AGENT_STATUS) != status
    is_uninstalled = state is InstallState.DELETING and code == Report.INACTIVE
    return Decision(
        action,
        agent_status=status if is_new_status else "",
        lets_go=is_uninstalled and HOST_CLEANUP_FINALIZER in machine.metadata.finalizers,
    )
