"""Resolves the names at which a cluster's API is reached."""

import asyncio
import socket
from urllib.parse import urlsplit

from hostward.api.clusters import HostwardCluster
from hostward.api.init_locks import InitState
from hostward.kube.access import Access

_SECONDS = 3


async def endpoints_of(cluster: HostwardCluster, init: InitState, access: Access) -> dict[str, set[str]]:
    """Each name or address, with the IPv4 addresses that it stands for here. A name of another site's has none.

    A cluster whose nodes use the API proxy depends on none, since the hub also tries all of its control planes.
    """
    if init.lock.api_proxy:
        return {}
    given = cluster.spec.control_plane_endpoint
    dialled = "" if access.tunnelled else urlsplit(access.server).hostname
    return {name: await _resolved(name) for name in (given.host if given else "", dialled) if name}


async def _resolved(name: str) -> set[str]:
    asking = asyncio.get_running_loop().getaddrinfo(name, None, family=socket.AF_INET)
    try:
        return {str(found[4][0]) for found in await asyncio.wait_for(asking, _SECONDS)}
    except (OSError, UnicodeError):
        return set()
