"""Works out what a pool's hub must tell the broker about its hosts. This module does no I/O."""

import fnmatch
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from hostward.api.host_facts import Nic
from hostward.api.hosts import Host, HostPhase
from hostward.api.names import DECLARED_MAC
from hostward.api.network_reasons import NetworkReason
from hostward.wire.broker import Member, NicChoice, Refused, Standing
from hostward.wire.patterns import INTERFACE, MAC


@dataclass
class Changes:
    """How a pool's hosts differ from the broker's list of its members."""

    members: list[Member] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    refused: list[Refused] = field(default_factory=list)


def nics_of(host: Host) -> list[Nic]:
    """Give the NICs that could have an address, best first. What a host reports must look like a MAC and a name."""
    declared = [Nic(mac=host.metadata.annotations.get(DECLARED_MAC, "").strip())] if host.southbound else []
    nics = [
        replace(nic, mac=nic.mac.lower(), name=nic.name if re.fullmatch(INTERFACE, nic.name) else "")
        for nic in (*host.status.facts.nics, *declared)
    ]
    usable = (nic for nic in nics if _is_unicast_mac(nic.mac))
    return sorted(usable, key=lambda nic: (not nic.default_route, not nic.addresses))


def _is_unicast_mac(mac: str) -> bool:
    if not re.fullmatch(MAC, mac) or mac == "00:00:00:00:00:00":
        return False
    return not int(mac[:2], 16) & 1


def choose_mac(host: Host, wanted: NicChoice, current: str = "") -> str | Refused:
    """Choose the MAC that gets the address.

    The current MAC stays while it matches, since a lease may move the default route.
    """
    nics = nics_of(host)
    macs = [
        nic.mac
        for nic in nics
        if nic.mac.startswith(wanted.mac_prefix.lower())
        and (host.southbound or fnmatch.fnmatchcase(nic.name, wanted.interface or "*"))
    ]
    if not macs:
        declare = f"Its agent reports no NICs. Give it the annotation {DECLARED_MAC}."
        return Refused(
            host.name, NetworkReason.NO_NIC, declare if host.southbound else "None of its NICs matches the binding."
        )
    mac = current if current in macs else macs[0]
    with_this_mac = [nic.name for nic in nics if nic.mac == mac]
    if apart := sorted(set(with_this_mac) - _linked_nics(with_this_mac[0], host.status.facts.nics)):
        message = (
            f"{with_this_mac[0]} and {apart[0]} both have the MAC {mac}, and are not parts of one bond, bridge or VLAN."
        )
        return Refused(host.name, NetworkReason.MAC_CONFLICT, message)
    return mac


def _linked_nics(name: str, nics: Collection[Nic]) -> set[str]:
    """Give the names of the NICs that are in one bond, bridge or VLAN with this NIC."""
    joined, size = {name}, 0
    while len(joined) > size:
        size = len(joined)
        for nic in nics:
            if not joined.isdisjoint((nic.name, *nic.lower)):
                joined.update((nic.name, *nic.lower))
    return joined


def desired_standing(host: Host, bound: bool) -> Standing | None:
    """Decide the state of the lease of a host that the pool has, or returned unclean. None means no lease."""
    if host.spec.pool is None or host.status.phase is HostPhase.QUARANTINED:
        return Standing.QUARANTINED
    if bound:
        return Standing.BOUND
    return Standing.DETACHED if host.spec.machine else None


def changes_for(
    hosts: Iterable[Host],
    known: Mapping[str, Member],
    nic: NicChoice | None,
    previous_address: Callable[[Host], str],
    exists: Callable[[str], bool],
) -> Changes:
    """Compare a pool's hosts with the members that the broker knows. `nic` is None if the pool is not to be bound.

    A host that the store lacks, as after `host retire` or during a restore, was never seen clean and keeps its address.
    """
    changes = Changes()
    others = dict(known)
    for host in hosts:
        standing = desired_standing(host, nic is not None)
        old = others.pop(host.name, None)
        if standing is None:
            if old:
                changes.gone.append(host.name)
            continue
        mac = None
        if nic and (standing is Standing.BOUND or not old):
            mac = choose_mac(host, nic, old.mac if old else "")
        if old:  # the host keeps its address, whatever has become of its NIC
            new = replace(old, standing=standing, mac=mac if isinstance(mac, str) else old.mac)
            if new != old:
                changes.members.append(new)
        elif isinstance(mac, str) and (standing is Standing.BOUND or previous_address(host)):
            changes.members.append(Member(host.name, mac, standing, previous_address(host)))
        elif isinstance(mac, Refused) and standing is Standing.BOUND:
            changes.refused.append(mac)
    for name, old in others.items():
        if exists(name):
            changes.gone.append(name)
        elif old.standing is Standing.BOUND:
            changes.members.append(replace(old, standing=Standing.QUARANTINED))
    return changes
