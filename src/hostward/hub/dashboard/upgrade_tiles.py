"""Sorts an upgrade's nodes into the groups of its page. Pure.

A node's NodeOperation is the newest report on it. The upgrade's status names the nodes that have none.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from hostward.api.machines import HostwardMachine
from hostward.api.operations import ACTIVE, NodeOperation, Progress
from hostward.api.upgrades import ClusterUpgrade, NodeState

_STYLES = ("failed", "active", "done", "skipped", "waiting")
"""The tiles' CSS classes, in the order in which tiles are shown."""


class Tile(NamedTuple):
    """One node's square on the page of an upgrade."""

    node: str
    host: str
    style: str
    state: str
    progress: Progress | None


def tiles_of(
    upgrade: ClusterUpgrade, machines: Collection[HostwardMachine], operations: Collection[NodeOperation]
) -> list[Tile]:
    """Give a tile for each node of an upgrade. Failed and active nodes come first."""
    skipped = {*upgrade.spec.skip_nodes, *upgrade.status.node_names.skipped}
    by_node = {each.status.node or each.name: each for each in machines if not each.deleting}
    progress = {each.spec.node: each.progress for each in operations if each.spec.node in by_node}
    states = {node: (state, False) for node, state in upgrade.status.node_names.states().items()}
    states |= {each.node: (each.state, each.failed) for each in upgrade.status.nodes}
    for node, each in progress.items():
        had_the_version = node in upgrade.status.node_names.succeeded and not each.started_at
        if not had_the_version:
            states[node] = NodeState.of(each.state), each.failed
    tiles = []
    for node, (state, has_failed) in states.items():
        style = _style_of(state, has_failed, node in skipped)
        host = by_node[node].status.host if node in by_node else ""
        tiles.append(Tile(node, host, style, _label_of(upgrade, state, style), progress.get(node)))
    return sorted(tiles, key=lambda tile: (_STYLES.index(tile.style), tile.node))


def grouped(upgrade: ClusterUpgrade, tiles: list[Tile]) -> list[tuple[str, list[Tile]]]:
    """Sort tiles under headings, such as the control plane and each wave, in the order of the page."""
    groups: defaultdict[tuple[int, str], list[Tile]] = defaultdict(list)
    for tile in tiles:
        groups[_group_of(upgrade, tile)].append(tile)
    return [(heading, members) for (_, heading), members in sorted(groups.items())]


def _style_of(state: NodeState, has_failed: bool, is_skipped: bool) -> str:
    """Choose a tile's CSS class by the rules of the status's counts, so that the tiles and the counts agree."""
    if has_failed and not is_skipped:
        return "failed"
    if state.in_operation in ACTIVE:
        return "active"
    if state is NodeState.SUCCEEDED:
        return "done"
    return "skipped" if is_skipped or state is NodeState.SKIPPED else "waiting"


def _label_of(upgrade: ClusterUpgrade, state: NodeState, style: str) -> str:
    if style == "skipped":
        return NodeState.SKIPPED
    if style == "failed" and state is not NodeState.FAILED:
        return f"Failed, {state}"
    if style == "waiting" and (state is NodeState.PENDING or upgrade.status.ended_at):
        return upgrade.waiting_words.capitalize()
    return state


def _group_of(upgrade: ClusterUpgrade, tile: Tile) -> tuple[int, str]:
    """Give the position on the page, and the heading, of a tile's group."""
    if tile.style == "waiting":
        return 99, "Not upgraded" if upgrade.status.ended_at else "Still to come"
    if tile.style == "skipped":
        return 98, "Skipped"
    if tile.progress and tile.progress.control_plane:
        return -1, "Control plane"
    if tile.progress and (wave := tile.progress.wave) is not None:
        return wave, f"Wave {wave + 1}" if wave < len(upgrade.spec.waves) else "Workers"
    return 97, {"done": "Done", "failed": "Failed", "active": "Under way"}[tile.style]
