"""Installs, starts and removes the systemd units that the agent keeps."""

from pathlib import Path

from hostward.agent import owned_files, programs
from hostward.base.errors import HostwardError
from hostward.base.files import sync_directory

FOLDER = Path("/etc/systemd/system")
_ENABLED = FOLDER / "multi-user.target.wants"


def install(unit: str, text: str) -> None:
    """Write and enable a unit. It is never disabled on the way, and a service that runs is not restarted."""
    if not owned_files.matches(FOLDER / unit, text, 0o644):
        owned_files.write(FOLDER / unit, text, 0o644)
    is_outdated = programs.run("systemctl", "show", "--value", "--property=NeedDaemonReload", unit).strip() == "yes"
    if is_outdated or not (_ENABLED / unit).exists():
        programs.run("systemctl", "enable", unit)  # which also has systemd read the file
        sync_directory(_ENABLED)


def start(unit: str, verb: str = "start") -> None:
    """Start, restart or reload a service. If that fails, raise with the last line of its journal."""
    if programs.try_run("systemctl", verb, unit).returncode:
        said = programs.try_run("journalctl", f"_SYSTEMD_UNIT={unit}", "--quiet", "--output=cat", "--lines=1").stdout
        raise HostwardError(f"{unit} does not {verb}. {said.strip() or f'See: journalctl -u {unit}'}")


def remove(unit: str) -> None:
    """Stop, disable and delete a unit, if it is there."""
    if (FOLDER / unit).exists():
        programs.run("systemctl", "disable", "--now", "--no-reload", unit)
        owned_files.remove(FOLDER / unit)
        programs.run("systemctl", "daemon-reload")
        programs.try_run("systemctl", "reset-failed", unit)
