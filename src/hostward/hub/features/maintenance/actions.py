"""What a user can do with maintenances: start them, find them by node or name, and end them.

With a dry-run client, each action makes the same checks and sends the same writes, and the store keeps none.
"""

import contextlib
import hashlib
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import msgspec

from hostward.api.clusters import HostwardCluster
from hostward.api.maintenances import MaintenancePhase, NodeMaintenance, NodeMaintenanceSpec
from hostward.api.meta import ObjectMeta
from hostward.api.names import ALLOW_OUTAGE, ATTEMPT, FORCE_DELETE, attempt_of
from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.kube.client import Client
from hostward.kube.errors import NotFound

_RESUMED_WITHIN = timedelta(days=1)
_LONGEST_NAME = 253


def new_maintenance(
    cluster: HostwardCluster, node: str, fields: Mapping[str, Any], *, name: str, reboot: bool, allow_outage: bool
) -> NodeMaintenance:
    """Build a maintenance from the spec's `fields`. With no name, it gets one that is the same for the same job."""
    defaults = {"reboot": True, "reason": "Reboot"} if reboot else {}
    try:
        spec = msgspec.convert({"cluster": cluster.name, "node": node, **defaults, **fields}, NodeMaintenanceSpec)
    except msgspec.ValidationError as error:
        raise InputError(f"That maintenance is not valid: {error}") from None
    annotations = {ALLOW_OUTAGE: "true"} if allow_outage else {}
    metadata = ObjectMeta(name=name or _default_name(spec), namespace=cluster.namespace, annotations=annotations)
    return NodeMaintenance(metadata=metadata, spec=spec)


async def find_earlier(client: Client, wanted: NodeMaintenance) -> NodeMaintenance | None:
    """Read the maintenance that has the wanted one's name. Raises if that is for another node or job."""
    found = await client.get(NodeMaintenance, wanted.name, wanted.namespace)
    if found and not (is_same_node(found, wanted) and found.spec.reboot == wanted.spec.reboot):
        raise InputError(f"Maintenance {found.name} exists, for another job. Give another --name.")
    return found


def is_finished(maintenance: NodeMaintenance) -> bool:
    """Whether a maintenance has to be gone before another of its name can start."""
    return maintenance.deleting or maintenance.status.phase is MaintenancePhase.SUCCEEDED


def has_rebooted_recently(maintenance: NodeMaintenance) -> bool:
    """Whether a series of reboots that was cut off has already done this node, so that a repeat passes over it."""
    created = maintenance.metadata.creation_timestamp
    has_succeeded = maintenance.status.phase is MaintenancePhase.SUCCEEDED and not maintenance.deleting
    return has_succeeded and created is not None and now() - created < _RESUMED_WITHIN


async def start(
    client: Client, wanted: NodeMaintenance, earlier: NodeMaintenance | None, fields: Mapping[str, Any]
) -> NodeMaintenance:
    """Create a maintenance. An earlier one that is under way takes the `fields`, and starts again if it has failed."""
    if earlier is None:
        return await client.create(wanted)
    annotations = dict(wanted.metadata.annotations)
    if earlier.has_failed:
        annotations[ATTEMPT] = str(attempt_of(earlier) + 1)
    return await client.patch(earlier, {"metadata": {"annotations": annotations}, "spec": fields}, checked=False)


async def end(client: Client, maintenance: NodeMaintenance, *, force: bool = False) -> None:
    """End a maintenance, which puts its node back. With `force`, it does not wait for a cluster that is down."""
    if force:
        with contextlib.suppress(NotFound):  # it had nothing to wait for
            await client.patch(maintenance, {"metadata": {"annotations": {FORCE_DELETE: "true"}}}, checked=False)
    await client.delete(maintenance)


def find_by_name_or_node(name: str, known: Sequence[NodeMaintenance]) -> NodeMaintenance | None:
    """Find a maintenance by its name or its node's. A node's name never means one that an upgrade or a machine owns."""
    if named := next((each for each in known if each.name == name), None):
        return named
    on_node = [each for each in known if each.spec.node == name]
    unowned = [each for each in on_node if not each.metadata.owner_references]
    if len(unowned) > 1:
        names = ", ".join(each.name for each in unowned)
        raise InputError(f"Node {name} is in several maintenances. Name those to end: {names}")
    if on_node and not unowned:
        owner = on_node[0].metadata.owner_references[0]
        raise InputError(
            f"Node {name} is in maintenance {on_node[0].name}, which belongs to {owner.kind} {owner.name}."
        )
    return unowned[0] if unowned else None


def is_same_node(one: NodeMaintenance, other: NodeMaintenance) -> bool:
    """Whether two of a team's maintenances are of the same node."""
    return (one.spec.cluster, one.spec.node) == (other.spec.cluster, other.spec.node)


def _default_name(spec: NodeMaintenanceSpec) -> str:
    name = f"{spec.cluster}-{spec.node}-reboot" if spec.reboot else f"{spec.cluster}-{spec.node}"
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:240].rstrip('.-')}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
