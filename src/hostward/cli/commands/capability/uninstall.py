"""The commands that uninstall a capability, show that uninstall, and cancel it."""

from typing import Annotated

from typer import Option

from hostward.api.capabilities import ClusterCapability, UninstallState
from hostward.api.clusters import HostwardCluster
from hostward.base.clock import now, parse_duration
from hostward.cli import output
from hostward.cli.commands.capability.arguments import Capability, actions_for
from hostward.cli.commands.capability.install import wait_until_running
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout, Yes, confirm
from hostward.cli.shared.nodes import Cluster
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.capabilities.actions import delay_of
from hostward.hub.features.capabilities.messages import UninstallRequest

_ANSWER_SECONDS = 5
"""How long an agent gets to confirm. One that has just been cut off still counts as connected."""


async def uninstall(
    store: Store,
    capability: Capability,
    cluster: Cluster = None,
    initial_delay: Annotated[
        str | None, Option(metavar="DURATION", help="How long it can be cancelled. Default: no time.")
    ] = None,
    delete_stored_data: Annotated[
        bool | None, Option("--delete-stored-data/--keep-stored-data", help="What the hub has stored. Default: keep.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Do not wait for the cluster's agent to confirm.")] = False,
    no_wait: NoWait = False,
    timeout: Timeout = "1m",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Stop a capability at once, and remove it. Run it again to change the options."""
    seconds = parse_duration(timeout).total_seconds()
    actions = await actions_for(store, cluster, capability)
    found = await actions.find()
    what = f"{actions.capability} from the cluster {actions.cluster.name}"
    if found is None and not delete_stored_data:
        return output.say(f"{actions.capability} is not installed in the cluster {actions.cluster.name}.")
    delay = f", after {delay_of(initial_delay)}" if initial_delay else ""
    data = ", and delete its stored data" if delete_stored_data else ""
    confirm(f"Uninstall {what}{data}{delay}?", yes or dry_run)
    response = await actions.uninstall(UninstallRequest(initial_delay, delete_stored_data, force))
    if dry_run:
        return output.say(f"Would uninstall {what}{data}{delay}.")
    if no_wait or (found := await actions.find()) is None:
        return output.say(response.message)
    seen_cluster = await store.find(HostwardCluster, actions.cluster.name)
    grace = _ANSWER_SECONDS if seen_cluster and seen_cluster.status.link else 0
    began = now()

    def judge(_: str, latest: ClusterCapability | None) -> Verdict:
        if latest is None:
            return Done(f"Uninstalled {what}.")
        if latest.wanted or latest.paused:
            return Failed("It is paused, and goes on once that ends." if latest.paused else "It has been cancelled.")
        if (record := latest.uninstalling) is None or latest.status.observed_generation != latest.metadata.generation:
            return Waiting()
        last = record.logs[-1].message
        waited = (now() - began).total_seconds()
        if record.state is UninstallState.COMPLETED:
            return Done(f"{actions.capability}: {last}")
        if record.state is UninstallState.FAILED:
            return Failed(last)
        if record.state is UninstallState.PENDING and (record.stopped or waited >= grace):
            if grace and not record.stopped:
                last = "The cluster agent has yet to confirm."
            return Done(f"The uninstall is pending. {last}\nTo call it off: {latest.command('cancel')}")
        return Waiting()

    return await follow(store, ClusterCapability, [found.name], judge, seconds)


async def uninstall_status(
    store: Store, capability: Capability, cluster: Cluster = None, form: Output = Format.TEXT
) -> None:
    """Show a capability's latest uninstall: its state, progress, log and transitions."""
    record = await (await actions_for(store, cluster, capability)).uninstall_status()
    if form is not Format.TEXT:
        return output.document(record, form)
    output.say(f"{record.state}: {record.progress.current} of {record.progress.total} steps done.")
    output.say(
        " > ".join(f"{each.state} {each.timestamp:%T}" for each in record.transitions) or "The hub has yet to see it."
    )
    rows = [(f"{each.timestamp:%F %T %Z}", each.level, each.message) for each in record.logs]
    return output.table(["TIME", "LEVEL", "MESSAGE"], rows) if rows else None


async def cancel(
    store: Store,
    capability: Capability,
    cluster: Cluster = None,
    no_wait: NoWait = False,
    timeout: Timeout = "2m",
    dry_run: DryRun = False,
) -> None:
    """Call an uninstall off. That works until it begins to remove things."""
    seconds = parse_duration(timeout).total_seconds()
    actions = await actions_for(store, cluster, capability)
    if dry_run:
        state = (await actions.uninstall_status()).state
        await actions.cancel()  # the store checks the write, and keeps nothing
        return output.say(f"Would cancel the uninstall of {actions.capability}, which is {state}.")
    output.say((await actions.cancel()).message)
    return None if no_wait else await wait_until_running(store, actions, seconds, quiet=False)
