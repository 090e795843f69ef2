"""`hostward host check`."""

import contextlib
import dataclasses
import secrets
from typing import Annotated

import msgspec
from typer import Option

from hostward.api.clusters import HostwardCluster
from hostward.api.host_checks import HostCheck
from hostward.api.hosts import Host
from hostward.api.meta import find_condition
from hostward.api.tasks import HostTask, TaskPhase
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.base.text import counted
from hostward.bootstrap.preflight import NOTE
from hostward.cli import output
from hostward.cli.arguments import HostName
from hostward.cli.options import Format, Output, Timeout
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow


class Report(msgspec.Struct, frozen=True):
    host: str
    passed: bool
    problems: list[str]
    """Each names a cause, and then its remedy."""
    notes: list[str]
    """What an install would change, and what it leaves to you."""


async def check(
    store: Store,
    name: HostName,
    cluster: Annotated[
        str | None, Option(help="The cluster that it would join. Default: a new one, with the default settings.")
    ] = None,
    control_plane: Annotated[bool, Option("--control-plane", help="Check it as a control plane.")] = False,
    timeout: Timeout = "5m",
    form: Output = Format.TEXT,
) -> None:
    """Run an install's preflight on a host. It names all that would stop the install, and changes nothing."""
    seconds, host = parse_duration(timeout).total_seconds(), await store.require(Host, name, "host")
    _require_agent(host)
    joins = await store.require(HostwardCluster, cluster, "cluster") if cluster else None
    request = HostCheck(secrets.token_hex(5), control_plane, joins.key if joins else None)
    await _annotate(store, host, request, request.value)
    try:
        report = _report_of(await _ended_task(store, request, host, seconds))
    finally:
        with contextlib.suppress(HostwardError):  # the hub then removes it later
            await _annotate(store, host, request, None)

    if form is Format.TEXT:
        for line in (*(f"problem  {each}" for each in report.problems), *(f"note     {each}" for each in report.notes)):
            output.say(line)
    else:
        output.document(report, form)
    if not report.passed:
        raise HostwardError(f"Host {host.name} cannot be a node yet: {counted(len(report.problems), 'problem')}.")
    if form is Format.TEXT:
        role = "a control plane" if control_plane else "a worker"
        output.say(f"Host {host.name} can be {role} of {f'cluster {cluster}' if cluster else 'a new cluster'}.")


def _require_agent(host: Host) -> None:
    if host.southbound:
        raise InputError(f"Host {host.name} runs Intel's agent, which runs the preflight only as part of an install.")
    if not host.trusted:
        raise InputError(f"Host {host.name} is revoked or not approved. See: hostward host show {host.name}")
    if host.status.link is None:
        raise HostwardError(f"Host {host.name} is offline. See: hostward why {host.name}")


async def _annotate(store: Store, host: Host, request: HostCheck, value: str | None) -> None:
    await store.client.patch(host, {"metadata": {"annotations": {request.annotation: value}}}, checked=False)


async def _ended_task(store: Store, request: HostCheck, host: Host, seconds: float) -> HostTask:
    key, ended = request.task_on(host.name), list[HostTask]()

    def judge(_: str, task: HostTask | None) -> Verdict:
        ready = find_condition(task.status.conditions, "Ready") if task else None
        if task and task.status.phase in (TaskPhase.SUCCEEDED, TaskPhase.FAILED):
            ended.append(task)
            return Done()
        if task and ready and (task.ended or ready.reason == "Blocked"):
            return Failed(ready.message)
        return Waiting()

    await follow(dataclasses.replace(store, namespace=key.namespace), HostTask, [key.name], judge, seconds)
    return ended[0]


def _report_of(task: HostTask) -> Report:
    lines = [line for step in task.status.steps for line in step.output.splitlines() if line.strip()]
    notes = [line.removeprefix(NOTE) for line in lines if line.startswith(NOTE)]
    problems = [] if task.succeeded else [line for line in lines if not line.startswith(NOTE)]
    return Report(task.spec.host, task.succeeded, problems, notes)
