"""Decides a host's phase and conditions from the Host, its machine, its pool and its clean-up task."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from hostward.api.holds import HoldReason, hold_of
from hostward.api.host_reasons import HostReason
from hostward.api.hosts import UNINSTALL_ASKED, UNINSTALL_WANTED, Host, HostPhase
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.meta import Condition, ready_message
from hostward.api.pools import HostPool
from hostward.api.tasks import HostTask
from hostward.base.clock import describe_skew
from hostward.base.text import first_few
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.status import condition

CLONE_WARNING = timedelta(minutes=15)
"""How long a refused copy is shown. It outlasts the copy's longest wait between two attempts."""

_PLACEHOLDER = re.compile(
    r"[-0f]*|.*o\.?e\.?m\.?|default string|none|n/a|unknown|not \w+|system serial number|0?123456789"
)


@dataclass(frozen=True)
class PhaseDecision:
    """A host's phase, with the reason and message for its Ready condition."""

    phase: HostPhase
    reason: HostReason | str
    """A restore's hold has reasons of its own."""
    message: str
    ready: bool = True
    """Whether the host is Ready in this phase, if it is also online and its clock is right."""


def decide_phase(
    host: Host, machine: HostwardMachine | None, clean_up: HostTask | None, pool: HostPool | None = None
) -> PhaseDecision:
    """Decide a host's phase. A restore's hold quarantines it, unless the host merely has not connected since."""
    decision = _phase_without_hold(host, machine, clean_up, pool)
    hold = hold_of(host)
    if hold is None or not host.trusted:
        return decision
    phase = decision.phase if hold.reason == HoldReason.UNHEARD else HostPhase.QUARANTINED
    return PhaseDecision(phase, hold.reason, hold.message, ready=False)


def _phase_without_hold(
    host: Host, machine: HostwardMachine | None, clean_up: HostTask | None, pool: HostPool | None
) -> PhaseDecision:
    """Decide the phase as if there were no hold. The first rule that applies decides."""
    name, spec = host.name, host.spec
    holder = _describe_holder(host)
    if not host.trusted:
        phase = HostPhase.QUARANTINED if spec.dirty else HostPhase.PENDING
        if spec.revoked:
            message = f"Its {host.credential} is revoked. To remove it: hostward host retire {name}"
            return PhaseDecision(phase, HostReason.REVOKED, message, ready=False)
        return PhaseDecision(phase, HostReason.NOT_APPROVED, f"It waits for: hostward host approve {name}", ready=False)
    if spec.retiring:
        message = f"Its retirement was begun, and its install is stopped. To finish it: hostward host retire {name}"
        return PhaseDecision(HostPhase.QUARANTINED, HostReason.RETIRING, message, ready=False)
    if tenancy.is_orphaned(host, machine) or tenancy.has_lost_its_pool(host, pool):
        message = (
            f"It is held by {holder}, which does not exist. Restore that, or: hostward host release {name} --clean"
        )
        return PhaseDecision(HostPhase.QUARANTINED, HostReason.CLAIM_ORPHANED, message, ready=False)
    if host.southbound and spec.dirty and not spec.pool:
        return PhaseDecision(HostPhase.QUARANTINED, HostReason.UNCHECKED, _unchecked_message(host), ready=False)
    if host.southbound and machine and tenancy.is_releasing_host(machine):
        return PhaseDecision(
            HostPhase.CLEANING, HostReason.CLEANING, "Its agent is told to uninstall when it next calls.", ready=False
        )
    if tenancy.needs_cleaning(host, machine):
        if clean_up and clean_up.failed:
            message = f"{ready_message(clean_up.status.conditions)}\nAfter mending that: hostward host retry {name}"
            return PhaseDecision(HostPhase.QUARANTINED, HostReason.CLEAN_UP_FAILED, message, ready=False)
        if not host.status.link:
            return PhaseDecision(
                HostPhase.QUARANTINED,
                HostReason.UNREACHABLE,
                "It is offline, and will be cleaned on return.",
                ready=False,
            )
        return PhaseDecision(HostPhase.CLEANING, HostReason.CLEANING, "It is being cleaned.", ready=False)
    if machine and machine.status.phase is MachinePhase.DRAINING:
        return PhaseDecision(
            HostPhase.RUNNING, HostReason.DRAINING, f"Its node is being drained, because {holder} was deleted."
        )
    if machine and machine.deleting and machine.status.phase is MachinePhase.RUNNING:
        return PhaseDecision(HostPhase.RUNNING, HostReason.RUNNING, f"It runs {holder}, whose deletion has not begun.")
    if machine and machine.deleting:
        return PhaseDecision(HostPhase.CLEANING, HostReason.RELEASING, f"It waits for {holder} to go.", ready=False)
    if tenancy.is_left_over(host):
        message = f"An earlier install is still on it. To remove that: hostward host release {name} --clean"
        if spec.owner_unknown and not host.status.footprint_claim_id:
            message = f"It may have another team's data. To have it examined: hostward host release {name} --clean"
        return PhaseDecision(HostPhase.QUARANTINED, HostReason.LEFT_OVER, message, ready=False)
    if machine and machine.spec.provider_id:
        return PhaseDecision(HostPhase.RUNNING, HostReason.RUNNING, f"It runs {holder}.")
    if machine and machine.status.phase is MachinePhase.FAILED:
        return PhaseDecision(
            HostPhase.INSTALLING, HostReason.INSTALL_FAILED, ready_message(machine.status.conditions), ready=False
        )
    if machine and machine.status.phase is MachinePhase.INSTALLING:
        return PhaseDecision(HostPhase.INSTALLING, HostReason.INSTALLING, f"It is being installed for {holder}.")
    if spec.pool:
        return PhaseDecision(HostPhase.CLAIMED, HostReason.CLAIMED, f"It is held by {holder}.")
    if host.is_kept:
        return _phase_with_findings(host)
    if host.needs_examination and host.status.link:
        return PhaseDecision(
            HostPhase.CLEANING, HostReason.CLEANING, "It is examined before a team may take it.", ready=False
        )
    return PhaseDecision(HostPhase.AVAILABLE, HostReason.AVAILABLE, "It is free to be taken.")


