"""The agent's state folder, with its key, its hub's address, its task journal and its undo record."""

import contextlib
from pathlib import Path
from typing import TypeVar

import msgspec

from hostward.agent import damage
from hostward.base.errors import HostwardError
from hostward.base.files import write_atomic
from hostward.base.json_text import decode_json
from hostward.wire.host_info import HostInfo
from hostward.wire.token import HubAddress

DEFAULT_PATH = Path("/var/lib/hostward")
FORMAT = 1
"""The version of everything in the folder.

A release that raises it must write the marker before it converts anything, and replace files rather than edit them. If
its upgrade then fails, the host sees by the marker that it has to put the old files back, from hard links.
"""

T = TypeVar("T")


class StateDir:
    """The paths in the state folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = path / "lock"
        self.key = path / "key"
        self.token = path / "token"
        self.hub_file = path / "hub.json"
        self.status_file = path / "status.json"
        self.host_file = path / "host.json"
        self.tasks = path / "tasks"
        self.record = path / "record"
        self.settings = path / "settings"
        self.scratch = path / "scratch"

    def prepare(self) -> None:
        """Make the folder, or check that this release can read it."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        marker = self.path / "format"
        try:
            found = read_json(marker, int)
        except HostwardError:
            # Only an agent makes this file, and there has been no other format so far.
            write_atomic(damage.marked(marker), marker.read_bytes())
            write_atomic(marker, f"{FORMAT}\n")
            found = FORMAT
        folders = (self.tasks, self.record, self.settings, self.scratch)
        if found is None:
            if taken := next((folder for folder in folders if any(folder.glob("*"))), None):
                raise HostwardError(f"{taken} holds files that are not an agent's. Give an empty --state-dir.")
            write_atomic(marker, f"{FORMAT}\n")
        elif found > FORMAT:
            raise HostwardError(f"{self.path} has format {found}, from a newer agent; this one reads {FORMAT}.")
        for folder in folders:
            folder.mkdir(mode=0o700, exist_ok=True)

    def hub(self) -> HubAddress | None:
        """Return the address of the hub that has admitted this host's key, or None."""
        try:
            return read_json(self.hub_file, HubAddress)
        except HostwardError as error:
            raise HostwardError(f"{error} Remove it, and paste the line of `hostward token create` again.") from None

    def repair_hub_file(self) -> None:
        """Put the hub's address back from its copy if it is damaged, and otherwise bring that copy up to date."""
        with contextlib.suppress(HostwardError):  # `hub` then says what to do
            damage.read_with_backup(self.hub_file, lambda path: read_json(path, HubAddress))

    def host(self) -> HostInfo | None:
        """Return the last `host` setting, or None if it is missing or damaged."""
        try:
            return read_json(self.host_file, HostInfo)
        except HostwardError:  # the running agent writes it anew within a minute
            return None

    def damaged_files(self) -> list[Path]:
        return damage.marked_in(self.path, self.tasks)


def read_json(path: Path, shape: type[T]) -> T | None:
    """Return a JSON file's value, or None if there is no such file. Raise if it is damaged."""
    try:
        return decode_json(path.read_bytes(), type=shape)
    except FileNotFoundError:
        return None
    except msgspec.MsgspecError as error:
        raise HostwardError(f"{path} is damaged: {error}.") from None


def write_json(path: Path, value: object) -> None:
    write_atomic(path, msgspec.json.encode(value))
