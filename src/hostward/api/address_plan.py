"""Works out which addresses a NetworkDefinition may lease. No range is ever listed, so a /8 costs what a /24 does."""

import socket
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from ipaddress import IPv4Network

from hostward.api.network_definitions import NetworkDefinitionSpec


def address_to_int(address: str) -> int:
    """Give an IPv4 address as a number."""
    return int.from_bytes(socket.inet_aton(address))


def int_to_address(number: int) -> str:
    """Give the IPv4 address that a number stands for."""
    return socket.inet_ntoa(number.to_bytes(4))


class AddressPlan:
    """The range of one network, and the addresses in it that are excluded or pinned to one MAC."""

    def __init__(self, spec: NetworkDefinitionSpec, dhcp_host_addresses: Iterable[str] = ()) -> None:
        self.network = IPv4Network(spec.cidr, strict=False)
        first, last = int(self.network.network_address) + 1, int(self.network.broadcast_address) - 1
        if spec.range:
            first = max(first, address_to_int(spec.range.start))
            last = min(last, address_to_int(spec.range.end))
        self.span = range(first, last + 1)
        self.pinned = {each.mac.lower(): each.address for each in spec.reserved if each.mac}
        self.dhcp_host_addresses = frozenset(dhcp_host_addresses)
        self.excluded = {each.address: each.description for each in spec.reserved}
        """The addresses that no host gets unless they are pinned to it, each with what it is for."""
        self.excluded |= dict.fromkeys(spec.dns, "a name server")
        self.excluded |= dict.fromkeys(self.dhcp_host_addresses, "the DHCP host's own")
        if spec.gateway:
            self.excluded[spec.gateway] = "the gateway"
        self._infrastructure = {*spec.dns, *self.dhcp_host_addresses, spec.gateway}

    def objection(self, address: str, mac: str) -> str:
        """Say why the NIC with this MAC may not have the address. The answer is empty if it may."""
        if address_to_int(address) not in self.span:
            return "outside the range"
        is_pinned = self.pinned.get(mac.lower()) == address and address not in self._infrastructure
        return "" if is_pinned else self.excluded.get(address, "")

    def free(self, is_taken: Callable[[str], bool], *, from_end: bool = False) -> Iterator[str]:
        """Yield the addresses that any host may be given."""
        addresses = map(int_to_address, self.span[:: -1 if from_end else 1])
        return (each for each in addresses if each not in self.excluded and not is_taken(each))

    def count_free(self, taken: Iterable[str]) -> int:
        return len(self.span) - sum(address_to_int(each) in self.span for each in {*taken, *self.excluded})

    def overlaps(self, other: "AddressPlan") -> bool:
        return max(self.span.start, other.span.start) < min(self.span.stop, other.span.stop)

    def __str__(self) -> str:
        return f"{int_to_address(self.span.start)}-{int_to_address(self.span.stop - 1)}"


def validation_error(spec: NetworkDefinitionSpec) -> str:
    """Describe the first error in a definition's spec, or give "". The API server refuses most of them too."""
    plan = AddressPlan(spec)
    network = IPv4Network(spec.cidr, strict=False)
    if str(network) != spec.cidr:
        return f"{spec.cidr} is an address in a network. The network is {network}."
    if network.is_loopback or network.is_link_local or network.is_multicast or int(network.network_address) < 2**24:
        return f"No host can have an address in {network}."
    named = {"The gateway": spec.gateway}
    if spec.range:
        named |= {"The range's start": spec.range.start, "The range's end": spec.range.end}
    for what, address in named.items():
        if address and not int(network.network_address) <= address_to_int(address) <= int(network.broadcast_address):
            return f"{what}, {address}, is outside {network}."
    if not plan.span:
        return "The range holds no address. Its start must not come after its end."
    for each in spec.reserved:
        if each.address == spec.gateway:
            return f"The reserved address {each.address} is the gateway."
        if address_to_int(each.address) not in plan.span:
            return f"The reserved address {each.address} is outside the range that is lent, {plan}."
    uses = Counter(value.lower() for each in spec.reserved for value in (each.address, each.mac, each.name) if value)
    return next((f"Two reservations have {value}." for value, count in uses.items() if count > 1), "")
