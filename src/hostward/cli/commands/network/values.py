"""Parses addresses, ranges and MACs as people type them."""

import ipaddress
import re
from collections.abc import Iterable

from hostward.api.ipv4 import LONGEST_PREFIX, NO_IPV6, SHORTEST_PREFIX, is_ipv4
from hostward.api.network_definitions import INTERFACE, AddressRange, Binding, Dhcp
from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.base.text import quoted
from hostward.cli.options import checked_name

NONE = ("", "none", "off")


def address(text: str) -> str:
    """Parse an IPv4 address."""
    if ":" in text:
        raise InputError(f"{quoted(text)} is not an IPv4 address. {NO_IPV6}.")
    if not is_ipv4(text.strip()):
        raise InputError(f"{quoted(text)} is not an IPv4 address. Write it as 10.20.0.5, with no leading zeros.")
    return text.strip()


def address_or_none(text: str) -> str | None:
    """Parse an IPv4 address, or a word that means none."""
    return None if text.strip().lower() in NONE else address(text)


def listed(words: Iterable[str]) -> list[str]:
    """Give the distinct values of a flag that may be repeated or hold commas. An empty flag gives none."""
    return list(dict.fromkeys(filter(None, (part.strip() for word in words for part in word.split(",")))))


def cidr(text: str) -> str:
    """Parse a network such as 10.20.0.0/24."""
    base, slash, length = text.strip().partition("/")
    base = address(base)
    if not (slash and re.fullmatch("[0-9]{1,2}", length) and SHORTEST_PREFIX <= int(length) <= LONGEST_PREFIX):
        raise InputError(f"Write the network as 10.20.0.0/24, from /{SHORTEST_PREFIX} to /{LONGEST_PREFIX}.")
    return str(ipaddress.IPv4Interface(f"{base}/{int(length)}"))


def address_range(text: str) -> AddressRange | None:
    """Parse a range such as 10.20.0.100-10.20.0.199, or a word that means none."""
    if text.strip().lower() in NONE:
        return None
    if len(ends := re.split("[-,]", text)) != 2:
        raise InputError("Write the range as 10.20.0.100-10.20.0.199.")
    return AddressRange(start=address(ends[0]), end=address(ends[1]))


def mac(text: str) -> str:
    """Parse a MAC, also in the forms in which Windows and switches print it."""
    digits = re.sub("[-:.]", "", text.strip().lower())
    if not re.fullmatch("[0-9a-f]{12}", digits):
        raise InputError(f"{quoted(text)} is not a MAC. Write it as 52:54:00:12:34:56.")
    return ":".join(re.findall("..", digits))


def binding(text: str) -> Binding:
    """Parse NAME=INTERFACE or NAME=MAC-PREFIX."""
    name, _, nic = (part.strip() for part in text.partition("="))
    checked_name(name, "binding")
    if re.fullmatch("[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){1,5}", nic):
        return Binding(name=name, mac_prefix=nic.lower())
    if not re.fullmatch("[-A-Za-z0-9_.*?]{0,32}", nic):
        raise InputError("Write a binding as NAME=INTERFACE, such as data=enp2s*, or NAME=MAC-PREFIX.")
    return Binding(name=name, interface=nic or None)


def dhcp_host(text: str) -> Dhcp | None:
    """Parse HOST:NIC, or a word that means none."""
    if text.strip().lower() in NONE:
        return None
    host, _, interface = text.strip().partition(":")
    if not re.fullmatch(INTERFACE, interface):
        raise InputError("Write --dhcp as HOST:NIC, such as gw-1:eth1, or as off.")
    return Dhcp(host=host, interface=interface)


def lease_time(text: str) -> str:
    """Parse a duration, and give it in hours and seconds, which the store accepts."""
    hours, seconds = divmod(int(parse_duration(text).total_seconds()), 3600)
    if not hours:
        return f"{seconds}s"
    return f"{hours}h{seconds}s" if seconds else f"{hours}h"
