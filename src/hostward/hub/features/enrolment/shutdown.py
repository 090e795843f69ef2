"""Checks whether a host's logind gives its kubelet the time that it wants for a graceful shutdown.

A kubelet asks once, at its start. If logind allows too little, the kubelet writes a drop-in file. If that does not help
it takes no lock, and graceful shutdown is off until the kubelet is restarted. A limit that comes later caps the lock
that the kubelet has.
"""

import re
from dataclasses import dataclass
from posixpath import basename

from hostward.api.host_facts import Logind
from hostward.api.host_reasons import HostReason
from hostward.api.hosts import Host
from hostward.api.machines import SHUTDOWN_SECONDS, HostwardMachine
from hostward.hub.runtime import tenancy

DEBOUNCE_SECONDS = 150.0
"""Seconds that a problem which may pass must last before it shows. It outlasts two of the agent's reports."""

_FOLDER = "/etc/systemd/logind.conf.d"
_KUBELET_DROP_IN = "99-kubelet.conf"
_RELOAD = "systemctl kill -s HUP systemd-logind"


@dataclass(frozen=True)
class ShutdownProblem:
    """Why a node's graceful shutdown is off or capped."""

    reason: HostReason
    message: str
    may_pass: bool = False
    """Whether a kubelet that is only starting would look the same."""


def find_problem(host: Host, machine: HostwardMachine | None) -> ShutdownProblem | None:
    """Give the problem with the graceful shutdown of the host's node, if it has one."""
    logind = host.status.facts.logind
    if logind is None or machine is None or machine.deleting or not tenancy.has_claimed(machine, host):
        return None
    configured = machine.metadata.annotations.get(SHUTDOWN_SECONDS, "")
    # What bootstrap data asks of its kubelet shows only in the drop-in that the kubelet writes.
    written = next((file.seconds for file in logind.files if file.path == f"{_FOLDER}/{_KUBELET_DROP_IN}"), 0)
    if not machine.spec.bootstrap and re.fullmatch("[0-9]{1,9}", configured):
        return _compare_limits(logind, int(configured), is_certain=True)
    return _compare_limits(logind, written, is_certain=False) if machine.spec.provider_id else None


def _compare_limits(logind: Logind, wanted: int, *, is_certain: bool) -> ShutdownProblem | None:
    """Compare logind's limit with the seconds wanted. `is_certain` says that the hub set those itself."""
    if not wanted:
        return None
    off = f"Graceful shutdown is off: the kubelet wants {wanted}s"
    restart = "restart the kubelet"
    if logind.missing:
        advice = f"Install or unmask them, and {restart}."
        return ShutdownProblem(HostReason.NO_LOGIND, f"{off}, and the host has no systemd-logind or no D-Bus. {advice}")
    # k3s and RKE2 hold the lock under this name too.
    locked = "kubelet" in logind.delayed_by
    allowed = logind.max_delay_seconds
    last = logind.files[-1] if logind.files else None
    capped = f"Graceful shutdown is capped: the kubelet wants {wanted}s"
    reason, opening = (HostReason.SHUTDOWN_CAPPED, capped) if locked else (HostReason.SHUTDOWN_OFF, off)
    then = f"run `{_RELOAD}`" + ("" if locked else f", and {restart}")
    setting = f"InhibitDelayMaxSec={wanted} under [Login]"
    if last and last.seconds < wanted and _overrides_kubelet_drop_in(last.path):
        path, seconds = last.path, last.seconds
        own = f"{_FOLDER}/{basename(path)}"
        if allowed >= wanted and locked:
            opening = f"Graceful shutdown will be capped or off once logind reloads: the kubelet wants {wanted}s"
        advice = f"Set {setting} in {'that file' if own == path else own}, {then}."
        return ShutdownProblem(reason, f"{opening}, and {path} limits logind to {seconds}s. {advice}")
    if allowed < wanted and last and last.seconds >= wanted:
        message = f"{opening}, and logind still allows {allowed}s. To have it read {last.path}, {then}."
        return ShutdownProblem(reason, message, may_pass=True)
    if allowed < wanted:
        source = f"by {last.path}" if last else "by default"
        advice = f"Set {setting} in {_FOLDER}/{_KUBELET_DROP_IN}, {then}."
        return ShutdownProblem(reason, f"{opening}, and logind allows {allowed}s {source}. {advice}", may_pass=True)
    if is_certain and not locked:
        advice = "Restart the kubelet. If that does not help, look for `shutdown manager` in its log."
        return ShutdownProblem(
            HostReason.SHUTDOWN_OFF, f"{off}, which logind allows, but it holds no lock. {advice}", may_pass=True
        )
    return None


def _overrides_kubelet_drop_in(path: str) -> bool:
    return ".conf.d/" in path and basename(path) > _KUBELET_DROP_IN


class Debouncer:
    """Hides a problem that may pass until it has lasted. A new leader only starts the wait again."""

    def __init__(self) -> None:
        self._since: dict[str, float] = {}

    def wait(self, name: str, in_doubt: bool, now: float) -> float | None:
        """Give the seconds that a host's problem must still last, or None if nothing is in doubt."""
        if not in_doubt:
            self._since.pop(name, None)
            return None
        return max(0.0, self._since.setdefault(name, now) + DEBOUNCE_SECONDS - now)
