"""Who holds a host, and a record of who has done what to it."""

import sys

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.names import id_of
from hostward.base.errors import describe
from hostward.cli.store import Store
from hostward.kube.errors import KubeError
from hostward.kube.events import record_now


async def audit(store: Store, host: Host, reason: str, words: str) -> None:
    """Leave an Event that names the user. The store's own audit log has the request whether or not this works."""
    try:
        await record_now(store.client, host, reason, f"{words} by {await store.user()}.", "hostward")
    except KubeError as error:
        print(f"No Event was recorded: {describe(error)}", file=sys.stderr)


async def machine_on(store: Store, host: Host) -> HostwardMachine | None:
    holder = host.spec.machine
    machine = await store.client.get(HostwardMachine, holder.name, holder.namespace) if holder else None
    return machine if machine and holder and id_of(machine) == holder.id else None
