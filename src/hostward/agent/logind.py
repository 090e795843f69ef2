"""Reports how long systemd-logind lets programs delay a shutdown, and which programs have a lock to do so."""

import os
import subprocess
from pathlib import Path

from hostward.agent import logind_conf
from hostward.agent.logind_conf import names_in, read_text
from hostward.wire import link_pb2 as pb

_UNIT = "systemd-logind.service"
_QUERY = (
    *("busctl", "get-property", "org.freedesktop.login1", "/org/freedesktop/login1"),
    *("org.freedesktop.login1.Manager", "InhibitDelayMaxUSec"),
)
_MOST_LISTED = 16


class Logind:
    """Reads logind's facts, and caches the running logind's own answer."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._root = root
        self._loaded: int | None = None

    def facts(self) -> pb.Logind:
        if not self._is_available():
            return pb.Logind(missing=True)
        delays = logind_conf.delays(self._root)[-_MOST_LISTED:]
        configured = delays[-1][1] if delays else logind_conf.DEFAULT_SECONDS
        # Asking starts a program, so it is done only until logind and its files agree.
        if not os.path.lexists(self._root / f"run/systemd/units/invocation:{_UNIT}"):
            self._loaded = None
        elif self._loaded != configured:
            self._loaded = _ask_logind()
        return pb.Logind(
            max_delay_seconds=configured if self._loaded is None else self._loaded,
            # A name that is not UTF-8 cannot go in a message as it is.
            files=[pb.DelayFile(path=os.fsencode(path).decode(errors="replace"), seconds=n) for path, n in delays],
            delayed_by=self._lock_holders(),
        )

    def _is_available(self) -> bool:
        """Return whether logind is installed and D-Bus runs. D-Bus starts logind on demand."""
        units = (self._root / folder / "system" / _UNIT for folder in logind_conf.FOLDERS)
        unit = next(filter(os.path.lexists, units), None)
        return bool(unit and read_text(unit)) and os.path.exists(self._root / "run/dbus/system_bus_socket")

    def _lock_holders(self) -> list[str]:
        folder, holders = self._root / "run/systemd/inhibit", set()
        for name in names_in(folder):
            rows = (line.partition("=") for line in read_text(folder / name).splitlines())
            lock = {key: value.strip('"') for key, _, value in rows}
            if lock.get("MODE") == "delay" and "shutdown" in lock.get("WHAT", "").split(":"):
                holders.add(lock.get("WHO", "")[:64])
        return sorted(holders)[:_MOST_LISTED]


def _ask_logind() -> int | None:
    # Python's own timeout polls with a sleep that libfaketime, with a clock in the past, makes last for decades.
    command = ["timeout", "-s", "KILL", "1", *_QUERY]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        return min(int(done.stdout.removeprefix(b"t ")) // 10**6, logind_conf.FOREVER)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
