"""Which accounts and groups Hostward has made here. Each is written down before it is made, and nothing that is not
written down is ever changed."""

from pathlib import Path
from typing import Literal

import msgspec

from hostward.agent.state import read_json, write_json
from hostward.base.errors import HostwardError, describe
from hostward.base.files import write_atomic
from hostward.wire.access import Account, Repair

FORMAT = 1


class Entry(msgspec.Struct, frozen=True):
    """It stays when its account has gone, to say whose the UID and the home were."""

    account: Account
    """As it was last wanted."""
    stage: Literal["changing", "in place", "leaving", "gone"]
    claim: str = ""
    """The claim with which a team's account came."""
    home: str = ""
    made_home: bool = False
    shut: bool = False
    """It is new, and stays expired until it is sure that only its own keys would open it."""
    logins_to_end: bool = False
    """It has lost a key, a group or sudo, and what it had running then has yet to be ended."""
    old_logins_noted: bool = False
    """The hub has asked to end the logins that an earlier agent left open, and `logins_to_end` was set for that."""

    @property
    def wanted(self) -> bool:
        return self.stage in ("changing", "in place")


class Common(msgspec.Struct, frozen=True):
    groups: tuple[str, ...] = ()
    """Those that were made, apart from the accounts' own."""
    sshd_has_read: str = ""
    """The drop-in as it was when sshd was last reloaded."""
    exposed: tuple[int, ...] = ()
    """The UIDs for which sshd's configuration has since been seen to pass the drop-in over."""
    ended_claims: tuple[str, ...] = ()
    repair: Repair | None = None


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if (found := read_json(folder / "format", int)) and found > FORMAT:
            raise HostwardError(f"{folder} has format {found}, from a newer agent; this one reads {FORMAT}.")
        paths = [path for path in folder.iterdir() if path.stem.isdecimal()] if folder.exists() else []
        self.exists = found is not None
        self.entries: dict[int, Entry] = {}
        self.damaged: dict[int, str] = {}
        """Why an entry cannot be read. Its account is left as it is, and holds up no other."""
        for path in sorted(paths):
            try:
                if entry := read_json(path, Entry):
                    self.entries[entry.account.uid] = entry
            except (HostwardError, OSError) as error:
                self.damaged[int(path.stem)] = describe(error)
        self.common = read_json(folder / "common.json", Common) or Common()

    def present(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.stage != "gone"]

    def put(self, entry: Entry) -> Entry:
        if self.entries.get(entry.account.uid) != entry:
            self._write(f"{entry.account.uid}.json", entry)
            self.entries[entry.account.uid] = entry
        return entry

    def note(self, **changes: object) -> None:
        if (common := msgspec.structs.replace(self.common, **changes)) != self.common:
            self._write("common.json", common)
            self.common = common

    def _write(self, name: str, value: object) -> None:
        if not (self._folder / "format").exists():
            self._folder.mkdir(mode=0o700, exist_ok=True)
            write_atomic(self._folder / "format", f"{FORMAT}\n")
        write_json(self._folder / name, value)


def logins_in(folder: Path) -> list[str]:
    ledger = Ledger(folder)
    if ledger.damaged:
        raise HostwardError(next(iter(ledger.damaged.values())))
    return sorted(entry.account.login for entry in ledger.present())
