"""`hostward host retry` and `release`."""

import dataclasses
from typing import Annotated

from typer import Option

from hostward.api.hosts import Host
from hostward.api.meta import ready_message
from hostward.api.names import ATTEMPT, RELEASE, SYSTEM_NAMESPACE, attempt_of, is_paused
from hostward.api.tasks import HostTask, clean_up_key
from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.cli import changes, output
from hostward.cli.arguments import HostName
from hostward.cli.changes import patch_as_read
from hostward.cli.host.records import audit, described, is_left_over, machine_on, refuse_held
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
    clean: Annotated[
        bool, Option("--clean", help="Undo its install, examine it, and free it if nothing is found.")
    ] = False,
    timeout: Timeout = "1m",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Free a quarantined host on your word that it is clean. Nothing is removed or checked."""
    seconds, host = parse_duration(timeout).total_seconds(), await store.require(Host, name, "host")
    await refuse_held(store, host)
    cleaned_anyway = clean and host.spec.claim_id and not host.southbound
    is_kept = host.is_kept and not host.spec.dirty
    if not (host.spec.pool or is_left_over(host) or is_kept or (host.spec.dirty and not cleaned_anyway)):
        return output.say(f"There is nothing to release on {name}. {ready_message(host.status.conditions)}")
    if is_paused(host):
        raise InputError(f"Host {name} is paused. Remove its annotation hostward.dev/paused first.")
    if clean and host.southbound and not (host.spec.southbound_token_hash or host.offered_by):
        add = f"hostward host add {name} --guid {host.spec.southbound_guid}"
        raise InputError(f"No token speaks for {name}, so its agent cannot be told to uninstall. Make one: {add}")
    what, done = f"let any team take {name}, with no clean-up", f"host {name} is released"
    if found := described(host.findings):
        what += f". Its next team gets {found}"
    if clean and host.southbound:
        what = f"have the agent of {name} run its uninstall command"
        done = f"host {name} is told to uninstall. Look at it afterwards, and then release it without --clean"
    elif clean:
        what = f"undo what is installed on {name}, and then free it unless a node, data or accounts are found"
        done += ", and is free once it has been cleaned and nothing is found on it"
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
    from hostward.bootstrap.examination import findings_of  # too slow to load for the other commands of `host`

    def judge(_: str, task: HostTask | None) -> Verdict:
        if task and task.succeeded:
            if found := described(findings_of(task)):
                return Done(f"host {host.name} is kept from other teams, since its clean-up found {found}")
            return Done(f"host {host.name} is clean")
        message = ready_message(task.status.conditions) if task else ""
        return Failed(message) if task and task.failed else Waiting(message)

    if seconds is not None and host.status.link:
        system = dataclasses.replace(store, namespace=SYSTEM_NAMESPACE)
        await follow(system, HostTask, [clean_up_key(host).name], judge, seconds)
    elif seconds is not None:
        output.say("It is offline, and will be cleaned when it is back.")
