"""How networks, their definitions, brokers and address leases are diagnosed and restored."""

from collections.abc import Iterator

from hostward.api.holds import Hold, HoldReason, new_hold
from hostward.api.hosts import Host
from hostward.api.network_bindings import NetworkBindingTable
from hostward.api.network_definitions import AddressLease, NetworkDefinition
from hostward.api.network_reasons import NetworkDefinitionReason, NetworkReason
from hostward.api.networks import Network, NetworkBroker
from hostward.api.reasons import NextCommand
from hostward.api.schema import OwnResource
from hostward.hub.backup.policy import RESTORED_AS_IS, RestoreFacts, RestorePolicy
from hostward.hub.diagnosis.fleet import DiagnosisPolicy, Fleet
from hostward.hub.diagnosis.health import if_unhealthy
from hostward.hub.diagnosis.queued_work import follow_changes
from hostward.hub.policies import KindPolicy

_CAUSED_BY_DEFINITION = (
    NetworkReason.EXHAUSTED,
    NetworkReason.BROKER_REFUSED,
    NetworkReason.OVERLAP,
    NetworkReason.DELETING,
)
_CAUSED_BY_DHCP_HOST = (
    NetworkDefinitionReason.DHCP_HOST_MISSING,
    NetworkDefinitionReason.DHCP_HOST_OFFLINE,
    NetworkDefinitionReason.DHCP_HOST_LENT,
)


def _cause_of_network(network: Network, reason: str, fleet: Fleet) -> OwnResource | None:
    if network.spec.broker or reason not in _CAUSED_BY_DEFINITION:
        return None
    return if_unhealthy(fleet.get(NetworkDefinition, network.spec.definition))


def _cause_of_definition(definition: NetworkDefinition, reason: str, fleet: Fleet) -> OwnResource | None:
    dhcp = definition.spec.dhcp
    return if_unhealthy(fleet.get(Host, dhcp.host)) if dhcp and reason in _CAUSED_BY_DHCP_HOST else None


def _lend_no_more(definition: NetworkDefinition, restore: RestoreFacts) -> Hold:
    cause = "It may have lent addresses since the backup, so it lends no more."
    return new_hold(HoldReason.UNCONFIRMED, cause, "Once those are reserved")


def _notes(definitions: list[NetworkDefinition]) -> Iterator[str]:
    if lent := [each.name for each in definitions if each.spec.signers]:
        yield f"The store's own tokens are new, so run `hostward network lend` again for: {', '.join(lent)}."


POLICIES = (
    KindPolicy(Network, RESTORED_AS_IS, DiagnosisPolicy(find_cause=_cause_of_network), queued_work=follow_changes),
    KindPolicy(
        NetworkDefinition,
        RestorePolicy(restriction=_lend_no_more, notes=_notes),
        DiagnosisPolicy(
            find_cause=_cause_of_definition,
            default_commands=(NextCommand("To see who has each address", "network leases {name}"),),
        ),
        queued_work=follow_changes,
    ),
    KindPolicy(NetworkBindingTable, RESTORED_AS_IS),
    KindPolicy(NetworkBroker, RESTORED_AS_IS),
    KindPolicy(AddressLease, RESTORED_AS_IS),
)
