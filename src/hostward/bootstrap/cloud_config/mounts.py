"""Compiles the `mounts` module: each entry gets a line in /etc/fstab, and is mounted."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from hostward.base.bounded_yaml import Map
from hostward.bootstrap.cloud_config.devices import device_path
from hostward.bootstrap.cloud_config.fields import word_of
from hostward.bootstrap.cloud_config.host_scripts import script_with_notes, undoable
from hostward.bootstrap.cloud_config.limits import MAX_SUBJECTS, entries_of, refusal
from hostward.wire.link_pb2 import Step

_CLOUD_DEVICE = re.compile(r"(ami|root|swap|ephemeral\d*|ebs\d*)(\.\d+)?")
_LONGEST_FIELD = 4095
_FIELDS = {
    "device": r"[^\\\t#-][^\\\t]*",
    "mount point": r"[^\\\t]*",
    "type": r"[\w.,+-]*",
    "options": r"[^\\\t]*",
    "dump number": r"\d*",
    "pass number": r"\d*",
}


class _Mount(NamedTuple):
    source: str
    target: str
    type: str
    options: str
    dump: str
    order: str


def compile_mounts(document: Map) -> Iterator[Step]:
    return (_step(number, mount) for number, mount in _mounts(document).items())


def mount_points(document: Map) -> tuple[str, ...]:
    return tuple(mount.target for mount in _mounts(document).values() if mount.type != "swap")


def _mounts(document: Map) -> dict[int, _Mount]:
    if "mounts" not in document:
        return {}
    line = document.lines["mounts"]
    mounts: dict[int, _Mount] = {}
    for number, entry in enumerate(entries_of(document, "mounts", MAX_SUBJECTS), 1):
        mount = _read(entry, number, line)
        if not mount.target:  # an entry with no mount point cancels the earlier entries for its device
            mounts = {key: other for key, other in mounts.items() if other.source != mount.source}
        elif mount.type != "swap" and any(other.target == mount.target for other in mounts.values()):
            raise refusal(line, f"entry {number} of `mounts` has the mount point of an earlier one.")
        else:
            mounts[number] = mount
    return mounts


def texts(document: Map) -> list[str]:
    """Return the fields and options of a valid `mounts`, which may contain a network share's password."""
    return [part for entry in document.get("mounts") or [] for field in entry for part in str(field).split(",")]


def _read(entry: object, number: int, line: int) -> _Mount:
    what = f"entry {number} of `mounts`"
    if not isinstance(entry, list) or not 0 < len(entry) <= len(_FIELDS):
        raise refusal(line, f"{what} must be a list of up to six fields, as in /etc/fstab.")
    words = []
    for value, (name, pattern) in zip([*entry, *[None] * len(_FIELDS)], _FIELDS.items(), strict=False):
        word = word_of(value.replace(r"\040", " ") if isinstance(value, str) else value)
        if word is None or len(word) > _LONGEST_FIELD or not re.fullmatch(pattern, word, re.ASCII):
            raise refusal(line, f"the {name} in {what} is not one that /etc/fstab can hold.")
        words.append(word)
    mount = _Mount(*words)
    if mount.target and _CLOUD_DEVICE.fullmatch(mount.source):
        raise refusal(line, f"{what} names a cloud's disk, which a host does not have. Give a path or a label.")
    if mount.target and mount.type != "swap":
        mount = mount._replace(target=posixpath.normpath("/" + mount.target.lstrip("/")))
        if not words[1].startswith("/") or mount.target == "/":
            raise refusal(line, f"the mount point in {what} must be an absolute path other than /.")
    return mount._replace(source=device_path(mount.source))


def _step(number: int, mount: _Mount) -> Step:
    run = script_with_notes(
        f"mount-{number}",
        *("add-lines", "mounting", "mount"),
        source=mount.source,
        target=mount.target,
        spec=_escaped(mount.source),
        place=_escaped(mount.target),
        type=mount.type or "auto",
        # A missing disk fails the install, but must not keep the host from booting later.
        options=_escaped(mount.options) or "defaults,nofail",
        options_now=_escaped(mount.options) or "defaults",
        dump=mount.dump or "0",
        order=mount.order or "2",
    )
    undo = script_with_notes(f"mount-{number}", "remove-lines", "mounting", "unmount")
    if mount.type == "swap":
        return undoable(f"turn on the swap space of mounts entry {number}", run, "the new swap space", undo)
    # A device can hold a password, as in a URL, so only the mount point is named.
    return undoable(f"mount {mount.target}", run, f"the mount on {mount.target}", undo)


def _escaped(field: str) -> str:
    return field.replace(" ", r"\040")
