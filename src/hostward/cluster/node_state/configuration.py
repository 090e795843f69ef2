"""Reads the operator's own signals from flags and from a file."""

import re
from pathlib import Path
from typing import Annotated, Any

import msgspec

from hostward.base.bounded_yaml import Map, load_yaml
from hostward.base.errors import InputError
from hostward.base.files import decode_text, read_input
from hostward.base.text import quoted
from hostward.cluster.node_state.signals import Mark, Meaning, Signal

FILE_LIMIT = 64 * 1024
_KEY = re.compile(r"([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?")
_STATUSES = ("true", "false", "unknown")
_Short = Annotated[str, msgspec.Meta(max_length=253)]


class _Entry(msgspec.Struct, forbid_unknown_fields=True, rename="camel"):
    taint: str | None = None
    label: str | None = None
    annotation: str | None = None
    condition: str | None = None
    value: str | None = None
    condition_reason: str = ""
    message_contains: str = ""
    means: str = Meaning.GOING
    source: _Short = "custom"
    reason: _Short = ""
    will_return: bool | None = None


_FIELDS = {field.encode_name.lower(): field.encode_name for field in msgspec.structs.fields(_Entry)}


def signal_from_flag(text: str, means: Meaning, flag: str = "") -> Signal:
    """Parse `taint:KEY`, `label:KEY=VALUE` and the like. `flag` names the source in errors, by default as `--MEANS`."""
    where = f"{flag or f'--{means}'} {quoted(text, 100)}"
    mark, colon, rest = text.partition(":")
    mark = mark.strip().lower()
    if not colon or mark not in list(Mark):
        raise InputError(f"{where}: write it as MARK:KEY or MARK:KEY=VALUE, where MARK is one of {', '.join(Mark)}.")
    key, equals, value = rest.partition("=")
    return _signal({mark: key, "value": value.strip() if equals else None, "means": means.value}, where)


def load_signals(path: Path) -> tuple[Signal, ...]:
    """Read a YAML file with a list under `signals`."""
    document = load_yaml(decode_text(read_input(path, FILE_LIMIT), str(path)), str(path), FILE_LIMIT)
    if document is None:
        return ()
    if not isinstance(document, dict) or [str(key).lower() for key in document] != ["signals"]:
        raise InputError(f"{path} must have one key, `signals`, with a list under it.")
    (entries,) = document.values()
    if not isinstance(entries, list | None):
        raise InputError(f"{path}: `signals` must be a list. Begin each signal with a dash.")
    return tuple(_signal(entry, f"{path}, signal {number}") for number, entry in enumerate(entries or (), 1))


def _signal(fields: Any, where: str) -> Signal:
    if not isinstance(fields, dict):
        raise InputError(f"{where}: write it as fields, such as `taint: example.com/going`.")
    if unknown := [str(name) for name in fields if str(name).lower() not in _FIELDS]:
        raise InputError(f"{where}: there is no field {quoted(unknown[0])}. There are: {', '.join(_FIELDS.values())}.")
    if isinstance(fields, Map):  # a label's `yes` or `010` is text, whatever YAML makes of it
        fields = fields | {name: text for name, text in fields.spelling.items() if name.lower() != "willreturn"}
    try:
        entry = msgspec.convert({_FIELDS[name.lower()]: value for name, value in fields.items()}, _Entry)
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: {str(error).replace('$.', '')}.") from None
    marks = [mark for mark in Mark if getattr(entry, mark) is not None]
    if len(marks) != 1:
        raise InputError(f"{where}: give exactly one of {', '.join(Mark)}.")
    (mark,) = marks
    key = getattr(entry, mark).strip()
    means = entry.means.strip().lower()
    value = entry.value
    if not _KEY.fullmatch(key):
        raise InputError(f"{where}: {quoted(key, 100)} is not a key that a {mark} can have, such as example.com/going.")
    if means not in list(Meaning):
        raise InputError(f"{where}: `means` is one of {', '.join(Meaning)}.")
    if mark is Mark.CONDITION and value is not None and value.lower() not in _STATUSES:
        raise InputError(f"{where}: a condition's value is its status: True, False or Unknown.")
    if mark is not Mark.CONDITION and (entry.condition_reason or entry.message_contains):
        raise InputError(f"{where}: only a condition has `conditionReason` and `messageContains`.")
    if mark is Mark.TAINT and ":" in (value or ""):
        raise InputError(f"{where}: leave out the taint's effect. A signal matches any.")
    return Signal(
        mark,
        key,
        Meaning(means),
        source=entry.source or "custom",
        reason=entry.reason,
        value=value,
        condition_reason=entry.condition_reason,
        message_contains=entry.message_contains,
        will_return=entry.will_return,
    )
