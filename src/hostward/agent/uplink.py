"""Runs the host agent's connection to its hub, and routes the hub's messages to the agent's parts."""

import asyncio
import contextlib
import secrets
from collections.abc import Callable, Mapping

from hostward.agent import damage
from hostward.agent.enrolment import Enrolment
from hostward.agent.fact_reports import FactReports
from hostward.agent.outbox import Outbox
from hostward.agent.record import Record
from hostward.agent.runner import Runner
from hostward.agent.settings import Settings
from hostward.agent.state import StateDir
from hostward.agent.status_file import LinkStatus, StatusFile
from hostward.agent.tunnel import Tunnel
from hostward.base import keys
from hostward.base.clock import describe_skew
from hostward.base.errors import describe
from hostward.base.supervise import until_first
from hostward.link import redial
from hostward.link.connection import Connection, Refused, connect
from hostward.link.move import HubMove
from hostward.link.proxy import proxy_for
from hostward.wire import link_pb2 as pb
from hostward.wire.token import HubAddress


class Uplink:
    """The host agent's `redial.Dialer`."""

    def __init__(
        self,
        state: StateDir,
        enrolment_state: Enrolment,
        environ: Mapping[str, str],
        record: Record,
        runner: Runner,
        settings: Settings,
        outbox: Outbox,
        tunnel: Tunnel,
        move: HubMove,
        gives_up: Callable[[Refused], bool],
    ) -> None:
        """`gives_up` says which refusals end the agent. After any other, it dials again."""
        self._gives_up = gives_up
        self._move = move
        self._tunnel = tunnel
        self._state = state
        self._enrolment = enrolment_state
        self._environ = environ
        self._facts = FactReports(state, record, outbox.host_changed)
        self._runner = runner
        self._settings = settings
        self._outbox = outbox
        self._key = damage.read_with_backup(state.key, keys.load_or_create)
        self._instance = secrets.token_hex(8)
        self._status = StatusFile(state.status_file)
        self._attempts = redial.Attempts()

    async def run(self) -> None:
        await redial.stay_connected(self, self._move, self._attempts)

    async def reload(self) -> None:
        self._state.repair_hub_file()

    def current_hub(self) -> HubAddress | None:
        return self._state.hub()

    async def wait_to_redial(self, error: Exception, seconds: float) -> None:
        if isinstance(error, Refused) and self._gives_up(error):
            raise error
        self._status.show(LinkStatus("refused" if redial.is_final(error) else "connecting", describe(error)))
        await until_first(asyncio.sleep(seconds), self._enrolment.wait_for_new_token())

    async def run_connection(self, new_address: HubAddress | None) -> None:
        """Serve one connection. Return when a new token arrives, or when the hub answers at a new address."""
        hub, enrolment = (new_address, None) if new_address else self._enrolment.next_attempt()

        def introduce() -> pb.Proof:
            reports, facts = self._settings.reports(), self._facts.for_proof(enrols=enrolment is not None)
            return pb.Proof(instance=self._instance, enrolment=enrolment, facts=facts, settings=reports)

        async with connect(hub, self._key, introduce, proxy_for(hub.host, self._environ)) as (connection, admission):
            self._attempts.admitted()
            self._enrolment.admitted(hub)
            self._admitted(admission)
            with contextlib.closing(self._tunnel.open_on(connection)):
                await until_first(
                    self._listen(connection),
                    self._outbox.send_to(connection),
                    self._facts.send_updates(connection),
                    self._status.retry_writes(),
                    self._enrolment.wait_for_new_token(),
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

    def _admitted(self, admission: pb.Admission) -> None:
        host, skew = admission.host, admission.clock_skew_seconds
        self._facts.skewed = skew != 0
        clock = f" Its clock is {describe_skew(skew)} the hub's." if skew else ""
        if admission.approved:
            self._status.show(LinkStatus("connected", f"This host is connected to its hub as {host}.{clock}", host))
        else:
            waits = f"This host is enrolled as {host} and gets nothing until it is approved.{clock}"
            self._status.show(LinkStatus("pending", f"{waits} On the hub, run: hostward host approve {host}", host))
