"""Reading hosts, also for a team that may not list them all, and describing one."""

import asyncio
import contextlib
from collections.abc import Collection, Iterator

import msgspec

from hostward.api.hosts import SHUTDOWN_LIMITED, WARNINGS, Host, Logind
from hostward.api.meta import find_condition, holds
from hostward.api.names import ARCHITECTURE_LABEL
from hostward.base.errors import HostwardError
from hostward.cli import output
from hostward.cli.hub_port import ask_hub
from hostward.cli.store import Store
from hostward.kube.codec import decode_object
from hostward.kube.errors import Forbidden


class _Answer(msgspec.Struct):
    items: list[msgspec.Raw] = []


async def visible_hosts(store: Store, name: str = "") -> list[msgspec.Raw]:
    """Every host, or the one of that name if the store lets the user read Hosts; else all those of the team."""
    try:
        return (await store.client.snapshot(Host.KIND, fields=f"metadata.name={name}" if name else "")).items
    except Forbidden as error:
        if error.code != 403:
            raise
    return (await ask_hub(store, "hosts", _Answer)).items


async def shutdown_warnings(store: Store, names: Collection[str]) -> list[str]:
    """Those of these hosts, if they can be had quickly: a team may not reach the hub's web port."""
    with contextlib.suppress(HostwardError, TimeoutError):
        async with asyncio.timeout(3):
            items = await visible_hosts(store, next(iter(names)) if len(names) == 1 else "")
        return [
            f"Warning: host {host.name}: {each.message}"
            for host in (decode_object(item, Host) for item in items)
            for each in host.status.conditions
            if host.name in names and (each.type, each.status) == (SHUTDOWN_LIMITED, "True")
        ]
    return []


def row(host: Host) -> dict[str, object]:
    status, facts = host.status, host.status.facts
    ready = find_condition(status.conditions, "Ready")
    notes = [ready.reason] if ready and ready.status != "True" and ready.reason != status.phase else []
    notes += [warning for warning in WARNINGS if holds(status.conditions, warning)]
    return {
        "NAME": host.name,
        "PHASE": status.phase or "",
        "ONLINE": "yes" if status.link else "no",
        "ADDRESS": next((address.partition("/")[0] for nic in facts.nics for address in nic.addresses), ""),
        "CPUS": "" if host.southbound else facts.cpus,
        "MEMORY": "" if host.southbound else _size(facts.memory_bytes),
        "MACHINE": host.spec.machine.key if host.spec.machine else "",
        "POOL": host.spec.pool.key if host.spec.pool else "",
        "NOTE": ",".join(dict.fromkeys(notes)),
    }


def describe_host(host: Host) -> None:
    output.say("\n".join(f"{label:<12}{text}".replace("\n", "\n" + " " * 12) for label, text in _lines(host) if text))


def _lines(host: Host) -> Iterator[tuple[str, str]]:
    status, facts, board = host.status, host.status.facts, host.status.facts.smbios
    ready, connected = (find_condition(status.conditions, type_) for type_ in ("Ready", "Connected"))
    since = f", for {output.age(connected.last_transition_time)}" if connected else ""
    yield "Host", host.name
    yield "Phase", f"{status.phase or 'Unknown'}. {ready.message if ready else ''}"
    agent = "Intel's cluster agent" if host.southbound else f"agent {facts.agent_version}"
    yield "Link", f"{'online' if status.link else 'offline'}{since}; {agent}"
    yield "Warnings", "\n".join(c.message for c in status.conditions if c.type in WARNINGS and c.status == "True")
    yield "Pool", str(host.spec.pool.key) if host.spec.pool else ""
    yield (
        "Addresses",
        "\n".join(
            f"{each.address}/{each.prefix_length} on {each.definition}, for {each.interface or each.mac}"
            + (" (detached)" if each.detached else "")
            for each in status.addresses
        ),
    )
    yield "Labels", ", ".join(f"{key}={value}" for key, value in sorted(host.metadata.labels.items()))
    if host.southbound:  # it reports no facts
        yield "GUID", host.spec.southbound_guid
        yield "System", host.labels[ARCHITECTURE_LABEL]
        return
    yield "Key", host.spec.public_key
    yield "System", f"{facts.os}, kernel {facts.kernel}, {facts.architecture}; calls itself {facts.hostname}"
    yield "Hardware", f"{facts.cpus} CPUs ({facts.cpu_model or 'unknown model'}), {_size(facts.memory_bytes)}"
    yield "Board", " ".join(filter(None, (board.vendor, board.product, board.serial, board.uuid)))
    yield "Disks", "\n".join(f"{disk.name}  {_size(disk.size_bytes)}  {disk.model}".strip() for disk in facts.disks)
    yield "NICs", "\n".join(f"{nic.name}  {nic.mac}  {' '.join(nic.addresses)}".strip() for nic in facts.nics)
    yield "Shutdown", _delay(facts.logind) if facts.logind else ""
    yield "Boot id", status.link.boot_id if status.link else ""
    if status.access and (repair := status.access.repair):
        yield "SSH repair", f"{repair.what}, at {repair.at:%Y-%m-%d %H:%M %Z}"
    yield "SSH error", status.access.error if status.access else ""
    yield "Installed", "\n".join(status.footprint)


def _delay(logind: Logind) -> str:
    if logind.missing:
        return "cannot be delayed: there is no systemd-logind or no D-Bus"
    limit = f"logind allows a delay of {logind.max_delay_seconds}s"
    if logind.files:
        last = logind.files[-1]
        limit += f" ({last.path})" if last.seconds == logind.max_delay_seconds else f" ({last.path} is not read yet)"
    return limit + (f"; used by {', '.join(logind.delayed_by)}" if logind.delayed_by else "")


def _size(count: int) -> str:
    return f"{count / 2**40:.1f} TiB" if count >= 2**40 else f"{count / 2**30:.1f} GiB"
