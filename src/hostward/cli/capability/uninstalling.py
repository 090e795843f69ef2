"""Uninstalling a capability, following that, and calling it off."""

from typing import Annotated

from typer import Option

from hostward.api.capabilities import ClusterCapability, UninstallState
from hostward.api.clusters import HostwardCluster
from hostward.base.clock import now, parse_duration
from hostward.cli import changes, output
from hostward.cli.capability.installing import until_it_runs
from hostward.cli.capability.naming import Capability, operations_on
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
    on = await operations_on(store, cluster, capability)
    found, what = await on.find(), f"{on.capability} from the cluster {on.cluster.name}"
    if found is None and not delete_stored_data:
        return output.say(f"{on.capability} is not installed in the cluster {on.cluster.name}.")
    delay = f", after {delay_of(initial_delay)}" if initial_delay else ""
    data = ", and delete its stored data" if delete_stored_data else ""
    if dry_run:
        await changes.require_right(store, "patch", found or on.resource({}))
        return output.say(f"Would uninstall {what}{data}{delay}.")
    confirm(f"Uninstall {what}{data}{delay}?", yes)
    said = await on.uninstall(UninstallRequest(initial_delay, delete_stored_data, force))
    if no_wait or (found := await on.find()) is None:
        return output.say(said.message)
    seen_cluster = await store.find(HostwardCluster, on.cluster.name)
    patience, began = _ANSWER_SECONDS if seen_cluster and seen_cluster.status.link else 0, now()

    def judge(_: str, seen: ClusterCapability | None) -> Verdict:
        if seen is None:
            return Done(f"Uninstalled {what}.")
        if seen.wanted or seen.paused:
            return Failed("It is paused, and goes on once that ends." if seen.paused else "It has been cancelled.")
        if (record := seen.uninstalling) is None or seen.status.observed_generation != seen.metadata.generation:
            return Waiting()
        last, waited = record.logs[-1].message, (now() - began).total_seconds()
        if record.state is UninstallState.COMPLETED:
            return Done(f"{on.capability}: {last}")
        if record.state is UninstallState.FAILED:
            return Failed(last)
        if record.state is UninstallState.PENDING and (record.stopped or waited >= patience):
            last = last if record.stopped or not patience else "The cluster agent has yet to confirm."
            return Done(f"The uninstall is pending. {last}\nTo call it off: {seen.command('cancel')}")
        return Waiting()

    return await follow(store, ClusterCapability, [found.name], judge, seconds)


async def uninstall_status(
    store: Store, capability: Capability, cluster: Cluster = None, form: Output = Format.TEXT
) -> None:
    """Show a capability's latest uninstall: its state, progress, log and transitions."""
    record = await (await operations_on(store, cluster, capability)).uninstall_status()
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
    on = await operations_on(store, cluster, capability)
    if dry_run:
        state = (await on.uninstall_status()).state
        await on.cancel()  # the store checks the write, and keeps nothing
        return output.say(f"Would cancel the uninstall of {on.capability}, which is {state}.")
    output.say((await on.cancel()).message)
    return None if no_wait else await until_it_runs(store, on, seconds, quiet=False)
