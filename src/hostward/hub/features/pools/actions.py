"""The verbs for pools and grants, which the CLI and the dashboard share."""

import contextlib
from enum import Enum, auto

from hostward.api.hosts import Host
from hostward.api.meta import Key, ObjectMeta, find_condition
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.pools import HostGrant, HostGrantSpec, HostPool, HostPoolSpec, PoolReason, Requirements
from hostward.api.selectors import parse_labels
from hostward.base.errors import InputError
from hostward.base.sizes import parse_size
from hostward.kube.client import Client
from hostward.kube.edits import Stored, set_spec
from hostward.kube.errors import Forbidden


class Sizing(Enum):
    """How far a pool is from the size that its spec asks for."""

    UNOBSERVED = auto()
    """The hub has not looked at the present spec yet."""
    FILLING = auto()
    REACHED = auto()
    STUCK = auto()


def new_pool(key: Key, spec: HostPoolSpec) -> HostPool:
    """Check a pool's sizes and label, and give the pool for `set_pool`."""
    requirements = spec.requirements or Requirements()
    for size in filter(None, (requirements.memory, requirements.disk)):
        parse_size(size)
    if spec.spread_by:
        parse_labels([f"{spec.spread_by}="])
    return HostPool(metadata=ObjectMeta(name=key.name, namespace=key.namespace), spec=spec)


async def set_pool(client: Client, pool: HostPool) -> Stored[HostPool]:
    """Create a pool, or replace its spec."""
    return await set_spec(client, pool)


async def scale_pool(client: Client, pool: HostPool, replicas: int) -> None:
    """Set how many hosts a pool holds."""
    await client.patch(pool, {"spec": {"replicas": replicas}}, checked=False)


async def delete_pool(client: Client, pool: HostPool) -> None:
    """Delete a pool. It stays until its machines hold no host."""
    await client.delete(pool)


def count_given_back(pool: HostPool, replicas: int | None) -> int:
    """Count the idle hosts that a pool would give back, and so have cleaned, at this size."""
    return max(0, min(pool.status.idle, pool.status.replicas - (replicas or 0)))


def sizing_of(pool: HostPool) -> Sizing:
    """Say whether a pool has reached its size, for a caller that waits for that."""
    ready = find_condition(pool.status.conditions, "Ready")
    if ready is None or pool.status.observed_generation != pool.metadata.generation:
        return Sizing.UNOBSERVED
    if ready.reason in (PoolReason.FULL, PoolReason.NETWORK_NOT_BOUND):
        return Sizing.REACHED
    return Sizing.FILLING if ready.reason in (PoolReason.FILLING, PoolReason.WAITING_FOR_CLEAN_UP) else Sizing.STUCK


def new_grant(name: str, spec: HostGrantSpec) -> HostGrant:
    """Check a grant's team, and give the grant for `set_grant`."""
    if spec.namespace == SYSTEM_NAMESPACE:
        raise InputError(f"That is the hub's own namespace: no grant may name {SYSTEM_NAMESPACE}. Give another --team.")
    return HostGrant(metadata=ObjectMeta(name=name), spec=spec)


async def set_grant(client: Client, grant: HostGrant) -> Stored[HostGrant]:
    """Create a grant, or replace its spec."""
    return await set_spec(client, grant)


async def delete_grant(client: Client, grant: HostGrant) -> None:
    """Delete a grant. The team keeps the hosts that it holds."""
    await client.delete(grant)


async def count_held_under(client: Client, grant: HostGrant) -> int:
    """Count the hosts that the team holds and the grant's selector matches."""
    return sum(grant.spec.selector.matches(host.labels) for host in await _hosts_of_team(client, grant.spec.namespace))


async def count_uncovered_without(client: Client, grant: HostGrant) -> int:
    """Count the team's hosts that no grant would cover if this one were deleted."""
    team = grant.spec.namespace
    others = [
        other for other in await client.list(HostGrant) if other.spec.namespace == team and other.name != grant.name
    ]
    hosts = await _hosts_of_team(client, team)
    return sum(not any(other.spec.selector.matches(host.labels) for other in others) for host in hosts)


async def _hosts_of_team(client: Client, team: str) -> list[Host]:
    """Give the hosts that a team holds, or none if the user may not list hosts."""
    with contextlib.suppress(Forbidden):
        return [host for host in await client.list(Host) if host.spec.pool and host.spec.pool.namespace == team]
    return []
