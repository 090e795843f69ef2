"""Builds and checks the machines that the verbs of both clusters and machines create."""

import contextlib
import hashlib

from hostward.api.hosts import Host
from hostward.api.machines import Adopt, HostwardMachine, HostwardMachineSpec, Role
from hostward.api.meta import Key, ObjectMeta
from hostward.api.names import HOST_NAME_LABEL
from hostward.api.pools import HostPool
from hostward.api.selectors import Selector, parse_selector
from hostward.base.errors import InputError
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden


def machine_name_for(cluster: str, host: str) -> str:
    """Name the machine of one host in one cluster. A command that is run twice then makes one machine."""
    name = f"{cluster}-{host}"
    if len(name) <= 63:
        return name
    return f"{name[:54].rstrip('-')}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def selector_of_host(name: str) -> Selector:
    """Make the selector that matches only this host."""
    return parse_selector(f"{HOST_NAME_LABEL}={name}")


def adopting_machine(cluster: Key, host: str, pool: str, node: str | None, role: Role) -> HostwardMachine:
    """Make the machine that adopts the node which a host runs."""
    spec = HostwardMachineSpec(
        cluster=cluster.name, pool=pool, host_selector=selector_of_host(host), adopt=Adopt(node=node), role=role
    )
    metadata = ObjectMeta(name=machine_name_for(cluster.name, host), namespace=cluster.namespace)
    return HostwardMachine(metadata=metadata, spec=spec)


async def require_pool(client: Client, namespace: str, name: str) -> None:
    """Raise unless the pool exists. A machine would otherwise wait for it for ever."""
    if await client.get(HostPool, name, namespace) is None:
        raise InputError(f"There is no pool {name}. Make it: hostward pool create {name} -n {namespace}")


async def read_host_if_allowed(client: Client, name: str) -> Host | None:
    """Read a host, and raise if there is none. Give None to a team's member, who may not read Hosts."""
    with contextlib.suppress(Forbidden):
        host = await client.get(Host, name)
        if host is None:
            raise InputError(f"There is no host {name}. See: hostward host list")
        return host
    return None
