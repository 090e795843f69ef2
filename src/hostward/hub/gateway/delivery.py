"""Brings one agent up to date with its tasks and settings. Each pass starts from how things stand, not from events."""

import hashlib
from collections.abc import Callable, Sequence

from hostward.api.names import is_paused
from hostward.base.errors import HostwardError
from hostward.hub.gateway.protocols import ReportSink, SettingSource, TaskSource
from hostward.hub.gateway.session import Session
from hostward.wire import link_pb2 as pb


class Delivery:
    def __init__(self, tasks: TaskSource, reports: ReportSink, settings: Sequence[SettingSource]) -> None:
        self._tasks = tasks
        self._reports = reports
        self._settings = settings
        self.setting_names = {source.name for source in settings}

    def on_change(self, wake: Callable[[str], None]) -> None:
        for source in (self._tasks, *self._settings):
            source.on_change(wake)

    async def bring_up_to_date(self, session: Session) -> None:
        host = session.host
        admission = pb.Admission(host=host.name, approved=host.trusted, clock_skew_seconds=session.skew)
        if admission != session.admission:
            await session.send(pb.HubMessage(admission=admission))
            session.admission = admission
        if host.trusted and not is_paused(host):
            # One that fails holds up neither the others nor the tasks.
            failures = []
            for source in self._settings:
                if source.name not in session.channels:
                    session.channels[source.name] = source.open(host)
                for step in (self._deliver_setting, self._record_setting):
                    try:
                        await step(session, source.name)
                    except HostwardError as error:
                        failures.append(error)
            await self._deliver_tasks(session)
            if failures:
                raise failures[0]

    async def _deliver_setting(self, session: Session, name: str) -> None:
        channel, host = session.channels[name], session.host
        if report := session.setting_reports.pop(name, None):
            channel.hear(report, latest=bool(report.revision) and report.revision == session.revisions.get(name))
        if (document := channel.document(host)) is None:
            return
        setting = pb.Setting(name=name, revision=hashlib.sha256(document).hexdigest()[:16])
        if session.revisions.get(name) != setting.revision:
            await channel.before_sending(host)
            setting.document = document
        if setting.HasField("document") or name not in session.answered:
            await session.send(pb.HubMessage(setting=setting))
            session.revisions[name] = setting.revision
            session.answered.add(name)

    async def _record_setting(self, session: Session, name: str) -> None:
        await session.channels[name].record(session.host)

    async def _deliver_tasks(self, session: Session) -> None:
        pending = self._tasks.pending(session.host)
        session.offered &= set(pending)
        for task_id in pending:
            if task_id not in session.offered:
                session.offered.add(task_id)
                await session.send(pb.HubMessage(task_offer=pb.TaskOffer(id=task_id)))
        # Each is taken from the front and put at the back first, so one that keeps failing holds up no other.
        for task_id in list(session.task_reports):
            report = session.task_reports[task_id] = session.task_reports.pop(task_id)
            if task_id in session.offered:
                await self._answer(session, report)
            if session.task_reports[task_id] is report:
                del session.task_reports[task_id]

    async def _answer(self, session: Session, report: pb.TaskReport) -> None:
        if report.state != pb.TaskReport.UNKNOWN:
            await self._reports.record(session.host, report)
        elif task := await self._tasks.prepare(session.host, report.id):
            await session.send(pb.HubMessage(task=task))
