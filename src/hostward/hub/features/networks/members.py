"""What a pool's hub tells the broker of its hosts, and writes on them in return. Pure."""

import fnmatch
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from hostward.api.host_facts import Nic
from hostward.api.hosts import Host, HostPhase
from hostward.api.names import DECLARED_MAC
from hostward.wire.broker import Member, NicChoice, Refused, Standing
from hostward.wire.patterns import INTERFACE, MAC


@dataclass
class Changes:
    members: list[Member] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    refused: list[Refused] = field(default_factory=list)


def nics_of(host: Host) -> list[Nic]:
    """Those that could have an address, best first. A host's own words must look like a MAC and a name."""
    declared = [Nic(mac=host.metadata.annotations.get(DECLARED_MAC, "").strip())] if host.southbound else []
    nics = [
        replace(nic, mac=nic.mac.lower(), name=nic.name if re.fullmatch(INTERFACE, nic.name) else "")
        for nic in (*host.status.facts.nics, *declared)
    ]
    usable = (
        nic for nic in nics if re.fullmatch(MAC, nic.mac) and nic.mac.strip("0:") and not int(nic.mac[:2], 16) & 1
    )
    return sorted(usable, key=lambda nic: (not nic.default_route, not nic.addresses))


def choose_mac(host: Host, wanted: NicChoice, current: str = "") -> str | Refused:
    """The one that it has stays while it matches: a lease may well move the default route."""
    nics = nics_of(host)
    macs = [
        nic.mac
        for nic in nics
        if nic.mac.startswith(wanted.mac_prefix.lower())
        and (host.southbound or fnmatch.fnmatchcase(nic.name, wanted.interface or "*"))
    ]
    if not macs:
        declare = f"Its agent reports no NICs. Give it the annotation {DECLARED_MAC}."
        return Refused(host.name, "NoNic", declare if host.southbound else "None of its NICs matches the binding.")
    mac = current if current in macs else macs[0]
    twins = [nic.name for nic in nics if nic.mac == mac]
    if apart := sorted(set(twins) - _joined_to(twins[0], host.status.facts.nics)):
        message = f"{twins[0]} and {apart[0]} both have the MAC {mac}, and are not parts of one bond, bridge or VLAN."
        return Refused(host.name, "MacConflict", message)
    return mac


def _joined_to(name: str, nics: Collection[Nic]) -> set[str]:
    joined, size = {name}, 0
    while len(joined) > size:
        size = len(joined)
        for nic in nics:
            if not joined.isdisjoint((nic.name, *nic.lower)):
                joined.update((nic.name, *nic.lower))
    return joined


def standing_of(host: Host, bound: bool) -> Standing | None:
    """Of a host that the pool holds, or gave back dirty. None: it is to have no address."""
    if host.spec.pool is None or host.status.phase is HostPhase.QUARANTINED:
        return Standing.QUARANTINED
    return Standing.BOUND if bound else Standing.DETACHED if host.spec.machine else None


def changes_for(
    hosts: Iterable[Host],
    known: Mapping[str, Member],
    nic: NicChoice | None,
    had: Callable[[Host], str],
    exists: Callable[[str], bool],
) -> Changes:
    """`nic` is None if the pool is not to be bound. `had` gives the address that a host is known to have had.

    A host that the store lacks, as after `host retire` or during a restore, was never seen clean and keeps its address.
    """
    changes, others = Changes(), dict(known)
    for host in hosts:
        standing, old = standing_of(host, nic is not None), others.pop(host.name, None)
        if standing is None:
            changes.gone += [host.name] if old else []
            continue
        mac = choose_mac(host, nic, old.mac if old else "") if nic and (standing is Standing.BOUND or not old) else None
        if old:  # whatever has become of its NIC, the address is still its own
            new = replace(old, standing=standing, mac=mac if isinstance(mac, str) else old.mac)
            changes.members += [new] if new != old else []
        elif isinstance(mac, str) and (standing is Standing.BOUND or had(host)):
            changes.members.append(Member(host.name, mac, standing, had(host)))
        elif isinstance(mac, Refused) and standing is Standing.BOUND:
            changes.refused.append(mac)
    for name, old in others.items():
        if exists(name):
            changes.gone.append(name)
        elif old.standing is Standing.BOUND:
            changes.members.append(replace(old, standing=Standing.QUARANTINED))
    return changes
