"""The setting that says which range of addresses each host of a default pod network has."""

from typing import Annotated

import msgspec
from msgspec import Meta

from hostward.wire.patterns import IPV4, whole

VERSION = 1
VXLAN_PORT, VXLAN_ID = 4789, 7443

_Range = Annotated[str, Meta(pattern=whole(f"{IPV4}/([12]?[0-9]|30)"))]


class Member(msgspec.Struct, frozen=True, array_like=True, order=True):
    range: _Range
    address: Annotated[str, Meta(pattern=whole(IPV4))]
    """The host's own."""


class Network(msgspec.Struct, frozen=True):
    subnet: _Range
    own: Member
    others: tuple[Member, ...]


class Document(msgspec.Struct, frozen=True):
    version: int
    network: Network | None = None
