"""Queues the reports that are waiting to be sent to the hub."""

import asyncio

from hostward.base.supervise import wait_for_event
from hostward.link.connection import Connection
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import DHCP_SETTING


class Outbox:
    """Keeps only the newest report on each task and setting, so it stays small while the hub is unreachable."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[str, str], pb.AgentMessage] = {}
        self._filled = asyncio.Event()
        self.host_changed = asyncio.Event()

    def task_report(self, report: pb.TaskReport) -> None:
        self._put(("task", report.id), pb.AgentMessage(task_report=report))
        if report.state not in (pb.TaskReport.UNKNOWN, pb.TaskReport.RUNNING):
            self.host_changed.set()

    def setting_report(self, report: pb.SettingReport) -> None:
        self._put(("setting", report.name), pb.AgentMessage(setting_report=report))
        if report.name == DHCP_SETTING:  # the hub must know this host's addresses, so as not to lend them
            self.host_changed.set()

    def _put(self, subject: tuple[str, str], message: pb.AgentMessage) -> None:
        self._waiting[subject] = message
        self._filled.set()

    async def send_to(self, connection: Connection) -> None:
        """Send the queued reports, and each later one, until cancelled."""
        while True:
            while self._waiting:
                await connection.send(self._waiting.pop(next(iter(self._waiting))))
            await wait_for_event(self._filled, None)
