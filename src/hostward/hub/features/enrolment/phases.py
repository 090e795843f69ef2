"""A host's phase and conditions, worked out from facts that are stored elsewhere."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from hostward.api.holds import HoldReason, hold_of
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
    phase: HostPhase
    reason: str
    message: str
    well: bool = True


def decide_phase(
    host: Host, machine: HostwardMachine | None, clean_up: HostTask | None, pool: HostPool | None = None
) -> PhaseDecision:
    """A host that is merely not heard of since a restore keeps its phase."""
    where, hold = _standing(host, machine, clean_up, pool), hold_of(host)
    if hold is None or not host.trusted:
        return where
    phase = where.phase if hold.reason == HoldReason.UNHEARD else HostPhase.QUARANTINED
    return PhaseDecision(phase, hold.reason, hold.message, False)


def _standing(
    host: Host, machine: HostwardMachine | None, clean_up: HostTask | None, pool: HostPool | None
) -> PhaseDecision:
    """The first row that fits gives the phase."""
    name, spec = host.name, host.spec
    holder = f"machine {spec.machine.key}" if spec.machine else f"pool {spec.pool.key}" if spec.pool else ""
    if not host.trusted:
        phase = HostPhase.QUARANTINED if spec.dirty else HostPhase.PENDING
        if spec.revoked:
            message = f"Its {host.credential} is revoked. To remove it: hostward host retire {name}"
            return PhaseDecision(phase, "Revoked", message, False)
        return PhaseDecision(phase, "NotApproved", f"It waits for: hostward host approve {name}", False)
    if spec.retiring:
        message = f"Its retirement was begun, and its install is stopped. To finish it: hostward host retire {name}"
        return PhaseDecision(HostPhase.QUARANTINED, "Retiring", message, False)
    if tenancy.is_orphaned(host, machine) or tenancy.has_lost_its_pool(host, pool):
        message = (
            f"It is held by {holder}, which does not exist. Restore that, or: hostward host release {name} --clean"
        )
        return PhaseDecision(HostPhase.QUARANTINED, "ClaimOrphaned", message, False)
    if host.southbound and spec.dirty and not spec.pool:
        return PhaseDecision(HostPhase.QUARANTINED, "Unchecked", _unchecked(host), False)
    if host.southbound and machine and tenancy.is_releasing_host(machine):
        return PhaseDecision(
            HostPhase.CLEANING, "Cleaning", "Its agent is told to uninstall when it next calls.", False
        )
    if tenancy.needs_cleaning(host, machine):
        if clean_up and clean_up.failed:
            message = f"{ready_message(clean_up.status.conditions)}\nAfter mending that: hostward host retry {name}"
            return PhaseDecision(HostPhase.QUARANTINED, "CleanUpFailed", message, False)
        if not host.status.link:
            return PhaseDecision(
                HostPhase.QUARANTINED, "Unreachable", "It is offline, and will be cleaned on return.", False
            )
        return PhaseDecision(HostPhase.CLEANING, "Cleaning", "It is being cleaned.", False)
    if machine and machine.status.phase is MachinePhase.DRAINING:
        return PhaseDecision(HostPhase.RUNNING, "Draining", f"Its node is being drained, because {holder} was deleted.")
    if machine and machine.deleting and machine.status.phase is MachinePhase.RUNNING:
        return PhaseDecision(HostPhase.RUNNING, "Running", f"It runs {holder}, whose deletion has not begun.")
    if machine and machine.deleting:
        return PhaseDecision(HostPhase.CLEANING, "Releasing", f"It waits for {holder} to go.", False)
    if tenancy.is_left_over(host):
        message = f"An earlier install is still on it. To remove that: hostward host release {name} --clean"
        if spec.owner_unknown and not host.status.footprint_claim_id:
            message = f"It may have another team's data. To have it examined: hostward host release {name} --clean"
        return PhaseDecision(HostPhase.QUARANTINED, "LeftOver", message, False)
    if machine and machine.spec.provider_id:
        return PhaseDecision(HostPhase.RUNNING, "Running", f"It runs {holder}.")
    if machine and machine.status.phase is MachinePhase.FAILED:
        return PhaseDecision(HostPhase.INSTALLING, "InstallFailed", ready_message(machine.status.conditions), False)
    if machine and machine.status.phase is MachinePhase.INSTALLING:
        return PhaseDecision(HostPhase.INSTALLING, "Installing", f"It is being installed for {holder}.")
    if spec.pool:
        return PhaseDecision(HostPhase.CLAIMED, "Claimed", f"It is held by {holder}.")
    if host.is_kept:
        return _kept(host)
    if host.needs_examination and host.status.link:
        return PhaseDecision(HostPhase.CLEANING, "Cleaning", "It is examined before a team may take it.", False)
    return PhaseDecision(HostPhase.AVAILABLE, "Available", "It is free to be taken.")


def _kept(host: Host) -> PhaseDecision:
    findings, team = host.findings, host.kept_for
    sorts = (
        ("a node", findings.node, 0),
        ("data", findings.volumes, findings.more_volumes),
        ("accounts", findings.accounts, 0),
    )
    parts = [f"{noun} ({first_few(found, 8, unnamed=more)})" for noun, found, more in sorts if found]
    has = f"It has {' and '.join(parts)}" if parts else "It had a node, whose volumes may be on it"
    lines = [f"{has}, so it is kept for the team {team}." if team else f"{has}, so no team may take it."]
    if findings.node:
        lines.append("The team whose cluster has the node can adopt it: hostward machine adopt")
    if findings.accounts:
        lines.append(f"Remove the accounts on the host, and then run: hostward host release {host.name} --clean")
    if findings.node or not findings.accounts or findings.volumes:
        lines.append(f"To delete {'the node and its' if findings.node else 'the'} data: hostward host wipe {host.name}")
    lines.append(f"To pass the host on as it is: hostward host release {host.name}")
    message = "\n".join(lines)
    if findings.node:
        return PhaseDecision(HostPhase.QUARANTINED, "NodeFound", message, False)
    return PhaseDecision(HostPhase.QUARANTINED, "AccountsFound" if findings.accounts else "DataFound", message, False)


def _unchecked(host: Host) -> str:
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


def conditions(host: Host, where: PhaseDecision, twin: str, now: datetime) -> Iterator[Condition]:
    status, online = host.status, host.status.link is not None
    clock = f"Its clock is {describe_skew(status.clock_skew_seconds)} the hub's. Installs wait until it is set."
    if where.well and not online:
        yield condition("Ready", False, "Offline", "Its agent is not connected.")
    elif where.well and status.clock_skew_seconds:
        yield condition("Ready", False, "ClockSkew", clock)
    else:
        yield condition("Ready", where.well, where.reason, where.message)
    yield condition("Connected", online, "Connected" if online else "Offline")
    yield _warning("ClockSkew", clock if status.clock_skew_seconds else "")
    copy = status.clone if status.clone and now < status.clone.seen_at + CLONE_WARNING else None
    yield _warning("Cloned", f"A copy of its key, at {copy.address}, was refused. Enrol that anew." if copy else "")
    shared = f"{host.name} and {twin} report the same UUID, serial number or machine id. They are kept apart by key."
    yield _warning("DuplicateHardware", shared if twin else "")
    damaged = status.facts.damaged_files
    damage = f"Its agent could not read {first_few(damaged, 3)}. Check the host's disk, and then remove those files."
    yield _warning("FilesDamaged", damage if damaged else "")


def hardware_ids(host: Host) -> list[str]:
    facts = host.status.facts
    ids = {"uuid": facts.smbios.uuid, "serial": facts.smbios.serial, "machine-id": facts.machine_id}
    return [f"{kind}={value.lower()}" for kind, value in ids.items() if not _PLACEHOLDER.fullmatch(value.lower())]


def _warning(type_: str, message: str) -> Condition:
    return condition(type_, bool(message), type_ if message else "NotSeen", message)
