"""The pages that list upgrades, and that draw one upgrade's progress."""

from datetime import datetime
from typing import NamedTuple

from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key
from hostward.api.operations import NodeOperation
from hostward.api.reasons import Health, Severity
from hostward.api.upgrade_runs import run_id_of
from hostward.api.upgrades import ClusterUpgrade
from hostward.base.clock import format_duration, now
from hostward.hub.dashboard.page import Page, PageContext
from hostward.hub.dashboard.upgrade_tiles import Tile, grouped, tiles_of
from hostward.hub.diagnosis.explain import explain
from hostward.hub.diagnosis.fleet import Fleet, age_order
from hostward.hub.diagnosis.health import health_of
from hostward.hub.diagnosis.summary import finding_on
from hostward.hub.operations.indexes import OPERATIONS_BY_RUN

MAX_TILES = 300
"""The limit for each group. Nodes that are active or have failed come first."""
MAX_BARS = 30


class Bar(NamedTuple):
    """One node's bar in the timeline of an upgrade."""

    tile: Tile
    start: float
    width: float
    """`start` and `width` are percentages of the time that the timeline spans."""
    took: str


async def listing(ctx: PageContext) -> Page:
    """Show the upgrades and the unfinished maintenances, the newest first."""
    ctx.require(ClusterUpgrade)
    paged = ctx.paged(sorted(ctx.fleet.all(ClusterUpgrade), key=age_order, reverse=True))
    maintenances = sorted(ctx.fleet.unhealthy(NodeMaintenance), key=age_order, reverse=True)
    values = {
        "paged": paged,
        "rows": [(each, _health_with_cause(each, ctx.fleet)) for each in paged.items],
        "maintenances": ctx.paged(maintenances, "maintenances"),
    }
    return Page("upgrades", "Upgrades", values)


async def detail(ctx: PageContext) -> Page:
    """Show one upgrade, with a tile for each node and a timeline."""
    ctx.require(ClusterUpgrade)
    upgrade = ctx.or_not_found(
        ctx.fleet.get(ClusterUpgrade, ctx.path_params["name"], ctx.path_params["namespace"]), "upgrade"
    )
    cluster = Key(upgrade.namespace, upgrade.spec.cluster)
    machines = ctx.shared_state.context.caches.machines_in(cluster) if HostwardMachine in ctx.kinds else ()
    run = Key(upgrade.namespace, run_id_of(upgrade))
    tiles = tiles_of(
        upgrade, machines, ctx.shared_state.context.caches.of(NodeOperation).lookup(OPERATIONS_BY_RUN, run)
    )
    groups = grouped(upgrade, tiles)
    bars, span = _bars(tiles, upgrade.status.ended_at or now())
    values = {
        "upgrade": upgrade,
        "health": _health_with_cause(upgrade, ctx.fleet),
        "answer": explain(upgrade, ctx.fleet),
        "groups": [(heading, members[:MAX_TILES]) for heading, members in groups],
        "not_shown": upgrade.status.total - sum(min(len(members), MAX_TILES) for _, members in groups),
        "bars": bars,
        "span": span,
        "started": sum(1 for tile in tiles if tile.progress and tile.progress.started_at),
    }
    return Page("upgrade", upgrade.name, values)


def _health_with_cause(upgrade: ClusterUpgrade, fleet: Fleet) -> Health:
    """Judge an upgrade as the overview does, so that one whose drain is blocked is not called upgrading."""
    own = health_of(upgrade)
    if own.severity is Severity.HEALTHY:
        return own
    finding = finding_on(upgrade, fleet)
    return own._replace(severity=finding.severity, state=finding.state)


def _bars(tiles: list[Tile], end: datetime) -> tuple[list[Bar], str]:
    periods = []
    for tile in tiles:
        if tile.progress and tile.progress.started_at:
            periods.append((tile.progress.started_at, tile.progress.ended_at or end, tile))
    periods = sorted(periods, key=lambda period: period[:2])[-MAX_BARS:]
    if not periods:
        return [], ""
    first = periods[0][0]
    span = max((max(ended for _, ended, _ in periods) - first).total_seconds(), 1)
    bars = []
    for began, ended, tile in periods:
        start, took = (began - first).total_seconds(), max((ended - began).total_seconds(), 0)
        bars.append(
            Bar(tile, round(min(100 * start / span, 99), 1), round(max(100 * took / span, 1), 1), format_duration(took))
        )
    return bars, format_duration(span)
