"""Which addresses a definition may lend. It never lists a range, so a /8 costs what a /24 does."""

import socket
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from ipaddress import IPv4Network

from hostward.api.network_definitions import NetworkDefinitionSpec


def number(address: str) -> int:
    return int.from_bytes(socket.inet_aton(address))


def address_at(place: int) -> str:
    return socket.inet_ntoa(place.to_bytes(4))


class AddressPlan:
    def __init__(self, spec: NetworkDefinitionSpec, in_use: Iterable[str] = ()) -> None:
        """`in_use`: the DHCP host's own addresses."""
        self.network = IPv4Network(spec.cidr, strict=False)
        first, last = int(self.network.network_address) + 1, int(self.network.broadcast_address) - 1
        if spec.range:
            first, last = max(first, number(spec.range.start)), min(last, number(spec.range.end))
        self.span = range(first, last + 1)
        self.pinned = {each.mac.lower(): each.address for each in spec.reserved if each.mac}
        self.kept = {each.address: f"reserved{f' for {each.name}' if each.name else ''}" for each in spec.reserved}
        """What no host may have, unless it is pinned to it, and why."""
        for addresses, words in ((spec.dns, "a name server"), (in_use, "the DHCP host's own")):
            self.kept |= dict.fromkeys(addresses, words)
        self.kept |= {spec.gateway: "the gateway"} if spec.gateway else {}
        self._never = {*spec.dns, *in_use, spec.gateway}

    def objection(self, address: str, mac: str) -> str:
        """Why that NIC may not have that address, or nothing."""
        if number(address) not in self.span:
            return "outside the range"
        is_pinned = self.pinned.get(mac.lower()) == address and address not in self._never
        return "" if is_pinned else self.kept.get(address, "")

    def free(self, is_taken: Callable[[str], bool], *, from_end: bool = False) -> Iterator[str]:
        addresses = map(address_at, self.span[:: -1 if from_end else 1])
        return (each for each in addresses if each not in self.kept and not is_taken(each))

    def count_free(self, taken: Iterable[str]) -> int:
        return len(self.span) - sum(number(each) in self.span for each in {*taken, *self.kept})

    def overlaps(self, other: "AddressPlan") -> bool:
        return max(self.span.start, other.span.start) < min(self.span.stop, other.span.stop)

    def __str__(self) -> str:
        return f"{address_at(self.span.start)}-{address_at(self.span.stop - 1)}"


def fault_in(spec: NetworkDefinitionSpec) -> str:
    """The first thing that is wrong with a definition by itself. The API server refuses most of these too."""
    plan, network = AddressPlan(spec), IPv4Network(spec.cidr, strict=False)
    if str(network) != spec.cidr:
        return f"{spec.cidr} is an address in a network. The network is {network}."
    if network.is_loopback or network.is_link_local or network.is_multicast or int(network.network_address) < 2**24:
        return f"No host can have an address in {network}."
    named = {"The gateway": spec.gateway} | ({"The range's start": spec.range.start} if spec.range else {})
    for what, address in (named | ({"The range's end": spec.range.end} if spec.range else {})).items():
        if address and not int(network.network_address) <= number(address) <= int(network.broadcast_address):
            return f"{what}, {address}, is outside {network}."
    if not plan.span:
        return "The range holds no address. Its start must not come after its end."
    for each in spec.reserved:
        if each.address == spec.gateway:
            return f"The reserved address {each.address} is the gateway."
        if number(each.address) not in plan.span:
            return f"The reserved address {each.address} is outside the range that is lent, {plan}."
    uses = Counter(value.lower() for each in spec.reserved for value in (each.address, each.mac, each.name) if value)
    return next((f"Two reservations have {value}." for value, count in uses.items() if count > 1), "")
