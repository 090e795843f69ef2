"""The notice that a maintenance puts on its Node, where the node-state server finds it.

Each maintenance has an annotation of its own, so that two on one node never write over each other.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated

import msgspec

from hostward.base.json_text import decode_json

PREFIX = "notice.hostward.dev/"
FORMAT = 1
_LONGEST = 4096
_Time = Annotated[datetime, msgspec.Meta(tz=True)]


class _AnyNotice(msgspec.Struct):
    format: int


class Notice(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """The announcement that a node will be drained or shut down."""

    format: int = FORMAT
    reason: str = ""
    since: _Time
    deadline: _Time | None = None
    """When evictions begin."""
    will_return: bool | None = None
    boot_id: str = msgspec.field(name="bootID", default="")
    """The boot of the node to which the notice applies. If empty, it applies to any boot."""
    maintenance: str = ""
    """The NodeMaintenance, as NAMESPACE/NAME."""
    id: str = ""
    """The NodeMaintenance's hostward.dev/id, which distinguishes it from an earlier one of the same name."""
    hub: str = ""
    """The start of the fingerprint of the hub's CA. A hub removes only its own stale notices."""
    cordoned_at: _Time | None = None
    """Since when this maintenance needs the node cordoned."""

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def read_notices(annotations: Mapping[str, str]) -> dict[str, Notice | None]:
    """Return a Node's notices by annotation name. A malformed notice, or one of an unknown format, is None."""
    return {name: _decode(text) for name, text in annotations.items() if name.startswith(PREFIX)}


def is_newer(text: str) -> bool:
    """Return whether the text is a notice in a later release's format."""
    try:
        return len(text) <= _LONGEST and decode_json(text, type=_AnyNotice).format > FORMAT
    except ValueError:
        return False


def _decode(text: str) -> Notice | None:
    try:
        notice = decode_json(text, type=Notice) if len(text) <= _LONGEST else None
    except ValueError:
        return None
    return notice if notice and notice.format == FORMAT else None
