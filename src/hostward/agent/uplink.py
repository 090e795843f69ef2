"""The agent's side of the conversation with its hub, from dialling to redialling."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import Callable, Mapping

from hostward.agent import facts
from hostward.agent.joining import Joining
from hostward.agent.logind import Logind
from hostward.agent.record import Record
from hostward.agent.runner import Runner
from hostward.agent.settings import Settings
from hostward.agent.state import LinkStatus, StateDir, write_json
from hostward.agent.tunnel import Tunnel
from hostward.base import keys
from hostward.base.clock import describe_skew
from hostward.base.errors import HostwardError, describe
from hostward.base.supervise import until_first, wait_for_event
from hostward.link import redial
from hostward.link.connection import Connection, Refused, connect
from hostward.link.moving import Move
from hostward.link.proxy import proxy_for
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import DHCP_SETTING, FOOTPRINT_LIMIT
from hostward.wire.token import HubAddress

log = logging.getLogger(__name__)

_FACTS_INTERVAL = 60.0
_CLOCK_JUMP = 10.0


class Outbox:
    """What waits to go up. Only the newest word on each subject is kept, so it stays small while the hub is away."""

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

    async def pour_into(self, connection: Connection) -> None:
        while True:
            while self._waiting:
                await connection.send(self._waiting.pop(next(iter(self._waiting))))
            await wait_for_event(self._filled, None)


class Uplink:
    def __init__(
        self,
        state: StateDir,
        joining: Joining,
        environ: Mapping[str, str],
        record: Record,
        runner: Runner,
        settings: Settings,
        outbox: Outbox,
        tunnel: Tunnel,
        move: Move,
    ) -> None:
        self._move = move
        self._tunnel = tunnel
        self._state = state
        self._joining = joining
        self._environ = environ
        self._record = record
        self._runner = runner
        self._settings = settings
        self._outbox = outbox
        self._key = keys.load_or_create(state.key)
        self._instance = secrets.token_hex(8)
        self._status: LinkStatus | None = None
        self._skewed = False
        self._logind = Logind()
        self._sent_facts = pb.Facts()
        self._sent_clock = 0.0

    async def run(self, gives_up: Callable[[Refused], bool]) -> None:
        attempts = redial.Attempts()
        while True:
            attempts.begin()
            there = None
            try:
                there = self._move.next_attempt(self._state.hub())
                await self._converse(there)
            except (HostwardError, OSError) as error:
                if there and there != self._state.hub():  # straight back to the old address
                    self._move.failed(error)
                    continue
                if isinstance(error, Refused) and gives_up(error):
                    raise
                self._show(LinkStatus("refused" if redial.is_final(error) else "connecting", describe(error)))
                await until_first(asyncio.sleep(attempts.failed(error)), self._joining.new_token())

    async def _converse(self, there: HubAddress | None) -> None:
        """Returns when a new token, or a hub at a new address, asks for a new connection."""
        hub, enrolment = (there, None) if there else self._joining.next_attempt()

        def introduce() -> pb.Proof:
            held = self._settings.reports()
            return pb.Proof(
                instance=self._instance, enrolment=enrolment, facts=self._stamp(self._facts()), settings=held
            )

        async with connect(hub, self._key, introduce, proxy_for(hub.host, self._environ)) as (connection, admission):
            self._joining.admitted(hub)
            self._admitted(admission)
            with contextlib.closing(self._tunnel.open_on(connection)):
                await until_first(
                    self._listen(connection),
                    self._outbox.pour_into(connection),
                    self._keep_facts_fresh(connection),
                    self._joining.new_token(),
                    self._move.until_reachable(hub),
                )

    async def _listen(self, connection: Connection) -> None:
        while True:
            message = await connection.receive()
            match message.WhichOneof("body"):
                case "admission":
                    self._admitted(message.admission)
                case "task_offer":
                    self._outbox.task_report(self._runner.report(message.task_offer.id))
                case "task":
                    self._outbox.task_report(self._runner.accept(message.task))
                case "setting":
                    self._settings.accept(message.setting)
                case "frame":
                    self._tunnel.receive(message.frame)

    async def _keep_facts_fresh(self, connection: Connection) -> None:
        """Send facts when they change or the clock is set; and regularly while the clocks differ, in case the hub's
        is the one that gets mended."""
        while True:
            await until_first(wait_for_event(self._outbox.host_changed, _FACTS_INTERVAL), self._until_clock_jumps())
            fresh = self._facts()
            if fresh != self._sent_facts or self._skewed or self._clock_jumped():
                await connection.send(pb.AgentMessage(facts=self._stamp(fresh)))

    async def _until_clock_jumps(self) -> None:
        while not self._clock_jumped():
            await asyncio.sleep(2)

    def _clock_jumped(self) -> bool:
        return abs(time.time() - time.monotonic() - self._sent_clock) > _CLOCK_JUMP

    def _facts(self) -> pb.Facts:
        found = facts.gather()
        found.logind.CopyFrom(self._logind.facts())
        found.footprint.extend(self._record.footprint()[:FOOTPRINT_LIMIT])
        found.record = self._record.name or ""
        return found

    def _stamp(self, found: pb.Facts) -> pb.Facts:
        """Remember facts as sent, and give a copy with the time on it."""
        self._sent_facts, self._sent_clock = found, time.time() - time.monotonic()
        stamped = pb.Facts(unix_time=int(time.time()))
        stamped.MergeFrom(found)
        return stamped

    def _admitted(self, admission: pb.Admission) -> None:
        host, skew = admission.host, admission.clock_skew_seconds
        self._skewed = skew != 0
        clock = f" Its clock is {describe_skew(skew)} the hub's." if skew else ""
        if admission.approved:
            self._show(LinkStatus("connected", f"This host is connected to its hub as {host}.{clock}", host))
        else:
            waits = f"This host is enrolled as {host} and gets nothing until it is approved.{clock}"
            self._show(LinkStatus("pending", f"{waits} On the hub, run: hostward host approve {host}", host))

    def _show(self, status: LinkStatus) -> None:
        if status != self._status:
            log.log(logging.INFO if status.host else logging.WARNING, "%s", status.message)
        if status != self._status or not self._state.status_file.exists():
            with contextlib.suppress(OSError):  # a full disk must not cut the link
                write_json(self._state.status_file, status)
        self._status = status
