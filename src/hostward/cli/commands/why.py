"""Find the real reason that something is stuck."""

import contextlib
from collections.abc import Iterator
from typing import Annotated

import typer
from msgspec.structs import replace
from typer import Argument

from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.reasons import Severity
from hostward.api.schema import OwnResource
from hostward.api.tasks import HostTask
from hostward.cli import output
from hostward.cli.arguments import Names
from hostward.cli.main import new_app
from hostward.cli.options import Format, Output
from hostward.cli.shared.fleet import LISTED_KINDS, read_fleet, team_asked_for
from hostward.cli.store import Store, command
from hostward.cli.suggestions import completed
from hostward.hub.diagnosis.causes import chain_from, task_behind
from hostward.hub.diagnosis.explain import Explanation, Hop, explain, find_subjects
from hostward.hub.diagnosis.fleet import Fleet, Lister, StaticLister
from hostward.kube.errors import Forbidden

app = new_app()

MAX_EXPLAINED = 10
_Subject = Annotated[
    str,
    Argument(metavar="[KIND/]NAME", help=f"The kinds are {', '.join(LISTED_KINDS)} and node."),
    Names(tuple(cls.KIND.name for cls in LISTED_KINDS.values())),
]


@command(app, "why")
async def why(store: Store, ctx: typer.Context, name: _Subject, form: Output = Format.TEXT) -> None:
    """Follow the chain of resources to the real reason that something is stuck, and say what to do."""
    if team_asked_for(store, ctx):
        await store.require_team()
    fleet, warnings = await read_fleet(store, "")  # a team's trouble may be a host that it does not hold
    found = find_subjects(name, fleet, team_asked_for(store, ctx))
    fleet = await _with_tasks(store, fleet, found[:MAX_EXPLAINED])
    answers: list[Explanation] = []
    for answer in (explain(each, fleet) for each in found[:MAX_EXPLAINED]):
        if not any(answer.chain[0] in earlier.chain for earlier in answers):  # a machine may have its host's name
            answers.append(_with_whole_commands(answer, store.namespace))
    for warning in warnings:
        output.warn(warning)
    if found[MAX_EXPLAINED:]:
        output.warn(f"{len(found):,} things have that name. Narrow it down with KIND/NAME, or with -n.")
    if form is not Format.TEXT:
        return output.document(answers, form)
    return output.say("\n\n".join("\n".join(lines_of(each)) for each in answers))


def _with_whole_commands(answer: Explanation, default_team: str) -> Explanation:
    """Add to each suggested command the flags by which this command found its store."""
    team = answer.chain[-1].namespace
    steps = tuple(replace(step, command=completed(step.command)) for step in answer.next)
    return replace(
        answer, cause=completed(answer.cause, "" if team in (default_team, SYSTEM_NAMESPACE) else team), next=steps
    )


def lines_of(answer: Explanation) -> Iterator[str]:
    """Give the lines of an explanation. A command that the cause already ends with is not repeated."""
    first, *further = answer.chain
    if answer.level is Severity.HEALTHY:
        yield f"Nothing is wrong with {_named(first)}. {answer.cause}".strip()
        return
    further = [hop for hop in further if hop.level is not Severity.HEALTHY]
    yield f"{_named(first)}: {(further[0] if first.level is Severity.HEALTHY else first).state}"
    yield from (f"{'  ' * depth}because of {_named(hop)}: {hop.state}" for depth, hop in enumerate(further, 1))
    yield answer.cause
    # Whole lines are compared, since "host release a" is also the start of "host release a --clean".
    cause_lines = [line.rstrip(".") for line in answer.cause.splitlines() if not line.startswith(" ")]
    for step in answer.next:
        if not any(line.endswith(step.command) for line in cause_lines):
            yield f"{step.purpose}: {step.command}"


def _named(hop: Hop) -> str:
    return f"{hop.kind} {hop.name if hop.namespace in ('', 'default') else f'{hop.namespace}/{hop.name}'}"


async def _with_tasks(store: Store, fleet: Fleet, asked: list[OwnResource]) -> Fleet:
    """Add to the fleet the tasks that the chains lead to. Tasks are large, so no others are read."""
    keys = {task_behind(each, fleet) for resource in asked for each in chain_from(resource, fleet)}
    tasks = []
    for key in filter(None, keys):
        with contextlib.suppress(Forbidden):
            tasks.append(await store.client.get(HostTask, key.name, key.namespace))
    listers: dict[type[OwnResource], Lister] = {**fleet.listers, HostTask: StaticLister(filter(None, tasks))}
    return Fleet(
        fleet.policies,
        listers,
        administers=fleet.administers,
        default_team=fleet.default_team,
        find_alerts=lambda _: fleet.alerts,
    )
