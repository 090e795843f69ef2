"""Who holds a host, and a record of who has done what to it."""

import sys

from hostward.api.holds import hold_of
from hostward.api.host_facts import Findings
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import find_condition
from hostward.api.names import id_of
from hostward.api.pools import HostPool
from hostward.base.errors import InputError, describe
from hostward.cli.store import Store
from hostward.kube.errors import KubeError
from hostward.kube.events import record_now


async def audit(store: Store, host: Host, reason: str, words: str) -> None:
    """Leave an Event that names the user. The store's own audit log has the request whether or not this works."""
    try:
        await record_now(store.client, host, reason, f"{words} by {await store.user()}.", "hostward")
    except KubeError as error:
        print(f"No Event was recorded: {describe(error)}", file=sys.stderr)


def is_left_over(host: Host) -> bool:
    ready = find_condition(host.status.conditions, "Ready")
    return ready is not None and ready.reason == "LeftOver"


def described(findings: Findings) -> str:
    parts = ["the node that is on it"] if findings.node else []
    parts += [f"the data in {', '.join(findings.listed_volumes)}"] if findings.volumes else []
    parts += [f"the accounts {', '.join(findings.accounts)}"] if findings.accounts else []
    return " and ".join(parts)


async def refuse_held(store: Store, host: Host) -> None:
    """Raise if a restore, a machine or a pool holds the host."""
    name, held_by = host.name, host.spec.pool
    if hold := hold_of(host):
        raise InputError(f"Host {name} is held since a restore. {hold.message}")
    if machine := await machine_on(store, host):
        force = f"hostward machine delete {machine.name} -n {machine.namespace}{' --force' if machine.deleting else ''}"
        raise InputError(f"Machine {machine.key} still holds {name}. First run: {force}")
    if held_by and host.idle and not is_left_over(host):
        pool = await store.client.get(HostPool, held_by.name, held_by.namespace)
        if pool and id_of(pool) == held_by.id:
            scale = f"hostward pool scale {pool.name} COUNT -n {pool.namespace}"
            raise InputError(f"The pool {pool.key} holds {name}. A pool gives hosts back when it shrinks: {scale}")


async def machine_on(store: Store, host: Host) -> HostwardMachine | None:
    holder = host.spec.machine
    machine = await store.client.get(HostwardMachine, holder.name, holder.namespace) if holder else None
    return machine if machine and holder and id_of(machine) == holder.id else None
