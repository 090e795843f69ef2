"""Brings a host up to date with its tasks and settings. Each pass starts from the present state, not from events."""

from collections.abc import Callable, Sequence

from hostward.api.hosts import Host
from hostward.api.names import is_paused
from hostward.hub.gateway.protocols import ReportSink, SettingSource, TaskSource
from hostward.hub.gateway.session import HostSession
from hostward.hub.gateway.settings import deliver_settings, raise_first
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import ACCESS_SETTING


class Delivery:
    """Sends a host's agent its admission, its settings and its tasks."""

    def __init__(self, tasks: TaskSource, reports: ReportSink, settings: Sequence[SettingSource[Host]]) -> None:
        self._tasks = tasks
        self._reports = reports
        self._settings = settings
        self._settings_while_paused = [source for source in settings if source.name == ACCESS_SETTING]
        """Access is taken away whatever else is paused. That setting's source gives a paused host nothing new."""
        self.setting_names = {source.name for source in settings}

    def on_change(self, wake: Callable[[str], None]) -> None:
        for source in (self._tasks, *self._settings):
            source.on_change(wake)

    async def bring_up_to_date(self, session: HostSession) -> None:
        """Run one pass. An untrusted host gets only its admission, and a paused host only its SSH accounts."""
        host = session.subject
        await session.admit(pb.Admission(host=host.name, approved=host.trusted, clock_skew_seconds=session.skew))
        if host.trusted and is_paused(host):
            raise_first(await deliver_settings(session, self._settings_while_paused))
        elif host.trusted:
            failures = await deliver_settings(session, self._settings)
            await self._deliver_tasks(session)
            raise_first(failures)

    async def _deliver_tasks(self, session: HostSession) -> None:
        pending = self._tasks.pending(session.subject)
        session.offered &= set(pending)
        for task_id in pending:
            if task_id not in session.offered:
                session.offered.add(task_id)
                await session.send(pb.HubMessage(task_offer=pb.TaskOffer(id=task_id)))
        # Each report first moves to the back, so that a report which keeps failing holds up no other.
        for task_id in list(session.task_reports):
            report = session.task_reports[task_id] = session.task_reports.pop(task_id)
            if task_id in session.offered:
                await self._answer(session, report)
            if session.task_reports[task_id] is report:
                del session.task_reports[task_id]

    async def _answer(self, session: HostSession, report: pb.TaskReport) -> None:
        """Store a report, or send the task's steps if the agent says that it lacks them."""
        if report.state != pb.TaskReport.UNKNOWN:
            await self._reports.record(session.subject, report)
        elif task := await self._tasks.prepare(session.subject, report.id):
            await session.send(pb.HubMessage(task=task))
