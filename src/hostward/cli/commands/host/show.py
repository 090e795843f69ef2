"""`hostward host list` and `show`, which print hosts' states and facts."""

from collections.abc import Iterator

from hostward.api.host_facts import Logind
from hostward.api.hosts import WARNINGS, Host
from hostward.api.meta import find_condition, is_condition_true
from hostward.api.names import ARCHITECTURE_LABEL
from hostward.api.selectors import parse_selector
from hostward.base.errors import InputError
from hostward.base.json_text import decode_json
from hostward.cli import output
from hostward.cli.arguments import HostName
from hostward.cli.options import Format, HostSelector, Output, checked_name
from hostward.cli.shared.hosts import visible_hosts
from hostward.cli.store import Store
from hostward.kube.codec import decode_object


async def list_hosts(store: Store, selector: HostSelector = "", form: Output = Format.TEXT) -> None:
    """List hosts: all of them, or your team's if you may not see all."""
    wanted = parse_selector(selector)
    items = [item for item in await visible_hosts(store) if wanted.matches(decode_object(item, Host).labels)]
    if_none = "No host has those labels." if selector else "There are no hosts. Enrol one: hostward token create"
    output.listing(items, Host, form, _row, if_none)


async def show(store: Store, name: HostName, form: Output = Format.TEXT) -> None:
    """Show a host's state and facts."""
    for item in await visible_hosts(store, checked_name(name, "host")):
        if (host := decode_object(item, Host)).name == name:
            if form is Format.TEXT:
                return _describe(host)
            return output.document(decode_json(item), form)
    raise InputError(f"There is no host {name}. See: hostward host list")


def _row(host: Host) -> dict[str, object]:
    status, facts = host.status, host.status.facts
    ready = find_condition(status.conditions, "Ready")
    notes = [ready.reason] if ready and ready.status != "True" and ready.reason != status.phase else []
    notes += [warning for warning in WARNINGS if is_condition_true(status.conditions, warning)]
    return {
        "NAME": host.name,
        "PHASE": status.phase or "",
        "ONLINE": "yes" if status.link else "no",
        "ADDRESS": next((address.partition("/")[0] for nic in facts.nics for address in nic.addresses), ""),
        "CPUS": "" if host.southbound else facts.cpus,
        "MEMORY": "" if host.southbound else _format_bytes(facts.memory_bytes),
        "MACHINE": host.spec.machine.key if host.spec.machine else "",
        "POOL": host.spec.pool.key if host.spec.pool else "",
        "NOTE": ",".join(dict.fromkeys(notes)),
    }


def _describe(host: Host) -> None:
    output.say("\n".join(f"{label:<12}{text}".replace("\n", "\n" + " " * 12) for label, text in _lines(host) if text))


def _lines(host: Host) -> Iterator[tuple[str, str]]:
    """Give the label and text of each line of `host show`. A line with no text is left out."""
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
    yield "Hardware", f"{facts.cpus} CPUs ({facts.cpu_model or 'unknown model'}), {_format_bytes(facts.memory_bytes)}"
    yield "Board", " ".join(filter(None, (board.vendor, board.product, board.serial, board.uuid)))
    yield (
        "Disks",
        "\n".join(f"{disk.name}  {_format_bytes(disk.size_bytes)}  {disk.model}".strip() for disk in facts.disks),
    )
    yield "NICs", "\n".join(f"{nic.name}  {nic.mac}  {' '.join(nic.addresses)}".strip() for nic in facts.nics)
    yield "Shutdown", _describe_logind(facts.logind) if facts.logind else ""
    yield "Boot id", status.link.boot_id if status.link else ""
    if status.access and (repair := status.access.repair):
        yield "SSH repair", f"{repair.what}, at {repair.at:%Y-%m-%d %H:%M %Z}"
    yield "SSH error", status.access.error if status.access else ""
    yield "Kept for", host.kept_for
    yield "Volumes", "\n".join(host.findings.listed_volumes)
    yield "Installed", "\n".join(status.footprint)


def _describe_logind(logind: Logind) -> str:
    if logind.missing:
        return "cannot be delayed: there is no systemd-logind or no D-Bus"
    limit = f"logind allows a delay of {logind.max_delay_seconds}s"
    if logind.files:
        last = logind.files[-1]
        limit += f" ({last.path})" if last.seconds == logind.max_delay_seconds else f" ({last.path} is not read yet)"
    return limit + (f"; used by {', '.join(logind.delayed_by)}" if logind.delayed_by else "")


def _format_bytes(count: int) -> str:
    return f"{count / 2**40:.1f} TiB" if count >= 2**40 else f"{count / 2**30:.1f} GiB"
