"""`hostward agents list`, which shows the agents of hosts and of clusters."""

from typing import Annotated

import msgspec
from typer import Option

from hostward.api.agents import MOVE_NAME, AgentMove, MoveReason
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import ready_message
from hostward.api.selectors import parse_selector
from hostward.base.text import counted
from hostward.cli import output
from hostward.cli.commands.agents.builds import format_counts, hub_build
from hostward.cli.options import Format, HostSelector, Output
from hostward.cli.store import Store
from hostward.hub.features.agents import actions, move_progress
from hostward.hub.features.agents.upgrade_state import AgentState, ObservedAgent
from hostward.wire.builds import build_of


class Row(msgspec.Struct, kw_only=True, rename="camel"):
    """One agent, as `-o json` shows it."""

    kind: str
    name: str
    online: bool
    version: str
    build: str = ""
    architecture: str = ""
    state: str = ""
    """Empty for a cluster's agent, which is upgraded with its Deployment."""
    message: str = ""
    task: str = ""
    move: str = ""
    move_message: str = ""


async def list_agents(
    store: Store,
    selector: HostSelector = "",
    behind: Annotated[
        bool, Option("--behind", help="Only those that lack the hub's build, or its new address.")
    ] = False,
    form: Output = Format.TEXT,
) -> None:
    """Show each agent's build, and the progress of its upgrade or its move."""
    chosen = parse_selector(selector)
    upgrades = await actions.list_upgrades(store.client)
    hub = await hub_build(store)
    move = await store.client.get(AgentMove, MOVE_NAME)
    hosts = (await actions.read_inventory(store.client, chosen)).agents(hub.build, upgrades)
    rows = [_with_move(_host_row(each), each.host, move) for each in hosts]
    clusters = [] if selector else await store.client.list(HostwardCluster)
    for cluster in clusters:
        if cluster.spec.agent_key:
            status = cluster.status
            row = Row(kind="Cluster", name=str(cluster.key), online=bool(status.link), version=status.agent_version)
            rows.append(_with_move(row, cluster, move))
    shown = [
        row
        for row in rows
        if not behind or row.state not in ("", AgentState.CURRENT) or row.move == MoveReason.NOT_TOLD
    ]
    if form is not Format.TEXT:
        return output.document({"hub": hub, "agents": shown}, form)
    if not rows:
        return output.say(
            "No host has those labels." if selector else "There are no agents. See: hostward token create"
        )
    if shown:
        headings = ["NAME", "ONLINE", "ARCH", "VERSION", "BUILD", "STATE", *(["MOVE"] if move else []), "NOTE"]
        output.table(headings, (_cells(row, with_move=bool(move)) for row in shown))
        output.say("")
    parts = format_counts(hosts)
    output.say(f"The hub has {hub.version}, build {hub.build}. {counted(len(hosts), 'host')}: {parts or 'none'}.")
    for upgrade in (each for each in upgrades if each.spec.build == hub.build):
        output.say(
            f"Upgrade of {str(upgrade.spec.selector) or 'all hosts'}: {ready_message(upgrade.status.conditions)}"
        )
    if move:
        output.say(f"Move: {ready_message(move.status.conditions)}")
    return None


def _host_row(each: ObservedAgent) -> Row:
    host, facts = each.host, each.host.status.facts
    return Row(
        kind="Host",
        name=host.name,
        online=bool(host.status.link),
        version=facts.agent_version.partition("+")[0],
        build=build_of(facts.agent_version),
        architecture=facts.architecture,
        state=each.state,
        message=each.note,
        task=each.task.name if each.task else "",
    )


def _with_move(row: Row, subject: move_progress.Subject, move: AgentMove | None) -> Row:
    if move:
        row.move, row.move_message, _ = move_progress.progress_of(subject, move.spec)
    return row


def _cells(row: Row, *, with_move: bool) -> list[str]:
    name = row.name if row.kind == "Host" else f"cluster {row.name}"
    notes = dict.fromkeys([row.message, row.move_message if row.move != MoveReason.MOVED else ""])
    cells = [name, "yes" if row.online else "no", row.architecture, row.version, row.build, row.state]
    return [*cells, *([row.move] if with_move else []), " ".join(notes)]
