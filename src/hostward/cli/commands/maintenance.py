"""Warn a node's workloads, drain it, reboot it, and put it back."""

import asyncio
import contextlib
import difflib
from typing import Annotated, Any

from typer import Argument, Option

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.maintenance_reasons import MaintenanceReason as Reason
from hostward.api.maintenances import MaintenancePhase, NodeMaintenance
from hostward.api.meta import find_condition
from hostward.api.names import is_paused
from hostward.base.clock import go_duration, parse_duration
from hostward.base.errors import HostwardError, InputError, PartialError, describe
from hostward.cli import changes, output
from hostward.cli.main import new_app
from hostward.cli.options import (
    AllowOutage,
    AllTeams,
    DrainTimeout,
    DryRun,
    Format,
    NoticePeriod,
    NoWait,
    Output,
    Timeout,
    Yes,
    checked_name,
    confirm,
)
from hostward.cli.shared.nodes import Cluster, NodeSelector, choose_cluster, choose_nodes
from hostward.cli.shared.workload import reaching
from hostward.cli.store import Store, command
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.maintenance import actions

app = new_app(no_args_is_help=True)

_NEEDS_A_PERSON = (
    Reason.NODE_MISSING,
    Reason.CLUSTER_MISSING,
    Reason.FORBIDDEN,
    Reason.REBOOT_FAILED,
    Reason.RECORD_MISSING,
)
_CLUSTER_PROBLEMS = (Reason.CLUSTER_MISSING, Reason.CLUSTER_PAUSED, Reason.CLUSTER_NOT_READY, Reason.FORBIDDEN)


@command(app, "start")
async def start(
    store: Store,
    nodes: Annotated[list[str] | None, Argument(metavar="[NODE]...", help="The nodes. Or give --selector.")] = None,
    cluster: Cluster = None,
    selector: NodeSelector = "",
    reason: Annotated[str, Option(help="Why, or '' for no reason. Workloads are told this.")] = "",
    notice_period: NoticePeriod = None,
    max_notice_period: Annotated[
        str | None, Option(metavar="DURATION", help="The longest notice that a pod gets by asking. Default: 15m")
    ] = None,
    drain_timeout: DrainTimeout = None,
    evict_unmanaged_pods: Annotated[
        bool, Option("--evict-unmanaged-pods", help="Also evict pods that no controller will make again.")
    ] = False,
    delete_emptydir_data: Annotated[
        bool, Option("--delete-emptydir-data", help="Also evict pods with an emptyDir, whose data is lost.")
    ] = False,
    reboot: Annotated[bool, Option("--reboot", help="Then reboot it, and put it back once it is Ready.")] = False,
    parallel: Annotated[int, Option(min=1, help="With --reboot: how many nodes at a time.")] = 1,
    no_return: Annotated[bool, Option("--no-return", help="Tell workloads that the node will not be back.")] = False,
    name: Annotated[str | None, Option(help="The maintenance's name. Default: CLUSTER-NODE.")] = None,
    allow_outage: AllowOutage = False,
    no_wait: NoWait = False,
    timeout: Timeout = "1h",
    dry_run: DryRun = False,
    yes: Yes = False,
    form: Output = Format.TEXT,
) -> None:
    """Warn the workloads of nodes, cordon the nodes, and drain them."""
    seconds = parse_duration(timeout).total_seconds()
    if reboot and no_return:
        raise InputError("A node that is rebooted returns, so --reboot cannot go with --no-return.")
    flags = {
        "reason": reason.strip() or None,
        "noticePeriod": notice_period and go_duration(notice_period),
        "maxNoticePeriod": max_notice_period and go_duration(max_notice_period),
        "drainTimeout": drain_timeout and go_duration(drain_timeout),
        "willReturn": False if no_return else None,
        "evictUnmanagedPods": evict_unmanaged_pods or None,
        "deleteEmptyDirData": delete_emptydir_data or None,
    }
    given = {field: value for field, value in flags.items() if value is not None}
    target = await choose_cluster(store, cluster)
    chosen = await choose_nodes(store, target, nodes or [], selector)
    if name and chosen[1:]:
        raise InputError("--name names one maintenance, so it cannot go with several nodes.")
    if reboot and no_wait and len(chosen) > parallel:
        raise InputError("This command reboots one node after another, so it has to wait. Or raise --parallel.")
    own_name = checked_name(name, "maintenance") if name else ""
    wanted = [
        actions.new_maintenance(target, node, given, name=own_name, reboot=reboot, allow_outage=allow_outage)
        for node in chosen
    ]
    what = f"warn, {'drain and reboot' if reboot else 'cordon and drain'} {', '.join(chosen)}"
    for each in wanted:  # all of them, before the first node is drained
        await actions.find_earlier(store.client, each)
    if dry_run:
        for each in wanted:
            await _start_one(store, each, given, resume=len(wanted) > 1)
        changes.preview(wanted, form, what)
        return
    if reboot or selector:
        confirm(f"This will {what}. Go on?", yes)
    with output.aside_from(form):
        stored = await _start_in_batches(
            store, wanted, given, parallel if reboot else len(wanted), None if no_wait else seconds
        )
    if form is not Format.TEXT:
        output.manifests(stored, form)


