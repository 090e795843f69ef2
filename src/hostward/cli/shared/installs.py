"""Follows machines' installs, and runs a failed one again, for several commands."""

from collections.abc import Sequence

from hostward.api.checks import CHECK_DUE, CHECKED
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import (
    HostwardMachine,
    MachinePhase,
)
from hostward.api.meta import find_condition
from hostward.api.names import attempt_of
from hostward.cli import output
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.machines.actions.retry import Retried, repeat_failed_check, retry

_NOT_WORTH_WAITING_FOR = (
    *(
        MachineReason.VERSION_SKEW,
        MachineReason.RELEASE_MISSING,
        MachineReason.BOOTSTRAP_REFUSED,
        MachineReason.NO_GRANT,
        MachineReason.NODE_EXISTS,
        MachineReason.HOST_NOT_CLEAN,
    ),
    *(
        MachineReason.SUBNETS_REFUSED,
        MachineReason.NO_MATCHING_NODE,
        MachineReason.NODE_TAKEN,
        MachineReason.HOSTS_KEPT,
        MachineReason.FOUNDING_UNREADABLE,
    ),
)
"""The reasons that never pass by themselves. Other reasons that need a person, such as an offline host, may."""


def judge_install(_: str, machine: HostwardMachine | None) -> Verdict:
    """Judge whether a machine's install or adoption has ended, and word the result."""
    if machine is None or machine.deleting:
        return Failed("It was deleted.")
    status = machine.status
    ready = find_condition(machine.status.conditions, "Ready")
    if not ready or (status.observed_generation, status.attempt) != (machine.metadata.generation, attempt_of(machine)):
        return Waiting()
    if status.adopted and machine.spec.provider_id:
        return Done(f"node {status.node} is adopted: {status.adopted.distribution}, on host {status.host}")
    checked = find_condition(status.conditions, CHECKED)
    awaits_pod_network = ready.reason == MachineReason.NODE_NOT_READY and CHECK_DUE in machine.metadata.annotations
    if checked and checked.reason == MachineReason.NOT_CHECKED and awaits_pod_network:
        return Done(f"node {status.node} has joined\n  {checked.message}")
    if ready.status == "True":
        results = [f"  {line}" for line in checked.message.splitlines()] if checked else []
        return Done("\n".join([f"node {status.node} is Ready", *results, *ready.message.splitlines()[1:]]))
    if ready.reason == MachineReason.CHECK_FAILED:
        again = f"The node stays, and is checked again by itself. To check it now: {machine.command('retry')}"
        return Failed(f"Node {status.node} has joined, but does not work.\n{ready.message}\n{again}")
    if status.phase is MachinePhase.FAILED:
        return Failed(ready.message)
    if ready.reason in _NOT_WORTH_WAITING_FOR:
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
    """Have failed checks run again, so that a repeated command does not fail on a cause that has been mended."""
    for machine in await store.client.list(HostwardMachine, store.namespace):
        if machine.name in names and await repeat_failed_check(store.client, machine):
            await _wait_for_new_status(store, machine, seconds)


async def retry_install(store: Store, machine: HostwardMachine, seconds: float | None, dry_run: bool) -> None:
    """Run the machine's failed install or check again, and follow it unless `seconds` is None."""
    retried = await retry(store.client, machine)
    if retried is Retried.CHECK:
        output.say(f"{'Would check' if dry_run else 'Checking'} node {machine.status.node} again.")
    elif retried is Retried.NOTHING:
        output.say(f"The install of machine {machine.name} has not failed, so it is not run again.")
    elif dry_run:
        output.say(f"Would undo the install on {machine.status.host}, and run it again.")
    else:
        output.say(f"Trying the install of machine {machine.name} again.")
    if seconds is None or dry_run:
        return
    if retried is Retried.CHECK:
        await _wait_for_new_status(store, machine, seconds)
    await follow(store, HostwardMachine, [machine.name], judge_install, seconds)


async def _wait_for_new_status(store: Store, before: HostwardMachine, seconds: float) -> None:
    def judge(_: str, machine: HostwardMachine | None) -> Verdict:
        is_unchanged = machine is not None and machine.status.conditions == before.status.conditions
        return Waiting() if is_unchanged else Done()

    await follow(store, HostwardMachine, [before.name], judge, seconds)
