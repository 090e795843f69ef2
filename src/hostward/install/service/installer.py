"""Putting the service on this machine, and taking it off. The hub's data is removed only on request."""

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
_IS_A_HUBS = "hostward-format"


def require_machine() -> None:
    if os.geteuid() != 0:
        raise InputError("This needs root. Run it with sudo.")
    if not Path("/run/systemd/system").is_dir():
        raise InputError("This machine does not run systemd. Have its own service manager run: hostward hub")
    if (text := installed_text()) and not text.startswith(unit.MARK):
        raise InputError(f"Hostward did not make {UNIT_FILE}, and leaves it alone. Remove it first.")


def installed_text() -> str:
    return UNIT_FILE.read_text(errors="replace") if UNIT_FILE.exists() else ""


def installed_data_dir() -> Path | None:
    return DATA_LINK.readlink() if DATA_LINK.is_symlink() else None


def user_for(data_dir: Path) -> str:
    """A hub that someone has run by hand goes on as theirs. In the service's own folder, root only filled it."""
    with contextlib.suppress(OSError, KeyError):
        if (owner := (data_dir / _IS_A_HUBS).stat().st_uid) or data_dir != unit.DATA_DIR:
            return pwd.getpwuid(owner).pw_name
    return NAME


def check_install(user: str, data_dir: Path, reads: Sequence[Path]) -> None:
    """For a dry run, raise the error that `install` would meet before it changes anything."""
    _check_folder(data_dir)
    if account := _existing_account(user):
        _check_readable(account, _needed_paths(data_dir, reads))


def install(text: str, user: str, data_dir: Path, environment: str, reads: Sequence[Path], wait: float | None) -> None:
    """Start the service anew, so that it runs the Hostward that is installed now. If it fails, undo that.

    `reads` are the files that its flags name. With `wait`, return once the hub is ready.
    """
    _check_folder(data_dir)
    account = _existing_account(user) or _create_account()
    _check_readable(account, _needed_paths(data_dir, reads))
    before, data_before = installed_text(), installed_data_dir()
    _hand_over(data_dir, account, is_served=bool(before) and data_dir == data_before)
    unit.SETTINGS.mkdir(exist_ok=True)
    unit.SETTINGS.chmod(0o755)
    if environment and not unit.ENVIRONMENT_FILE.exists():
        write_atomic(unit.ENVIRONMENT_FILE, environment.encode(errors="surrogateescape"))
    _put(text, data_dir)
    try:
        _systemctl("restart", *(["--no-block"] if wait is None else []), UNIT, timeout=wait)
    except subprocess.TimeoutExpired:
        raise HostwardError(f"The hub is still starting. See: {LOG} -f") from None
    except HostwardError:
        cause = _last_words()
        if before and data_before:
            _put(before, data_before)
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
    """The data goes first: until then, the link still says where it is."""
    if UNIT_FILE.exists():
        _systemctl("stop", UNIT)
    if (data_dir / _IS_A_HUBS).exists():
        with _unused(data_dir):
            for path in sorted(data_dir.iterdir(), key=lambda path: path.name == _IS_A_HUBS):
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    with contextlib.suppress(OSError):  # a mount point stays
        data_dir.rmdir()
    uninstall()
    for folder in filter(Path.exists, (unit.CACHE, unit.SETTINGS)):
        shutil.rmtree(folder)
    with contextlib.suppress(KeyError):
        _run("userdel", pwd.getpwnam(NAME).pw_name)


def _check_folder(data_dir: Path) -> None:
    """It is about to be given to the service's user."""
    if data_dir.exists() and not (data_dir / _IS_A_HUBS).exists():  # noqa: SIM102
        if not data_dir.is_dir() or {path.name for path in data_dir.iterdir()} - {"lost+found", "hostward.lock"}:
            raise InputError(f"{data_dir} holds files that are not a hub's. Give --data-dir an empty or new folder.")


def _needed_paths(data_dir: Path, reads: Sequence[Path]) -> list[Path]:
    return [*reads, data_dir.parent] if data_dir.parent.exists() else list(reads)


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


def _hand_over(data_dir: Path, account: pwd.struct_passwd, *, is_served: bool) -> None:
    previous = os.umask(0o022)  # the user must get through any new folder above it
    try:
        data_dir.mkdir(0o700, parents=True, exist_ok=True)
    finally:
        os.umask(previous)
    if is_served and data_dir.stat().st_uid == account.pw_uid:
        return
    if is_served:
        _systemctl("stop", UNIT)
    with _unused(data_dir):
        _run("chown", "-hR", f"{account.pw_uid}:{account.pw_gid}", str(data_dir))


def _unused(data_dir: Path) -> contextlib.AbstractContextManager[None]:
    return locked(data_dir / "hostward.lock", refusal=f"Another hub is running on {data_dir}. Stop it first.")


def _put(text: str, data_dir: Path) -> None:
    DATA_LINK.unlink(missing_ok=True)
    DATA_LINK.symlink_to(data_dir)
    write_atomic(UNIT_FILE, text, 0o644)
    _systemctl("daemon-reload")
    _systemctl("enable", UNIT)


def _last_words() -> str:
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
    """What the hub told systemd when it was ready."""
    return _run("systemctl", "show", "--property=StatusText", "--value", UNIT).strip()