def _describe_holder(host: Host) -> str:
    if host.spec.machine:
        return f"machine {host.spec.machine.key}"
    return f"pool {host.spec.pool.key}" if host.spec.pool else ""


def _phase_with_findings(host: Host) -> PhaseDecision:
    """Quarantine a free host that has a node, data or accounts on it, and say what can be done."""
    findings, team = host.findings, host.kept_for
    kinds = (
        ("a node", findings.node, 0),
        ("data", findings.volumes, findings.more_volumes),
        ("accounts", findings.accounts, 0),
        ("container images", findings.images, 0),
    )
    parts = [f"{noun} ({first_few(found, 8, unnamed=more)})" for noun, found, more in kinds if found]
    has = f"It has {' and '.join(parts)}" if parts else "It had a node, whose volumes may be on it"
    lines = [f"{has}, so it is kept for the team {team}." if team else f"{has}, so no team may take it."]
    if findings.node:
        lines.append("The team whose cluster has the node can adopt it: hostward machine adopt")
    if findings.accounts:
        lines.append(f"Remove the accounts on the host, and then run: hostward host release {host.name} --clean")
    if findings.images:
        lines.append("A wipe removes images only from a running containerd. Otherwise, remove private images by hand.")
    if findings.node or findings.volumes or findings.images or not findings.accounts:
        lines.append(f"To delete {'the node and its' if findings.node else 'the'} data: hostward host wipe {host.name}")
    lines.append(f"To pass the host on as it is: hostward host release {host.name}")
    message = "\n".join(lines)
    if findings.node:
        return PhaseDecision(HostPhase.QUARANTINED, HostReason.NODE_FOUND, message, ready=False)
    return PhaseDecision(
        HostPhase.QUARANTINED,
        HostReason.ACCOUNTS_FOUND if findings.accounts else HostReason.DATA_FOUND,
        message,
        ready=False,
    )


def _unchecked_message(host: Host) -> str:
    release = f"hostward host release {host.name}"
    if host.metadata.annotations.get(UNINSTALL_WANTED) == host.spec.claim_id:
        return f"Its agent is told to uninstall when it next calls. Then look at the host, and run: {release}"
    if host.metadata.annotations.get(UNINSTALL_ASKED) != host.spec.claim_id:
        return f"The uninstall was never run, so files and keys may be on it. To run it: {release} --clean"
    return (
        "Its agent does not say whether the uninstall worked. Look at the host for a kubelet, keys and the data of "
        f"volumes, and then run: {release}\n"
        "To have the uninstall run once more, add --clean."
    )


def conditions(host: Host, decision: PhaseDecision, duplicate: str, now: datetime) -> Iterator[Condition]:
    """Give the conditions Ready and Connected, and the warnings. `duplicate` names a host with the same hardware."""
    status, online = host.status, host.status.link is not None
    clock = f"Its clock is {describe_skew(status.clock_skew_seconds)} the hub's. Installs wait until it is set."
    if decision.ready and not online:
        yield condition("Ready", False, HostReason.OFFLINE, "Its agent is not connected.")
    elif decision.ready and status.clock_skew_seconds:
        yield condition("Ready", False, HostReason.CLOCK_SKEW, clock)
    else:
        yield condition("Ready", decision.ready, decision.reason, decision.message)
    yield condition("Connected", online, HostReason.CONNECTED if online else HostReason.OFFLINE)
    yield _warning(HostReason.CLOCK_SKEW, clock if status.clock_skew_seconds else "")
    cloned = ""
    if status.clone and now < status.clone.seen_at + CLONE_WARNING:
        cloned = f"A copy of its key, at {status.clone.address}, was refused. Enrol that anew."
    yield _warning(HostReason.CLONED, cloned)
    shared = (
        f"{host.name} and {duplicate} report the same UUID, serial number or machine id. They are kept apart by key."
    )
    yield _warning(HostReason.DUPLICATE_HARDWARE, shared if duplicate else "")
    damaged = status.facts.damaged_files
    damage = f"Its agent could not read {first_few(damaged, 3)}. Check the host's disk, and then remove those files."
    yield _warning(HostReason.FILES_DAMAGED, damage if damaged else "")


def hardware_ids(host: Host) -> list[str]:
    """Give the host's UUID, serial number and machine id, without those that are a vendor's placeholder."""
    facts = host.status.facts
    ids = {"uuid": facts.smbios.uuid, "serial": facts.smbios.serial, "machine-id": facts.machine_id}
    return [f"{kind}={value.lower()}" for kind, value in ids.items() if not _PLACEHOLDER.fullmatch(value.lower())]


def _warning(reason: HostReason, message: str) -> Condition:
    """Make a warning condition, which is True if there is a message. Its type is the same word as its reason."""
    return condition(reason, bool(message), reason if message else HostReason.NOT_SEEN, message)
