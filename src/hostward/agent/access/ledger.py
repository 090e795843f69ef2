"""Records on disk which accounts and groups Hostward has created on this host.

Each is recorded before it is created, and Hostward never changes an account or a group that is not recorded.
"""

from pathlib import Path
from typing import Literal

import msgspec

from hostward.agent.state import read_json, write_json
from hostward.base.errors import HostwardError, describe
from hostward.base.files import write_atomic
from hostward.wire.access import Account, Repair

FORMAT = 1


class Entry(msgspec.Struct, frozen=True):
    """The ledger's record of one account. It outlives the account, to say who owned the UID and the home."""

    account: Account
    """The account as it was last desired."""
    stage: Literal["changing", "in place", "leaving", "gone"]
    claim: str = ""
    """The claim under which a team's account was created."""
    home: str = ""
    made_home: bool = False
    shut: bool = False
    """The account is new, and stays expired until sshd is known to accept only its own keys for it."""
    logins_to_end: bool = False
    """The account has lost a key, a group or sudo, and its processes from before then have yet to be ended."""
    old_logins_noted: bool = False
    """The hub has asked to end the logins that an earlier agent left open, and `logins_to_end` was set for that."""

    @property
    def wanted(self) -> bool:
        return self.stage in ("changing", "in place")


class Common(msgspec.Struct, frozen=True):
    """The part of the ledger that belongs to no single account."""

    groups: tuple[str, ...] = ()
    """The groups that Hostward created, apart from the accounts' private groups."""
    sshd_has_read: str = ""
    """The drop-in as it was when sshd was last reloaded."""
    exposed: tuple[int, ...] = ()
    """The UIDs for which sshd's configuration overrides the drop-in."""
    ended_claims: tuple[str, ...] = ()
    repair: Repair | None = None


class Ledger:
    """The ledger's folder, read into memory. Each change is written to disk before it takes effect here."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if (found := read_json(folder / "format", int)) and found > FORMAT:
            raise HostwardError(f"{folder} has format {found}, from a newer agent; this one reads {FORMAT}.")
        paths = [path for path in folder.iterdir() if path.stem.isdecimal()] if folder.exists() else []
        self.exists = found is not None
        self.entries: dict[int, Entry] = {}
        self.damaged: dict[int, str] = {}
        """Why each unreadable entry cannot be read, by UID. Such an account is left alone, and blocks no other."""
        for path in sorted(paths):
            try:
                if entry := read_json(path, Entry):
                    self.entries[entry.account.uid] = entry
            except (HostwardError, OSError) as error:
                self.damaged[int(path.stem)] = describe(error)
        self.common = read_json(folder / "common.json", Common) or Common()

    def present(self) -> list[Entry]:
        """Return the entries of the accounts that have not been deleted."""
        return [entry for entry in self.entries.values() if entry.stage != "gone"]

    def put(self, entry: Entry) -> Entry:
        """Save an entry, and return it."""
        if self.entries.get(entry.account.uid) != entry:
            self._write(f"{entry.account.uid}.json", entry)
            self.entries[entry.account.uid] = entry
        return entry

    def note(self, **changes: object) -> None:
        """Change fields of `common`, and save it."""
        if (common := msgspec.structs.replace(self.common, **changes)) != self.common:
            self._write("common.json", common)
            self.common = common

    def _write(self, name: str, value: object) -> None:
        if not (self._folder / "format").exists():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            write_atomic(self._folder / "format", f"{FORMAT}\n")
        write_json(self._folder / name, value)


def logins_in(folder: Path) -> list[str]:
    """Return the logins that Hostward manages on this host. Raise if an entry is damaged."""
    ledger = Ledger(folder)
    if ledger.damaged:
        raise HostwardError(next(iter(ledger.damaged.values())))
    return sorted(entry.account.login for entry in ledger.present())
