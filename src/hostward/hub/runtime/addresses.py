"""Chooses where a hub listens, and which address it tells hosts."""

import asyncio
import contextlib
import ipaddress
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from hostward.api.hub_address import PublishedAddress

LOOPBACK = "127.0.0.1"
LINK_PORT = 7443
WEB_PORT = 7444
HEALTH_PORT = 7445


@dataclass(frozen=True)
class ListenOptions:
    """The hub's flags for addresses and ports. None stands for a flag that was left out."""

    advertise: str | None = None
    bind: str | None = None
    link_port: int | None = None
    web_port: int | None = None
    health_port: int | None = None
    peer: str | None = None


def advertised(options: ListenOptions, remembered: PublishedAddress | None, ca: str) -> PublishedAddress:
    """Give the address to publish.

    A flag that is left out keeps its last value, so that a restart without it does not cut the hosts off.
    """
    last = remembered or PublishedAddress(host=LOOPBACK, link_port=LINK_PORT, web_port=WEB_PORT, ca=ca)
    return PublishedAddress(
        host=options.advertise or last.host,
        link_port=options.link_port or last.link_port,
        web_port=options.web_port or last.web_port,
        ca=ca,
    )


def listening_address(host: str) -> str:
    """Choose the address to bind: the advertised one if this machine has it, and otherwise all addresses."""
    if host == "localhost":
        return LOOPBACK
    try:
        if _can_bind(str(ipaddress.ip_address(host))):
            return host
    except ValueError:
        pass
    return "::" if _can_bind("::") else "0.0.0.0"


async def own_address(bind: str, store: str) -> str:
    """Find the address at which other replicas can reach this one.

    It is the bound address or, if that means all addresses, the one on the route to the store.
    """
    if bind not in ("::", "0.0.0.0"):
        return bind
    with contextlib.suppress(OSError):
        found = await asyncio.get_running_loop().getaddrinfo(urlsplit(store).hostname, 443, type=socket.SOCK_DGRAM)
        with socket.socket(found[0][0], socket.SOCK_DGRAM) as probe:
            probe.connect(found[0][4])  # sends nothing
            return str(probe.getsockname()[0])
    return socket.gethostname()


def _can_bind(address: str) -> bool:
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            probe.bind((address, 0))
    except OSError:
        return False
    return True
