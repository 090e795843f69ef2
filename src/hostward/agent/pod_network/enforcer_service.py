"""Installs, restarts and removes the service that enforces network policies."""

import re
import shutil
import sys
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hostward.agent import owned_files, programs
from hostward.base.files import read_or_empty
from hostward.base.json_text import decode_json
from hostward.wire import network_policy as wire
from hostward.wire.network_policy import FOLDER, RUNTIME_FOLDER, UNIT, Enforcement, Reason, State, Status

UNIT_FILE = Path("/etc/systemd/system") / UNIT
_ENABLED = UNIT_FILE.parent / "multi-user.target.wants" / UNIT
STATUS = RUNTIME_FOLDER / wire.STATUS_FILE
_RESTART_DUE = FOLDER / "restart-due"
"""Exists while `follow_agent` works, so that an agent that is stopped halfway does all of it again."""
_RANGE_IN_UNIT = re.compile(r"^ExecStart=.* -m hostward\.enforcer (\S+)$", re.MULTILINE)


def apply(enforcement: Enforcement) -> State:
    """Install and start the enforcer, and return its state.

    On a host with no pods, the first rules are loaded when this returns, unless the state says otherwise.
    """
    if not programs.find("nft"):
        return State(Status(Reason.TOOL_MISSING, "Its host has no nft. Install the package nftables there."))
    FOLDER.mkdir(mode=0o700, exist_ok=True)
    public_key = _public_key()
    certificate = FOLDER / wire.CERTIFICATE_FILE
    if enforcement.certificate and not owned_files.matches(certificate, enforcement.certificate, 0o600):
        owned_files.write(certificate, enforcement.certificate, 0o600)
    unit = unit_text(sys.executable, enforcement.range)
    if not (owned_files.matches(UNIT_FILE, unit, 0o644) and _ENABLED.exists()):
        # Disabled first and enabled last, so that an agent that is stopped in between does all of this again.
        owned_files.remove(_ENABLED)
        owned_files.write(UNIT_FILE, unit, 0o644)
        programs.run("systemctl", "daemon-reload")
        programs.try_run("systemctl", "restart", UNIT)
        programs.run("systemctl", "enable", "--no-reload", UNIT)
    elif not STATUS.exists():
        programs.try_run("systemctl", "start", UNIT)
    return State(_status(), public_key)


def follow_agent() -> None:
    """Point an existing unit at this agent's Python. This never installs or enables the enforcer.

    An upgrade deletes older builds of the agent, and a node whose enforcer cannot start at boot denies all pod traffic.
    """
    own_range = _RANGE_IN_UNIT.search(read_or_empty(UNIT_FILE))
    if not own_range:
        return
    unit = unit_text(sys.executable, own_range[1])
    if owned_files.matches(UNIT_FILE, unit, 0o644) and not _RESTART_DUE.exists():
        return
    _RESTART_DUE.parent.mkdir(mode=0o700, exist_ok=True)
    _RESTART_DUE.touch()
    owned_files.write(UNIT_FILE, unit, 0o644)
    programs.run("systemctl", "daemon-reload")
    programs.try_run("systemctl", "restart" if _ENABLED.exists() else "try-restart", UNIT)
    _RESTART_DUE.unlink(missing_ok=True)


def has_rules() -> bool:
    """Return whether the enforcer is running and has loaded rules."""
    return STATUS.exists() and (RUNTIME_FOLDER / wire.RULES_FILE).exists()


def remove() -> None:
    """Remove the enforcer's service, rules and key."""
    if not (UNIT_FILE.exists() or FOLDER.exists()):
        return
    if UNIT_FILE.exists():
        programs.run("systemctl", "disable", "--now", "--no-reload", UNIT)
        owned_files.remove(UNIT_FILE)
        programs.run("systemctl", "daemon-reload")
        programs.try_run("systemctl", "reset-failed", UNIT)
    if programs.find("nft"):
        programs.run_with_input("nft", ["-f", "-"], wire.REMOVAL)
    for folder in RUNTIME_FOLDER, FOLDER:
        if folder.exists():
            shutil.rmtree(folder)


def fail_closed_script(folder: Path = FOLDER, runtime_folder: Path = RUNTIME_FOLDER) -> str:
    """Return the shell that loads rules before each start of the enforcer, in case the enforcer cannot start.

    At boot there are no saved rules and no pods, so it loads the rules that deny all pod traffic, which the enforcer
    has left on disk. Later it loads the saved rules. If enforcement is only being switched on, it does nothing.

    The text has no `$`, `%`, quote or backslash, which systemd would interpret. nft reads from a pipe, because SELinux
    does not let it open these files.
    """
    deny_all, saved = folder / wire.DENY_ALL_FILE, runtime_folder / wire.RULES_FILE
    has_pods = f"ls /sys/class/net/{wire.BRIDGE}/brif 2>/dev/null | grep -q ."
    return (
        f"if [ -e {saved} ]; then cat {saved} | nft -f -; "
        f"elif [ -e {deny_all} ] && ! {has_pods}; then "
        f"cat {deny_all} | nft -f - && cp {deny_all} {saved}.new && mv {saved}.new {saved}; fi"
    )


def unit_text(python: str, own_range: str) -> str:
    """Return the enforcer's unit. It names this agent's own Python, so an agent upgrade restarts the enforcer."""
    return f"""\
# Kept by Hostward.
[Unit]
Description=Hostward's network policy enforcer
After=nftables.service
Before=kubelet.service
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStartPre=-/bin/sh -c '{fail_closed_script()}'
ExecStart={python} -I -B -X utf8 -m hostward.enforcer {own_range}
ExecStopPost=/bin/rm -f {STATUS}
Environment=MALLOC_ARENA_MAX=1
RuntimeDirectory={RUNTIME_FOLDER.name}
RuntimeDirectoryMode=0700
RuntimeDirectoryPreserve=yes
CapabilityBoundingSet=CAP_NET_ADMIN
OOMScoreAdjust=-999
WatchdogSec=120
Restart=always
RestartSec=1
# 203 means that the program is missing.
RestartPreventExitStatus=203

[Install]
WantedBy=multi-user.target
"""


def _public_key() -> str:
    """Return the public half of the enforcer's key, which is made if it is missing or damaged."""
    pem, path = serialization.Encoding.PEM, FOLDER / wire.KEY_FILE
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), None)
    except (FileNotFoundError, ValueError):
        key = ec.generate_private_key(ec.SECP256R1())
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        owned_files.write(path, private.decode(), 0o600)
    return key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


def _status() -> Status:
    try:
        return decode_json(read_or_empty(STATUS), type=Status)
    except ValueError:
        return Status(Reason.FAILED, f"The enforcer does not run. On its host, see: journalctl -u {UNIT}")
