"""Defines the layout of the hub's data folder, and checks its format, owner and lock."""

import contextlib
import os
import random
import shutil
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.files import draft_of, locked, write_atomic
from hostward.base.supervise import unwinding_on_signals
from hostward.base.text import shortened

LOOPBACK = "127.0.0.1"

_FORMAT = 2
"""A folder of format 1 may hold the data of etcd 3.4. See `migration`."""
_PORTS = range(20000, 30000)
"""The API server's port is below the ephemeral range, so that the remembered port is seldom found taken."""


class DataFolder:
    """The paths in an embedded hub's data folder."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.etcd = self.path / "etcd"
        self.logs = self.path / "logs"
        self.pki = self.path / "pki"
        self.run = self.path / "run"
        self.kubeconfig = self.path / "kubeconfig"
        self.hub_kubeconfig = self.pki / "hub.kubeconfig"
        self.controllers_kubeconfig = self.pki / "controllers.kubeconfig"
        self.audit_policy = self.run / "audit-policy.yaml"
        self.programs_lock = self.run / "programs.lock"
        self._format = self.path / "hostward-format"
        self._identity = self.path / "hub-identity"
        self._lock = self.path / "hostward.lock"
        self._port = self.path / "port"

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the folder if needed, and lock other hubs out of it. A folder that is refused is left unchanged."""
        refusal = f"Another hub is running on {self.path}. Stop it, or choose another folder with --data-dir."
        with contextlib.ExitStack() as held:
            try:
                self.path.mkdir(0o700, parents=True, exist_ok=True)
                self._check()
                held.enter_context(locked(self._lock, refusal=refusal))
                self.path.chmod(0o700)
                if not self._format.exists():
                    self.mark_current()
                for folder in (self.etcd, self.logs, self.pki, self.run):
                    folder.mkdir(0o700, exist_ok=True)
            except FileExistsError as error:
                raise InputError(f"{error.filename} is not a folder. Choose another --data-dir.") from None
            except OSError as error:
                raise HostwardError(f"Cannot use the data folder ({describe(error)}). Check --data-dir.") from None
            yield

    @contextlib.contextmanager
    def for_reading(self) -> Iterator[Path]:
        """Provide a folder with this one's content, on which this user may run a store.

        That is a copy if the folder is another user's, or if a store would migrate it. A backup that is taken before an
        upgrade must leave the way back open.
        """
        if not self._format.exists() or (self._format.stat().st_uid == os.geteuid() and not self.is_outdated()):
            yield self.path
            return
        with unwinding_on_signals(), tempfile.TemporaryDirectory(prefix="hostward-copy-") as name:
            copy = DataFolder(Path(name))
            try:
                with contextlib.ExitStack() as held:
                    for lock in filter(Path.exists, (self._lock, self.programs_lock)):  # or root would own a new one
                        held.enter_context(
                            locked(lock, refusal=f"A hub is starting or ending on {self.path}. Try again.")
                        )
                    shutil.copy(self._format, copy._format)
                    shutil.copytree(self.etcd, copy.etcd)
            except OSError as error:
                advice = "If there is no room, set TMPDIR to a folder that has."
                raise HostwardError(
                    f"Cannot copy {self.path} to {name} ({shortened(describe(error), 300)}). {advice}"
                ) from None
            yield copy.path

    def is_a_hubs(self) -> bool:
        """Return whether a hub has ever used this folder."""
        return os.path.exists(self._format)

    def has_held_a_hub(self) -> bool:
        """Return whether this folder's store has had a hub's CA. The marker is outside `etcd/`, so it outlasts that."""
        # A folder of format 1 has no note.
        return self._identity.exists() or (self.is_outdated() and self.kubeconfig.exists())

    def note_identity(self) -> None:
        """Write the marker that `has_held_a_hub` looks for."""
        if not self._identity.exists():
            write_atomic(self._identity, "A hub has had its CA in etcd/. While this file exists, it makes no other.\n")

    def is_outdated(self) -> bool:
        return self.is_a_hubs() and self._stored_format() < _FORMAT

    def mark_current(self) -> None:
        """Note that the folder has today's format, which keeps every earlier Hostward out of it."""
        write_atomic(self._format, f"{_FORMAT}\n")

    def is_in_use(self) -> bool:
        if not self._lock.exists():
            return False
        try:
            with locked(self._lock, refusal="in use"):
                return False
        except HostwardError:
            return True

    def is_empty(self) -> bool:
        return not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir()))

    def choose_port(self, wanted: int | None) -> int:
        """Choose the API server's port. The last one is reused if free, so that copied kubeconfigs keep working."""
        if wanted is not None and not _is_free(wanted):
            raise HostwardError(f"The store cannot listen on {LOOPBACK}:{wanted}. Free that port or choose another.")
        candidates = random.sample(_PORTS, 100)
        with contextlib.suppress(FileNotFoundError, ValueError):
            candidates.insert(0, int(self._port.read_text()))
        port = wanted or next(filter(_is_free, candidates), None)
        if port is None:
            raise HostwardError(f"The store finds no free port on {LOOPBACK}. Check that the loopback device is up.")
        write_atomic(self._port, f"{port}\n")
        return port

    def _check(self) -> None:
        entries = set(self.path.iterdir())
        if self._format not in entries:
            if entries - {self._lock, draft_of(self._format), self.path / "lost+found"}:
                raise InputError(
                    f"{self.path} holds files that are not a hub's. Give --data-dir an empty or new folder."
                )
            return
        if (owner := self._format.stat().st_uid) != os.geteuid():
            # Root could go on, but would leave files that the owner's next hub cannot read.
            raise InputError(f"The hub in {self.path} belongs to the user with id {owner}. Start it as that user.")
        found = self._stored_format()
        if found > _FORMAT:
            raise InputError(f"{self.path} has format {found}, and this hub reads {_FORMAT}. Upgrade Hostward.")

    def _stored_format(self) -> int:
        try:
            return int(self._format.read_text())
        except ValueError:
            raise HostwardError(f"{self._format} is damaged. Restore the folder from a backup.") from None


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as the API server does
        try:
            probe.bind((LOOPBACK, port))
        except (OSError, OverflowError):
            return False
    return port != 0
