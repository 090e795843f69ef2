"""Compares a cluster's pod and Service ranges with each other, and with all that a host's network uses."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, ip_network

from hostward.api.hosts import Host
from hostward.base.errors import InputError
from hostward.base.text import quoted
from hostward.hub.runtime.host_addresses import own_addresses
from hostward.hub.runtime.node_addresses import Neighbours, address_on_network_of, interfaces_of

_PREFIX_LENGTHS = {"pod": range(8, 25), "service": range(12, 29)}
_PRIVATE_BLOCKS = tuple(map(IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")))
_SPARE_BLOCKS = tuple(map(IPv4Network, ("10.128.0.0/9", "172.20.0.0/14", "100.64.0.0/10")))
_USES = {
    "Interface": "the network of {interface} on host {host}",
    "Route": "which host {host} reaches by a route through {interface}",
    "Gateway": "a gateway of host {host}",
    "Resolver": "a DNS resolver of host {host}",
    "Hub": "the address at which host {host} reaches the hub or its proxy",
}


@dataclass(frozen=True)
class Overlap:
    """A network of a host that overlaps the pod or service subnet."""

    which: str
    """`pod` or `service`."""
    used: IPv4Network
    use: str
    """As in the host's facts, or `Address` for the network of an interface that it reports."""
    sentence: str


def check_ranges(pods: str, services: str, node_network: str | None = None) -> None:
    """Refuse ranges that no cluster could have."""
    ranges = {}
    for name, text in ("pod", pods), ("service", services):
        ranges[name], lengths = _network(text, f"{name} subnet"), _PREFIX_LENGTHS[name]
        if ranges[name].prefixlen not in lengths:
            raise InputError(f"The {name} subnet must be IPv4, from /{lengths[0]} to /{lengths[-1]}.")
    if ranges["pod"].overlaps(ranges["service"]):
        raise InputError(f"The pod subnet {pods} and the service subnet {services} overlap.")
    if node_network is not None:
        _network(node_network, "node network")


def overlaps(host: Host, pods: str, services: str) -> list[Overlap]:
    """Give each place where one of the ranges would take traffic away from the host. An empty range has none."""
    found = []
    for which, text in ("pod", pods), ("service", services):
        if not text:
            continue
        subnet = IPv4Network(text, strict=False)
        for used, use, description in _used_by(host, subnet):
            if used.overlaps(subnet):
                found.append(Overlap(which, used, use, f"The {which} subnet {subnet} {description}."))
    return found


def refusals_of_new_cluster(hosts: Sequence[Host], pods: str, services: str) -> list[str]:
    """Name each overlap, and then ranges that none of the hosts uses."""
    found = [each for host in hosts for each in overlaps(host, pods, services)]
    if not found:
        return []
    taken = [IPv4Network(pods), IPv4Network(services)]
    taken += [used for host in hosts for used, _, _ in _used_by(host, taken[0])]
    candidates = itertools.chain.from_iterable(block.subnets(new_prefix=16) for block in _SPARE_BLOCKS)
    free = (each for each in candidates if not any(each.overlaps(other) for other in taken))
    flags = (f"--{which}-subnet {next(free, 'CIDR')}" for which in dict.fromkeys(each.which for each in found))
    *others, last = (each.sentence for each in found)
    return [*others, f"{last} Choose another, such as: {' '.join(flags)}"]


def refusals_of_new_node(host: Host, pods: str, services: str, node_addresses: Sequence[str]) -> list[str]:
    """Name each overlap with a cluster that runs, but for those that are meant, or that it lives with already."""
    ranges = {"pod": pods, "service": services}
    refusals = []
    for each in overlaps(host, pods, services):
        subnet = IPv4Network(ranges[each.which], strict=False)
        leads_to_the_cluster = each.use in ("Route", "Resolver") and each.used.subnet_of(subnet)
        if not (leads_to_the_cluster or any(_is_in(address, each.used) for address in node_addresses)):
            refusals.append(f"{each.sentence} A cluster's ranges cannot change, so renumber that, or use another host.")
    return refusals


def refusals_of_virtual_ip(host: Host, virtual_ip: str, *, is_control_plane: bool) -> list[str]:
    """Name what the host's network has against a cluster's virtual IP. The preflight finds other holders."""
    address, facts = IPv4Address(virtual_ip), host.status.facts
    uses = [f"an address of host {host.name}" for each in interfaces_of(facts) if each.ip == address]
    for network in (each.network for each in interfaces_of(facts) if each.network.num_addresses > 2):
        if address in (network.network_address, network.broadcast_address):
            uses.append(f"the first or last address of the network {network}")
    if uses:
        return [f"The virtual IP {virtual_ip} is {uses[0]}. It must be an address that nothing uses."]
    if is_control_plane and not address_on_network_of(facts, virtual_ip):
        return [f"Host {host.name} is on no network that has the virtual IP {virtual_ip}, so it cannot hold it."]
    return []


def why_no_address(host: Host, neighbours: Neighbours) -> str:
    """Explain why a host has no address that it could use as a node, and how to give it one."""
    addresses = ", ".join(each for each in own_addresses(host.status.facts, "") if ":" not in each)
    if not addresses:
        return f"Host {host.name} has no IPv4 address. Give it one: ip address add ADDRESS/PREFIX dev INTERFACE"
    place = f"in the node network {neighbours.node_network} " if neighbours.node_network else ""
    return (
        f"Host {host.name} has no address {place}that no other host of the cluster has. It has {addresses}. "
        "Give it one on a network that they share: ip address add ADDRESS/PREFIX dev INTERFACE"
    )


def _used_by(host: Host, subnet: IPv4Network) -> Iterator[tuple[IPv4Network, str, str]]:
    """Each network with its use, and the end of a sentence that says how `subnet` meets it."""
    for interface in interfaces_of(host.status.facts):
        if interface.ip in subnet:
            yield interface.network, "Address", f"holds {interface.ip}, of host {host.name}"
        else:
            yield interface.network, "Address", f"overlaps {interface.network}, a network of host {host.name}"
    for each in host.status.facts.used_networks:
        with contextlib.suppress(ValueError):
            used = IPv4Network(each.cidr)
            # A route to a whole private block, or to more, is a default route by another name.
            if used.prefixlen > 8 and used not in _PRIVATE_BLOCKS:
                what = _USES.get(each.use, "which host {host} uses").format(host=host.name, interface=each.interface)
                yield used, each.use, f"overlaps {used}, {what}"


def _is_in(address: str, network: IPv4Network) -> bool:
    try:
        return IPv4Address(address) in network
    except ValueError:
        return False


def _network(text: str, what: str) -> IPv4Network:
    try:
        network = ip_network(text)
    except ValueError:
        raise InputError(f"The {what} {quoted(text)} is not a network such as 10.244.0.0/16.") from None
    if not isinstance(network, IPv4Network):
        raise InputError(f"The {what} must be IPv4.")
    return network
