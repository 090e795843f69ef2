"""Finds etcd data that is lost or damaged, before etcd is started on it.

etcd takes a missing write-ahead log for a first start. It then either serves an empty store, or serves the old database
and never applies another write. Both look healthy from outside.
"""

import re
import shlex
from pathlib import Path

from hostward.base.errors import HostwardError
from hostward.install.store import bbolt
from hostward.install.store.etcd_versions import series_of_data
from hostward.install.store.folder import DataFolder

LOG_PATTERN = re.compile(
    "SIGBUS|invalid database|crc mismatch|wal: file not found|wal: snapshot not found|failed to recover v3 backend"
    "|file size too small|freepages: failed|assertion failed: Page expected"
)
"""What etcd prints when it meets damage that `find` cannot see."""


def find(folder: DataFolder, *, must_have_data: bool) -> str:
    """Name what is lost or damaged, or give an empty string."""
    member = _member(folder)
    database, log = member / "snap/db", member / "wal"
    if bbolt.is_cut_short(database):
        return f"its database {database} is cut short"
    if any(log.glob("*.wal")):
        return ""
    if series_of_data(member):  # at a first start, etcd makes the database before the log, and notes this after it
        return f"its write-ahead log {log} is gone"
    if must_have_data:
        return f"its data in {folder.etcd} is gone"
    return ""


def find_while_running(folder: DataFolder) -> str:
    """Name what is lost or damaged while etcd runs, or return an empty string.

    etcd keeps writing to files that have been deleted, and all of that is lost when it ends.
    """
    database = _member(folder) / "snap/db"
    found = find(folder, must_have_data=True)
    if not found and not database.exists():
        return f"its database {database} is gone"
    return found


def raise_if_damaged(folder: DataFolder, *, must_have_data: bool) -> None:
    if found := find(folder, must_have_data=must_have_data):
        raise HostwardError(f"The hub's store cannot start: {found}. {recovery_advice(folder)}")


def recovery_advice(folder: DataFolder) -> str:
    """Tell the operator how to get a working hub back."""
    return (
        f"If {folder.etcd} is a disk that is not mounted, mount it. Otherwise move what is left in it elsewhere, and "
        f"run: hostward restore FILE --data-dir {shlex.quote(str(folder.path))}. With no backup, give --data-dir a "
        "new folder, and enrol every host again."
    )


def _member(folder: DataFolder) -> Path:
    """Return the folder that holds etcd's data.

    A migration that was killed between its two renames has left the data under another name.
    """
    member, migrated = folder.etcd / "member", folder.etcd / "member.new"
    return migrated if migrated.exists() and not member.exists() else member
