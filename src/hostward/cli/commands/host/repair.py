"""`hostward host retry` and `release`, for a host whose install or clean-up has failed, or that is quarantined."""

import dataclasses
from typing import Annotated

from typer import Option

from hostward.api.hosts import Host
from hostward.api.meta import ready_message
from hostward.api.names import RELEASE, SYSTEM_NAMESPACE
from hostward.api.tasks import HostTask, clean_up_key
from hostward.base.clock import parse_duration
from hostward.cli import output
from hostward.cli.arguments import HostName
from hostward.cli.commands.host.consent import confirm_and_apply
from hostward.cli.options import (
    DryRun,
    NoWait,
    Timeout,
    Yes,
)
from hostward.cli.shared.installs import retry_install
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.enrolment.actions import quarantine
from hostward.hub.features.enrolment.actions.changes import machine_on


async def retry(
    store: Store, name: HostName, no_wait: NoWait = False, timeout: Timeout = "15m", dry_run: DryRun = False
) -> None:
    """Run a host's failed install, or its failed clean-up, again."""
    seconds = None if no_wait else parse_duration(timeout).total_seconds()
    host = await store.require(Host, name, "host")
    machine = await machine_on(store.client, host)
    if machine and not machine.deleting:
        return await retry_install(dataclasses.replace(store, namespace=machine.namespace), machine, seconds, dry_run)
    change = await quarantine.plan_clean_up_retry(store.client, host)
    if change is None:
        return output.say(f"Nothing has failed on {name}. {ready_message(host.status.conditions)}")
    if changed := await confirm_and_apply(store, change, yes=True):
        output.say(f"Trying the clean-up of {name} again.")
        await _follow_clean_up(store, changed, seconds)
    return None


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
    """Free a quarantined host that you know to be clean. Nothing is removed or checked."""
    seconds = parse_duration(timeout).total_seconds()
    host = await store.require(Host, name, "host")
    change = await quarantine.plan_release(store.client, host, clean=clean)
    if change is None:
        return output.say(f"There is nothing to release on {name}. {ready_message(host.status.conditions)}")
    if not await confirm_and_apply(store, change, yes):
        return None

    def judge(_: str, latest: Host | None) -> Verdict:
        if latest and RELEASE in latest.metadata.annotations:
            return Waiting()
        if latest and latest.spec.machine and latest.spec.claim_id == host.spec.claim_id:
            return Failed("A machine holds it again.")
        return Done(_released_message(host, clean=clean))

    return await follow(store, Host, [name], judge, seconds)


def _released_message(host: Host, *, clean: bool) -> str:
    if not clean:
        return f"host {host.name} is released"
    if host.southbound:
        return f"host {host.name} is told to uninstall. Look at it afterwards, and then release it without --clean"
    return f"host {host.name} is released, and is free once it has been cleaned and nothing is found on it"


async def _follow_clean_up(store: Store, host: Host, seconds: float | None) -> None:
    from hostward.bootstrap.examination import findings_of  # too slow to load for the other commands of `host`

    def judge(_: str, task: HostTask | None) -> Verdict:
        if task and task.succeeded:
            if found := quarantine.describe_findings(findings_of(task)):
                return Done(f"host {host.name} is kept from other teams, since its clean-up found {found}")
            return Done(f"host {host.name} is clean")
        message = ready_message(task.status.conditions) if task else ""
        return Failed(message) if task and task.failed else Waiting(message)

    if seconds is not None and host.status.link:
        system = dataclasses.replace(store, namespace=SYSTEM_NAMESPACE)
        await follow(system, HostTask, [clean_up_key(host).name], judge, seconds)
    elif seconds is not None:
        output.say("It is offline, and will be cleaned when it is back.")
