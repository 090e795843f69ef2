"""The `dhcp` setting, which says what a DHCP host serves, and the host's report on it."""

from typing import Annotated

import msgspec
from msgspec import Meta

from hostward.wire.patterns import INTERFACE, IPV4, LABEL, MAC, whole

VERSION = 1

_Address = Annotated[str, Meta(pattern=whole(IPV4))]


class _Part(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    pass


class Served(_Part, frozen=True):
    """One network that the host serves or relays."""

    network: Annotated[str, Meta(pattern=whole(LABEL))]
    interface: Annotated[str, Meta(pattern=whole(INTERFACE))]
    cidr: Annotated[str, Meta(pattern=whole(f"{IPV4}/([12]?[0-9]|30)"))]
    lease_seconds: Annotated[int, Meta(ge=120, lt=2**31)]
    gateway: _Address | None = None
    dns: tuple[_Address, ...] = ()
    relay_to: _Address | None = None
    """If set, the host only relays."""
    reservations: tuple[tuple[Annotated[str, Meta(pattern=whole(MAC))], _Address], ...] = ()


class Document(_Part, frozen=True):
    """The setting that the hub sends."""

    version: int
    networks: tuple[Served, ...] = ()


class State(_Part, frozen=True):
    """The host's report."""

    problems: dict[str, str] = {}
    """By network, why it is not served."""
    addresses: dict[str, str] = {}
    """By network, the host's own address in it."""
