"""Sends the writes of `writes.py` to the store.

A create has no precondition, so one from a leader that was frozen can arrive when all is over. A late task is harmless,
because it is checked again at delivery. A late maintenance would drain a node that is back in service. So a maintenance
is created paused, and is unpaused only if a read after that shows that its operation still wants it.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Iterable
from typing import Any, TypeVar

from hostward.api.cluster_locks import ClusterLock
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Resource
from hostward.api.names import PAUSED
from hostward.api.operations import NodeOperation
from hostward.hub.operations.writes import OperationWrites, Put, Writes, as_unconfirmed, is_unconfirmed
from hostward.kube.client import Client
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.errors import AlreadyExists, Conflict

T = TypeVar("T", bound=Resource)


async def send(store: Client, writes: Writes) -> None:
    """Send all writes of one pass. Raises Conflict or AlreadyExists if the pass rested on a stale read."""
    await _wait_for_all(_require_current(store, operation) for operation in writes.rests_on)
    for stage in writes.stages():
        await _wait_for_all(_send_one(store, write) for write in stage)


async def send_operation(store: Client, writes: OperationWrites) -> NodeOperation:
    """Send the writes of one operation in order, and give the operation as it is then stored.

    Raises Conflict if the stored operation has moved on, so that the caller does not go on to delete anything.
    """
    operation, just_stored = writes.operation, False
    for write in writes.puts:
        if isinstance(write.wanted, NodeOperation):
            operation, just_stored = await put(store, write.found, write.wanted), True
            continue
        if write.found is None and not just_stored:
            await _require_current(store, operation)
        if isinstance(write.wanted, NodeMaintenance):
            await _put_drain(store, write.found, write.wanted, operation)
        elif write.found is None:
            with contextlib.suppress(AlreadyExists):  # its name is derived, so that is the same task or check
                await store.create(write.wanted)
        else:
            await put(store, write.found, write.wanted)
    return operation


async def put(store: Client, found: Resource | None, wanted: T) -> T:
    """Create `wanted`, or give `found` its spec, annotations and owner, unless `found` has changed."""
    if found is None:
        return await store.create(wanted)
    assert isinstance(found, type(wanted))
    changes: dict[str, Any] = {}
    if spec := merge_patch(_spec_of(found), _spec_of(wanted)):
        changes["spec"] = spec
    metadata: dict[str, Any] = {}
    if not wanted.metadata.annotations.items() <= found.metadata.annotations.items():
        metadata["annotations"] = wanted.metadata.annotations
    if wanted.metadata.owner_references and not found.metadata.owner_references:
        metadata["ownerReferences"] = wanted.metadata.owner_references
    if metadata:
        changes["metadata"] = metadata
    return await store.patch(found, changes) if changes else found


async def save_lock(store: Client, read: ClusterLock, wanted: ClusterLock) -> None:
    """Store a cluster's lock by compare-and-swap. Raises Conflict if it has changed since it was read."""
    if wanted == read:
        return
    try:
        await put(store, Put.change(read, wanted).found, wanted)
    except AlreadyExists as error:
        raise Conflict(
            409, "Conflict", f"The lock of cluster {read.key} has been created since it was read."
        ) from error


async def _send_one(store: Client, write: Put | OperationWrites | Resource) -> None:
    match write:
        case Put():
            await put(store, write.found, write.wanted)
        case OperationWrites():
            await send_operation(store, write)
        case Resource():
            await store.delete(write)


async def _put_drain(store: Client, found: Resource | None, wanted: NodeMaintenance, operation: NodeOperation) -> None:
    stored = await put(store, found, wanted if found else as_unconfirmed(wanted))
    if is_unconfirmed(stored):
        await _require_current(store, operation)
        await store.patch(stored, {"metadata": {"annotations": {PAUSED: None}}})


async def _require_current(store: Client, operation: NodeOperation) -> None:
    live = await store.get(NodeOperation, operation.name, operation.namespace)
    expected = operation.progress if operation.metadata.uid else None
    if (live.progress if live else None) != expected:
        raise Conflict(409, "Conflict", f"NodeOperation {operation.key} has changed since it was read.")


def _spec_of(resource: Any) -> dict[str, Any]:
    spec: dict[str, Any] = to_json(resource.spec)
    return spec


async def _wait_for_all(writes: Iterable[Awaitable[None]]) -> None:
    """Raise the first error only once every write has ended, or a write could land during the next pass."""
    for result in await asyncio.gather(*writes, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
