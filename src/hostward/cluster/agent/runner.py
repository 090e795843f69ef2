"""Keeps one capability running, or not, as its setting says, and reports what it really does."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

import msgspec

from hostward.api.capability_reasons import ClusterCapabilityReason
from hostward.base.backoff import Backoff
from hostward.base.errors import HostwardError, describe
from hostward.base.json_text import decode_json
from hostward.base.supervise import until_first
from hostward.cluster.agent.state_secret import StoredSetting
from hostward.cluster.capability import Capability, CapabilityContext
from hostward.cluster.feed import Feed
from hostward.kube.access import Access
from hostward.wire import capabilities as wire
from hostward.wire import link_pb2 as pb

log = logging.getLogger(__name__)

_RESTART_BACKOFF = Backoff(1, 30, jitter=0.25)


class Runner:
    """Starts, restarts and stops one capability."""

    def __init__(self, capability: Capability, access: Access, bind: str, on_change: Callable[[], None]) -> None:
        self.description = capability.description
        self.feed = Feed(self.description.name)
        self.setting: StoredSetting | None = None
        """The last setting that could be used."""
        self.state = wire.State()
        self._run = capability.run
        self._context = CapabilityContext(
            access, bind, self.feed, lambda conditions: self._set_state(wire.State(True, tuple(conditions)))
        )
        self._on_change = on_change
        self._config: Any = None
        self._refused: tuple[str, str] | None = None
        self._revision = self._in_effect = ""
        self._has_new_setting = asyncio.Event()

    def take(self, setting: StoredSetting) -> None:
        """Accept a new setting. A setting that cannot be used leaves the capability as it is."""
        try:
            document = decode_json(setting.document, type=wire.Document)
            if document.version != wire.VERSION:
                raise HostwardError("The setting is of a newer form than this agent reads. Upgrade the agent.")
            config = self.description.read_config(document.config) if document.enabled else None
        except (HostwardError, ValueError) as error:
            self._refused = (setting.revision, describe(error))
        else:
            self._refused = None
            if setting != self.setting:
                self.setting, self._config = setting, config
                self._has_new_setting.set()
        self._on_change()

    def report(self) -> pb.SettingReport:
        """Report on the setting. A revision is named only once the old run has ended, and the new one has reported."""
        revision, error = self._refused or ("" if self._has_new_setting.is_set() else self._in_effect, "")
        state = msgspec.json.encode(self.state)
        return pb.SettingReport(name=self.description.setting, revision=revision, error=error, state=state)

    async def run(self) -> None:
        await self._has_new_setting.wait()
        while True:
            self._has_new_setting.clear()
            self._in_effect = ""
            self._revision = self.setting.revision if self.setting else ""
            if self._config is None:
                self._set_state(wire.State())
                await self._has_new_setting.wait()
            else:
                log.info("Starting %s", self.description.name)
                await until_first(self._keep_running(self._config), self._until_new_setting())
                log.info("Stopped %s", self.description.name)

    async def _until_new_setting(self) -> None:
        await self._has_new_setting.wait()

    async def _keep_running(self, config: Any) -> None:
        failures = 0
        while True:
            try:
                await self._run(config, self._context)
                raise HostwardError("It ended by itself.")
            except Exception as error:
                log.warning(
                    "%s failed: %s", self.description.name, error, exc_info=not isinstance(error, HostwardError)
                )
                self._set_state(
                    wire.State(
                        False,
                        (
                            wire.ReportedCondition(
                                "Started", False, ClusterCapabilityReason.START_FAILED, describe(error)
                            ),
                        ),
                    )
                )
            finally:
                self.feed.clear()
            failures += 1
            await asyncio.sleep(_RESTART_BACKOFF.delay(failures))

    def _set_state(self, state: wire.State) -> None:
        if (state, self._revision) != (self.state, self._in_effect):
            self.state, self._in_effect = state, self._revision
            self._on_change()
