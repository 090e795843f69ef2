"""Runs one program of the store, and restarts it when it ends.

The program gets no signal from the terminal, and dies with the hub however the hub dies.
"""

import asyncio
import contextlib
import logging
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hostward.base.backoff import Backoff
from hostward.base.errors import HostwardError, describe
from hostward.base.text import shortened
from hostward.install.parent_death import with_parent_death_signal
from hostward.install.store import damage, disk_space
from hostward.install.store.folder import DataFolder
from hostward.install.store.program_log import ProgramLog

log = logging.getLogger(__name__)

_BACKOFF = Backoff(first=0.1, cap=5.0)
_STEADY_SECONDS = 10.0
_ATTEMPTS_AT_START = 3
_ATTEMPTS_LATER = 20
_GRACE_SECONDS = 10.0
_FULL_DISK_RETRY_SECONDS = 5.0
_DISK_FULL = re.compile("no space left on device|disk quota exceeded", re.IGNORECASE)


@dataclass(frozen=True)
class Command:
    """How to start one program."""

    program: Path
    arguments: Sequence[str]
    sockets: Sequence[Path] = ()
    """Sockets that a killed run leaves behind. They are deleted before each start."""


class Program:
    """One supervised program of the store."""

    def __init__(self, command: Command, folder: DataFolder, before_start: Callable[[], None] = lambda: None) -> None:
        """`before_start` is called before each run, and can prevent the run by raising."""
        self._before_start = before_start
        self.name = command.program.name
        self.has_served = False
        """Set once the store has been ready. From then on the program is given more time, to recover and to stop."""
        self._command = command
        self._folder = folder
        self.log = ProgramLog(folder.logs / f"{self.name}.log")
        self._process: subprocess.Popen[bytes] | None = None
        self._ended = asyncio.Event()

    async def supervise(self, *, delay: float = 0.0) -> None:
        """Run the program until cancelled, or until it keeps failing. Cancelling leaves it running, for `stop`.

        Once it is `has_served`, a full disk is waited out for as long as it takes.
        """
        failures, disk_was_full = 0, False
        while True:
            await asyncio.sleep(delay)
            self._before_start()
            started = time.monotonic()
            try:
                process = self._start()
            except OSError as error:
                raise HostwardError(f"Cannot start the store's {self.name}: {describe(error)}.") from error
            await self._ended.wait()
            was_steady = time.monotonic() - started > _STEADY_SECONDS
            if self.has_served and self._disk_is_full():
                if was_steady or not disk_was_full:
                    log.error(
                        "The store's %s %s It carries on once there is room.", self.name, self._full_disk_message()
                    )
                failures, disk_was_full, delay = 0, True, _FULL_DISK_RETRY_SECONDS
                continue
            failures = 1 if was_steady else failures + 1
            disk_was_full = False
            code = process.returncode
            how = f"exit code {code}" if code >= 0 else f"signal {-code}"
            if failures >= (_ATTEMPTS_LATER if self.has_served else _ATTEMPTS_AT_START):
                raise self.failure(f"failed {failures} times in a row, last with {how}")
            log.warning("%s ended with %s and is started again; see %s", self.name, how, self.log.path)
            delay = _BACKOFF.delay(failures)

    async def stop(self) -> None:
        if not self._process:
            return
        try:
            self._process.terminate()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), _GRACE_SECONDS if self.has_served else 0.5)
        finally:
            self._process.kill()
            await self._ended.wait()

    def failure(self, what: str) -> HostwardError:
        """Build the error for a program that has failed, with the end of its log."""
        if self._disk_is_full():
            return HostwardError(f"The store's {self.name} {self._full_disk_message()} Make room, and start again.")
        end = "".join(f"\n  {shortened(line, 400)}" for line in self.log.end_of_run()[-8:])
        message = f"The store's {self.name} {what}. The end of {self.log.path}:{end or ' (empty)'}"
        if any(map(damage.LOG_PATTERN.search, self.log.end_of_run())):
            message += f"\nIts data is damaged. {damage.recovery_advice(self._folder)}"
        return HostwardError(message)

    def _disk_is_full(self) -> bool:
        return any(map(_DISK_FULL.search, self.log.end_of_run()[-20:]))

    def _full_disk_message(self) -> str:
        return f"has no room on the disk of {self._folder.path}: {disk_space.free_and_needed(self._folder.path)}."

    def _start(self) -> subprocess.Popen[bytes]:
        command = self._command
        for path in command.sockets:
            path.unlink(missing_ok=True)
        self.log.begin_run()
        words = [str(command.program), *command.arguments]
        self._process = process = subprocess.Popen(
            # The user's own ETCD_* and proxy variables would change what the programs do.
            with_parent_death_signal(words, {}, inherit=False, lock=str(self._folder.programs_lock)),
            cwd=self._folder.run,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._ended = asyncio.Event()
        arguments = (process, asyncio.get_running_loop(), self._ended)
        threading.Thread(target=self._copy_output, args=arguments, name=self.name, daemon=True).start()
        return process

    def _copy_output(
        self, process: subprocess.Popen[bytes], loop: asyncio.AbstractEventLoop, ended: asyncio.Event
    ) -> None:
        assert process.stdout
        with process:
            while output := os.read(process.stdout.fileno(), 65536):
                self.log.add(output)
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(ended.set)
