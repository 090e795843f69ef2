"""The setting that says which port the tunnel may lead to."""

from typing import Annotated

import msgspec

VERSION = 1


class Document(msgspec.Struct, frozen=True):
    """The setting that the hub sends."""

    version: int
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 0
    """The port on the host's loopback address. With 0 there is no tunnel."""
