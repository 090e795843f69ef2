"""`hostward host logs`, which shows the steps of a host's tasks."""

import contextlib
from typing import Annotated

import msgspec
from typer import Option

from hostward.api.meta import ready_message
from hostward.api.tasks import HostTask, TaskPhase
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.base.text import counted
from hostward.cli import output
from hostward.cli.arguments import HostName
from hostward.cli.options import Format, Output, Timeout, checked_name
from hostward.cli.shared.hosts import visible_hosts
from hostward.cli.shared.tasks import show_step, show_steps
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Verdict, Waiting, follow
from hostward.hub.diagnosis.fleet import age_order
from hostward.kube.codec import decode_object, header_of
from hostward.kube.errors import Forbidden


async def logs(
    store: Store,
    name: HostName,
    task: Annotated[str, Option(metavar="NAME", help="The task to show. Default: the latest.")] = "",
    every: Annotated[bool, Option("--all", help="Show every task that the hub still has, oldest first.")] = False,
    following: Annotated[bool, Option("--follow", "-f", help="Show each step as it ends, until the last.")] = False,
    timeout: Timeout = "30m",
    form: Output = Format.TEXT,
) -> None:
    """Show the steps of a host's latest task, with their exit codes and output."""
    seconds = parse_duration(timeout).total_seconds()
    if every and (task or following):
        raise InputError("--all goes with neither --task nor --follow.")
    if following and form is not Format.TEXT:
        raise InputError("--follow prints text. Leave out -o.")
    tasks = await _tasks_of(store, checked_name(name, "host"))
    if not tasks and all(header_of(item).name != name for item in await visible_hosts(store, name)):
        raise InputError(f"There is no host {name}. See: hostward host list")
    chosen = tasks if every else tasks[-1:]
    if task:
        chosen = [each for each in tasks if each.name == task]
    if task and not chosen:
        raise InputError(f"Host {name} has no task {task[:253]}. See: hostward host logs {name} --all")
    if form is not Format.TEXT:
        return output.document(chosen, form)
    if not chosen:
        return output.say(f"Host {name} has no task. A task is kept as long as its machine or upgrade.")
    for each in chosen:
        output.say(f"{each.spec.action} ({each.key}), {output.age(each.metadata.creation_timestamp)} ago")
        if following:
            return await _follow(Store(store.client, each.namespace), each, seconds)
        show_steps(each)
        output.say(_headline(each))
    if not (every or task) and len(tasks) > 1:
        output.say(f"It has {counted(len(tasks) - 1, 'earlier task')}. To see all, add --all.")
    return None


def _headline(task: HostTask) -> str:
    line = ready_message(task.status.conditions).partition("\n")[0]
    return f"{line.rstrip(':.')}." if line else "The host has not begun it."


async def _tasks_of(store: Store, host: str) -> list[HostTask]:
    """Give a host's tasks, oldest first. They are its team's and the hub's, so every namespace is read if allowed."""

    def decode_if_for_host(item: msgspec.Raw) -> HostTask | None:
        task = decode_object(item, HostTask)
        return task if task.spec.host == host else None

    found = None
    with contextlib.suppress(Forbidden):
        found = await store.client.digest(HostTask.KIND, decode_if_for_host)
    found = found or await store.client.digest(HostTask.KIND, decode_if_for_host, store.namespace)
    return sorted(filter(None, found.items), key=age_order)


async def _follow(store: Store, task: HostTask, seconds: float) -> None:
    shown: set[int] = set()
    latest = task

    def judge(_: str, current: HostTask | None) -> Verdict:
        nonlocal latest
        if current is None:
            raise HostwardError(f"Task {task.key} was deleted.")
        latest = current
        for step in current.status.steps:
            if step.number not in shown and (current.ended or step.phase is not TaskPhase.RUNNING):
                shown.add(step.number)
                show_step(step)
        return Done() if current.ended else Waiting()

    await follow(store, HostTask, [task.name], judge, seconds)
    if latest.failed:
        raise HostwardError(_headline(latest))
    output.say(_headline(latest))
