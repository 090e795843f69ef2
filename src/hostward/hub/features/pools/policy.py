"""How pools and grants are diagnosed and restored."""

from collections.abc import Iterator, Sequence

from hostward.api.hosts import Host
from hostward.api.names import command_line
from hostward.api.networks import Network
from hostward.api.pools import HostGrant, HostPool, PoolReason
from hostward.api.reasons import NextCommand
from hostward.api.schema import OwnResource
from hostward.hub.backup.policy import RestorePolicy
from hostward.hub.diagnosis.fleet import DiagnosisPolicy, Fleet
from hostward.hub.diagnosis.health import most_severe
from hostward.hub.diagnosis.queued_work import QueuedWork, follow_changes, names_of
from hostward.hub.policies import KindPolicy


def _cause_of_pool(pool: HostPool, reason: str, fleet: Fleet) -> OwnResource | None:
    if reason == PoolReason.NETWORK_NOT_BOUND:
        return most_severe(each for each in fleet.unhealthy(Network) if each.names_pool(pool.key))
    if reason == PoolReason.WAITING_FOR_CLEAN_UP:
        given_back = (host for host in fleet.unhealthy(Host) if host.spec.dirty and not host.spec.pool)
        return most_severe(host for host in given_back if pool.spec.selector.matches(host.labels))
    return None


def _queued_scaling(pools: Sequence[HostPool]) -> Iterator[QueuedWork]:
    for pool in pools:
        if pool.spec.replicas is None:
            yield from follow_changes([pool])
        else:
            work = f"the scaling of {names_of(pool)} to {pool.spec.replicas:,}"
            scale = command_line(pool.namespace, "pool", "scale", pool.name, str(pool.status.replicas))
            yield QueuedWork(work, scale, "To keep it as it is now")


POLICIES = (
    KindPolicy(
        HostPool,
        RestorePolicy(),
        DiagnosisPolicy(
            find_cause=_cause_of_pool,
            default_commands=(NextCommand("To see its hosts", "pool show {name}"),),
            covers_dependents=True,
            always_has_a_line=True,
        ),
        queued_work=_queued_scaling,
    ),
    KindPolicy(
        HostGrant,
        RestorePolicy(namespaces=lambda grant: [grant.spec.namespace]),
        DiagnosisPolicy(
            default_commands=(NextCommand("To see the team's pools", "pool list --namespace {team}"),),
            placeholders=lambda grant: {"team": grant.spec.namespace},
        ),
    ),
)
