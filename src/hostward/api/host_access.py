"""What is known of who can log in to a host, cut down from its Host. The hub and the CLI both judge by this."""

import hashlib
from collections.abc import Iterable
from enum import StrEnum

import msgspec

from hostward.api.holds import HoldReason, hold_of, is_unheard
from hostward.api.host_facts import Facts
from hostward.api.hosts import AccessStatus, Host, HostPhase
from hostward.api.meta import Model, Time, find_condition
from hostward.api.names import is_paused, is_paused_on_request
from hostward.api.rosters import AccessRosterSpec, Account

_NO_FACTS = Facts()
_ACCOUNTS_MAY_BE_NEWER = (HoldReason.USERS_CHANGED, HoldReason.SEVERAL, HoldReason.UNHEARD, HoldReason.UNCHECKABLE)
"""Under any other hold, a host's accounts were found to be as the backup has them."""


class Reach(StrEnum):
    """Whether a change gets to a host now."""

    ONLINE = "online"
    OFFLINE = "offline"
    PAUSED = "paused"
    UNTRUSTED = "revoked or not approved"


class HostAccess(Model):
    name: str
    reach: Reach
    labels: dict[str, str]
    team: str = ""
    offline_since: Time | None = None
    clock_skew_seconds: int = 0
    unheard: bool = False
    """It has not connected since a restore, or since its status was lost, so it may have any account."""
    access: AccessStatus | None = None
    connected: bool = False
    may_be_newer: bool = False
    """A restore holds it, and its accounts may be newer than the backup."""

    @property
    def takes_revocations(self) -> bool:
        """Whether what takes access away gets to it now. That also gets to a paused host."""
        return self.reach is Reach.ONLINE or (self.reach is Reach.PAUSED and self.connected)

    @property
    def takes_users(self) -> bool:
        return self.reach is not Reach.UNTRUSTED


class AccessOverview(Model):
    hosts: tuple[HostAccess, ...]
    rosters: dict[str, AccessRosterSpec]


def team_of(host: Host) -> str:
    """The team whose users belong on it now."""
    pool = host.spec.pool
    return pool.namespace if pool and host.spec.dirty and host.status.phase is not HostPhase.CLEANING else ""


def takes_users(host: Host) -> bool:
    return host.trusted and not host.southbound


def may_be_newer_than_backup(host: Host) -> bool:
    hold = hold_of(host)
    return hold is not None and hold.reason in _ACCOUNTS_MAY_BE_NEWER


def rosters_of(access: AccessStatus | None) -> list[str]:
    return list(filter(None, (access.confirmed, access.offered))) if access else []


def host_access(host: Host) -> HostAccess:
    status, connected = host.status, find_condition(host.status.conditions, "Connected")
    reach = Reach.ONLINE if status.link else Reach.OFFLINE
    unheard = is_unheard(host)
    paused = is_paused_on_request(host) if unheard else is_paused(host)
    return HostAccess(
        name=host.name,
        reach=Reach.UNTRUSTED if not host.trusted else Reach.PAUSED if paused else reach,
        labels=host.labels,
        team=team_of(host),
        offline_since=connected.last_transition_time if connected and connected.status != "True" else None,
        clock_skew_seconds=status.clock_skew_seconds,
        unheard=host.spec.approved and (unheard or (status.facts == _NO_FACTS and status.access is None)),
        access=status.access,
        connected=status.link is not None,
        may_be_newer=may_be_newer_than_backup(host),
    )


def digest_of(accounts: Iterable[Account]) -> str:
    """Of who can log in, and with what. A locked account goes by itself, and that is no change."""
    facts = sorted((a.uid, a.user, a.revision, sorted(a.keys), a.sudo) for a in accounts if not a.locked)
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:24] if facts else ""
