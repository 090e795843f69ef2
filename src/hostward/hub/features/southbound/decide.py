"""The answer to a heartbeat."""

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
    host: Host
    machine: HostwardMachine | None = None
    """Only if it holds the host."""
    task: HostTask | None = None
    """The install of the machine's current attempt."""


class InstallState(Enum):
    HELD = auto()
    """Paused, not approved, or with a machine that a restore has lost: it may be a working node."""
    FREE = auto()
    WAITING = auto()
    """Its machine has no install to run: not yet, not after a failure, or not while it is being moved."""
    DUE = auto()
    INSTALLED = auto()
    LEAVING = auto()
    ABANDONED = auto()
    """Its machine has gone, and the install may be on it still."""
    TO_CLEAN = auto()
    """The same, and an administrator has asked for the uninstall."""


class Decision(NamedTuple):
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
    (Report.ACTIVE, InstallState.LEAVING): Answer.DEREGISTER,
    (Report.ACTIVE, InstallState.ABANDONED): Answer.DEREGISTER,
    (Report.ACTIVE, InstallState.TO_CLEAN): Answer.DEREGISTER,
}


def install_state(seen: Observed) -> InstallState:
    """The first row that fits decides."""
    host, machine, task = seen
    if not host.trusted or is_paused(host):
        return InstallState.HELD
    if machine is None:
        if host.spec.machine:
            return InstallState.HELD
        if host.idle or not (host.spec.dirty and host.spec.claim_id):
            return InstallState.FREE
        wanted = host.metadata.annotations.get(UNINSTALL_WANTED) == host.spec.claim_id
        return InstallState.TO_CLEAN if wanted else InstallState.ABANDONED
    if tenancy.is_machine_paused(machine):
        return InstallState.HELD
    if machine.deleting:
        return InstallState.LEAVING if tenancy.is_releasing_host(machine) else InstallState.WAITING
    if machine.spec.provider_id or (task and task.succeeded):
        return InstallState.INSTALLED
    return InstallState.DUE if task and not (task.ended or is_paused(task)) else InstallState.WAITING


def has_joined(seen: Observed) -> bool:
    """The install has been run, and its machine has a Node."""
    return bool(seen.machine and seen.machine.status.node and seen.task and seen.task.status.steps)


def footprint(code: int, where: InstallState, host: Host) -> str:
    """What the Host should say is on it. ACTIVE on a free host speaks of an install that the hub does not know."""
    if code == Report.ACTIVE and where is InstallState.FREE:
        waived = host.spec.claim_id and host.spec.waived_claim_id == host.spec.claim_id
        return host.status.footprint_claim_id if waived else "unknown"
    return "" if code == Report.INACTIVE and where is not InstallState.HELD else host.status.footprint_claim_id


def is_settling(seen: Observed, now: datetime) -> bool:
    """Its machine was made or deleted a moment ago, and the controller has yet to say what follows."""
    machine = seen.machine
    if machine is None or install_state(seen) is not InstallState.WAITING or (seen.task and not machine.deleting):
        return False
    since = machine.metadata.deletion_timestamp or machine.metadata.creation_timestamp
    return since is not None and abs(now - since) < _MOMENT


def decide(code: int, where: InstallState, machine: HostwardMachine | None) -> Decision:
    action = _ACTIONS.get((code, where), Answer.NONE)
    if machine is None or where is InstallState.HELD:
        return Decision(action)
    status, metadata = AGENT_STATUSES[code], machine.metadata
    return Decision(
        action,
        "" if metadata.annotations.get(AGENT_STATUS) == status else status,
        where is InstallState.LEAVING and code == Report.INACTIVE and HOST_CLEANUP_FINALIZER in metadata.finalizers,
    )
