"""Makes the VXLAN link, the routes, the packet filter and the CNI file match the setting.

A host's overlay address is the first address of its range, and its MAC is derived from that address. The overlay
therefore needs neither MAC learning nor flooding.
"""

import json
import time
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any

from hostward.agent import programs
from hostward.agent.pod_network import packet_filter
from hostward.base.errors import HostwardError
from hostward.base.files import write_atomic
from hostward.wire.pod_network import VXLAN_ID, VXLAN_PORT, Member, Network

LINK = "vxlan.hostward"
CNI_FILE = Path("/etc/cni/net.d/05-hostward.conflist")
_HEADER = 50


def apply(network: Network | None) -> None:
    """Set up this pod network on the host, or remove it if `network` is None."""
    if network is None:
        return _remove()
    try:
        packet_filter.apply(network)  # first, so that the link never accepts packets from outside the cluster
        mtu = _ensure_link(network.own)
        _ensure_routes(network.others)
    except HostwardError:
        time.sleep(2)  # it is tried again as soon as it returns
        raise
    text = json.dumps(_cni_config(network, mtu), indent=1).encode()
    if not CNI_FILE.exists() or CNI_FILE.read_bytes() != text:  # last, since it makes the node Ready
        CNI_FILE.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(CNI_FILE, text, 0o644)
    return None


def lets_pods_start() -> bool:
    """Return whether the CNI file has been written. An install may have left it empty."""
    return CNI_FILE.exists() and CNI_FILE.stat().st_size > 0


def _remove() -> None:
    """Remove the link and the rules. The CNI file stays until the clean-up, since the runtime needs it to stop pods."""
    if Path("/sys/class/net", LINK).exists() or CNI_FILE.exists():
        programs.try_run("ip", "link", "delete", LINK)
        packet_filter.remove()


def _ensure_link(own: Member) -> int:
    """Create or update the VXLAN link, and return its MTU."""
    links = {each["ifname"]: each for each in _read("ip", "-details", "address")}
    under = next((each for each in links.values() if own.address in _addresses(each)), None)
    if under is None:
        raise HostwardError(f"This host does not have its node's address, {own.address}.")
    mtu, found = int(under["mtu"]) - _HEADER, links.get(LINK)
    lines = []
    if not found or (found["linkinfo"]["info_data"].get("local"), found["address"]) != (own.address, _mac(own)):
        lines += [f"link delete {LINK}"] if found else []
        kind = f"type vxlan id {VXLAN_ID} local {own.address} dstport {VXLAN_PORT} nolearning"
        lines.append(f"link add {LINK} address {_mac(own)} {kind}")
    _batch("ip", [*lines, f"address replace {_overlay_address(own)}/32 dev {LINK}", f"link set {LINK} mtu {mtu} up"])
    return mtu


def _ensure_routes(others: tuple[Member, ...]) -> None:
    ranges, macs = {each.range for each in others}, set(map(_mac, others))
    routes = [each["dst"] for each in _read("ip", "route", "show", "dev", LINK) if each["dst"] not in ranges]
    entries = [each["mac"] for each in _read("bridge", "fdb", "show", "dev", LINK) if each["mac"] not in macs]
    added = (f"fdb replace {_mac(each)} dev {LINK} dst {each.address} self permanent" for each in others)
    _batch("bridge", [*(f"fdb delete {mac} dev {LINK} self" for mac in entries), *added])
    lines = [f"route delete {route} dev {LINK}" for route in routes]
    for each in others:
        lines.append(f"neighbour replace {_overlay_address(each)} lladdr {_mac(each)} dev {LINK} nud permanent")
        lines.append(f"route replace {each.range} via {_overlay_address(each)} dev {LINK} onlink")
    _batch("ip", lines)


def _cni_config(network: Network, mtu: int) -> dict[str, Any]:
    routes = [{"dst": "0.0.0.0/0"}]
    addresses = {"type": "host-local", "ranges": [[{"subnet": network.own.range}]], "routes": routes}
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "hairpinMode": True, "mtu": mtu, "ipam": addresses}
    ports = {"type": "portmap", "capabilities": {"portMappings": True}}
    return {"cniVersion": "0.4.0", "name": "hostward", "plugins": [bridge, ports]}


def _overlay_address(member: Member) -> str:
    return member.range.partition("/")[0]


def _mac(member: Member) -> str:
    return (b"\x02\x68" + IPv4Network(member.range, strict=False).network_address.packed).hex(":")


def _addresses(link: dict[str, Any]) -> list[str]:
    return [each.get("local") for each in link.get("addr_info", ())]


def _read(program: str, *arguments: str) -> list[dict[str, Any]]:
    return list(json.loads(programs.run(program, "-json", *arguments) or "[]"))


def _batch(program: str, lines: list[str]) -> None:
    programs.run_with_input(program, ["-batch", "-"], "".join(f"{line}\n" for line in lines))
