"""Prints messages, tables and documents."""

import contextlib
import csv
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, TypeVar

import msgspec
import yaml

from hostward.api.meta import Condition, Resource, find_condition
from hostward.base.clock import format_duration, now
from hostward.base.text import printable
from hostward.cli.options import Format
from hostward.cli.store import Store
from hostward.cli.suggestions import completed
from hostward.kube.codec import body_of, decode_object, manifest_of

T = TypeVar("T", bound=Resource)


def say(text: str) -> None:
    print(completed(printable(text)), flush=True)


def quote(text: str) -> None:
    """Print what a host has said. Unlike `say`, it leaves any command in the text as it is."""
    print(printable(text), flush=True)


def note(text: str) -> None:
    """Print progress or trouble on standard error."""
    print(completed(printable(text)), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"Warning: {text}")


def aside_from(form: Format) -> contextlib.AbstractContextManager[object]:
    """Send what the block says to standard error, if standard output is to be a JSON or YAML document."""
    return contextlib.redirect_stdout(sys.stdout if form is Format.TEXT else sys.stderr)


def document(value: Any, form: Format) -> None:
    plain = msgspec.to_builtins(value)
    if form is Format.YAML:
        print(yaml.safe_dump(plain, sort_keys=False, width=2**16), end="")
    else:
        print(msgspec.json.format(msgspec.json.encode(plain)).decode())


def manifests(resources: Sequence[Resource], form: Format) -> None:
    """Print resources in a form that `kubectl apply` takes."""
    items = [manifest_of(resource) for resource in resources]
    if form is Format.YAML:
        print(yaml.safe_dump_all(items, sort_keys=False, width=2**16), end="")
    else:
        document(items[0] if len(items) == 1 else {"apiVersion": "v1", "kind": "List", "items": items}, form)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(headings), *([_table_cell(cell) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(headings))]
    print("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def _table_cell(value: object) -> str:
    return " ".join(completed(printable(str(value))).split()) or "-"


def listing(
    items: Iterable[msgspec.Raw], cls: type[T], form: Format, row: Callable[[T], dict[str, object]], if_none: str
) -> None:
    """Print resources as a table or, whole as the store has them, as a document."""
    if form is not Format.TEXT:
        document([body_of(item) for item in items], form)
        return
    resources = [decode_object(item, cls) for item in items]
    if rows := list(map(row, resources)):
        table(list(rows[0]), (list(cells.values()) for cells in rows))
    else:
        say(if_none)
    for each in resources:
        if each.metadata.unreadable:
            warn(f"{cls.KIND.name} {each.key}: {each.why_unreadable} Mend it with kubectl edit, or delete it.")


async def list_kind(
    store: Store,
    cls: type[T],
    form: Format,
    row: Callable[[T], dict[str, object]],
    if_none: str,
    all_teams: bool = False,
) -> None:
    snapshot = await store.client.snapshot(cls.KIND, "" if all_teams else store.scope(cls))
    if cls.KIND.namespaced and not (snapshot.items or all_teams):
        await store.require_team()
    listing(snapshot.items, cls, form, lambda obj: ({"TEAM": obj.namespace} if all_teams else {}) | row(obj), if_none)


def readiness(conditions: tuple[Condition, ...]) -> dict[str, object]:
    ready = find_condition(conditions, "Ready")
    is_ready = ready is not None and ready.status == "True"
    return {"READY": "yes" if is_ready else "no", "WHY": ready.reason if ready and not is_ready else ""}


def age(since: datetime | None) -> str:
    return format_duration((now() - since).total_seconds()) if since else ""


def csv_of(shape: type[msgspec.Struct], rows: Iterable[msgspec.Struct]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(shape.__struct_encode_fields__)
    writer.writerows(map(_cell, msgspec.to_builtins(row).values()) for row in rows)


def _cell(value: object) -> str:
    """Make a CSV cell. Hosts choose some of the text, and a spreadsheet would run a cell that begins like a formula."""
    if isinstance(value, tuple | list):
        value = " ".join(value)
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    text = " ".join(printable(str(value)).split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
