"""The setting that says which range of addresses each host of a default pod network has."""

from typing import Annotated

import msgspec
from msgspec import Meta

from hostward.wire.patterns import IPV4, whole

VERSION = 1
VXLAN_PORT, VXLAN_ID = 4789, 7443

_Range = Annotated[str, Meta(pattern=whole(f"{IPV4}/([12]?[0-9]|30)"))]


class Member(msgspec.Struct, frozen=True, array_like=True, order=True):
    """One host of the pod network, with the range of its pods."""

    range: _Range
    address: Annotated[str, Meta(pattern=whole(IPV4))]
    """The host's own address."""


class Network(msgspec.Struct, frozen=True):
    """The pod network as one host sees it."""

    subnet: _Range
    own: Member
    others: tuple[Member, ...]


class Document(msgspec.Struct, frozen=True):
    """The setting that the hub sends. With no network, the host removes its overlay."""

    version: int
    network: Network | None = None
