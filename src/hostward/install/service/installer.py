"""Installs and removes the hub's systemd service. The hub's data is removed only on request."""

import contextlib
import os
import pwd
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from hostward.base.errors import HostwardError, InputError
from hostward.base.files import locked, write_atomic
from hostward.base.text import ending
from hostward.install.service import unit
from hostward.install.service.unit import DATA_LINK, NAME, UNIT, UNIT_FILE

PROGRAM = (sys.executable, "-I", "-m", "hostward")
LOG = f"journalctl -u {NAME}"
_FORMAT_FILE = "hostward-format"


def require_machine() -> None:
    """Raise unless this is root on a machine with systemd, and any existing unit file is Hostward's."""
    if os.geteuid() != 0:
        raise InputError("This needs root. Run it with sudo.")
    if not Path("/run/systemd/system").is_dir():
        raise InputError("This machine does not run systemd. Have its own service manager run: hostward hub")
    if (text := installed_text()) and not text.startswith(unit.MARK):
        raise InputError(f"Hostward did not make {UNIT_FILE}, and leaves it alone. Remove it first.")


def installed_text() -> str:
    """Return the content of the installed unit file, or an empty string."""
    return UNIT_FILE.read_text(errors="replace") if UNIT_FILE.exists() else ""


def installed_data_dir() -> Path | None:
    return DATA_LINK.readlink() if DATA_LINK.is_symlink() else None


def user_for(data_dir: Path) -> str:
    """Choose the user that the service runs as by default.

    A hub that someone has run by hand keeps running as that user. If root owns the service's own folder, as after a
    restore, the service gets its own user.
    """
    with contextlib.suppress(OSError, KeyError):
        if (owner := (data_dir / _FORMAT_FILE).stat().st_uid) or data_dir != unit.DATA_DIR:
            return pwd.getpwuid(owner).pw_name
    return NAME


def check_install(user: str, data_dir: Path, needed_files: Sequence[Path]) -> None:
    """For a dry run, raise the error that `install` would meet before it changes anything."""
    _check_folder(data_dir)
    if account := _existing_account(user):
        _check_readable(account, _needed_paths(data_dir, needed_files))


def install(
    text: str, user: str, data_dir: Path, environment: str, needed_files: Sequence[Path], wait: float | None
) -> None:
    """Write the unit and restart the service, so that it runs the Hostward that is installed now.

    If the hub does not start, the previous unit is restored. `needed_files` are the files that the hub's flags name.
    With `wait`, this returns once the hub is ready.
    """
    _check_folder(data_dir)
    account = _existing_account(user) or _create_account()
    _check_readable(account, _needed_paths(data_dir, needed_files))
    before, data_before = installed_text(), installed_data_dir()
    _change_owner(data_dir, account, is_in_service=bool(before) and data_dir == data_before)
    unit.SETTINGS.mkdir(exist_ok=True)
    unit.SETTINGS.chmod(0o755)
    if environment and not unit.ENVIRONMENT_FILE.exists():
        write_atomic(unit.ENVIRONMENT_FILE, environment.encode(errors="surrogateescape"))
    _write_unit(text, data_dir)
    try:
        _systemctl("restart", *(["--no-block"] if wait is None else []), UNIT, timeout=wait)
    except subprocess.TimeoutExpired:
        raise HostwardError(f"The hub is still starting. See: {LOG} -f") from None
    except HostwardError:
        cause = _last_log_line()
        if before and data_before:
            _write_unit(before, data_before)
            _systemctl("restart", "--no-block", UNIT)
        else:
            uninstall()
        outcome = "The service is as it was" if before else "No service was left"
        raise HostwardError(f"The hub did not start: {cause.rstrip('.')}. {outcome}. See: {LOG}") from None


def uninstall() -> None:
    if UNIT_FILE.exists():
        _systemctl("disable", "--now", UNIT)
        UNIT_FILE.unlink()
        _systemctl("daemon-reload")
        subprocess.run(["systemctl", "reset-failed", UNIT], capture_output=True)
    DATA_LINK.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # the administrator's variables stay
        unit.SETTINGS.rmdir()


def purge(data_dir: Path) -> None:
    """Remove the service with its data, its cache and its own user.

    The data is deleted first, while the link that says where it is still exists.
    """
    if UNIT_FILE.exists():
        _systemctl("stop", UNIT)
    if (data_dir / _FORMAT_FILE).exists():
        with _data_lock(data_dir):
            for path in sorted(data_dir.iterdir(), key=lambda path: path.name == _FORMAT_FILE):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()
    with contextlib.suppress(OSError):  # a mount point stays
        data_dir.rmdir()
    uninstall()
    for folder in filter(Path.exists, (unit.CACHE, unit.SETTINGS)):
        shutil.rmtree(folder)
    with contextlib.suppress(KeyError):
        _run("userdel", pwd.getpwnam(NAME).pw_name)


