"""How hosts, their tasks and join tokens are diagnosed and restored."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence

from hostward.api.host_reasons import HostReason
from hostward.api.hosts import Host
from hostward.api.machine_reasons import MachineReason
from hostward.api.meta import Key
from hostward.api.names import RELEASE
from hostward.api.reasons import NextCommand, Severity
from hostward.api.schema import OwnResource
from hostward.api.tasks import HostTask, clean_up_key
from hostward.api.tokens import JoinToken
from hostward.hub.backup.contents import Body
from hostward.hub.backup.policy import RestoreFacts, RestorePolicy
from hostward.hub.diagnosis.advice import suggested_command
from hostward.hub.diagnosis.fleet import DiagnosisPolicy, Fleet
from hostward.hub.diagnosis.health import health_of, is_unhealthy
from hostward.hub.diagnosis.queued_work import QueuedWork, follow_changes, names_of
from hostward.hub.policies import KindPolicy
from hostward.kube.codec import to_json
from hostward.wire.access import base_claim_id

_MAX_NAMES_IN_COMMAND = 3


def _cause_of_host(host: Host, reason: str, fleet: Fleet) -> OwnResource | None:
    """Blame the host's machine, unless the host has trouble of its own or the machine waits for the host."""
    machine = fleet.machine_on(host)
    has_own_trouble = health_of(host).severity in (Severity.NEEDS_YOU, Severity.OFFLINE)
    if machine is None or (has_own_trouble and reason != HostReason.INSTALL_FAILED):
        return None
    if is_unhealthy(machine) and health_of(machine).reason not in MachineReason.caused_by_host():
        return machine
    return machine if fleet.work_on(machine) else None


def _task_behind_host(host: Host, reason: str) -> Key | None:
    return clean_up_key(host) if reason in (HostReason.CLEAN_UP_FAILED, HostReason.CLEANING) else None


def _command_applies_to_host(host: Host, command: NextCommand, fleet: Fleet) -> bool:
    machine = fleet.machine_on(host)
    if command.runs("topology impact"):
        return machine is not None
    if command.runs("host retry"):  # a machine has a retry command of its own
        return machine is None or machine.deleting
    return True


def _approve_command(hosts: Sequence[Host], state: str, fleet: Fleet) -> str:
    if state != HostReason.NOT_APPROVED.details.state:
        return ""
    if len(hosts) > _MAX_NAMES_IN_COMMAND:
        return suggested_command(fleet, "host", "list")
    return suggested_command(fleet, "host", "approve", *(host.name for host in hosts))


def _host_spec_changes(host: Host, restore: RestoreFacts, new_uids: Mapping[str, str]) -> Body:
    changes: Body = {}
    if host.name in restore.revoked_hosts:
        changes |= {"revoked": True, "southboundTokenHash": None, "southboundOldTokenHash": None}
    if restore.stale and host.idle and not host.southbound:
        # A machine may have come and gone under this claim. The agent would take the next machine's tasks for
        # those that it has already run, so the claim gets a new id.
        suffix = hashlib.sha256(restore.restored_at.isoformat().encode()).hexdigest()[:6]
        changes["claimID"] = base_claim_id(host.spec.claim_id) + suffix
    return changes


def _token_spec_changes(token: JoinToken, restore: RestoreFacts, new_uids: Mapping[str, str]) -> Body:
    changes: Body = {}
    cluster = token.spec.cluster
    if cluster and cluster.uid in new_uids:
        changes["cluster"] = to_json(cluster) | {"uid": new_uids[cluster.uid]}
    if restore.stale:  # the token may have been spent or withdrawn since the backup
        changes |= {"expiresAt": to_json(min(token.spec.expires_at, restore.taken_at)), "reserved": None}
    return changes


def _queued_releases(hosts: Sequence[Host]) -> Iterator[QueuedWork]:
    for host in hosts:
        request = host.metadata.annotations.get(RELEASE)
        if request is None:
            yield from follow_changes([host])
        else:
            job = "wipe" if request == "wipe" else "release"
            yield QueuedWork(
                f"the {job} of {names_of(host)}", f"kubectl annotate hosts.hostward.dev {host.name} {RELEASE}-"
            )


POLICIES = (
    KindPolicy(
        Host,
        RestorePolicy(spec_changes=_host_spec_changes),
        DiagnosisPolicy(
            find_cause=_cause_of_host,
            task_behind=_task_behind_host,
            command_applies=_command_applies_to_host,
            default_commands=(NextCommand("To see its facts", "host show {name}"),),
            group_command=_approve_command,
            covers_dependents=True,
        ),
        queued_work=_queued_releases,
    ),
    KindPolicy(
        HostTask,
        RestorePolicy(),
        DiagnosisPolicy(
            default_commands=(NextCommand("To see all its output", "host logs {host} --task {name}"),), listed=False
        ),
    ),
    KindPolicy(JoinToken, RestorePolicy(hold_if_unreadable=False, spec_changes=_token_spec_changes, written_last=True)),
)
