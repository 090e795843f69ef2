"""Upgrades, and one upgrade's progress as a picture."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key
from hostward.api.upgrade_marks import IN_TURN, Progress, mark_of, progress_of
from hostward.api.upgrades import ClusterUpgrade, NodeState
from hostward.base.clock import format_duration, now
from hostward.hub.diagnosis.explain import explain
from hostward.hub.diagnosis.fleet import age_order
from hostward.hub.web.dashboard.visit import PAGE_SIZE, Page, Visit

MOST_TILES = 300
"""In each group. Those that are active or have failed come first."""
MOST_BARS = 30
_LOOKS = ("failed", "active", "done", "skipped", "waiting")


class Tile(NamedTuple):
    node: str
    host: str
    look: str
    state: str


class Bar(NamedTuple):
    tile: Tile
    start: float
    width: float
    """Both in hundredths of the time that the picture spans."""
    took: str


async def listing(visit: Visit) -> Page:
    visit.require(ClusterUpgrade)
    upgrades = sorted(visit.fleet.all(ClusterUpgrade), key=age_order, reverse=True)
    maintenances = sorted(visit.fleet.unwell(NodeMaintenance), key=age_order, reverse=True)
    return Page("upgrades", "Upgrades", {"paged": visit.paged(upgrades), "maintenances": maintenances[:PAGE_SIZE]})


async def detail(visit: Visit) -> Page:
    visit.require(ClusterUpgrade)
    upgrade = visit.found(visit.fleet.get(ClusterUpgrade, visit.parts["name"], visit.parts["namespace"]), "upgrade")
    cluster, mark = Key(upgrade.namespace, upgrade.spec.cluster), mark_of(upgrade)
    machines = visit.sources.context.caches.machines_in(cluster) if HostwardMachine in visit.kinds else ()
    seen = [(_tile(each, progress), progress) for each in machines if (progress := progress_of(each, mark))]
    groups: defaultdict[tuple[int, str], list[Tile]] = defaultdict(list)
    for tile, progress in sorted(seen, key=lambda pair: (_LOOKS.index(pair[0].look), pair[0].node)):
        groups[_group(upgrade, progress)].append(tile)
    # A node has no progress of its own until the upgrade comes to it.
    untouched = max(upgrade.status.waiting - sum(tile.look == "waiting" for tile, _ in seen), 0)
    if untouched:
        groups[_WAITING] += [Tile("", "", "waiting", NodeState.PENDING)] * untouched
    values: dict[str, object] = {"upgrade": upgrade, "answer": explain(upgrade, visit.fleet), "most": MOST_TILES}
    values["groups"] = [(name, tiles) for (_, name), tiles in sorted(groups.items())]
    values["bars"], values["span"] = _bars(seen, upgrade.status.ended_at or now())
    return Page("upgrade", upgrade.name, values)


_WAITING = (99, "Still to come")


def _group(upgrade: ClusterUpgrade, progress: Progress) -> tuple[int, str]:
    if progress.control_plane:
        return -1, "Control plane"
    if progress.wave is None:
        return (98, "Passed over") if progress.state in (NodeState.SKIPPED, NodeState.SUCCEEDED) else _WAITING
    return progress.wave, f"Wave {progress.wave + 1}" if progress.wave < len(upgrade.spec.waves) else "Workers"


def _tile(machine: HostwardMachine, progress: Progress) -> Tile:
    looks = {NodeState.SUCCEEDED: "done", NodeState.SKIPPED: "skipped"} | dict.fromkeys(IN_TURN, "active")
    look = "failed" if progress.failed else looks.get(progress.state, "waiting")
    return Tile(machine.status.node or machine.name, machine.status.host, look, progress.state)


def _bars(seen: list[tuple[Tile, Progress]], end: datetime) -> tuple[list[Bar], str]:
    turns = sorted((p.started_at, p.ended_at or end, tile) for tile, p in seen if p.started_at)[-MOST_BARS:]
    if not turns:
        return [], ""
    first = turns[0][0]
    span = max((max(ended for _, ended, _ in turns) - first).total_seconds(), 1)
    bars = []
    for began, ended, tile in turns:
        start, took = (began - first).total_seconds(), max((ended - began).total_seconds(), 0)
        bars.append(
            Bar(tile, round(min(100 * start / span, 99), 1), round(max(100 * took / span, 1), 1), format_duration(took))
        )
    return bars, format_duration(span)
