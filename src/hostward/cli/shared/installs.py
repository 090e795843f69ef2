"""Making machines, following their installs, and running a failed one again."""

import hashlib
from collections.abc import Sequence

from hostward.api.checks import CHECK_DUE, CHECKED, ClusterCheck, install_check_name
from hostward.api.machines import (
    Adopt,
    HostwardMachine,
    HostwardMachineSpec,
    MachinePhase,
    Role,
)
from hostward.api.meta import ObjectMeta, find_condition, ready_message
from hostward.api.names import ATTEMPT, HOST_NAME_LABEL, attempt_of
from hostward.api.pools import HostPool
from hostward.api.selectors import Selector, parse_selector
from hostward.base.errors import InputError
from hostward.cli import changes, output
from hostward.cli.changes import patch_as_read
from hostward.cli.options import (
    checked_name,
)
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow

_CHECK_FAILED = "CheckFailed"
_NEEDS_A_PERSON = (
    *("VersionSkew", "ReleaseMissing", "BootstrapRefused", "NoGrant", "NodeExists", "HostNotClean"),
    *("SubnetsRefused", "NoMatchingNode", "NodeTaken", "HostsKept", "FoundingUnreadable"),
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
    checked = find_condition(status.conditions, CHECKED)
    if checked and checked.reason == "NotChecked" and ready.reason == "NodeNotReady" and _is_check_due(machine):
        return Done(f"node {status.node} has joined\n  {checked.message}")
    if ready.status == "True":
        results = [f"  {line}" for line in checked.message.splitlines()] if checked else []
        return Done("\n".join([f"node {status.node} is Ready", *results, *ready.message.splitlines()[1:]]))
    if ready.reason == _CHECK_FAILED:
        again = f"The node stays, and is checked again by itself. To check it now: {machine.command('retry')}"
        return Failed(f"Node {status.node} has joined, but does not work.\n{ready.message}\n{again}")
    if status.phase is MachinePhase.FAILED:
        return Failed(ready.message)
    if ready.reason in _NEEDS_A_PERSON:
        return Failed(f"{ready.message}\nThe machine stays, and goes on by itself once that is mended.")
    return Waiting(ready.message)


def judge_without_network(name: str, machine: HostwardMachine | None) -> Verdict:
    """Judge a machine of a new cluster that has no pod network. Its node cannot get further than joining."""
    if machine and machine.spec.provider_id and not machine.deleting:
        return Done(f"node {machine.status.node} has joined. It is Ready once you give it a pod network.")
    return judge_install(name, machine)


async def follow_installs(store: Store, names: Sequence[str], seconds: float) -> None:
    """Wait until the machines work."""
    await repeat_failed_checks(store, names, seconds)
    await follow(store, HostwardMachine, names, judge_install, seconds)


async def repeat_failed_checks(store: Store, names: Sequence[str], seconds: float) -> None:
    """A command that is run again must not fail on an old result, whose cause may have been mended."""
    for machine in await store.client.list(HostwardMachine, store.namespace):
        if machine.name in names and _has_failed_check(machine):
            await _repeat_check(store, machine, seconds)


def _is_check_due(machine: HostwardMachine) -> bool:
    return CHECK_DUE in machine.metadata.annotations


def _has_failed_check(machine: HostwardMachine) -> bool:
    ready = find_condition(machine.status.conditions, "Ready")
    return ready is not None and ready.reason == _CHECK_FAILED


async def _repeat_check(store: Store, machine: HostwardMachine, seconds: float | None) -> None:
    """Delete the machine's check, so that the hub makes a new one. Wait until the old result is off the machine."""

    def judge(_: str, seen: HostwardMachine | None) -> Verdict:
        is_as_before = seen is not None and seen.status.conditions == machine.status.conditions
        return Waiting() if is_as_before else Done()

    check = await store.find(ClusterCheck, install_check_name(machine.name))
    if check:
        await store.client.delete(check)
    if seconds is not None:
        await follow(store, HostwardMachine, [machine.name], judge, seconds)


async def retry_install(store: Store, machine: HostwardMachine, seconds: float | None, dry_run: bool) -> None:
    failed = machine.status.phase is MachinePhase.FAILED and machine.status.attempt == attempt_of(machine)
    if machine.deleting or (failed and not machine.status.host):
        raise InputError(f"Machine {machine.name} has no install to retry. {ready_message(machine.status.conditions)}")
    if failed and machine.has_etcd_to_lose and machine.status.node:
        danger = f"A retry would erase the etcd that machine {machine.name} has started"
        raise InputError(f"{danger}. To replace it: {machine.delete_command}")
    if _has_failed_check(machine):
        output.say(f"{'Would check' if dry_run else 'Checking'} node {machine.status.node} again.")
        if not dry_run:
            await _repeat_check(store, machine, seconds)
    elif not failed:
        output.say(f"The install of machine {machine.name} has not failed, so it is not run again.")
    elif dry_run:
        await changes.require_right(store, "patch", machine)
        output.say(f"Would undo the install on {machine.status.host}, and run it again.")
    else:
        await patch_as_read(
            store, machine, {"metadata": {"annotations": {ATTEMPT: str(attempt_of(machine) + 1)}}}, "phase", "node"
        )
        output.say(f"Trying the install of machine {machine.name} again.")
    if seconds is not None and not dry_run:
        await follow(store, HostwardMachine, [machine.name], judge_install, seconds)


def adopter(store: Store, cluster: str, host: str, pool: str, node: str | None, role: Role) -> HostwardMachine:
    spec = HostwardMachineSpec(
        cluster=cluster, pool=pool, host_selector=only_host(host), adopt=Adopt(node=node), role=role
    )
    return HostwardMachine(metadata=ObjectMeta(name=name_on(cluster, host), namespace=store.namespace), spec=spec)
