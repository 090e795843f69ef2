"""Holds the state of one agent's connection, after the agent has proved its key.

Of each setting and each task it keeps only the newest report, so a talkative agent cannot fill the hub's memory.
"""

import asyncio
import base64
import contextlib
import time
from collections.abc import Awaitable, Callable, Collection
from typing import Generic, TypeVar

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.base.supervise import Job, until_first
from hostward.hub.gateway import facts
from hostward.hub.gateway.protocols import SettingChannel
from hostward.link.streams import Streams
from hostward.wire import link_pb2 as pb
from hostward.wire import protocol

PING_TIMEOUT = 5.0

R = TypeVar("R", Host, HostwardCluster)
Send = Callable[[pb.HubMessage], Awaitable[None]]


def _with_error_code(report: pb.SettingReport) -> pb.SettingReport:
    """Set the code that an agent of release 0.1.0 leaves out. Such an agent sends only the message."""
    if report.error == protocol.UNKNOWN_SETTING:
        report.error_code = pb.SettingReport.UNKNOWN_SETTING
    return report


class Session(Generic[R]):
    """The connection of an agent. Its `subject` is the Host or cluster that the agent speaks for."""

    def __init__(self, subject: R, proof: pb.Proof, address: str, send: Send, settings: Collection[str]) -> None:
        self.subject: R = subject
        self.written_over: str | None = None
        """The version of the subject that its admission replaced. The cache may still show that."""
        self.address = address
        self.instance = facts.clean_text(proof.instance)
        self.boot_id = ""
        self.send = send
        self.woken = asyncio.Event()
        self.setting_reports = {
            report.name: _with_error_code(report) for report in proof.settings if report.name in settings
        }
        self.revisions = {name: report.revision for name, report in self.setting_reports.items()}
        """The revision of each setting that the agent has, or has been sent."""
        self.answered: set[str] = set()
        self.channels: dict[str, SettingChannel[R]] = {}
        self.admission: pb.Admission | None = None
        self._settings = settings
        self._end: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        self._pings = 0
        self._pong: asyncio.Future[None] | None = None

    def __str__(self) -> str:
        return f"{self.subject.KIND.name} {self.subject.key}"

    def receive(self, message: pb.AgentMessage) -> None:
        """Take a message from the agent. The connection, and never the message, says who sent it."""
        match message.WhichOneof("body"):
            case "setting_report" if message.setting_report.name in self._settings:
                self.setting_reports[message.setting_report.name] = _with_error_code(message.setting_report)
                self.woken.set()
            case "pong" if message.pong.number == self._pings and self._pong and not self._pong.done():
                self._pong.set_result(None)

    async def admit(self, admission: pb.Admission) -> None:
        """Tell the agent its name and whether it is approved, unless it knows that already."""
        if admission != self.admission:
            await self.send(pb.HubMessage(admission=admission))
            self.admission = admission

    async def answers(self) -> bool:
        """Ping the agent, and say whether it answered in time. Only one caller at a time may do this."""
        self._pings += 1
        self._pong = pong = asyncio.get_running_loop().create_future()
        with contextlib.suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(PING_TIMEOUT):
                await self.send(pb.HubMessage(ping=pb.Ping(number=self._pings)))
                await asyncio.wait((pong, self._end), return_when=asyncio.FIRST_COMPLETED)
        return pong.done()

    def cut(self, reason: Exception) -> None:
        """End the connection. `until_cut` raises the reason."""
        if not self._end.done():
            self._end.set_result(reason)

    async def until_cut(self, *jobs: Job) -> None:
        """Run jobs that end only by failing. Raises that failure, or the reason for the cut."""
        await until_first(self._end, *jobs)
        raise self._end.result()


class HostSession(Session[Host]):
    """The connection of a host's agent, with the host's facts, task reports and tunnel streams."""

    def __init__(self, host: Host, proof: pb.Proof, address: str, send: Send, settings: Collection[str]) -> None:
        super().__init__(host, proof, address, send, settings)
        self.skew = host.status.clock_skew_seconds
        self.offered: set[str] = set()
        self.task_reports: dict[str, pb.TaskReport] = {}
        self.streams = Streams(lambda frame: send(pb.HubMessage(frame=frame)))
        self._observe(proof.facts)

    def receive(self, message: pb.AgentMessage) -> None:
        """Take a message from the agent. A report on a task that was not offered here is dropped."""
        match message.WhichOneof("body"):
            case "frame":
                return self.streams.receive(message.frame)
            case "facts":
                self._observe(message.facts)
            case "task_report" if message.task_report.id in self.offered:
                self.task_reports[message.task_report.id] = message.task_report
            case _:
                return super().receive(message)
        return self.woken.set()

    def _observe(self, reported: pb.Facts) -> None:
        self.facts = facts.facts_of(reported)
        self.footprint = facts.footprint_of(reported)
        self.footprint_claim_id = facts.footprint_claim_of(reported)
        self.boot_id = facts.clean_text(reported.boot_id)
        self.skew = facts.clock_skew(reported.unix_time, time.time(), self.skew)


class ClusterSession(Session[HostwardCluster]):
    """The connection of a cluster's agent."""

    def __init__(
        self, cluster: HostwardCluster, proof: pb.Proof, address: str, send: Send, settings: Collection[str]
    ) -> None:
        super().__init__(cluster, proof, address, send, settings)
        self.key = base64.b64encode(proof.public_key).decode()
        self.version = facts.clean_text(proof.cluster_agent.version)
