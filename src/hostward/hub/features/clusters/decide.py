"""Who starts a cluster that the hub makes, at what address, and what is to be said of that address."""

from collections.abc import Sequence

from msgspec.structs import replace

from hostward.api.clusters import ENDPOINT_AT_RISK, HostwardCluster
from hostward.api.founding import Founding, founding_of
from hostward.api.hosts import Host
from hostward.api.machines import HOST_CLAIMED, HostwardMachine, Role
from hostward.api.meta import Condition, find_condition
from hostward.api.names import CLAIM, is_paused
from hostward.hub.runtime.host_addresses import own_addresses
from hostward.hub.runtime.neighbours import MOST_NEIGHBOURS
from hostward.hub.runtime.node_addresses import Neighbours, choose_endpoint
from hostward.hub.runtime.status import condition

Seat = tuple[HostwardMachine, Host | None]


def next_founding(cluster: HostwardCluster, seats: Sequence[Seat]) -> Founding:
    found, endpoint = founding_of(cluster), cluster.spec.control_plane_endpoint
    if found.done or any(machine.spec.provider_id for machine, _ in seats):
        return replace(found, done=True)
    if any(found.is_by(machine) for machine, _ in seats):  # even a deleted one, until its host is clean
        return found
    given = endpoint.host if endpoint and endpoint.host != found.chosen_endpoint else ""
    planes = sorted((seat for seat in seats if _could_found(seat[0])), key=lambda seat: _age(seat[0]))
    # A host that has the endpoint's address must be the first, so all must have their hosts to tell.
    if not planes or not all(host and CLAIM in machine.metadata.annotations for machine, host in planes):
        return found
    # The nodes' network is one that the hosts share, so the workers that can have a host must have it too.
    if any(host is None and _may_get_a_host(machine) for machine, host in seats):
        return found
    machine, host = next((seat for seat in planes if given in _addresses(seat[1])), planes[0])
    chosen = "" if given else _endpoint_on(host, cluster, [each for _, each in seats])
    if not (given or chosen):
        return found
    return Founding(machine=machine.name, claim=machine.metadata.annotations[CLAIM], chosen_endpoint=chosen)


def endpoint_warning(cluster: HostwardCluster, seats: Sequence[Seat]) -> Condition:
    endpoint = cluster.spec.control_plane_endpoint
    planes = [host for machine, host in seats if host and machine.is_control_plane]
    host = next((each for each in planes if endpoint and endpoint.host in _addresses(each)), None)
    risks = risks_of(endpoint.host, host, len(planes)) if endpoint and host else {}
    return condition(ENDPOINT_AT_RISK, bool(risks), next(iter(risks), "NotSeen"), " ".join(risks.values()))


def foreseen_risks(cluster: HostwardCluster, hosts: Sequence[Host], control_planes: int) -> dict[str, str]:
    """What `endpoint_warning` will say of a new cluster on these hosts, of which the first become control planes."""
    given = cluster.spec.control_plane_endpoint
    address = given.host if given else _endpoint_on(hosts[0], cluster, hosts)
    host = next((each for each in hosts[:control_planes] if address in _addresses(each)), None)
    return risks_of(address, host, control_planes) if host else {}


def risks_of(address: str, host: Host, control_planes: int) -> dict[str, str]:
    """By reason. An address that the hub has lent stays the host's."""
    dynamic = {each.partition("/")[0] for nic in host.status.facts.nics for each in nic.dynamic}
    risks = {}
    if address in dynamic - {each.address for each in host.status.addresses}:
        risks["AddressMayChange"] = (
            f"The endpoint {address} is an address that {host.name} has only on lease, and the cluster stops if that "
            "changes. Reserve it in your DHCP server."
        )
    if control_planes > 1:
        risks["OneHostsAddress"] = (
            f"The endpoint {address} is {host.name}'s own address, so workers lose the API while that host is down. "
            "An --endpoint that leads to all of them outlives any one host."
        )
    return risks


def _could_found(machine: HostwardMachine) -> bool:
    spec = machine.spec
    return spec.role is Role.CONTROL_PLANE and not (machine.deleting or spec.bootstrap or spec.adopt is not None)


def _may_get_a_host(machine: HostwardMachine) -> bool:
    claim = find_condition(machine.status.conditions, HOST_CLAIMED)
    return not (machine.deleting or is_paused(machine) or (claim and claim.status == "False"))


def _endpoint_on(host: Host | None, cluster: HostwardCluster, hosts: Sequence[Host | None]) -> str:
    if host is None or cluster.spec.kubeadm is None:
        return ""
    others = [other.status.facts for other in hosts[:MOST_NEIGHBOURS] if other and other.name != host.name]
    neighbours = Neighbours(others, node_network=cluster.spec.kubeadm.node_network or "")
    return choose_endpoint(host.status.facts, neighbours, hub_dials_it=cluster.spec.access == "direct")


def _age(machine: HostwardMachine) -> tuple[str, str]:
    return str(machine.metadata.creation_timestamp), machine.name


def _addresses(host: Host | None) -> tuple[str, ...]:
    return own_addresses(host.status.facts, "") if host else ()