@command(app, "list")
async def list_maintenances(store: Store, all_teams: AllTeams = False, form: Output = Format.TEXT) -> None:
    """List the nodes that are out of service, or on their way."""

    def row(each: NodeMaintenance) -> dict[str, object]:
        spec, status, ready = each.spec, each.status, find_condition(each.status.conditions, "Ready")
        cells = {"NAME": each.name, "CLUSTER": spec.cluster, "NODE": spec.node, "REASON": spec.reason}
        state = {
            "PHASE": "Ending" if each.deleting else status.phase or "",
            "AGE": output.age(each.metadata.creation_timestamp),
        }
        return {**cells, **state, "DETAIL": " ".join(ready.message.split()) if ready and ready.status != "True" else ""}

    await output.list_kind(store, NodeMaintenance, form, row, "No node is in maintenance.", all_teams)


@command(app, "end")
async def end(
    store: Store,
    names: Annotated[
        list[str] | None, Argument(metavar="[NODE]...", help="Nodes, or maintenances' names.", show_default=False)
    ] = None,
    cluster: Cluster = None,
    selector: NodeSelector = "",
    force: Annotated[
        bool, Option("--force", help="Do not wait for a cluster that is down. The node is put back when it is up.")
    ] = False,
    no_wait: NoWait = False,
    timeout: Timeout = "2m",
    dry_run: DryRun = False,
) -> None:
    """Withdraw the notice, and put each node back as it was found."""
    seconds = parse_duration(timeout).total_seconds()
    if selector or not names:
        target = await choose_cluster(store, cluster)
        cluster, names = target.name, await choose_nodes(store, target, names or [], selector)
    known = [m for m in await store.client.list(NodeMaintenance, store.namespace) if cluster in (None, m.spec.cluster)]
    if not known:
        await (store.require(HostwardCluster, cluster, "cluster") if cluster else store.require_team())
    meant = {name: actions.find_by_name_or_node(name, known) for name in (each.strip().lower() for each in names)}
    ending = {found.name: found for found in meant.values() if found}
    for name, found in meant.items():
        if found is None:
            await _refuse_typing_error(store, name, known)
            output.say(f"{name} is in no maintenance.")
    for maintenance in ending.values():
        await actions.end(store.client, maintenance, force=force)
        if dry_run:
            output.say(f"Would end maintenance {maintenance.name}, of node {maintenance.spec.node}.")

    def judge(name: str, found: NodeMaintenance | None) -> Verdict:
        was = ending[name]
        if found and found.metadata.uid == was.metadata.uid:
            return Failed("It is paused.") if is_paused(found) else Waiting(_cluster_problem(found))
        others = [m.name for m in known if actions.is_same_node(m, was) and m.name not in ending and _is_active(m)]
        more = f" It is still in maintenance {', '.join(others)}." if others else ""
        if was.status.notified_at and (why := _cluster_problem(was)):
            more += f"\nThe node may keep its notice and its cordon until the hub reaches it. {why}"
        return Done(f"maintenance {name} of node {was.spec.node} has ended.{more}")

    if ending and not (dry_run or no_wait):
        await follow(store, NodeMaintenance, ending, judge, seconds)


