"""A summary of who can log in to a host, made from its Host. The hub and the CLI both decide from it."""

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
    """Whether a change can reach a host now."""

    ONLINE = "online"
    OFFLINE = "offline"
    PAUSED = "paused"
    UNTRUSTED = "revoked or not approved"


class HostAccess(Model):
    """What is known about the accounts of one host."""

    name: str
    reach: Reach
    labels: dict[str, str]
    team: str = ""
    offline_since: Time | None = None
    clock_skew_seconds: int = 0
    unheard: bool = False
    """Whether the host has not connected since a restore or the loss of its status, and so may have any account."""
    access: AccessStatus | None = None
    connected: bool = False
    may_be_newer: bool = False
    """Whether a restore holds the host, and its accounts may be newer than the backup."""

    @property
    def takes_revocations(self) -> bool:
        """Whether a loss of access reaches the host now. It also reaches a paused host."""
        return self.reach is Reach.ONLINE or (self.reach is Reach.PAUSED and self.connected)

    @property
    def takes_users(self) -> bool:
        return self.reach is not Reach.UNTRUSTED


class AccessOverview(Model):
    """The hosts that a caller may see, and by name the rosters that they refer to."""

    hosts: tuple[HostAccess, ...]
    rosters: dict[str, AccessRosterSpec]


def team_of(host: Host) -> str:
    """Give the team whose users belong on this host now, or ""."""
    pool = host.spec.pool
    return pool.namespace if pool and host.spec.dirty and host.status.phase is not HostPhase.CLEANING else ""


def takes_users(host: Host) -> bool:
    """Say whether the hub sends users to this host."""
    return host.trusted and not host.southbound


def may_be_newer_than_backup(host: Host) -> bool:
    """Say whether a restore holds the host, and its accounts have not been found to match the backup."""
    hold = hold_of(host)
    return hold is not None and hold.reason in _ACCOUNTS_MAY_BE_NEWER


def rosters_of(access: AccessStatus | None) -> list[str]:
    """Name the rosters that a host has confirmed and was offered."""
    return list(filter(None, (access.confirmed, access.offered))) if access else []


def host_access(host: Host) -> HostAccess:
    """Summarize a Host."""
    status = host.status
    connected = find_condition(host.status.conditions, "Connected")
    unheard = is_unheard(host)
    paused = is_paused_on_request(host) if unheard else is_paused(host)
    if not host.trusted:
        reach = Reach.UNTRUSTED
    elif paused:
        reach = Reach.PAUSED
    else:
        reach = Reach.ONLINE if status.link else Reach.OFFLINE
    return HostAccess(
        name=host.name,
        reach=reach,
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
    """Hash who can log in, and with what. Locked accounts are left out, because the agent removes them by itself."""
    facts = sorted((a.uid, a.user, a.revision, sorted(a.keys), a.sudo) for a in accounts if not a.locked)
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:24] if facts else ""
