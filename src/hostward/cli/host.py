"""`hostward host`."""

import dataclasses
from typing import Annotated

from typer import Option

from hostward.api.holds import hold_of
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import find_condition, ready_message
from hostward.api.names import ATTEMPT, RELEASE, SYSTEM_NAMESPACE, attempt_of, id_of, is_paused
from hostward.api.pools import HostPool
from hostward.api.selectors import parse_selector
from hostward.api.tasks import HostTask, clean_up_key
from hostward.base.clock import parse_duration
from hostward.base.errors import InputError, PartialError
from hostward.base.json_text import decode_json
from hostward.cli import host_logs, host_southbound, host_view, output
from hostward.cli.changes import patch_as_read
from hostward.cli.host_retirement import audit, left_behind, refuse_harm, retire_host
from hostward.cli.machine import retry_install
from hostward.cli.main import new_app
from hostward.cli.names import HostName, HostNames
from hostward.cli.options import (
    AllowOutage,
    DryRun,
    Format,
    HostSelector,
    NoWait,
    Output,
    Timeout,
    Yes,
    checked_name,
    confirm,
)
from hostward.cli.restore_holds import end_hold
from hostward.cli.store import Store, command
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.kube.codec import decode_object

app = new_app(no_args_is_help=True)
command(app, "add")(host_southbound.add)
command(app, "logs")(host_logs.logs)


@command(app, "list")
async def list_hosts(store: Store, selector: HostSelector = "", form: Output = Format.TEXT) -> None:
    """List hosts: all of them, or your team's if you may not see all."""
    wanted = parse_selector(selector)
    items = [item for item in await host_view.visible_hosts(store) if wanted.matches(decode_object(item, Host).labels)]
    if_none = "No host has those labels." if selector else "There are no hosts. Enrol one: hostward token create"
    output.listing(items, Host, form, host_view.row, if_none)


@command(app, "show")
async def show(store: Store, name: HostName, form: Output = Format.TEXT) -> None:
    """Show a host's state and facts."""
    for item in await host_view.visible_hosts(store, checked_name(name, "host")):
        if (host := decode_object(item, Host)).name == name:
            if form is Format.TEXT:
                return host_view.describe_host(host)
            return output.document(decode_json(item), form)
    raise InputError(f"There is no host {name}. See: hostward host list")


@command(app, "approve")
async def approve(
    store: Store,
    names: HostNames = None,
    selector: HostSelector = "",
    unrevoke: Annotated[bool, Option("--unrevoke", help="Also trust a revoked key again.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Let hosts be given work."""
    if bool(names) == bool(selector.strip()):
        raise InputError("Name the hosts to approve, or give --selector.")
    hosts = [await store.require(Host, name, "host") for name in names or ()]
    if not names:
        wanted = parse_selector(selector)
        hosts = [
            h for h in await store.client.list(Host) if wanted.matches(h.labels) and (unrevoke or not h.spec.revoked)
        ]
    if not hosts:
        raise InputError("No host has those labels. See: hostward host list")
    if not unrevoke and (revoked := [host.name for host in hosts if host.spec.revoked]):
        raise InputError(f"The key of {', '.join(revoked)} is revoked. To trust it again, add --unrevoke.")
    for host in hosts:
        if not (dry_run or host.trusted):
            change = {"approved": True, **({"revoked": False} if unrevoke else {})}
            await store.client.patch(host, {"spec": change}, checked=False)
        output.say(f"host {host.name} {'would be' if dry_run and not host.trusted else 'is'} approved")


@command(app, "revoke")
async def revoke(store: Store, name: HostName, dry_run: DryRun = False, yes: Yes = False) -> None:
    """Refuse a host's key or token, and cut its connection. What runs on it goes on running."""
    host = await store.require(Host, name, "host")
    if dry_run:
        output.say(f"Would revoke the {host.credential} of {name}.")
        return
    if not host.spec.revoked:
        confirm(f"Revoke the {host.credential} of {name}? The hub can then neither change nor clean it.", yes)
        tokens = {"southboundTokenHash": None, "southboundOldTokenHash": None}  # or --unrevoke would bring them back
        await store.client.patch(host, {"spec": {"revoked": True, **tokens}}, checked=False)
        await audit(store, host, "Revoked", f"Its {host.credential} was revoked")
    output.say(f"host {name} is revoked")
    if host.spec.machine:
        output.say(f"Its kubelet still has access to its cluster. To delete its Node too: hostward host retire {name}")


@command(app, "retry")
async def retry(
    store: Store, name: HostName, no_wait: NoWait = False, timeout: Timeout = "15m", dry_run: DryRun = False
) -> None:
    """Run a host's failed install, or its failed clean-up, again."""
    seconds = None if no_wait else parse_duration(timeout).total_seconds()
    host = await store.require(Host, name, "host")
    machine = await _machine_on(store, host)
    if machine and not machine.deleting:
        return await retry_install(dataclasses.replace(store, namespace=machine.namespace), machine, seconds, dry_run)
    task = await store.client.get(HostTask, clean_up_key(host).name, SYSTEM_NAMESPACE) if host.spec.dirty else None
    if not (task and task.failed):
        return output.say(f"Nothing has failed on {name}. {ready_message(host.status.conditions)}")
    if dry_run:
        return output.say(f"Would run the clean-up of {name} again.")
    host = await patch_as_read(store, host, {"metadata": {"annotations": {ATTEMPT: str(attempt_of(host) + 1)}}})
    output.say(f"Trying the clean-up of {name} again.")
    return await _follow_clean_up(store, host, seconds)


@command(app, "release")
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
    if machine := await _machine_on(store, host):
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


@command(app, "retire")
async def retire(
    store: Store,
    name: HostName,
    allow_outage: AllowOutage = False,
    timeout: Timeout = "2m",
    dry_run: DryRun = False,
    yes: Yes = False,
    form: Output = Format.TEXT,
) -> None:
    """Remove a host from any state, with its machine and Node, and list what is left behind. Nothing is cleaned."""
    seconds, host = parse_duration(timeout).total_seconds(), await store.find(Host, name)
    left: list[str] = []
    machine = await _machine_on(store, host) if host else None
    if host:
        await refuse_harm(store, machine, allow_outage)
        left = await left_behind(store, host)
        if not dry_run:
            also = f", and delete machine {machine.key} and its Node" if machine else ""
            confirm(f"Retire {name} without cleaning it{also}?", yes)
            if machine and hold_of(machine):  # with its host revoked, it can do nothing to that
                host = await store.client.patch(host, {"spec": {"revoked": True}}, checked=False)
                await end_hold(store, machine)
            left += await retire_host(store, host, machine, seconds)
    if form is not Format.TEXT:
        output.document({"host": name, "retired": bool(host) and not dry_run, "leftBehind": left}, form)
    elif host:
        output.say("\n  ".join([f"host {name} {'would be' if dry_run else 'is'} retired. Left behind:", *left]))
    else:
        output.say(f"There is no host {name}.")
    if host and machine and not dry_run and await _machine_on(store, host):
        raise PartialError(f"Machine {machine.key} is still being deleted. See: hostward machine list -A")


async def _machine_on(store: Store, host: Host) -> HostwardMachine | None:
    holder = host.spec.machine
    machine = await store.client.get(HostwardMachine, holder.name, holder.namespace) if holder else None
    return machine if machine and holder and id_of(machine) == holder.id else None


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