async def _start_in_batches(
    store: Store, wanted: list[NodeMaintenance], given: dict[str, Any], at_once: int, seconds: float | None
) -> list[NodeMaintenance]:
    """Start maintenances a batch at a time, and begin no more after a failure.

    Finished reboots are kept until all are done, so that a repeat of the command passes over them.
    """
    results: list[NodeMaintenance] = []
    for first in range(0, len(wanted), at_once):
        batch, rest = wanted[first : first + at_once], wanted[first + at_once :]
        stored = [await _start_one(store, each, given, resume=len(wanted) > 1) for each in batch]
        if seconds is None:
            output.say(f"Started {', '.join(each.name for each in stored)}. See: hostward maintenance list")
            return stored
        left = f" Not begun: {', '.join(each.spec.node for each in rest)}." if rest else ""
        try:
            await follow(store, NodeMaintenance, [each.name for each in stored], _judge_start, seconds)
        except asyncio.CancelledError:  # Ctrl-C
            if left:
                output.note(left.strip())
            raise
        except HostwardError as error:
            raise (PartialError if results else type(error))(describe(error) + left) from None
        results += [await store.find(NodeMaintenance, each.name) or each for each in stored]
    for each in results:
        if each.spec.reboot:
            await actions.end(store.client, each)
    return results


async def _start_one(store: Store, wanted: NodeMaintenance, given: dict[str, Any], *, resume: bool) -> NodeMaintenance:
    """Start one maintenance, after a finished one of the same name has gone."""
    earlier = await actions.find_earlier(store.client, wanted)
    if earlier and resume and actions.has_rebooted_recently(earlier):
        if not store.client.dry_run:
            age = output.age(earlier.metadata.creation_timestamp)
            output.say(f"An earlier run, {age} ago, rebooted {earlier.spec.node}. It is not rebooted again.")
        return earlier
    if earlier and actions.is_finished(earlier):
        await actions.end(store.client, earlier)
        if not store.client.dry_run:
            await follow(store, NodeMaintenance, [earlier.name], lambda _, left: Waiting() if left else Done(), 60)
            earlier = None
    return await actions.start(store.client, wanted, earlier, given)


def _cluster_problem(maintenance: NodeMaintenance) -> str:
    ready = find_condition(maintenance.status.conditions, "Ready")
    return ready.message if ready and ready.reason in _CLUSTER_PROBLEMS else ""


def _judge_start(_: str, maintenance: NodeMaintenance | None) -> Verdict:
    if maintenance is None or maintenance.deleting:
        return Failed("It was ended.")
    ready = find_condition(maintenance.status.conditions, "Ready")
    if not (ready and maintenance.is_observed) or maintenance.status.phase is MaintenancePhase.WITHDRAWING:
        return Waiting()
    if ready.status == "True":
        spec = maintenance.spec
        back = f"node {spec.node} is drained. To put it back: hostward maintenance end {maintenance.name}"
        return Done(f"node {spec.node} has rebooted, and is Ready" if spec.reboot else back)
    return (
        Failed(ready.message) if maintenance.has_failed or ready.reason in _NEEDS_A_PERSON else Waiting(ready.message)
    )


async def _refuse_typing_error(store: Store, name: str, known: list[NodeMaintenance]) -> None:
    """Refuse a name that is nearly the name of an open maintenance, or of its node, and is itself no node's.

    Any other name may be that of a maintenance that has ended, as it does when the command is run twice.
    """
    nearest = {known_name: each for each in known for known_name in (each.name, each.spec.node)}
    if not (close := difflib.get_close_matches(name, nearest, n=1, cutoff=0.75)):
        return
    cluster = await store.find(HostwardCluster, nearest[close[0]].spec.cluster)
    if cluster:
        with contextlib.suppress(HostwardError):
            async with reaching(store, cluster) as workload:
                in_default_name = name.removeprefix(f"{cluster.name}-").removesuffix("-reboot")
                if await workload.get(Node, name) or await workload.get(Node, in_default_name):
                    return
    raise InputError(
        f"No maintenance is named {name}, or is of such a node. Did you mean {close[0]}? Nothing was ended."
    )


def _is_active(maintenance: NodeMaintenance) -> bool:
    return maintenance.status.phase not in (MaintenancePhase.SUCCEEDED, MaintenancePhase.FAILED)
