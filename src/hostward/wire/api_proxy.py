"""The setting that tells a node's API proxy its servers, and a control plane its cluster's virtual IP.

An install turns the proxy on by writing `SERVERS_FILE`, and its clean-up removes the proxy. The setting only keeps a
proxy that exists up to date, so nothing that the hub has forgotten can cut a node off from its cluster.
"""

from typing import Annotated

import msgspec
from msgspec import Meta

from hostward.wire.patterns import IPV4, whole
from hostward.wire.protocol import API_PROXY_SERVERS_FILE, VIRTUAL_IP_CONFIG

VERSION = 1
PORT = 7445
ENDPOINT = f"127.0.0.1:{PORT}"
MOST_SERVERS = 32

SERVERS_FILE = API_PROXY_SERVERS_FILE
UNIT = "hostward-api-proxy.service"
PROGRAM_FOLDER = "/opt/hostward-api-proxy"
RUNTIME_FOLDER = "/run/hostward-api-proxy"
VIRTUAL_IP_UNIT = "hostward-virtual-ip.service"

REMOVAL = f"""\
rm -f {SERVERS_FILE} || exit
for unit in {VIRTUAL_IP_UNIT} {UNIT}; do
    [ -e /etc/systemd/system/$unit ] || continue
    systemctl --quiet disable --now --no-reload $unit && rm /etc/systemd/system/$unit && systemctl daemon-reload || exit
    systemctl reset-failed $unit 2>/dev/null
done
rm -rf {VIRTUAL_IP_CONFIG} {PROGRAM_FOLDER} {RUNTIME_FOLDER}
"""
"""The shell script that removes the proxy and the virtual IP. It works under any agent, and can be repeated."""

_Address = Annotated[str, Meta(pattern=whole(IPV4))]
_Server = Annotated[str, Meta(pattern=whole(f"{IPV4}:[1-9][0-9]{{0,3}}"))]


class VirtualIP(msgspec.Struct, frozen=True):
    """An address that one of the control planes holds at a time."""

    address: _Address
    peers: tuple[_Address, ...]
    """The other control planes' own addresses on its network."""
    priority: Annotated[int, Meta(ge=1, le=254)]
    """If two hosts hold the address, the one with the lower priority gives it up."""


class Document(msgspec.Struct, frozen=True):
    """The setting that the hub sends. With no servers, the proxy keeps those that it has."""

    version: int
    servers: Annotated[tuple[_Server, ...], Meta(max_length=MOST_SERVERS)] = ()
    """Each as `ADDRESS:PORT`, in the order in which this host prefers them."""
    local: _Server | None = None
    """The one of them that is on this host."""
    virtual_ip: VirtualIP | None = None
    """Without it, the host stops keepalived."""


class State(msgspec.Struct, frozen=True):
    """What the agent reports."""

    servers: Annotated[tuple[_Server, ...], Meta(max_length=MOST_SERVERS)]
    """The servers that it has given the proxy."""


def servers_text(document: Document) -> str:
    """Give the content of `SERVERS_FILE`. A running proxy may be older than its agent, so the format only grows."""
    lines = [f"{server} local" if server == document.local else server for server in document.servers]
    return "\n".join(["# Kept by Hostward. Format 1.", *lines, ""])
