"""Runs one shell script at a time, and makes sure that no script outlives its step or a crash of the agent."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Mapping
from pathlib import Path

import msgspec

from hostward.agent.disk_space import write_when_space
from hostward.agent.facts import boot_id
from hostward.agent.output import Output
from hostward.agent.programs import PATH
from hostward.agent.state import read_json, write_json
from hostward.base.errors import HostwardError
from hostward.base.files import write_atomic

_GRACE = 5.0
# The script starts only when told to, which is after its process id is on disk.
_WAIT_FOR_GO = 'read -r go && umask 022 && exec /bin/sh "$0" </dev/null'


class _Running(msgspec.Struct):
    pid: int
    started: str
    boot_id: str


class Shell:
    """Runs scripts from a file, each in a process group of its own."""

    def __init__(self, scratch: Path, environ: Mapping[str, str]) -> None:
        self._script = scratch / "script"
        self._marker = scratch / "process.json"
        passed_on = (name for name in environ if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"))
        self._environ = {
            "PATH": PATH,
            "HOME": "/root",
            "LANG": "C.UTF-8",
            **{name: environ[name] for name in passed_on},
        }

    async def run(self, script: str, output: Output) -> int:
        """Run a script and return its exit code. If cancelled, it ends the script and all in its process group."""
        await write_when_space(output, write_atomic, self._script, script)
        reader, writer = os.pipe()
        os.set_blocking(reader, False)
        asyncio.get_running_loop().add_reader(reader, _drain, reader, output)
        try:
            process = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _WAIT_FOR_GO, self._script.absolute()),
                stdin=asyncio.subprocess.PIPE,
                stdout=writer,
                stderr=writer,
                cwd="/",
                env=self._environ,
                start_new_session=True,
            )
        finally:
            os.close(writer)
        try:
            running = _Running(process.pid, _start_time(process.pid), boot_id())
            await write_when_space(output, write_json, self._marker, running)
            await process.communicate(b"go\n")
            code = await process.wait()
        except BaseException:
            await _end_group(process.pid)
            raise
        finally:
            self._forget()
        await asyncio.sleep(0.001)  # one more pass of the loop reads what is still in the pipe
        return code if code >= 0 else 128 - code

    async def end_leftover(self) -> None:
        """End the script that an agent before this one was running when it died."""
        try:
            left = read_json(self._marker, _Running)
        except HostwardError:  # no process is ended on a guess
            left = None
        if left and left.boot_id == boot_id() and _start_time(left.pid) in ("", left.started):
            await _end_group(left.pid)
        self._forget()

    def _forget(self) -> None:
        self._marker.unlink(missing_ok=True)
        self._script.unlink(missing_ok=True)


def _drain(reader: int, output: Output) -> None:
    """Read what is in the pipe.

    This is called until the last writer has gone, which may be a daemon that the script left.
    """
    with contextlib.suppress(BlockingIOError):
        if data := os.read(reader, 1 << 20):
            output.write(data)
        else:
            asyncio.get_running_loop().remove_reader(reader)
            os.close(reader)


def _start_time(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19].decode()
    except OSError:
        return ""


async def _end_group(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGTERM)
        try:
            for _ in range(int(_GRACE / 0.05)):
                await asyncio.sleep(0.05)
                os.killpg(group, 0)
        finally:
            os.killpg(group, signal.SIGKILL)
