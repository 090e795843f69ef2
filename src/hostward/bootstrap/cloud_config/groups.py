"""Compiles the `groups` module. It runs before `users`, so only users that the host already has can be members."""

from collections.abc import Iterator

from hostward.base.bounded_yaml import Map
from hostward.bootstrap.cloud_config.fields import Fields
from hostward.bootstrap.cloud_config.host_scripts import script_with_notes, undoable
from hostward.bootstrap.cloud_config.limits import MAX_SUBJECTS, check_count, mapping_of
from hostward.wire.link_pb2 import Step

NAME = r"[A-Za-z_][\w.-]{0,31}"
NAMES = "names of at most 32 letters, digits, `_`, `.` and `-`"


def compile_groups(document: Map) -> Iterator[Step]:
    for group, members in _groups(document).items():
        subject = f"group-{group}"
        run = script_with_notes(subject, "make-group", "add-group", group=group, members=" ".join(sorted(members)))
        undo = script_with_notes(subject, "remove-members", "remove-groups", group=group)
        yield undoable(f"add the group {group}", run, f"the group {group} or its new members", undo)


def names(document: Map) -> set[str]:
    """Return the names of the groups that the module creates."""
    return set(_groups(document)) if "groups" in document else set()


def _groups(document: Map) -> dict[str, set[str]]:
    value, line = document["groups"], document.lines["groups"]
    entries = value if isinstance(value, list) else [value]
    check_count(len(entries), "groups", line, MAX_SUBJECTS)
    groups: dict[str, set[str]] = {}
    for entry in entries:
        members_by_group = entry.items() if isinstance(entry, Map) else [(entry, None)]
        for listed, members in members_by_group:
            for name in _names(listed, line):
                groups.setdefault(name, set()).update(_names(members, line))
                check_count(len(groups), "groups", line, MAX_SUBJECTS)
    return groups


def _names(value: object, line: int) -> list[str]:
    return Fields(mapping_of(line, groups=value), ["groups"], "").words("groups", NAME, NAMES, ",")
