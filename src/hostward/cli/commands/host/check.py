"""`hostward host check`."""

import dataclasses
from typing import Annotated

from typer import Option

from hostward.api.clusters import HostwardCluster
from hostward.api.host_checks import HostCheck
from hostward.api.hosts import Host
from hostward.api.machines import Role
from hostward.api.meta import find_condition
from hostward.api.tasks import HostTask, TaskPhase
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError
from hostward.base.text import counted
from hostward.cli import output
from hostward.cli.arguments import HostName
from hostward.cli.options import Format, Output, Timeout
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.machines.actions import host_check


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
    seconds = parse_duration(timeout).total_seconds()
    host = await store.require(Host, name, "host")
    joins = await store.require(HostwardCluster, cluster, "cluster") if cluster else None
    role = Role.CONTROL_PLANE if control_plane else Role.WORKER
    async with host_check.running(store.client, host, role, joins) as request:
        report = host_check.report_of(await _wait_for_task(store, request, seconds))

    if form is Format.TEXT:
        for line in (*(f"problem  {each}" for each in report.problems), *(f"note     {each}" for each in report.notes)):
            output.say(line)
    else:
        output.document(report, form)
    if not report.passed:
        raise HostwardError(f"Host {host.name} cannot be a node yet: {counted(len(report.problems), 'problem')}.")
    if form is Format.TEXT:
        what = "a control plane" if control_plane else "a worker"
        where = f"cluster {cluster}" if cluster else "a new cluster"
        output.say(f"Host {host.name} can be {what} of {where}.")


async def _wait_for_task(store: Store, request: HostCheck, seconds: float) -> HostTask:
    key = request.task_key
    ended: list[HostTask] = []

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
