"""What the commands that make machines have in common."""

import hashlib

from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.meta import find_condition
from hostward.api.names import HOST_NAME_LABEL, attempt_of
from hostward.api.pools import HostPool
from hostward.api.selectors import Selector, parse_selector
from hostward.base.errors import InputError
from hostward.cli.options import checked_name
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting

_NEEDS_A_PERSON = (
    *("VersionSkew", "ReleaseMissing", "BootstrapRefused", "NoGrant", "NodeExists", "HostNotClean"),
    *("SubnetsRefused", "NoMatchingNode", "NodeTaken"),
)


def name_on(cluster: str, host: str) -> str:
    name = f"{cluster}-{host}"
    return name if len(name) <= 63 else f"{name[:54].rstrip('-')}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def only_host(name: str) -> Selector:
    return parse_selector(f"{HOST_NAME_LABEL}={checked_name(name, 'host')}")


async def require_pool(store: Store, name: str) -> None:
    if not await store.find(HostPool, name):
        raise InputError(f"There is no pool {name}. Make it: hostward pool create {name} -n {store.namespace}")


def judge_install(_: str, machine: HostwardMachine | None) -> Verdict:
    if machine is None or machine.deleting:
        return Failed("It was deleted.")
    status, ready = machine.status, find_condition(machine.status.conditions, "Ready")
    if not ready or (status.observed_generation, status.attempt) != (machine.metadata.generation, attempt_of(machine)):
        return Waiting()
    if status.adopted and machine.spec.provider_id:
        return Done(f"node {status.node} is adopted: {status.adopted.distribution}, on host {status.host}")
    if ready.status == "True":
        return Done("\n".join([f"node {status.node} is Ready", *ready.message.splitlines()[1:]]))
    if status.phase is MachinePhase.FAILED:
        return Failed(ready.message)
    if ready.reason in _NEEDS_A_PERSON:
        return Failed(f"{ready.message}\nThe machine stays, and goes on by itself once that is mended.")
    return Waiting(ready.message)
