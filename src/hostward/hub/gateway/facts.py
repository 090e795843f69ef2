"""Converts what a host reports of itself into facts, cut to size limits and to plain text before they are stored."""

import re
from collections.abc import Iterable
from typing import TypeVar

import msgspec

from hostward.api.host_facts import DelayFile, Disk, Facts, Findings, Logind, Nic, Smbios, UsedNetwork
from hostward.base.text import printable
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import FOOTPRINT_LIMIT, LISTED_LIMIT

T = TypeVar("T")

SKEW_LIMIT = 120
"""Seconds by which clocks may differ. Kubernetes dates certificates back by five minutes, so a join still works."""

_ITEMS = 128
_ADDRESSES = 16
_LOGIND_ITEMS = 16
_LARGEST = 2**53
_LIST_BYTES = 32 * 1024
"""The store may write one byte as six (`<` is `\\u003c`), and takes no object over 1.5 MiB."""


def facts_of(reported: pb.Facts) -> Facts:
    """Convert an agent's report into the Host's facts."""
    disks = (
        Disk(
            name=clean_text(d.name),
            size_bytes=min(d.size_bytes, _LARGEST),
            rotational=d.rotational,
            model=clean_text(d.model),
        )
        for d in reported.disks[:_ITEMS]
    )
    nics = (
        Nic(
            name=clean_text(nic.name),
            mac=clean_text(nic.mac),
            addresses=tuple(address[:64] for address in map(clean_text, nic.addresses[:_ADDRESSES])),
            dynamic=tuple(address[:64] for address in map(clean_text, nic.dynamic[:_ADDRESSES])),
            default_route=nic.default_route,
            lower=tuple(name[:16] for name in map(clean_text, nic.lower[:_ADDRESSES])),
        )
        for nic in reported.nics[:_ITEMS]
    )
    used_networks = (
        UsedNetwork(
            cidr=clean_text(each.cidr)[:18], use=clean_text(each.use)[:16], interface=clean_text(each.interface)[:16]
        )
        for each in reported.used_networks[:_ITEMS]
    )
    board = reported.smbios
    return Facts(
        agent_version=clean_text(reported.agent_version),
        features=tuple(clean_text(name)[:32] for name in reported.features[:LISTED_LIMIT]),
        hostname=clean_text(reported.hostname),
        architecture=clean_text(reported.architecture),
        os=clean_text(reported.os),
        kernel=clean_text(reported.kernel),
        machine_id=clean_text(reported.machine_id),
        cpus=reported.cpus,
        cpu_model=clean_text(reported.cpu_model),
        memory_bytes=min(reported.memory_bytes, _LARGEST),
        free_mib=reported.free_mib if reported.HasField("free_mib") else None,
        disks=_fitting(disks),
        nics=_fitting(nics),
        used_networks=tuple(used_networks),
        link_address=clean_text(reported.link_address)[:15],
        cgroup_version=reported.cgroup_version if reported.cgroup_version in (1, 2) else 0,
        findings=_findings_of(reported.findings) if reported.HasField("findings") else None,
        volumes_claim_id=clean_text(reported.findings.claim)[:32],
        damaged_files=tuple(map(clean_text, reported.damaged_files[:LISTED_LIMIT])),
        smbios=Smbios(
            uuid=clean_text(board.uuid),
            serial=clean_text(board.serial),
            vendor=clean_text(board.vendor),
            product=clean_text(board.product),
        ),
        logind=_logind_of(reported.logind) if reported.HasField("logind") else None,
    )


def footprint_of(reported: pb.Facts) -> tuple[str, ...]:
    """Give what the host says that a clean-up would remove."""
    return _fitting(map(clean_text, reported.footprint[:FOOTPRINT_LIMIT]))


def footprint_claim_of(reported: pb.Facts) -> str:
    """Give the claim whose install is on the host. It may come to name a task, so its form is checked."""
    if not reported.footprint:
        return ""
    return reported.record if re.fullmatch("[0-9a-z]{1,32}", reported.record) else "unknown"


def clock_skew(host_time: int, hub_time: float, stored: int) -> int:
    """Give the host's clock less the hub's, or 0 while they agree well enough.

    A stored skew is kept until it really moves, which saves writes.
    """
    skew = max(-_LARGEST, min(_LARGEST, round(host_time - hub_time)))
    if abs(skew) <= SKEW_LIMIT:
        return 0
    return stored if stored and abs(skew - stored) <= SKEW_LIMIT else skew


def clean_text(reported: str) -> str:
    """Make a reported string one short printable line."""
    return " ".join(printable(reported[:255]).split())


def _findings_of(reported: pb.Findings) -> Findings:
    node, volumes, accounts = (
        tuple(map(clean_text, each[:LISTED_LIMIT])) for each in (reported.node, reported.volumes, reported.accounts)
    )
    return Findings(node=node, volumes=volumes, more_volumes=min(reported.more_volumes, 10**9), accounts=accounts)


def _logind_of(reported: pb.Logind) -> Logind:
    return Logind(
        missing=reported.missing,
        max_delay_seconds=reported.max_delay_seconds,
        files=tuple(
            DelayFile(path=clean_text(file.path), seconds=file.seconds) for file in reported.files[-_LOGIND_ITEMS:]
        ),
        delayed_by=tuple(clean_text(name)[:64] for name in reported.delayed_by[:_LOGIND_ITEMS]),
    )


def _fitting(items: Iterable[T]) -> tuple[T, ...]:
    """Give the first items whose JSON fits the size limit of a list."""
    kept, room = [], _LIST_BYTES
    for item in items:
        room -= len(msgspec.json.encode(item))
        if room < 0:
            break
        kept.append(item)
    return tuple(kept)
