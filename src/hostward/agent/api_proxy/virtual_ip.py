"""Runs keepalived, by which one of a cluster's control planes holds the virtual IP."""

import re
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address, ip_interface
from pathlib import Path

from hostward.agent import nics, owned_files, programs, units
from hostward.base.errors import HostwardError
from hostward.base.files import read_or_empty
from hostward.wire import api_proxy as wire
from hostward.wire.patterns import INTERFACE
from hostward.wire.protocol import VIRTUAL_IP_CONFIG

EJECTION_FILE = f"{wire.RUNTIME_FOLDER}/local-server-ejected"
"""The proxy writes 1 into it while this host's API server has failed and another works."""
_CONFIG = Path(VIRTUAL_IP_CONFIG)
_RUNTIME_FOLDER = Path("/run/hostward-virtual-ip")
_RUNNING = _RUNTIME_FOLDER / "running.conf"
"""A copy of the configuration as keepalived last read it. systemd removes it when keepalived stops."""


def apply(wanted: wire.VirtualIP) -> None:
    """Start keepalived, or have it read a new configuration. It keeps the address through that."""
    program = programs.find("keepalived")
    if not program:
        raise HostwardError("The host has no keepalived, which holds the virtual IP. Install that package.")
    interface, own_address = place_of(wanted.address, nics.addresses_by_name())
    text = config_text(wanted, interface, own_address)
    if not owned_files.matches(_CONFIG, text, 0o644):
        owned_files.write(_CONFIG, text, 0o644)
    units.install(wire.VIRTUAL_IP_UNIT, _unit_text(program, wanted.address))
    units.start(wire.VIRTUAL_IP_UNIT, "start" if read_or_empty(_RUNNING) == text.strip() else "reload-or-restart")


def remove() -> None:
    """Stop keepalived, which hands the address to another host at once."""
    if _CONFIG.exists():
        units.remove(wire.VIRTUAL_IP_UNIT)
        owned_files.remove(_CONFIG)


def place_of(virtual_ip: str, interfaces: Mapping[str, Sequence[str]]) -> tuple[str, str]:
    """Give the interface that is on the virtual IP's network, and the host's own address there."""
    wanted = IPv4Address(virtual_ip)
    for name, addresses in interfaces.items():
        for own in map(ip_interface, addresses):
            if wanted in own.network and own.ip != wanted and re.fullmatch(INTERFACE, name):
                return name, str(own.ip)
    raise HostwardError(f"The host has no interface on the network of the virtual IP {virtual_ip}.")


def config_text(wanted: wire.VirtualIP, interface: str, own_address: str) -> str:
    """Return keepalived's configuration.

    The hosts talk by unicast, and a host with no peers by a multicast group that is not VRRP's own. So no router or
    other cluster with the same router id ever hears them. A host that comes back does not take the address over, which
    would break its clients' connections a second time.
    """
    unicast = ""
    if wanted.peers:
        peers = "".join(f"        {peer}\n" for peer in wanted.peers)
        unicast = f"    unicast_src_ip {own_address}\n    unicast_peer {{\n{peers}    }}\n"
    router_id = IPv4Address(wanted.address).packed[-1] or 255
    return f"""\
# Kept by Hostward.
global_defs {{
    vrrp_version 3
    vrrp_mcast_group4 224.0.0.218
    max_auto_priority -1
}}
track_file local_server {{
    file {EJECTION_FILE}
}}
vrrp_instance kubernetes_api {{
    interface {interface}
    virtual_router_id {router_id}
    priority {wanted.priority}
    state BACKUP
    nopreempt
{unicast}    virtual_ipaddress {{
        {wanted.address}/32
    }}
    track_file {{
        local_server weight 0
    }}
}}
"""


def _unit_text(program: str, address: str) -> str:
    """Return keepalived's unit. If keepalived is killed, the address is removed, because another host will take it."""
    pid_files = f"--pid={_RUNTIME_FOLDER}/keepalived.pid --vrrp_pid={_RUNTIME_FOLDER}/vrrp.pid"
    return f"""\
# Kept by Hostward.
[Unit]
Description=keepalived for the virtual IP of the cluster's API
Wants=network-online.target {wire.UNIT}
After=network-online.target {wire.UNIT}
StartLimitIntervalSec=0

[Service]
Type=simple
RuntimeDirectory={_RUNTIME_FOLDER.name}
ExecStartPre=/bin/cp {_CONFIG} {_RUNNING}
ExecStart={program} --dont-fork --vrrp --use-file={_CONFIG} {pid_files}
ExecReload=/bin/sh -c 'kill -HUP $MAINPID && cp {_CONFIG} {_RUNNING}'
ExecStopPost=-/bin/sh -c 'ip -4 address flush to {address}/32'
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
"""
