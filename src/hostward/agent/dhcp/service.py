"""Starts, restarts and removes the systemd unit that runs dnsmasq."""

import contextlib

from hostward.agent import owned_files, programs, units
from hostward.agent.dhcp import config
from hostward.agent.dhcp.paths import CONFIG, RUNNING, UNIT, UNIT_FILE
from hostward.base.errors import HostwardError
from hostward.wire.dhcp import Document, State


def apply(document: Document, interfaces: dict[str, list[str]]) -> State:
    """Make dnsmasq serve the document's networks, and return the state to report."""
    if text := config.text_of(document.networks, interfaces):
        _run(text)
    elif not document.networks:
        remove()
    elif RUNNING.exists() and not _relays_only(RUNNING.read_text(errors="replace")):
        remove()  # the host should only relay now, so dnsmasq must stop answering even though it cannot relay
    problems = {each.network: config.problem_with(each, interfaces) for each in document.networks}
    own = {each.network: config.own_address(each, interfaces) for each in document.networks}
    return State({network: problem for network, problem in problems.items() if problem}, own)


def remove() -> None:
    units.remove(UNIT)
    owned_files.remove(CONFIG)


def _relays_only(text: str) -> bool:
    return "dhcp-range=" not in text


def _run(text: str) -> None:
    if not (program := programs.find("dnsmasq")):
        raise HostwardError("The host has no dnsmasq. Install dnsmasq-base on Debian or Ubuntu, and dnsmasq elsewhere.")
    if not owned_files.matches(CONFIG, text, 0o644):
        if (checked := programs.try_run("dnsmasq", "--test", "--conf-file=-", given=text)).returncode:
            raise HostwardError(f"dnsmasq does not accept its configuration: {programs.error_text(checked)}")
        owned_files.write(CONFIG, text, 0o644)
    is_new = not owned_files.matches(UNIT_FILE, unit := _unit(program), 0o644)
    if is_new:
        owned_files.write(UNIT_FILE, unit, 0o644)
    if is_new or not (UNIT_FILE.parent / "multi-user.target.wants" / UNIT).exists():
        programs.run("systemctl", "enable", UNIT)  # which also has systemd read the file
    with contextlib.suppress(OSError):
        is_current = not is_new and RUNNING.read_text() == text
        if is_current and not programs.try_run("systemctl", "is-active", UNIT).returncode:
            return
    if programs.try_run("systemctl", "restart", UNIT).returncode:
        journal = programs.try_run("journalctl", f"--unit={UNIT}", "--output=cat", "--lines=20").stdout.splitlines()
        cause = next((line for line in reversed(journal) if line.startswith("dnsmasq:")), f"See: journalctl -u {UNIT}")
        raise HostwardError(f"dnsmasq does not start. {cause}")


def _unit(program: str) -> str:
    """Return the unit. dnsmasq neither reads nor writes in its folder in /run, which SELinux would not allow it."""
    return f"""\
# Kept by Hostward.
[Unit]
Description=DHCP for Hostward's networks
After=network.target
StartLimitIntervalSec=0

[Service]
Type=forking
RuntimeDirectory={RUNNING.parent.name}
ExecStartPre=/bin/cp {CONFIG} {RUNNING}
ExecStart={program} --conf-file={CONFIG} --pid-file=
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
"""
