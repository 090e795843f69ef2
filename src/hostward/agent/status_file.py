"""Publishes the state of the link to the host's log and to a file that `hostward agent status` reads."""

import asyncio
import contextlib
import logging
from pathlib import Path
from typing import Literal

import msgspec

from hostward.agent.disk_space import RETRY_SECONDS
from hostward.agent.state import read_json, write_json
from hostward.base.errors import HostwardError, describe

log = logging.getLogger(__name__)


class LinkStatus(msgspec.Struct, frozen=True):
    """The state of the agent's connection, with a message for people."""

    state: Literal["connecting", "pending", "connected", "refused", "unknown"]
    message: str
    host: str = ""


class StatusFile:
    """The status file.

    If it cannot be written it is emptied, which needs no space, because its old text may be wrong.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._status: LinkStatus | None = None
        self._is_behind = False

    def read(self) -> LinkStatus | None:
        """Return the last status, or None if no agent is running."""
        with contextlib.suppress(FileNotFoundError):
            if not self._path.stat().st_size:
                cause = f"The agent runs, and cannot write in {self._path.parent}. Is the disk full?"
                return LinkStatus("unknown", f"{cause} See: journalctl -u hostward-agent")
        try:
            return read_json(self._path, LinkStatus)
        except HostwardError as error:
            return LinkStatus("unknown", f"{error} To have it written anew: systemctl restart hostward-agent")

    def show(self, status: LinkStatus) -> None:
        """Log and write a status. This never raises, because a full disk must not end the connection."""
        if status != self._status:
            log.log(logging.INFO if status.host else logging.WARNING, "%s", status.message)
        if status != self._status or self._is_behind or not self._path.exists():
            self._write(status)
        self._status = status

    async def retry_writes(self) -> None:
        """Keep retrying a write that has failed, until cancelled."""
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            if self._is_behind and self._status:
                self._write(self._status)

    def _write(self, status: LinkStatus) -> None:
        try:
            write_json(self._path, status)
        except OSError as error:
            if not self._is_behind:
                log.error("Cannot write %s", describe(error))
            self._is_behind = True
            with contextlib.suppress(OSError):
                self._path.write_bytes(b"")
        else:
            self._is_behind = False
