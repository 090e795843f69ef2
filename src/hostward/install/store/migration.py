"""Migrates a data folder whose data an older etcd wrote.

etcd upgrades its data in place, and the older etcd cannot read it afterwards. So the new one works on a copy, and the
original is deleted only when the store has served from that copy. The steps, all inside `etcd/`:

1. `member` is copied into `draft/`, and the new etcd runs there until it has upgraded the copy.
2. The copy becomes `member.new`, and the folder gets today's format. This is the moment of no return.
3. `member` becomes `member.old`, and `member.new` becomes `member`.
4. Once the API server is ready, `member.old` is deleted.

The process may be killed anywhere. Before the moment of no return, the earlier Hostward still opens the folder, and may
write to it, so the next start discards the copy and begins again. After it, the next start finishes the steps.

Everything happens inside `etcd/` because that may be a disk of its own, which no rename can leave.
"""

import asyncio
import logging
import shutil
from pathlib import Path

from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.files import sync_directory
from hostward.base.supervise import running
from hostward.base.text import shortened
from hostward.install.downloads.download_cache import sync_tree
from hostward.install.store import commands, disk_space
from hostward.install.store.etcd_versions import Series, series_of_data
from hostward.install.store.folder import DataFolder
from hostward.install.store.process import Program

log = logging.getLogger(__name__)

_UPGRADE_SECONDS = 600
_POLL_SECONDS = 0.05


class Migration:
    """The steps above, for one data folder."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._member = folder.etcd / "member"
        self._draft = folder.etcd / "draft"
        self._new = folder.etcd / "member.new"
        self._old = folder.etcd / "member.old"

    async def bring_up_to_date(self, bin_dir: Path, etcd: Series) -> None:
        """Leave the folder in today's format, with data that the etcd in `bin_dir` reads as its own."""
        _remove(self._draft)
        if self._folder.is_outdated():
            _remove(self._new)
        self._swap()

        data = series_of_data(self._member)
        self._check_upgrade_path(data, etcd)
        is_older = data is not None and data < etcd
        may_be_older = data is None and self._folder.is_outdated() and self._member.exists()
        if is_older or may_be_older:
            log.info("Migrating %s to etcd %s. Its data is kept until that has worked.", self._folder.path, etcd)
            await self._upgrade_a_copy(bin_dir, etcd)
        if self._folder.is_outdated():
            self._folder.mark_current()
        self._swap()

    def discard_original(self) -> None:
        """Delete the data from before the migration. Call this once the store has served from the new data."""
        if not self._old.exists():
            return
        try:
            self._old.rename(self._draft)  # so that what a kill leaves of it cannot be taken for a whole copy
            _remove(self._draft)
        except OSError as error:
            log.warning("Cannot delete the data from before the migration: %s", describe(error))
        log.info("Migrated %s.", self._folder.path)

    def _check_upgrade_path(self, data: Series | None, etcd: Series) -> None:
        if data is None or etcd in (data, data.next):
            return
        if data > etcd:
            advice = f"Give --bin-dir a folder with etcd {data}, or restore a backup into a new folder."
        else:
            advice = f"etcd cannot skip a version, so start the hub once with etcd {data.next} first."
        raise InputError(f"etcd {data} wrote the data in {self._folder.path}, and this is etcd {etcd}. {advice}")

    async def _upgrade_a_copy(self, bin_dir: Path, etcd: Series) -> None:
        copy = self._draft / "member"
        try:
            self._check_can_be_renamed()
            self._check_free_space()
            self._draft.mkdir(0o700)
            shutil.copytree(self._member, copy, ignore=shutil.ignore_patterns("*.tmp"))  # those are only spare room
            await self._run_etcd_on_the_draft(bin_dir, etcd)
            sync_tree(copy)
            copy.rename(self._new)
            sync_directory(self._folder.etcd)
        except (OSError, HostwardError) as error:
            cause = str(error) if isinstance(error, HostwardError) else shortened(describe(error), 300)
            raise HostwardError(
                f"Cannot migrate {self._folder.path}. Its data is unchanged, and the Hostward that made it still "
                f"opens it. {cause}"
            ) from error
        finally:
            shutil.rmtree(self._draft, ignore_errors=True)

    def _check_can_be_renamed(self) -> None:
        if self._member.is_symlink() or self._member.is_mount():
            raise HostwardError(
                f"{self._member} is a link or a mount point, so a copy cannot take its place. Make it a folder, and "
                f"link or mount {self._folder.etcd} instead."
            )

    def _check_free_space(self) -> None:
        size = sum(path.stat().st_size for path in self._member.rglob("*") if path.is_file())
        needed_mib = (size >> 20) + disk_space.NEEDED_MIB
        free_mib = disk_space.free_bytes(self._folder.etcd) >> 20
        if free_mib < needed_mib:
            raise HostwardError(f"A copy needs {needed_mib} MiB, and {free_mib} are free. Make room, and start again.")

    async def _run_etcd_on_the_draft(self, bin_dir: Path, etcd: Series) -> None:
        """Run the new etcd on the copy until the copy has its version.

        etcd records its version by an entry in its log, so by then it has applied all earlier entries.
        """
        copy = self._draft / "member"
        program = Program(commands.etcd(bin_dir, self._folder, data_dir=self._draft), self._folder)
        try:
            async with asyncio.timeout(_UPGRADE_SECONDS), running(program.supervise()):
                while series_of_data(copy) != etcd:
                    await asyncio.sleep(_POLL_SECONDS)
            program.has_served = True  # which gives it the time to close its files
        except TimeoutError:
            raise program.failure(f"had not upgraded the data after {_UPGRADE_SECONDS} s") from None
        finally:
            await program.stop()

    def _swap(self) -> None:
        if not self._new.exists():
            return
        if self._member.exists():
            _remove(self._old)
            self._member.rename(self._old)
        self._new.rename(self._member)
        sync_directory(self._folder.etcd)


def _remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
        sync_directory(folder.parent)
