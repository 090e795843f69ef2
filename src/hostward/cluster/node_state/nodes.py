"""The parts of a Node that can hold a signal, and the times that can be had from it.

Times stay text until a signal needs one. That is quicker, and an odd one cannot make the whole Node unreadable.
"""

import contextlib
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec
from msgspec import field

from hostward.api.meta import Model, Time
from hostward.base.json_text import decode_json
from hostward.cluster.node_state.signals import Mark

_HTTP_DATE = re.compile(r"[0-9]{1,2} [A-Z][a-z]{2} [0-9]{4} [0-9]{2}:[0-9]{2}:[0-9]{2} GMT")


class Taint(Model):
    """One of a Node's taints."""

    key: str = ""
    value: str = ""
    time_added: str | None = None


class NodeCondition(Model):
    """One of a Node's conditions."""

    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None


class _Metadata(Model):
    name: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    managed_fields: msgspec.Raw = field(default_factory=msgspec.Raw)


class _Spec(Model):
    taints: tuple[Taint, ...] = ()


class _Info(Model):
    boot_id: str = field(name="bootID", default="")


class _Status(Model):
    conditions: tuple[NodeCondition, ...] = ()
    node_info: _Info = field(default_factory=_Info)


class MarkedNode(Model):
    """The parts of a Node that can carry a signal.

    It refers to the bytes that it was decoded from, so do not keep it.
    """

    metadata: _Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


class _Write(Model):
    time: Time | None = None
    fields_v1: dict[str, Any] = field(default_factory=dict)


def written_at(node: MarkedNode, mark: Mark, key: str) -> datetime | None:
    """Give the time of the last write by a mark's field manager, for a mark that has no time of its own.

    Unlike the moment at which a replica first saw the mark, this is the same for all replicas.
    """
    path = {
        Mark.TAINT: ("f:spec", "f:taints"),
        Mark.LABEL: ("f:metadata", "f:labels", f"f:{key}"),
        Mark.ANNOTATION: ("f:metadata", "f:annotations", f"f:{key}"),
        Mark.CONDITION: ("f:status", "f:conditions", f'k:{{"type":"{key}"}}', "f:status"),
    }[mark]
    try:
        writes = decode_json(node.metadata.managed_fields, type=list[_Write])
    except ValueError:
        return None
    return min((write.time for write in writes if write.time and _has(write.fields_v1, path)), default=None)


def _has(fields: object, path: tuple[str, ...]) -> bool:
    return not path or (isinstance(fields, dict) and path[0] in fields and _has(fields[path[0]], path[1:]))


def kubernetes_time(text: str | None) -> datetime | None:
    """Parse an RFC 3339 time, or give None."""
    with contextlib.suppress(ValueError):
        moment: datetime = msgspec.convert(text, Time)
        return moment
    return None


def unix_time(text: str) -> datetime | None:
    """Parse a number of seconds since 1970, or give None."""
    return datetime.fromtimestamp(int(text), UTC) if re.fullmatch(r"[0-9]{9,10}", text) else None


def date_in(message: str) -> datetime | None:
    """Find a date in a message, in the form that HTTP uses."""
    with contextlib.suppress(ValueError):
        if found := _HTTP_DATE.search(message):
            return parsedate_to_datetime(found[0])
    return None
