"""The `hub-move` setting: another address of the same hub. It has no CA in it, so it can lead to no other hub."""

import contextlib
import ipaddress
import socket

import msgspec

from hostward.base.errors import InputError
from hostward.base.net import clean_host

VERSION = 1


class Destination(msgspec.Struct, frozen=True):
    """The hub's new address."""

    host: str
    link_port: int
    web_port: int


class Document(msgspec.Struct, frozen=True):
    """The setting that the hub sends."""

    version: int
    to: Destination | None = None
    """None cancels the move, and the agent stays where it is."""


class State(msgspec.Struct, frozen=True):
    """An agent's report on the move."""

    arrived: bool = False
    problem: str = ""
    """Why the new address has not worked."""


def checked_host(text: str) -> str:
    """Return a host name or address in its plain form. Raise if no hub could be reached there."""
    host = clean_host(text)
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        with contextlib.suppress(OSError):
            socket.inet_aton(host)  # resolvers take `10.5` and `0xa000005` for addresses
            raise InputError(f"{host} is not a whole IP address.") from None
        if host.rpartition(".")[2].isdecimal():
            raise InputError(f"{host} is not a valid IP address.") from None
        return host
    address = getattr(address, "ipv4_mapped", None) or address
    if address.is_link_local or address.is_unspecified or address.is_multicast:
        raise InputError(f"No hub can be at {host}. Give the address by which hosts reach it.")
    return host