def _check_folder(data_dir: Path) -> None:
    """Refuse a folder that holds other files, because the service's user is about to become its owner."""
    if data_dir.exists() and not (data_dir / _FORMAT_FILE).exists():  # noqa: SIM102
        if not data_dir.is_dir() or {path.name for path in data_dir.iterdir()} - {"lost+found", "hostward.lock"}:
            raise InputError(f"{data_dir} holds files that are not a hub's. Give --data-dir an empty or new folder.")


def _needed_paths(data_dir: Path, needed_files: Sequence[Path]) -> list[Path]:
    return [*needed_files, data_dir.parent] if data_dir.parent.exists() else list(needed_files)


def _existing_account(user: str) -> pwd.struct_passwd | None:
    """Look up the service's user. Only the default user may be missing, since `install` creates no other."""
    with contextlib.suppress(KeyError):
        return pwd.getpwnam(user)
    if user != NAME:
        raise InputError(f"There is no user {user}. Make it, or leave out --user.")
    return None


def _create_account() -> pwd.struct_passwd:
    _run("useradd", "--system", "--user-group", "--no-create-home", f"--home={unit.CACHE}", "--shell=/bin/false", NAME)
    return pwd.getpwnam(NAME)


def _check_readable(account: pwd.struct_passwd, paths: Sequence[Path]) -> None:
    def works(*command: str | Path) -> bool:
        groups = os.getgrouplist(account.pw_name, account.pw_gid)
        try:
            done = subprocess.run(
                command, user=account.pw_uid, group=account.pw_gid, extra_groups=groups, cwd="/", capture_output=True
            )
        except OSError:
            return False
        return done.returncode == 0

    advice = "Or name a user who can, with --user."
    if not works(*PROGRAM, "--version"):
        raise InputError(f"The user {account.pw_name} cannot run {PROGRAM[0]}. Install Hostward under /opt. {advice}")
    for path in paths:
        if not works("test", "-x" if path.is_dir() else "-r", path):
            raise InputError(f"The user {account.pw_name} cannot read {path}. Move it, or change its mode. {advice}")


def _change_owner(data_dir: Path, account: pwd.struct_passwd, *, is_in_service: bool) -> None:
    previous = os.umask(0o022)  # the user must get through any new folder above it
    try:
        data_dir.mkdir(0o700, parents=True, exist_ok=True)
    finally:
        os.umask(previous)
    if is_in_service and data_dir.stat().st_uid == account.pw_uid:
        return
    if is_in_service:
        _systemctl("stop", UNIT)
    with _data_lock(data_dir):
        _run("chown", "-hR", f"{account.pw_uid}:{account.pw_gid}", str(data_dir))


def _data_lock(data_dir: Path) -> contextlib.AbstractContextManager[None]:
    return locked(data_dir / "hostward.lock", refusal=f"Another hub is running on {data_dir}. Stop it first.")


def _write_unit(text: str, data_dir: Path) -> None:
    DATA_LINK.unlink(missing_ok=True)
    DATA_LINK.symlink_to(data_dir)
    write_atomic(UNIT_FILE, text, 0o644)
    _systemctl("daemon-reload")
    _systemctl("enable", UNIT)


def _last_log_line() -> str:
    subprocess.run(["journalctl", "--sync"], capture_output=True)
    started = _run("systemctl", "show", "--property=InvocationID", "--value", UNIT).strip()
    found = subprocess.run(
        ["journalctl", "--quiet", "--output=cat", "--lines=1", f"_SYSTEMD_INVOCATION_ID={started}"],
        capture_output=True,
        text=True,
        errors="replace",
    )
    return ending(found.stdout.strip().removeprefix("Error: "), 600) or "it left no log"


def _systemctl(*words: str, timeout: float | None = None) -> None:
    _run("systemctl", *words, timeout=timeout)


def _run(*command: str, timeout: float | None = None) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=timeout)
    if done.returncode:
        raise HostwardError(f"{' '.join(command)} failed: {ending(done.stderr.strip(), 300)}")
    return done.stdout


def status() -> str:
    """Return the status text that the hub sent to systemd when it became ready."""
    return _run("systemctl", "show", "--property=StatusText", "--value", UNIT).strip()
