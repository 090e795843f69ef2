"""Decides what a Network's status says. This module does no I/O."""

from collections import Counter
from collections.abc import Collection

from hostward.api.meta import Condition
from hostward.api.network_reasons import NetworkReason
from hostward.api.networks import Network, PoolState
from hostward.base.text import counted
from hostward.hub.features.networks.pool_sync import SyncResult
from hostward.hub.runtime.status import Cause, condition
from hostward.wire.broker import Code, Refusal, Refused


def why_refused(refusal: Refusal) -> Cause:
    """Give the reason and message that describe a broker's refusal."""
    if refusal.code is Code.CHECK_CERTIFICATE_ERROR:
        return Cause(
            NetworkReason.SIGNATURE_REFUSED if refusal.status else NetworkReason.CERTIFICATE_REFUSED, str(refusal)
        )
    reasons = {
        0: NetworkReason.BROKER_UNREACHABLE,
        401: NetworkReason.CREDENTIALS_REFUSED,
        403: NetworkReason.NOT_ALLOWED,
        404: NetworkReason.DEFINITION_MISSING,
    }
    return Cause(reasons.get(refusal.status, NetworkReason.BROKER_REFUSED), str(refusal))


def readiness(network: Network, result: SyncResult, missing_pools: Collection[str]) -> Condition:
    """Decide the Network's Ready condition."""
    if result.failures:
        return not_ready(network, why_refused(result.failures[0]))
    if result.unfinished or network.deleting:
        return condition("Ready", False, NetworkReason.WORKING, "Addresses are being given out, or up.")
    if missing_pools:
        create = f"hostward pool create {min(missing_pools)} -n {network.namespace}"
        detach = f"hostward network detach {network.name} --pool {min(missing_pools)} -n {network.namespace}"
        message = f"There is no pool {min(missing_pools)}. Make it: {create}\nOr take it off the network: {detach}"
        return condition("Ready", False, NetworkReason.POOL_MISSING, message)
    if result.relay_refusal:
        return condition("Ready", False, NetworkReason.RELAY_REFUSED, str(result.relay_refusal))
    if result.refused:
        return _hosts_refused(result.refused)
    message = (
        f"{counted(len(result.bound), 'pool')} bound; {counted(sum(result.addresses.values()), 'host')} addressed."
    )
    if network.spec.dhcp_server_ip and result.bound:
        message += f" DHCP is relayed to {network.spec.dhcp_server_ip}."
    return condition("Ready", True, NetworkReason.BOUND, message)


def _hosts_refused(refused: Collection[Refused]) -> Condition:
    """Make the condition for hosts that got no address. It has the most common reason, and the first few causes."""
    reason = Counter(each.reason for each in refused).most_common(1)[0][0]
    by_cause: dict[str, list[str]] = {}
    for each in sorted(refused, key=lambda each: (each.reason != reason, each.host)):
        by_cause.setdefault(each.message, []).append(each.host)
    causes = [f"{', '.join(hosts[:3])}{', ...' if hosts[3:] else ''}: {why}" for why, hosts in by_cause.items()]
    lines = [f"No address for {counted(len(refused), 'host')}.", *causes[:5]]
    if len(causes) > 5:
        lines.append(f"And {counted(len(causes) - 5, 'more cause')}.")
    return condition("Ready", False, reason, "\n".join(lines))


def not_ready(network: Network, why: Cause) -> Condition:
    """Make a Ready condition that is False. For a deleted Network, it also says how to stop waiting."""
    message = why.message
    if network.deleting:
        message += f"\nTo stop waiting: hostward network delete {network.name} -n {network.namespace} --force"
    return condition("Ready", False, why.reason, message)


def pool_states(network: Network, result: SyncResult) -> tuple[PoolState, ...]:
    """Give `status.bound`. A pool that this pass did not count keeps its earlier count."""
    counts = {each.pool_name: each.addresses for each in network.status.bound} | result.addresses
    return tuple(
        PoolState(pool_name=name, binding_name=binding, addresses=counts.get(name, 0))
        for name, binding in sorted(result.bound.items())
    )
