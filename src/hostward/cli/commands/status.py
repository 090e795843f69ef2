"""See what needs you, grouped by cause."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import typer
from msgspec.structs import replace
from typer import Option

from hostward.api.reasons import Severity
from hostward.base.clock import now
from hostward.base.text import counted
from hostward.cli import output
from hostward.cli.main import new_app
from hostward.cli.options import Format, Output
from hostward.cli.shared.fleet import read_fleet, team_asked_for
from hostward.cli.store import Store, command
from hostward.cli.suggestions import completed
from hostward.hub.diagnosis.summary import Group, Summary, summarise

app = new_app()

MAX_LINES = 25
_MAX_COLUMN_WIDTH = 72


@command(app, "status")
async def status(
    store: Store,
    ctx: typer.Context,
    show_all: Annotated[bool, Option("--all", help=f"Show every line, and not only the first {MAX_LINES}.")] = False,
    check: Annotated[bool, Option("--check", help="Exit with 1 if anything needs you or is offline.")] = False,
    form: Output = Format.TEXT,
) -> None:
    """See what needs you, grouped by cause. It covers every team if you may list all hosts, and else one."""
    team = team_asked_for(store, ctx)
    fleet, warnings = await read_fleet(store, team)
    summary = summarise(fleet, now())
    groups = tuple(replace(group, command=completed(group.command)) for group in summary.groups)
    summary = replace(summary, groups=groups, warnings=tuple(warnings))
    if form is Format.TEXT:
        for warning in warnings:
            output.warn(warning)
        if not (team or fleet.administers):
            output.say(f"Team {store.namespace}. For another, give -n.")
        output.say("\n".join(lines_of(summary, None if show_all else MAX_LINES)))
        if not summary.hosts:
            hint = "It takes one for each machine: hostward machine create --cluster NAME"
            output.say("To enrol one: hostward token create" if fleet.administers and not team else hint)
    else:
        output.document(summary, form)
    if check and (warnings or any(group.level is not Severity.UNDER_WAY for group in summary.groups)):
        raise typer.Exit(1)


def lines_of(summary: Summary, max_groups: int | None) -> Iterator[str]:
    """Give the lines of a summary, with at most `max_groups` groups."""
    needs = f"{summary.need_you:,} {'needs' if summary.need_you == 1 else 'need'} you"
    if summary.offline_need_you:
        needs += f" ({summary.offline_need_you:,} also counted as offline)"
    parts = [f"{summary.healthy:,} healthy"]
    if summary.offline:
        parts.append(f"{summary.offline:,} offline")
    if summary.under_way:
        parts.append(f"{summary.under_way:,} busy")
    if summary.need_you:
        parts.append(needs)
    yield f"{counted(summary.hosts, 'host')}: {', '.join(parts)}" if summary.hosts else "There are no hosts."
    groups = summary.groups[:max_groups]
    yield from _aligned([(each.state, f"{each.count:,}", _about(each), each.command) for each in groups])
    if hidden := len(summary.groups) - len(groups):
        yield f"  and {counted(hidden, 'more line')}: hostward status --all"
    if summary.hosts and not summary.groups:
        yield "Nothing needs you."


def _about(group: Group) -> str:
    """Describe a group by its first names and its cause. A label says more of a site's hosts than a few names would."""
    names = [
        each.name if each.namespace in ("", "default") else f"{each.namespace}/{each.name}" for each in group.subjects
    ]
    listed = ", ".join(names[:3]) + (", ..." if group.count > 3 else "")
    if group.selector:
        who = ""
    elif group.kind == "host":
        who = listed
    else:
        who = f"{group.kind} {listed}"
    return ": ".join(filter(None, (who, " ".join(group.cause.split()))))


def _aligned(rows: Sequence[tuple[str, str, str, str]]) -> Iterator[str]:
    widths = [
        max((len(row[column]) for row in rows if len(row[column]) <= _MAX_COLUMN_WIDTH), default=0)
        for column in range(3)
    ]
    for state, count, about, next_command in rows:
        start = f"  {state:{widths[0]}}  {count:>{widths[1]}}  "
        gap = "   " if len(about) <= _MAX_COLUMN_WIDTH else "\n" + " " * len(start)
        yield f"{start}{about:{widths[2]}}{gap}{next_command}"
