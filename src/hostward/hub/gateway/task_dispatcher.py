"""Gives the gateway each host's tasks, and stores the hosts' reports of them. It runs on every replica."""

from collections.abc import Callable

from hostward.api.hosts import Host
from hostward.api.tasks import HostTask, TaskPhase, TaskReason
from hostward.base.errors import HostwardError, describe
from hostward.hub.gateway import task_reports
from hostward.hub.gateway.task_types import TaskTypes
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import condition, save_status
from hostward.kube.client import retry_on_conflict
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import MESSAGE_LIMIT


class TaskDispatcher:
    """Gives each host the tasks that are due, and stores what the host reports of them."""

    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._caches = context.caches
        self.types = TaskTypes()

    def on_change(self, wake: Callable[[str], None]) -> None:
        def changed(old: HostTask | None, new: HostTask | None) -> None:
            if task := new or old:
                wake(task.spec.host)

        self._caches.tasks.subscribe(changed)

    def pending(self, host: Host) -> list[str]:
        """Give the ids of the tasks to offer the host now."""
        return [task.journal_id for task in self.types.to_offer(self._caches.tasks_of_host(host.name), host)]

    async def prepare(self, host: Host, task_id: str) -> pb.Task | None:
        """Work out a task's steps.

        Steps hold secrets and cannot be called back, so the right to them is checked again on live objects.
        """
        task, live = await self._read_live(task_id), await self._client.get(Host, host.name)
        if not (task and live and live.metadata.uid == host.metadata.uid and self.types.is_due(task, live)):
            return None
        task_type = self.types.of(task)
        begun = any(step.number for step in task.status.steps)  # a wait for room to store the task has no number
        if begun and not live.southbound:  # that agent keeps no journal, and asks again for each run
            message = "The host had begun this task and no longer knows it. Its disk may have been restored."
            lost = condition("Ready", False, TaskReason.UNCERTAIN, message)
            await save_status(self._client, task, [lost], phase=TaskPhase.UNCERTAIN)
            return None
        try:
            steps = await task_type.steps(task, live)
            if steps and steps.ByteSize() > MESSAGE_LIMIT - 1024:
                raise HostwardError(f"The task is larger than the limit of {MESSAGE_LIMIT >> 20} MiB.")
        except HostwardError as error:
            blocked = condition("Ready", False, TaskReason.BLOCKED, describe(error))
            # The agent has just said that it lacks this task. If exclusive and Running, it would block the rest.
            phase = None if task_type.exclusive else task.status.phase
            await save_status(self._client, task, [blocked], phase=phase or TaskPhase.PENDING)
            raise
        if steps:
            steps.id, steps.record = task_id, task.spec.claim_id
            if task_type.exclusive:
                await self._mark_sent(task)
        return steps

    async def _mark_sent(self, task: HostTask) -> None:
        """Mark an exclusive task as running before it is sent. From then on the host's other tasks wait for it."""
        sent = task_reports.ready(self.types.of(task), TaskPhase.RUNNING, 0, ())
        task = await save_status(self._client, task, [sent], phase=TaskPhase.RUNNING)
        await self._caches.tasks.catch_up(task.metadata.resource_version)

    async def record(self, host: Host, report: pb.TaskReport) -> None:
        """Store a host's report in its task's status, unless the task has ended."""
        phase, steps = task_reports.phase_of(report.state), task_reports.steps_of(report)

        async def attempt() -> None:
            task = await self._read_live(report.id)
            if task and task.spec.host == host.name and not task.ended:
                ready = task_reports.ready(self.types.of(task), phase, report.step_count, steps, task.spec.attempt)
                await save_status(self._client, task, [ready], phase=phase, step_count=report.step_count, steps=steps)

        await retry_on_conflict(attempt)

    async def _read_live(self, task_id: str) -> HostTask | None:
        namespace, name, _ = task_id.split("/", 2)
        task = await self._client.get(HostTask, name, namespace)
        return task if task and task.journal_id == task_id else None
