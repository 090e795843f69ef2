"""Whether a host's logind gives its kubelet the time that it wants for a graceful shutdown.

A kubelet asks once, at its start. If logind allows too little it writes a drop-in, and if that does not help it takes
no lock: graceful shutdown is off until it is restarted. A limit that comes later caps the lock that it has.
"""

import re
from dataclasses import dataclass
from posixpath import basename

from hostward.api.host_facts import Logind
from hostward.api.hosts import Host
from hostward.api.machines import SHUTDOWN_SECONDS, HostwardMachine
from hostward.hub.runtime import tenancy

DEBOUNCE_SECONDS = 150.0
"""Seconds for which a trouble that may pass must last. It outlasts two of the agent's reports."""

_FOLDER = "/etc/systemd/logind.conf.d"
_KUBELETS = "99-kubelet.conf"
_RELOAD = "systemctl kill -s HUP systemd-logind"


@dataclass(frozen=True)
class ShutdownProblem:
    reason: str
    message: str
    may_pass: bool = False
    """A kubelet that is only starting looks the same."""


def find_problem(host: Host, machine: HostwardMachine | None) -> ShutdownProblem | None:
    logind = host.status.facts.logind
    if logind is None or machine is None or machine.deleting or not tenancy.has_claimed(machine, host):
        return None
    noted = machine.metadata.annotations.get(SHUTDOWN_SECONDS, "")
    # What bootstrap data asks of its kubelet shows only in the drop-in that the kubelet writes.
    written = next((file.seconds for file in logind.files if file.path == f"{_FOLDER}/{_KUBELETS}"), 0)
    if not machine.spec.bootstrap and re.fullmatch("[0-9]{1,9}", noted):
        return _judge(logind, int(noted), asked_for_sure=True)
    return _judge(logind, written, asked_for_sure=False) if machine.spec.provider_id else None


def _judge(logind: Logind, wanted: int, *, asked_for_sure: bool) -> ShutdownProblem | None:
    if not wanted:
        return None
    off, restart = f"Graceful shutdown is off: the kubelet wants {wanted}s", "restart the kubelet"
    if logind.missing:
        advice = f"Install or unmask them, and {restart}."
        return ShutdownProblem("NoLogind", f"{off}, and the host has no systemd-logind or no D-Bus. {advice}")
    # k3s and RKE2 hold the lock under this name too.
    locked, allowed, last = "kubelet" in logind.delayed_by, logind.max_delay_seconds, logind.files[-1:]
    capped = f"Graceful shutdown is capped: the kubelet wants {wanted}s"
    reason, opening = ("Capped", capped) if locked else ("Off", off)
    then = f"run `{_RELOAD}`" + ("" if locked else f", and {restart}")
    setting = f"InhibitDelayMaxSec={wanted} under [Login]"
    if last and last[0].seconds < wanted and _beats_kubelets(last[0].path):
        path, seconds = last[0].path, last[0].seconds
        own = f"{_FOLDER}/{basename(path)}"
        if allowed >= wanted and locked:
            opening = f"Graceful shutdown will be capped or off once logind reloads: the kubelet wants {wanted}s"
        advice = f"Set {setting} in {'that file' if own == path else own}, {then}."
        return ShutdownProblem(reason, f"{opening}, and {path} limits logind to {seconds}s. {advice}")
    if allowed < wanted and last and last[0].seconds >= wanted:
        message = f"{opening}, and logind still allows {allowed}s. To have it read {last[0].path}, {then}."
        return ShutdownProblem(reason, message, may_pass=True)
    if allowed < wanted:
        source = f"by {last[0].path}" if last else "by default"
        advice = f"Set {setting} in {_FOLDER}/{_KUBELETS}, {then}."
        return ShutdownProblem(reason, f"{opening}, and logind allows {allowed}s {source}. {advice}", may_pass=True)
    if asked_for_sure and not locked:
        advice = "Restart the kubelet. If that does not help, look for `shutdown manager` in its log."
        return ShutdownProblem("Off", f"{off}, which logind allows, but it holds no lock. {advice}", may_pass=True)
    return None


def _beats_kubelets(path: str) -> bool:
    return ".conf.d/" in path and basename(path) > _KUBELETS


class Debouncer:
    """Holds back a trouble that may pass until it has lasted. A new leader only starts the wait again."""

    def __init__(self) -> None:
        self._since: dict[str, float] = {}

    def wait(self, name: str, doubted: bool, now: float) -> float | None:
        """The seconds that are left, or None if nothing is in doubt."""
        if not doubted:
            self._since.pop(name, None)
            return None
        return max(0.0, self._since.setdefault(name, now) + DEBOUNCE_SECONDS - now)
