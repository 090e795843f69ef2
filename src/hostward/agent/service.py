"""Installs and uninstalls the agent as a systemd service."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from hostward.agent import first_start, selinux
from hostward.agent.access.ledger import logins_in
from hostward.agent.access.paths import LEDGER
from hostward.agent.dhcp import paths
from hostward.agent.enrolment import read_token
from hostward.agent.record import Record
from hostward.agent.state import DEFAULT_PATH, StateDir
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.files import write_atomic
from hostward.base.text import quoted
from hostward.link.proxy import proxy_for
from hostward.wire.protocol import ENFORCER_UNIT

UNIT = "hostward-agent.service"

_HOME = Path("/opt/hostward")
_PROGRAM = _HOME / "current/bin/hostward"
_STARTED = _HOME / "started"
"""A digest of the program and settings that the service was last started with."""
_LINKS = (Path("/usr/local/bin/hostward"), Path("/opt/bin/hostward"))
"""The install script makes the second where /usr is read-only."""
_UNIT_FILE = Path("/etc/systemd/system") / UNIT
_TRIAL_UNIT_FILE = _UNIT_FILE.with_name("hostward-agent-trial.service")
"""This unit exists while an upgrade from the hub tests a new agent. It would start a stopped agent again."""
_ENVIRONMENT_FILE = Path("/etc/hostward-agent.env")
_PROXY_VARIABLES = ("https_proxy", "http_proxy", "all_proxy", "no_proxy")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")


def install(token_file: Path, name: str | None, environ: Mapping[str, str]) -> None:
    """Start the service with this token, and report what the hub said. An `InputError` means that nothing changed."""
    state = StateDir(DEFAULT_PATH)
    try:
        _require_root()
        if not _PROGRAM.exists():
            raise InputError(f"{_PROGRAM} is missing. Paste the line that this prints: hostward token create")
        token = read_token(token_file, state)
        unit = unit_text(name or environ.get("HOSTWARD_NAME", "").strip() or _name_in_use())
        proxy_for(token.hub.host, environ)  # curl takes proxies that the agent cannot use
        environment = environment_text(environ)
        state.prepare()
    except HostwardError as error:
        raise InputError(str(error)) from None

    wanted = hashlib.sha256(f"{_PROGRAM.resolve()}\n{unit}{environment}".encode(errors="surrogateescape")).hexdigest()
    changed = (_read(_STARTED), _read(_UNIT_FILE), _read(_ENVIRONMENT_FILE)) != (wanted, unit, environment)
    if changed:
        _STARTED.unlink(missing_ok=True)
        write_atomic(_ENVIRONMENT_FILE, environment.encode(errors="surrogateescape"))
        write_atomic(_UNIT_FILE, unit, 0o644)
        selinux.relabel(_UNIT_FILE)
        _systemctl("daemon-reload")
        _systemctl("stop", UNIT)  # first, so that the outcome is the new agent's
    state.path.chmod(0o700)
    state.status_file.unlink(missing_ok=True)
    write_atomic(state.token, token.encode())
    _systemctl("enable", "--now", UNIT)
    write_atomic(_STARTED, wanted)
    print(first_start.wait_for_outcome(UNIT, state.status_file, token.hub.link))


def check_uninstall(force: bool) -> None:
    """Raise what `uninstall` would raise before it changes anything."""
    _require_root()
    _left_behind(StateDir(DEFAULT_PATH), force)


def uninstall(force: bool) -> None:
    """Remove the service, the program and the host's key. Anything that is already gone is skipped."""
    check_uninstall(force)
    state = StateDir(DEFAULT_PATH)
    if _TRIAL_UNIT_FILE.exists():
        _systemctl("stop", _TRIAL_UNIT_FILE.name)
    if _UNIT_FILE.exists():
        _systemctl("stop", UNIT)
    try:
        stays = _left_behind(state, force)  # again, as a task may have begun in between
    except HostwardError:
        for file in filter(Path.exists, (_UNIT_FILE, _TRIAL_UNIT_FILE)):
            _systemctl("start", file.name)
        raise
    for file in filter(Path.exists, (_TRIAL_UNIT_FILE, _UNIT_FILE)):
        _systemctl("disable", file.name)
        file.unlink()
        _systemctl("daemon-reload")
    _ENVIRONMENT_FILE.unlink(missing_ok=True)
    _remove_folder(state.path)
    # The program goes last, so that it is still there to finish a run that was cut off.
    for link in _LINKS:
        if link.is_symlink() and link.readlink() == _PROGRAM:
            try:
                link.unlink()
            except OSError as error:
                stays.append(f"the link {describe(error)}")
    _remove_folder(_HOME)
    print("The agent is removed. To make the hub forget this host: hostward host retire NAME")
    if stays:
        print("These stay on this host:", *stays, sep="\n  ")


