"""Starts the embedded store's programs, supervises them, and stops them in order."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import aiohttp

from hostward.base.errors import HostwardError, describe
from hostward.base.files import write_atomic
from hostward.base.supervise import running
from hostward.install.downloads.download_cache import cache_lock
from hostward.install.store import commands, damage, disk_space, etcd_versions
from hostward.install.store.etcd_api import Usage
from hostward.install.store.etcd_monitor import EtcdMonitor
from hostward.install.store.folder import LOOPBACK, DataFolder
from hostward.install.store.migration import Migration
from hostward.install.store.pki import Pki
from hostward.install.store.process import Program

_START_SECONDS = 180
_LEFTOVER_SECONDS = 30
_POLL_SECONDS = 0.025
_CONTROLLERS_DELAY = 2.0
"""How long the controller manager waits before it starts, in seconds.

The delay leaves the CPU to the hub's own start, and lets the hub install its CRDs first: the garbage collector looks
for new kinds only every 30 seconds.
"""


@dataclass(frozen=True)
class EmbeddedStore:
    """A running store: how to reach it, and how healthy it is."""

    url: str
    kubeconfig: Path
    """The administrator's kubeconfig. It needs no other file, and is rewritten when its certificate is renewed."""
    hub_kubeconfig: Path
    """The hub's kubeconfig. It names a certificate file, which is replaced on renewal."""
    folder: DataFolder
    _monitor: EtcdMonitor

    @property
    def usage(self) -> Usage | None:
        """How full etcd was when it last answered."""
        return self._monitor.usage

    def problem(self) -> str:
        """Say why writes fail or would not outlast a restart, and what to do. Empty if no cause is known."""
        return self._monitor.problem

    def warning(self) -> str:
        """Say what is wrong with the store or soon will be, and what to do. Empty if all is well."""
        return self.problem() or self._monitor.warning or disk_space.shortage(self.folder.path)

    def advice(self) -> str:
        """Say where to look when writes fail and `problem` knows no cause."""
        otherwise = f"See the logs in {self.folder.logs}. If etcd's data is damaged, restore a backup."
        return disk_space.shortage(self.folder.path) or otherwise


@contextlib.asynccontextmanager
async def embedded_store(
    data_dir: Path,
    bin_dir: Path,
    *,
    port: int | None = None,
    certificate_lifetime: timedelta = timedelta(days=365),
    may_be_empty: bool = False,
) -> AsyncIterator[EmbeddedStore]:
    """Run a store on `data_dir` for the length of a block, which begins once the API server is ready.

    A folder in an earlier format is migrated first. A program that keeps failing interrupts the block with a
    `HostwardError`. The programs die with the thread that runs the event loop.

    Data that is lost or damaged is refused. With `may_be_empty`, as for a restore, the whole of it may be gone.
    """
    folder = DataFolder(data_dir)
    bin_dir = bin_dir.absolute()
    migration = Migration(folder)
    etcd_series = await asyncio.to_thread(etcd_versions.checked_version, bin_dir / "etcd")
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(folder.claimed())
        try:
            await _wait_for_leftovers(folder)
            damage.raise_if_damaged(folder, must_have_data=folder.has_held_a_hub() and not may_be_empty)
            await migration.bring_up_to_date(bin_dir, etcd_series)
            port = folder.choose_port(port)
            url = f"https://{LOOPBACK}:{port}"
            pki = Pki(folder, url, certificate_lifetime)
            pki.refresh()
            write_atomic(folder.audit_policy, commands.audit_policy())
        except OSError as error:
            raise HostwardError(f"Cannot prepare {folder.path} ({describe(error)}). Check its disk.") from error

        def check_data() -> None:
            """Refuse to restart etcd without its data, which would put an empty store under the API server."""
            damage.raise_if_damaged(folder, must_have_data=etcd.has_served)

        etcd = Program(commands.etcd(bin_dir, folder), folder, before_start=check_data)
        monitor = EtcdMonitor(folder)
        api_server = Program(commands.api_server(bin_dir, folder, pki, port), folder)
        controllers = Program(commands.controller_manager(bin_dir, folder, pki), folder)
        for program in (etcd, api_server, controllers):
            stack.push_async_callback(program.stop)  # so they stop in the reverse order

        watching = disk_space.watch(folder.path, [etcd.log, api_server.log, controllers.log])
        async with running(etcd.supervise(), api_server.supervise(), pki.keep_fresh(), watching, monitor.run()):
            if not await _becomes_ready(url, pki):
                raise api_server.failure(f"was not ready after {_START_SECONDS} s")
            etcd.has_served = api_server.has_served = controllers.has_served = True
            migration.discard_original()
            await monitor.store_is_ready()
            async with running(controllers.supervise(delay=_CONTROLLERS_DELAY)):
                yield EmbeddedStore(url, folder.kubeconfig, folder.hub_kubeconfig, folder, monitor)


async def _wait_for_leftovers(folder: DataFolder) -> None:
    """Wait for the programs of a hub that has just been killed, which may still hold the port and etcd's files."""
    try:
        async with asyncio.timeout(_LEFTOVER_SECONDS), cache_lock(folder.programs_lock):
            pass
    except TimeoutError:
        raise HostwardError(
            f"Programs of an earlier hub have not ended. Find them with: fuser -v {folder.programs_lock}"
        ) from None


async def _becomes_ready(url: str, pki: Pki) -> bool:
    tls = pki.client_context()
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as session:
        deadline = asyncio.get_running_loop().time() + _START_SECONDS
        while asyncio.get_running_loop().time() < deadline:
            with contextlib.suppress(aiohttp.ClientError, OSError):
                async with session.get(f"{url}/readyz", ssl=tls) as response:
                    await response.read()  # or the connection could not be used again
                    if response.status == 200:
                        return True
                    if response.status == 401:  # the certificate may have been renewed meanwhile
                        tls = pki.client_context()
            await asyncio.sleep(_POLL_SECONDS)
    return False
