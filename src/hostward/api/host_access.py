"""What is known of who can log in to a host, cut down from its Host. The hub and the CLI both judge by this."""

from enum import StrEnum

from hostward.api.hosts import AccessStatus, Facts, Host, HostPhase
from hostward.api.meta import Model, Time, find_condition
from hostward.api.names import is_paused
from hostward.api.rosters import AccessRosterSpec

_NO_FACTS = Facts()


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
    """It has not connected since its status was lost, as in a restore, so it may have any account."""
    access: AccessStatus | None = None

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


def rosters_of(access: AccessStatus | None) -> list[str]:
    return list(filter(None, (access.confirmed, access.offered))) if access else []


def host_access(host: Host) -> HostAccess:
    status, connected = host.status, find_condition(host.status.conditions, "Connected")
    reach = Reach.ONLINE if status.link else Reach.OFFLINE
    return HostAccess(
        name=host.name,
        reach=Reach.UNTRUSTED if not host.trusted else Reach.PAUSED if is_paused(host) else reach,
        labels=host.labels,
        team=team_of(host),
        offline_since=connected.last_transition_time if connected and connected.status != "True" else None,
        clock_skew_seconds=status.clock_skew_seconds,
        unheard=host.spec.approved and status.facts == _NO_FACTS and status.access is None,
        access=status.access,
    )
