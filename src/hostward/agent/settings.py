"""Applies each setting from its last document on disk, whether or not the hub is reachable."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

import msgspec

from hostward.agent.state import read_json, write_json
from hostward.base.errors import HostwardError, describe
from hostward.base.supervise import until_first
from hostward.link.connection import unknown_setting_report
from hostward.wire import link_pb2 as pb

log = logging.getLogger(__name__)

_EXPECTED_ERRORS = (HostwardError, OSError, msgspec.MsgspecError)
_POLL_SECONDS = 2.0


class SettingApplier(Protocol):
    """Makes the host match the documents of one setting."""

    def take(self, document: bytes) -> None:
        """Parse a document and use it from now on. If it is invalid, raise and keep the previous one."""

    async def apply(self, unsaved: str) -> bytes | None:
        """Make the host match the document, and return the state to report to the hub.

        This changes nothing if the host already matches. `unsaved` says why the document is not on disk, if it is not.
        """

    def is_due(self) -> bool:
        """Return whether a cheap check shows that the host may no longer match."""


class _Stored(msgspec.Struct, frozen=True):
    revision: str
    document: bytes


class _Setting:
    """Stores one setting's document, runs its applier, and keeps its latest report."""

    def __init__(
        self, name: str, path: Path, applier: SettingApplier, on_change: Callable[[pb.SettingReport], None]
    ) -> None:
        self._name = name
        self._path = path
        self._applier = applier
        self._on_change = on_change
        self._revision = ""
        self._to_save: _Stored | None = None
        self._refusal = ""
        self._arrived = asyncio.Event()
        self.report: pb.SettingReport | None = None
        try:
            if stored := read_json(path, _Stored):
                applier.take(stored.document)
                self._revision = stored.revision
        except _EXPECTED_ERRORS as error:  # with no revision in its report, the agent is sent the document again
            log.error("The stored setting %s cannot be used: %s", name, describe(error))

    def accept(self, revision: str, document: bytes) -> None:
        try:
            self._applier.take(document)
        except _EXPECTED_ERRORS as error:
            self._refusal = describe(error)
        else:
            self._revision = revision
            self._refusal = ""
            self._to_save = _Stored(revision, document)
            self._save()
        if self.report:  # until the next apply, the report is about no revision
            self.report = pb.SettingReport(name=self._name, error=self.report.error, state=self.report.state)
        self._arrived.set()

    async def apply(self) -> None:
        self._arrived.clear()
        report = pb.SettingReport(name=self._name, revision=self._revision)
        unsaved = self._save()
        try:
            report.state = await self._applier.apply(unsaved) or b""
        except Exception as error:
            report.error = describe(error)
            if not isinstance(error, _EXPECTED_ERRORS):
                log.exception("Setting %s failed in a way that is not foreseen", self._name)
        report.error = report.error or unsaved or self._refusal
        if self._arrived.is_set():  # a later document came meanwhile
            report.revision = ""
        if report != (self.report or pb.SettingReport(name=self._name)):
            if report.error:
                log.error("Setting %s is not in effect: %s", self._name, report.error)
            self.report = report
            self._on_change(report)

    async def run(self, interval: float) -> None:
        while True:
            due = time.monotonic() + interval
            if self.report and self.report.error:  # an applier may be due for as long as it fails
                await self._wait_for_document(min(interval, _POLL_SECONDS))
            while not (self._arrived.is_set() or time.monotonic() >= due or self._applier.is_due()):
                await self._wait_for_document(min(interval, _POLL_SECONDS))
            await self.apply()

    async def _wait_for_document(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._arrived.wait(), seconds)

    def _save(self) -> str:
        """Save the document if it is new. Return why that failed, or ""."""
        try:
            if self._to_save:
                write_json(self._path, self._to_save)
        except OSError as error:
            return f"Cannot keep it in {self._path.parent}: {error.strerror or describe(error)}"
        self._to_save = None
        return ""


class Settings:
    """All of the agent's settings. Each is applied when its document arrives, when it is due, and at each interval."""

    def __init__(
        self,
        folder: Path,
        appliers: Mapping[str, SettingApplier],
        on_change: Callable[[pb.SettingReport], None],
        interval: float = 60.0,
    ) -> None:
        self._on_change = on_change
        self._interval = interval
        self._settings = {
            name: _Setting(name, folder / f"{name}.json", each, on_change) for name, each in appliers.items()
        }

    def reports(self) -> list[pb.SettingReport]:
        return [setting.report for setting in self._settings.values() if setting.report]

    def accept(self, setting: pb.Setting) -> None:
        if not setting.HasField("document"):
            return
        if known := self._settings.get(setting.name):
            known.accept(setting.revision, setting.document)
        else:  # not kept among the reports, so that the next connection brings the document again
            self._on_change(unknown_setting_report(setting))

    async def apply_all(self) -> None:
        for setting in self._settings.values():
            await setting.apply()

    async def run(self) -> None:
        await until_first(*(setting.run(self._interval) for setting in self._settings.values()))
