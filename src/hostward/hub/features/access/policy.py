"""How SSH users, their UIDs and the hosts' rosters are diagnosed and restored."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from hostward.api.holds import Expected, Hold, HoldReason, new_hold
from hostward.api.host_access import digest_of
from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import command_line
from hostward.api.reasons import NextCommand
from hostward.api.rosters import AccessRoster
from hostward.api.schema import OwnResource
from hostward.api.user_reasons import HostUserReason
from hostward.api.users import HostUser, HostUserID
from hostward.hub.backup.contents import Backup, Body
from hostward.hub.backup.policy import RestoreFacts, RestorePolicy
from hostward.hub.diagnosis.advice import suggested_command
from hostward.hub.diagnosis.fleet import DiagnosisPolicy, Fleet, HostAlert, Step
from hostward.hub.diagnosis.health import is_only_offline
from hostward.hub.diagnosis.queued_work import QueuedWork, follow_changes, names_of
from hostward.hub.features.access.revocations import Loss, PendingRevocation
from hostward.hub.policies import KindPolicy
from hostward.hub.runtime.user_rights import grants_of
from hostward.kube.codec import to_json

_MAX_NAMES_IN_COMMAND = 3


def revocation_alerts(revocations: Iterable[PendingRevocation], fleet: Fleet) -> list[HostAlert]:
    """Turn pending revocations into the alerts that `status`, `why` and the dashboard show."""
    alerts = []
    for pending in revocations:
        audit = audit_command(pending.user, fleet)
        command = audit
        if pending.excess.loss is Loss.OLD_AGENT and fleet.administers:
            hosts = pending.hosts if len(pending.hosts) <= _MAX_NAMES_IN_COMMAND else ("--all",)
            command = suggested_command(fleet, "agents", "upgrade", *hosts)
        step = Step("To see each host", audit)
        alerts.append(HostAlert("unrevoked", pending.hosts, pending.cause, (HostUser, pending.user), step, command))
    return alerts


def audit_command(user: Key, fleet: Fleet) -> str:
    """Give the command that audits a user. A host may have chosen the name, so a name like a flag is left out."""
    if user.name.startswith("-") or user.namespace.startswith("-"):
        return suggested_command(fleet, "user", "audit")
    return suggested_command(fleet, "user", "audit", user.name, team=user.namespace)


def _find_cause(user: HostUser, reason: str, fleet: Fleet) -> OwnResource | None:
    if reason != HostUserReason.PENDING:
        return None
    for host in filter(is_only_offline, fleet.unhealthy(Host)):
        if user.selects(host.spec.pool.namespace if host.spec.pool else "", host.labels):
            return host
    return None


def _give_no_new_access(user: HostUser, restore: RestoreFacts) -> Hold:
    cause = "It may have been revoked since the backup, so hosts that lack its keys do not get them."
    return new_hold(HoldReason.UNCONFIRMED, cause, "If it was not")


def _expire_if_unreadable(user: HostUser, restore: RestoreFacts, new_uids: Mapping[str, str]) -> Body:
    """The field that is left out may be the expiry, without which the user would never expire."""
    return {"expiresAt": to_json(restore.taken_at)} if user.metadata.unreadable else {}


def _forget_lost_rights(user: HostUser, restore: RestoreFacts) -> Body:
    """A right that the user lost before the backup may have been given back since."""
    return {"everGranted": to_json(grants_of(user.spec))} if restore.stale else {}


def _mark_revocation_as_restored(record: HostUserID, restore: RestoreFacts, new_uids: Mapping[str, str]) -> Body:
    return {"fromBackup": True} if restore.stale and record.spec.revoked else {}


def _expected_accounts(backup: Backup) -> dict[str, Expected]:
    digests = {each.name: digest_of(each.spec.accounts) for each in backup.all(AccessRoster)}
    return {
        host.name: Expected(accounts=digests.get(host.status.access.confirmed, "unknown"))
        for host in backup.all(Host)
        if host.status.access and host.status.access.confirmed
    }


def _queued_changes(users: Sequence[HostUser]) -> Iterator[QueuedWork]:
    for user in users:
        if user.revoked:
            yield from follow_changes([user])
        else:
            revoke = command_line(user.namespace, "user", "revoke", user.name)
            yield QueuedWork(f"the change to {names_of(user)}", revoke, "To take all of the user's access away")


POLICIES = (
    KindPolicy(
        HostUser,
        RestorePolicy(
            never_held=lambda user: user.revoked,  # taking access away never waits
            restriction=_give_no_new_access,
            hold_if_unreadable=False,
            spec_changes=_expire_if_unreadable,
            status_changes=_forget_lost_rights,
        ),
        DiagnosisPolicy(
            find_cause=_find_cause,
            default_commands=(NextCommand("To see each host", "user audit {name}"),),
            reports_own_state=True,
        ),
        queued_work=_queued_changes,
    ),
    KindPolicy(HostUserID, RestorePolicy(hold_if_unreadable=False, spec_changes=_mark_revocation_as_restored)),
    KindPolicy(AccessRoster, RestorePolicy(hold_if_unreadable=False, expected_on_hosts=_expected_accounts)),
)
