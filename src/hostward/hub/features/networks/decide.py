"""What a Network's status says. Pure."""

from collections import Counter
from collections.abc import Collection

from hostward.api.meta import Condition
from hostward.api.networks import Network, PoolState
from hostward.base.text import counted
from hostward.hub.features.networks.attaching import Outcome
from hostward.hub.runtime.status import Cause, condition
from hostward.wire.broker import Code, Refusal


def why_refused(refusal: Refusal) -> Cause:
    if refusal.code is Code.CHECK_CERTIFICATE_ERROR:
        return Cause("SignatureRefused" if refusal.status else "CertificateRefused", str(refusal))
    reasons = {0: "BrokerUnreachable", 401: "CredentialsRefused", 403: "NotAllowed", 404: "DefinitionMissing"}
    return Cause(reasons.get(refusal.status, "BrokerRefused"), str(refusal))


def readiness(network: Network, outcome: Outcome, missing_pools: Collection[str]) -> Condition:
    """The first row that fits decides."""
    if outcome.failures:
        return not_ready(network, why_refused(outcome.failures[0]))
    if outcome.unfinished or network.deleting:
        return condition("Ready", False, "Working", "Addresses are being given out, or up.")
    if missing_pools:
        create = f"hostward pool create {min(missing_pools)} -n {network.namespace}"
        detach = f"hostward network detach {network.name} --pool {min(missing_pools)} -n {network.namespace}"
        message = f"There is no pool {min(missing_pools)}. Make it: {create}\nOr take it off the network: {detach}"
        return condition("Ready", False, "PoolMissing", message)
    if outcome.no_relay:
        return condition("Ready", False, "RelayRefused", str(outcome.no_relay))
    if outcome.refused:
        reason = Counter(each.reason for each in outcome.refused).most_common(1)[0][0]
        by_cause: dict[str, list[str]] = {}
        for each in sorted(outcome.refused, key=lambda each: (each.reason != reason, each.host)):
            by_cause.setdefault(each.message, []).append(each.host)
        causes = [f"{', '.join(hosts[:3])}{', ...' if hosts[3:] else ''}: {why}" for why, hosts in by_cause.items()]
        lack = f"No address for {counted(len(outcome.refused), 'host')}."
        more = [f"And {counted(len(causes) - 5, 'more cause')}."] if causes[5:] else []
        return condition("Ready", False, reason, "\n".join([lack, *causes[:5], *more]))
    relay = (
        f" DHCP is relayed to {network.spec.dhcp_server_ip}." if network.spec.dhcp_server_ip and outcome.bound else ""
    )
    hosts = counted(sum(outcome.addresses.values()), "host")
    return condition("Ready", True, "Bound", f"{counted(len(outcome.bound), 'pool')} bound; {hosts} addressed.{relay}")


def not_ready(network: Network, why: Cause) -> Condition:
    force = f"\nTo stop waiting: hostward network delete {network.name} -n {network.namespace} --force"
    return condition("Ready", False, why.reason, why.message + force * network.deleting)


def pool_states(network: Network, outcome: Outcome) -> tuple[PoolState, ...]:
    counts = {each.pool_name: each.addresses for each in network.status.bound} | outcome.addresses
    return tuple(
        PoolState(pool_name=name, binding_name=binding, addresses=counts.get(name, 0))
        for name, binding in sorted(outcome.bound.items())
    )
