"""Fills entries of the user's cache atomically, under a lock, and shows the progress of downloads."""

import asyncio
import contextlib
import logging
import os
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path

from hostward.base.errors import HostwardError, describe
from hostward.base.files import locked, sync_directory, write_atomic
from hostward.base.terminal import unescaped

log = logging.getLogger(__name__)

_COMPLETE = ".complete"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def this_architecture() -> str:
    """Name this machine's architecture as Go and Debian do, or as its kernel does if no hub runs on it."""
    machine = os.uname().machine
    return _ARCHITECTURES.get(machine, machine)


def supported_architecture() -> str:
    """Name the architecture of the programs that this machine runs, and refuse a machine for which there are none."""
    system = os.uname()
    if system.sysname != "Linux" or system.machine not in _ARCHITECTURES:
        raise HostwardError(
            f"There are no programs for {system.sysname} on {system.machine}. "
            "Use Linux on x86-64 or arm64, or give the hub a cluster with --kubeconfig."
        )
    return _ARCHITECTURES[system.machine]


def is_complete(entry: Path) -> bool:
    return (entry / _COMPLETE).exists()


def note_of(entry: Path) -> str:
    """Return the note that `fill_once` stored with a complete entry."""
    return (entry / _COMPLETE).read_text()


async def fill_once(entry: Path, fill: Callable[[], Awaitable[str]]) -> None:
    """Have `fill` make the folder `entry`, unless that was done before. `fill` returns a note to keep with it.

    Conda writes a program's folder into the program, so an entry cannot be built aside and renamed. Instead a mark
    says that it is whole, and is written only when all the rest is on the disk.
    """
    if is_complete(entry):
        return
    try:
        async with cache_lock(entry.with_name(f"{entry.name}.lock")):
            if is_complete(entry):
                return
            await asyncio.to_thread(shutil.rmtree, entry, ignore_errors=True)
            try:
                note = await fill()
            except BaseException:
                shutil.rmtree(entry, ignore_errors=True)
                raise
            await asyncio.to_thread(sync_tree, entry)
            write_atomic(entry / _COMPLETE, note, 0o644)
    except OSError as error:
        raise HostwardError(f"Cannot fill the cache ({describe(error)}). Set XDG_CACHE_HOME to move it.") from error


def sync_tree(top: Path) -> None:
    """Put every file and folder under `top` on the disk, so that a power cut leaves none of them short."""
    for folder, _, names in os.walk(top):
        for name in names:
            path = Path(folder, name)
            if path.is_file() and not path.is_symlink():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
        sync_directory(Path(folder))


@contextlib.asynccontextmanager
async def cache_lock(path: Path) -> AsyncIterator[None]:
    """Wait for a lock without blocking the event loop. It polls, since a thread stuck in flock cannot be cancelled."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as held:
        while True:
            try:
                held.enter_context(locked(path, refusal="taken"))
                break
            except HostwardError:
                await asyncio.sleep(0.05)
        yield


def announce(line: str) -> None:
    """Tell the user about a download: in the log of a hub, which may be JSON, and otherwise on standard error."""
    if log.isEnabledFor(logging.INFO):
        log.info("%s", line)
    else:
        print(line, file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress(what: str, source: str) -> Iterator[Callable[[int, int], None]]:
    """Show a download's progress: as a bar in a terminal, and otherwise as one line.

    The block gets a function to call with the bytes received and the total.
    """
    title = f"Fetching {what}"
    if not sys.stderr.isatty():
        announce(f"{title} from {source}; this happens once.")
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    columns = TextColumn(title, markup=False), BarColumn(20), DownloadColumn()
    with Progress(*columns, console=Console(file=unescaped(sys.stderr)), redirect_stdout=False) as bars:
        bar = bars.add_task(title, total=None)
        yield lambda done, total: bars.update(bar, completed=done, total=total)
        bars.update(bar, completed=bars.tasks[0].total)