def unit_text(name: str | None) -> str:
    """Return the agent's systemd unit. `name` is the host name to ask for at enrolment."""
    if name and not _NAME.fullmatch(name):
        raise InputError(f"{quoted(name)} cannot be a host's name. Use up to 63 letters, digits, dots and hyphens.")
    return f"""\
[Unit]
Description=Hostward agent
After=network.target
StartLimitIntervalSec=0

[Service]
ExecStart={_PROGRAM} agent run --state-dir {DEFAULT_PATH}{f" --name {name}" if name else ""}
EnvironmentFile=-{_ENVIRONMENT_FILE}
Restart=always
RestartSec=2
# Daemons that a task started must outlive the agent, which ends its own steps itself.
KillMode=process

[Install]
WantedBy=multi-user.target
"""


def environment_text(environ: Mapping[str, str]) -> str:
    """Return the host's proxy variables in the format of a systemd EnvironmentFile."""
    lines = []
    for name in (*_PROXY_VARIABLES, *map(str.upper, _PROXY_VARIABLES)):
        if value := " ".join(environ.get(name, "").split()):
            escaped = re.sub(r'[\\"$`]', r"\\\g<0>", value)
            lines.append(f'{name}="{escaped}"\n')
    return "".join(lines)


def _name_in_use() -> str | None:
    found = re.search(r"^ExecStart=.* --name (\S+)$", _read(_UNIT_FILE) or "", re.MULTILINE)
    return found[1] if found else None


def _left_behind(state: StateDir, force: bool) -> list[str]:
    """Return what an uninstall would leave on the host. Without `force`, raise if that includes anything important."""
    try:
        footprint, logins = Record(state.record).footprint(), logins_in(LEDGER)
    except HostwardError as error:
        if not force:
            raise HostwardError(f"{error} To remove the agent all the same, add --force.") from None
        return [f"whatever was installed, which cannot be listed: {error}"]
    if footprint and not force:
        raise HostwardError(
            "This host is installed as a node, and only its agent can clean it. "
            "First take it back with `hostward machine delete`, or add --force to leave the node's files here."
        )
    if logins and not force:
        raise HostwardError(
            f"Hostward keeps SSH accounts here ({', '.join(logins[:5])}{', ...' if logins[5:] else ''}), and with no "
            "agent no one could revoke them. First take them off this host, or add --force to leave them working."
        )
    dhcp = [f"{paths.UNIT}, which goes on serving what it last heard"] if paths.UNIT_FILE.exists() else []
    if dhcp and not force:
        raise HostwardError(
            "This host serves DHCP for a network. First give that another DHCP host, or add --force to leave it on."
        )
    has_enforcer = _UNIT_FILE.with_name(ENFORCER_UNIT).exists()
    blocks = f"{ENFORCER_UNIT}, which blocks all pod traffic from the next reboot on, unless you disable it"
    policy = [blocks] if has_enforcer else []
    return [*footprint, *(f"the SSH account {login}, whose keys go on working" for login in logins), *dhcp, *policy]


def _require_root() -> None:
    if os.geteuid() != 0:
        raise HostwardError("This needs root. Run it again with sudo.")


def _read(path: Path) -> str | None:
    with contextlib.suppress(FileNotFoundError):
        return path.read_text(errors="surrogateescape")
    return None


def _remove_folder(path: Path) -> None:
    """Empty a folder and remove it. If the folder is a mount point or a link to another disk, it is only emptied."""
    entries = list(path.iterdir()) if path.is_dir() else []
    for entry in entries:
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    with contextlib.suppress(OSError):
        path.rmdir()


def _systemctl(*arguments: str) -> None:
    command = ["systemctl", *arguments]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=300)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HostwardError(f"Cannot run systemctl ({describe(error)}). The agent needs systemd.") from None
    if done.returncode:
        raise HostwardError(f"`{' '.join(command)}` failed: {' '.join(done.stderr.split())[:300]}")
