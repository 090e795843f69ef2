"""The agent's connection to its hub. Capabilities run whether or not there is one."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Mapping, Sequence

import msgspec

from hostward import __version__
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.supervise import until_first, wait_for_event
from hostward.cluster.agent.runner import Runner
from hostward.cluster.agent.state_secret import AgentState, StateSecret, StoredSetting
from hostward.kube.errors import KubeError
from hostward.link import redial
from hostward.link.connection import Connection, connect, unknown_setting_report
from hostward.link.move import HubMove
from hostward.link.proxy import proxy_for
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import MOVE_SETTING
from hostward.wire.token import HubAddress

log = logging.getLogger(__name__)


class Uplink:
    """Keeps the cluster agent connected, and passes settings, reports and data between the hub and the runners."""

    def __init__(
        self, state_secret: StateSecret, runners: Sequence[Runner], changed: asyncio.Event, environ: Mapping[str, str]
    ) -> None:
        """`changed` is set by the runners."""
        self._state_secret = state_secret
        self._runners = {each.description.setting: each for each in runners}
        self._changed = changed
        self._environ = environ
        self._instance = secrets.token_hex(8)
        self._taken = asyncio.Event()
        self._last_logged = ""
        self._hub: HubAddress | None = None
        self._move = HubMove(environ, changed.set)
        self._move_setting: StoredSetting | None = None
        self._move_stored: StoredSetting | None = None
        self._move_refusal = ""
        self._attempts = redial.Attempts()
        self._secret: AgentState
        self._has_dialled = False

    async def run(self) -> None:
        secret = await self._first_load()
        for name in secret.settings.keys() & self._runners.keys():
            self._runners[name].take(secret.settings[name])
        self._hub = secret.hub
        self._move_stored = secret.settings.get(MOVE_SETTING)
        if self._move_stored:
            self._take_move(self._move_stored)
        self._secret = secret
        await until_first(redial.stay_connected(self, self._move, self._attempts), self._keep_settings(secret.settings))

    async def _first_load(self) -> AgentState:
        while True:
            try:
                return await self._state_secret.load()
            except KubeError as error:
                self._log_once(logging.WARNING, f"Cannot use the agent's Secret: {describe(error)}")
            await asyncio.sleep(2)

    async def reload(self) -> None:
        """Read the Secret again. If that fails, dial with the last copy, so that the hub hears of the trouble."""
        if self._has_dialled:
            with contextlib.suppress(KubeError, InputError, TimeoutError):
                async with asyncio.timeout(5):
                    self._secret = await self._state_secret.load()
        self._has_dialled = True

    def current_hub(self) -> HubAddress | None:
        return self._hub

    async def wait_to_redial(self, error: Exception, seconds: float) -> None:
        self._log_once(logging.WARNING, describe(error))
        await asyncio.sleep(seconds)

    async def run_connection(self, new_address: HubAddress | None) -> None:
        """Serve one connection. Return when the hub answers at a new address."""
        secret = self._secret
        # A token with a wrong address must not strand the agent, so every other attempt goes to the stored address.
        if new_address:
            hub: HubAddress | None = new_address
        elif secret.token and not (secret.hub and self._attempts.failures % 2):
            hub = secret.token.hub
        else:
            hub = secret.hub
        assert hub is not None
        token = secret.token if secret.token and secret.token.hub.ca == hub.ca else None
        reported: dict[str, pb.SettingReport] = {}

        def introduce() -> pb.Proof:
            reported.update(self._reports())
            return pb.Proof(
                instance=self._instance,
                enrolment=pb.Enrolment(token_name=token.name, token_secret=token.secret) if token else None,
                cluster_agent=pb.ClusterAgent(cluster=secret.cluster, version=__version__),
                settings=reported.values(),
            )

        async with connect(hub, secret.key, introduce, proxy_for(hub.host, self._environ)) as (
            connection,
            admission,
        ):
            self._attempts.admitted()
            if (hub, admission.host, None) != (secret.hub, secret.cluster, token):
                # A token for another address stays, to be tried again.
                await self._state_secret.record_admission(
                    hub, admission.host, token if token and token.hub == hub else None
                )
            self._hub = hub
            self._log_once(logging.INFO, f"Connected to the hub at {hub.link}, for the cluster {admission.host}.")
            feeds = (runner.feed.send_to(connection.send) for runner in self._runners.values())
            moved = self._move.until_reachable(hub)
            await until_first(self._listen(connection), self._report(connection, reported), moved, *feeds)

    async def _listen(self, connection: Connection) -> None:
        while True:
            message = await connection.receive()
            if message.HasField("resync"):
                for runner in self._runners.values():
                    if runner.description.name == message.resync.capability:
                        runner.feed.resync()
            elif message.setting.HasField("document"):
                await self._take(connection, message.setting)

    async def _take(self, connection: Connection, setting: pb.Setting) -> None:
        stored = StoredSetting(setting.revision, setting.document.decode(errors="replace"))
        if runner := self._runners.get(setting.name):
            runner.take(stored)
            self._taken.set()
        elif setting.name == MOVE_SETTING:
            self._take_move(stored)
            self._taken.set()
        else:
            await connection.send(pb.AgentMessage(setting_report=unknown_setting_report(setting)))

    def _take_move(self, accepted: StoredSetting) -> None:
        try:
            self._move.take(accepted.document.encode())
            self._move_refusal = ""
        except (HostwardError, msgspec.MsgspecError) as error:
            self._move_refusal = describe(error)
        self._move_setting = accepted

    def _reports(self) -> dict[str, pb.SettingReport]:
        """Give the report on each setting. A move is confirmed only once a restart would not lose it."""
        reports = {name: runner.report() for name, runner in self._runners.items()}
        if accepted := self._move_setting:
            revision = accepted.revision if accepted == self._move_stored else ""
            state = self._move.state(self._hub)
            reports[MOVE_SETTING] = pb.SettingReport(
                name=MOVE_SETTING, revision=revision, error=self._move_refusal, state=state
            )
        return reports

    async def _report(self, connection: Connection, reported: dict[str, pb.SettingReport]) -> None:
        while True:
            for name, report in self._reports().items():
                if report != reported.get(name):
                    reported[name] = report
                    await connection.send(pb.AgentMessage(setting_report=report))
            await wait_for_event(self._changed, None)

    async def _keep_settings(self, stored: dict[str, StoredSetting]) -> None:
        """Store the accepted settings, so that an agent which restarts while the hub is away runs what it ran."""
        while True:
            accepted = {name: runner.setting for name, runner in self._runners.items() if runner.setting}
            if self._move_setting:
                accepted[MOVE_SETTING] = self._move_setting
            try:
                if accepted != stored:
                    await self._state_secret.save_settings(accepted)
                    stored = accepted
                    self._move_stored = accepted.get(MOVE_SETTING)
                    self._changed.set()
            except HostwardError as error:
                log.warning("Cannot keep the settings in the agent's Secret: %s", describe(error))
            await wait_for_event(self._taken, None if accepted == stored else 5)

    def _log_once(self, level: int, text: str) -> None:
        if text != self._last_logged:
            log.log(level, "%s", text)
        self._last_logged = text
