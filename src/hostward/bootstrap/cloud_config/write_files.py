"""Compiles the `write_files` module. Where cloud-init would warn and use a default, this refuses the data."""

import base64
import contextlib
import posixpath
import re
from collections.abc import Iterator

from hostward.base.bounded_yaml import Map
from hostward.bootstrap.cloud_config.fields import Fields, mappings_of
from hostward.bootstrap.cloud_config.host_scripts import script_with_notes, undoable
from hostward.bootstrap.cloud_config.limits import check_size, gunzip, refusal
from hostward.wire.link_pb2 import Step, WriteFile

_KEYS = ("path", "content", "encoding", "owner", "permissions", "append", "defer")
_BASE64 = ("base64", "b64")
_GZIP = ("gzip", "gz")
_BOTH = tuple(f"{packing}+{coding}" for packing in _GZIP for coding in _BASE64)
_ENCODINGS = ("text/plain", *_BASE64, *_GZIP, *_BOTH)
_ACCOUNT = re.compile(r"(\w[\w.@$-]{0,255})?")
_LONGEST_PATH = 4095
_MEANT_AS_OCTAL = (400, 440, 444, 500)
"""In decimal these are modes that nobody wants, such as 0674."""


def compile_files(document: Map, users: set[str], groups: set[str]) -> tuple[list[Step], list[Step], list[Step]]:
    """Return the steps of early files, of files that wait for one of these users or groups, and of deferred files."""
    early: list[Step] = []
    owned: list[Step] = []
    waiting: set[str] = set()
    deferred: list[Step] = []
    size = 0
    if "write_files" not in document:
        return early, owned, deferred
    for number, entry in enumerate(mappings_of(document, "write_files", _KEYS)):
        steps = list(_steps(entry, number))
        size += len(steps[0].write_file.content)  # all else is bounded by the size of the text
        check_size(size)
        file = steps[0].write_file
        user, _, group = file.owner.partition(":")
        if entry.flag("defer"):
            deferred += steps
        elif user in users or group in groups or file.path in waiting:  # the entries of one file keep their order
            waiting.add(file.path)
            owned += steps
        else:
            early += steps
    return early, owned, deferred


def _steps(entry: Fields, number: int) -> Iterator[Step]:
    path, mode, owner, append = _path(entry), _mode(entry), _owner(entry), entry.flag("append")
    file = WriteFile(path=path, content=_content(entry), mode=0o644 if mode is None else mode, owner=owner)
    file.append = append
    yield Step(name=f"write {path}", repeatable=not append, write_file=file)
    # Appending leaves a file its mode and owner, which is right unless the entry states them.
    if append and (mode is not None or owner):
        run = script_with_notes(
            f"mode-{number}", "set-mode", path=path, mode="" if mode is None else f"{mode:o}", owner=owner
        )
        undo = script_with_notes(f"mode-{number}", "restore-mode", path=path)
        yield undoable(f"set the mode and owner of {path}", run, f"changes to {path}", undo)


def _path(entry: Fields) -> str:
    path = posixpath.normpath("/" + entry.text("path").lstrip("/"))  # cloud-init runs in the root directory
    if path == "/":
        raise refusal(entry.line, "an entry of write_files needs the `path` of a file.")
    if not path.isprintable() or len(path.encode()) > _LONGEST_PATH:
        raise entry.refusal("path", f"must be printable text of at most {_LONGEST_PATH} bytes")
    return path


def _content(entry: Fields) -> bytes:
    encoding = entry.text("encoding").strip().lower() or "text/plain"
    if encoding not in _ENCODINGS:
        raise entry.refusal("encoding", f"must be one of {', '.join(_ENCODINGS)}")
    content = entry.get("content")
    data = content if isinstance(content, bytes) else entry.text("content").encode()
    if encoding in _BASE64 + _BOTH:
        try:
            data = base64.b64decode(data.translate(None, b" \t\r\n"), validate=True)
        except ValueError:
            raise entry.refusal("content", "is not base64, as its `encoding` says") from None
    unpacked = gunzip(data) if encoding in _GZIP + _BOTH else data
    if unpacked is None:
        raise entry.refusal("content", "is not whole gzip data, as its `encoding` says")
    return unpacked


def _mode(entry: Fields) -> int | None:
    """Return an entry's mode, or None.

    Text is octal. A number is taken as YAML read it, so 0644 and 420 are the same, and 644 is refused as a mistake.
    """
    value = entry.get("permissions")
    if value is None:
        return None
    if type(value) in (str, int, float):
        with contextlib.suppress(ValueError, OverflowError):
            mode = int(value, 8) if isinstance(value, str) else int(value)
            is_octal = isinstance(value, str) or entry.is_octal("permissions")
            if 0 <= mode <= 0o7777 and (is_octal or (mode <= 0o777 and mode not in _MEANT_AS_OCTAL)):
                return mode
    raise entry.refusal("permissions", "must be an octal mode in quotes, such as '0644'")


def _owner(entry: Fields) -> str:
    names = (name.strip() for name in entry.text("owner").partition(":")[::2])
    user, group = ("" if name.lower() in ("-1", "none") else name for name in names)
    if not (_ACCOUNT.fullmatch(user) and _ACCOUNT.fullmatch(group)):
        raise entry.refusal("owner", "must be `user` or `user:group`")
    return f"{user or 'root'}:{group}" if group else user
