"""Carries out one step of a task."""

import asyncio
import grp
import pwd
import shlex
import stat
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec

from hostward.agent import selinux
from hostward.agent.access.applier import AccessApplier
from hostward.agent.disk_space import retry_while_full, write_when_space
from hostward.agent.output import Output
from hostward.agent.record import Record
from hostward.agent.revert import revert
from hostward.agent.shell import Shell
from hostward.base.errors import HostwardError
from hostward.base.files import sha256_of, write_atomic
from hostward.base.text import counted
from hostward.wire import link_pb2 as pb


class StepExecutor:
    """Performs steps, and adds to the undo record before each change."""

    def __init__(self, record: Record, shell: Shell, access: AccessApplier) -> None:
        self._access = access
        self._record = record
        self._shell = shell

    async def perform(self, step: pb.Step, record_name: str, output: Output) -> int | None:
        """Perform a step, and return its exit code if it ran a program. Any other step raises if it fails."""
        self._record.reload_if_damaged()
        if step.undo or step.HasField("write_file") or step.HasField("download"):
            await write_when_space(output, self._record.open_as, record_name)
            await write_when_space(output, self._note_undo, step)
        if step.unless and not await self._shell.run(step.unless, output):
            output.write_line("The host has this already.")
            return None
        if step.revert.ends_claim:
            await self._remove_accounts(record_name, output)
        match step.WhichOneof("action"):
            case "run":
                return await self._shell.run(step.run.script, output)
            case "write_file":
                write = await write_when_space(output, self._prepare_write, step.write_file)
                await write_when_space(output, write)
            case "download":
                if script := await write_when_space(output, self._prepare_download, step.download):
                    return await self._shell.run(script, output)
            case "revert" if self._record.name not in (None, record_name):
                output.write_line("Nothing to undo. What is on the record is from another install, and stays.")
            case "revert":
                await revert(self._record, self._shell, output)
            case "reboot":
                if code := await self._shell.run("systemctl reboot", output):
                    return code
                await asyncio.Event().wait()  # the next agent sees the new boot id and finishes this step
            case _:
                raise HostwardError("This agent is too old to know this kind of step.")
        return None

    async def _remove_accounts(self, claim: str, output: Output) -> None:
        if count := await retry_while_full(output, lambda: self._access.clean_up(claim)):
            output.write_line(f"Removed and checked {counted(count, 'SSH account')}.")

    def _note_undo(self, step: pb.Step) -> None:
        for undo in step.undo:
            if undo.HasField("script"):
                self._record.add_script(undo.script.name, undo.script.run, undo.script.check)
            elif undo.HasField("directory"):
                self._record.watch_folder(_resolved(undo.directory.path), undo.directory.only_if_empty)
            elif undo.HasField("file"):
                self._record.before_write(_resolved(undo.file))
            else:
                raise HostwardError("This agent is too old to know how to undo this step.")

    def _prepare_write(self, action: pb.WriteFile) -> Callable[[], None]:
        """Record the write, and return a function that makes it.

        The function appends only once, however often it is retried.
        """
        path = _resolved(action.path)
        owner, mode, content = _ids(action.owner), action.mode, action.content
        self._record.before_write(path, content if action.append else None)
        if action.append and path.exists():
            found = path.stat()  # the file is someone else's, and stays so
            owner, mode = (found.st_uid, found.st_gid), stat.S_IMODE(found.st_mode)
            content = path.read_bytes() + content

        def write() -> None:
            write_atomic(path, content, mode, owner)
            selinux.relabel(path)

        return write

    def _prepare_download(self, action: pb.Download) -> str:
        """Record the download, and return the script that makes it, or "" if the file is already there."""
        path = _resolved(action.path)
        if path.is_file() and stat.S_IMODE(path.stat().st_mode) == action.mode and sha256_of(path) == action.sha256:
            return ""
        self._record.before_write(path)
        request = msgspec.json.encode(
            {"url": action.url, "path": str(path), "sha256": action.sha256, "mode": action.mode}
        )
        program = shlex.join([sys.executable, "-I", "-B", "-X", "utf8", "-m", "hostward.agent.download"])
        return f"exec {program} <<'END'\n{request.decode()}\nEND\n"


def _resolved(path: str) -> Path:
    if not path.startswith("/"):
        raise HostwardError(f"{path!r} is not an absolute path.")
    return Path(path).resolve()


def _id_of(name: str, look_up: Callable[[str], int]) -> int:
    """Return the number of a user or a group. For an empty name it is -1, which leaves a file's id unchanged."""
    if not name:
        return -1
    return int(name) if name.isdecimal() else look_up(name)


def _ids(owner: str) -> tuple[int, int] | None:
    user, _, group = owner.partition(":")
    try:
        uid = _id_of(user, lambda name: pwd.getpwnam(name).pw_uid)
        gid = _id_of(group, lambda name: grp.getgrnam(name).gr_gid)
    except KeyError:
        raise HostwardError(f"This host has no user or group for the owner {owner!r}.") from None
    return (uid, gid) if owner else None
