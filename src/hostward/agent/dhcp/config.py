"""Renders dnsmasq's configuration. Every value in it has already matched a pattern in `wire.dhcp`."""

from collections.abc import Iterator, Mapping, Sequence
from ipaddress import IPv4Network, ip_interface

from hostward.wire.dhcp import Served

_COMMON = (
    "# Kept by Hostward.",
    "port=0",
    "bind-dynamic",
    "except-interface=lo",
    # A MAC that has no reservation gets no answer of any kind, so a site's own DHCP server is not disturbed.
    "dhcp-ignore=tag:!known",
    # The reservations are all the state there is: an old lease must not keep an address from its new holder. Only an
    # authoritative server renews a lease of which it has no record.
    "leasefile-ro",
    "dhcp-authoritative",
    "dhcp-lease-max=1000000",
)


def own_address(served: Served, interfaces: Mapping[str, Sequence[str]]) -> str:
    """Return the host's address on the served network and interface, or ""."""
    network = IPv4Network(served.cidr, strict=False)
    found = (ip_interface(each).ip for each in interfaces.get(served.interface, ()))
    return next((str(address) for address in found if address in network), "")


def problem_with(served: Served, interfaces: Mapping[str, Sequence[str]]) -> str:
    """Return why the host cannot serve this network, or ""."""
    if served.interface not in interfaces:
        return f"There is no such interface. There is: {', '.join(sorted(interfaces)[:20])}."
    return "" if own_address(served, interfaces) else f"The interface has no address of its own in {served.cidr}."


def text_of(networks: Sequence[Served], interfaces: Mapping[str, Sequence[str]]) -> str:
    """Return the configuration, or "" if there is nothing to serve.

    Without an `interface` line, dnsmasq would listen on every interface.
    """
    lines = [line for index, each in enumerate(networks) for line in _lines(each, f"net{index}", interfaces)]
    return "".join(f"{line}\n" for line in (*_COMMON, *lines)) if lines else ""


def _lines(served: Served, tag: str, interfaces: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Yield the lines for one network.

    The network is served even while its interface has no address, as early in a boot, because dnsmasq waits for one.
    """
    network = IPv4Network(served.cidr, strict=False)
    if served.relay_to and not (local := own_address(served, interfaces)):
        return
    yield f"# {served.network}"
    yield f"interface={served.interface}"
    if served.relay_to:
        yield f"dhcp-relay={local},{served.relay_to}"
        return
    yield f"dhcp-range=set:{tag},{network.network_address},static,{network.netmask},{served.lease_seconds}"
    # With no value the option is left out, where dnsmasq would otherwise name itself.
    yield ",".join(filter(None, (f"dhcp-option=tag:{tag},3", served.gateway)))
    yield ",".join((f"dhcp-option=tag:{tag},6", *served.dns))
    yield from (f"dhcp-host={mac},id:*,{address}" for mac, address in served.reservations)
