"""`hostward host retry` and `release`."""

import dataclasses
from typing import Annotated

from typer import Option

from hostward.api.holds import hold_of
from hostward.api.hosts import Host
from hostward.api.meta import find_condition, ready_message
from hostward.api.names import ATTEMPT, RELEASE, SYSTEM_NAMESPACE, attempt_of, id_of, is_paused
from hostward.api.pools import HostPool
from hostward.api.tasks import HostTask, clean_up_key
from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.cli import changes, output
from hostward.cli.changes import patch_as_read
from hostward.cli.host.records import audit, machine_on
from hostward.cli.names import HostName
from hostward.cli.options import (
    DryRun,
    NoWait,
    Timeout,
    Yes,
    confirm,
)
from hostward.cli.shared.installs import retry_install
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow


async def retry(
    store: Store, name: HostName, no_wait: NoWait = False, timeout: Timeout = "15m", dry_run: DryRun = False
) -> None:
    """Run a host's failed install, or its failed clean-up, again."""
    seconds = None if no_wait else parse_duration(timeout).total_seconds()
    host = await store.require(Host, name, "host")
    machine = await machine_on(store, host)
    if machine and not machine.deleting:
        return await retry_install(dataclasses.replace(store, namespace=machine.namespace), machine, seconds, dry_run)
    task = await store.client.get(HostTask, clean_up_key(host).name, SYSTEM_NAMESPACE) if host.spec.dirty else None
    if not (task and task.failed):
        return output.say(f"Nothing has failed on {name}. {ready_message(host.status.conditions)}")
    if dry_run:
        await changes.require_right(store, "patch", host)
        return output.say(f"Would run the clean-up of {name} again.")
    host = await patch_as_read(store, host, {"metadata": {"annotations": {ATTEMPT: str(attempt_of(host) + 1)}}})
    output.say(f"Trying the clean-up of {name} again.")
    return await _follow_clean_up(store, host, seconds)


async def release(
    store: Store,
    name: HostName,
    clean: Annotated[bool, Option("--clean", help="Clean it first: for a host whose machine is missing.")] = False,
    timeout: Timeout = "1m",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Free a quarantined host on your word that it is clean. Nothing is removed or checked."""
    seconds, host = parse_duration(timeout).total_seconds(), await store.require(Host, name, "host")
    if hold := hold_of(host):
        raise InputError(f"Host {name} is held since a restore. {hold.message}")
    if machine := await machine_on(store, host):
        force = f"hostward machine delete {machine.name} -n {machine.namespace}{' --force' if machine.deleting else ''}"
        raise InputError(f"Machine {machine.key} still holds {name}. First run: {force}")
    cleaned_anyway = clean and host.spec.claim_id and not host.southbound
    ready = find_condition(host.status.conditions, "Ready")
    left_over, held_by = ready and ready.reason == "LeftOver", host.spec.pool
    if held_by and host.idle and not left_over:
        pool = await store.client.get(HostPool, held_by.name, held_by.namespace)
        if pool and id_of(pool) == held_by.id:
            scale = f"hostward pool scale {pool.name} COUNT -n {pool.namespace}"
            raise InputError(f"The pool {pool.key} holds {name}. A pool gives hosts back when it shrinks: {scale}")
    if not (held_by or left_over or (host.spec.dirty and not cleaned_anyway)):
        return output.say(f"There is nothing to release on {name}. {ready_message(host.status.conditions)}")
    if is_paused(host):
        raise InputError(f"Host {name} is paused. Remove its annotation hostward.dev/paused first.")
    if clean and host.southbound and not (host.spec.southbound_token_hash or host.offered_by):
        add = f"hostward host add {name} --guid {host.spec.southbound_guid}"
        raise InputError(f"No token speaks for {name}, so its agent cannot be told to uninstall. Make one: {add}")
    what, done = f"let any team take {name}, with no clean-up", f"host {name} is released"
    if clean and host.southbound:
        what = f"have the agent of {name} run its uninstall command"
        done = f"host {name} is told to uninstall. Look at it afterwards, and then release it without --clean"
    elif clean:
        what = f"undo what is installed on {name}, and then free it"
        done += ", and is free once it has been cleaned"
    if dry_run:
        await changes.require_right(store, "patch", host)
        return output.say(f"Would {what}.")
    confirm(f"This will {what}. Go on?", yes)
    await patch_as_read(
        store, host, {"metadata": {"annotations": {RELEASE: "clean" if clean else "unchecked"}}}, "footprint_claim_id"
    )
    await audit(store, host, "Released", "It was released for cleaning" if clean else "It was released unchecked")

    def judge(_: str, seen: Host | None) -> Verdict:
        if seen and RELEASE in seen.metadata.annotations:
            return Waiting()
        if seen and seen.spec.machine and seen.spec.claim_id == host.spec.claim_id:
            return Failed("A machine holds it again.")
        return Done(done)

    return await follow(store, Host, [name], judge, seconds)


async def _follow_clean_up(store: Store, host: Host, seconds: float | None) -> None:
    def judge(_: str, task: HostTask | None) -> Verdict:
        if task and task.succeeded:
            return Done(f"host {host.name} is clean")
        message = ready_message(task.status.conditions) if task else ""
        return Failed(message) if task and task.failed else Waiting(message)

    if seconds is not None and host.status.link:
        system = dataclasses.replace(store, namespace=SYSTEM_NAMESPACE)
        await follow(system, HostTask, [clean_up_key(host).name], judge, seconds)
    elif seconds is not None:
        output.say("It is offline, and will be cleaned when it is back.")
