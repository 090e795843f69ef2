"""Reads and builds what maintenances write on a Node: their notices, and the cordon. Pure.

A cordon and the record of who needs it are one write, by compare-and-swap. So whenever a hub dies, the Node itself
says whether the cordon is Hostward's, and why.
"""

import hashlib
from datetime import UTC, datetime
from typing import Any

from hostward.api.core import Node
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key
from hostward.api.names import id_of
from hostward.wire.notice import PREFIX, Notice, is_newer, read_notices

OUR_CORDON = "hostward.dev/cordoned"
"""Annotation on a Node: it was schedulable until a maintenance cordoned it, at this time."""


def annotation_of(maintenance: Key) -> str:
    """Give the name of the Node's annotation that holds a maintenance's notice."""
    return PREFIX + hashlib.sha256(str(maintenance).encode()).hexdigest()[:16]


def notice_on(node: Node, maintenance: NodeMaintenance) -> Notice | None:
    """Read a maintenance's notice from a Node. That of an earlier maintenance of the same name does not count."""
    notice = read_notices(node.metadata.annotations).get(annotation_of(maintenance.key))
    return notice if notice and notice.id == id_of(maintenance) else None


def cordoned_at(node: Node) -> datetime | None:
    """Give the time at which any maintenance last had to cordon the Node."""
    try:
        return datetime.fromisoformat(node.metadata.annotations.get(OUR_CORDON, "")).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def changes_for(node: Node, maintenance: Key, notice: Notice | None) -> dict[str, Any]:
    """Build the patch that gives a Node this notice, or with None removes it. It is empty if nothing changes."""
    annotations, name = node.metadata.annotations, annotation_of(maintenance)
    wanted: dict[str, str | None] = {name: notice.encode() if notice else None}
    others = {key: each for key, each in read_notices(annotations).items() if key != name}
    needed = any(each.cordoned_at if each else is_newer(annotations[key]) for key, each in others.items())
    cordon = node.spec.unschedulable
    if notice and notice.cordoned_at:
        if not cordon:
            cordon = True
            wanted[OUR_CORDON] = notice.cordoned_at.isoformat()
    elif OUR_CORDON in annotations and not needed:
        cordon = False
        wanted[OUR_CORDON] = None
    changes: dict[str, Any] = {}
    if differing := {key: value for key, value in wanted.items() if annotations.get(key) != value}:
        changes["metadata"] = {"annotations": differing}
    if cordon != node.spec.unschedulable:
        changes["spec"] = {"unschedulable": cordon or None}
    return changes
