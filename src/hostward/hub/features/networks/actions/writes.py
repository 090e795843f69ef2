"""The writes that the verbs of Networks, NetworkDefinitions and NetworkBrokers share."""

import contextlib
from typing import Any, Generic, NamedTuple, TypeVar

from hostward.api.meta import Resource
from hostward.api.names import FORCE_DELETE
from hostward.kube.client import Client
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.edits import Effect
from hostward.kube.errors import NotFound

T = TypeVar("T", bound=Resource)


class Saved(NamedTuple, Generic[T]):
    """A resource as it was asked for, and as the store has it now."""

    desired: T
    stored: T
    effect: Effect


async def save_spec(client: Client, desired: Any, existing: Any) -> Saved[Any]:
    """Create a resource, or give the existing one the desired spec. Raises Conflict if `existing` has changed."""
    if existing is None:
        return Saved(desired, await client.create(desired), Effect.CREATED)
    if changes := merge_patch(to_json(existing.spec), to_json(desired.spec)):
        return Saved(desired, await client.patch(existing, {"spec": changes}), Effect.CHANGED)
    return Saved(desired, existing, Effect.KEPT)


async def delete(client: Client, resource: Resource, *, force: bool) -> None:
    """Delete a resource. With `force`, first tell the hub not to wait for anything."""
    if force:
        with contextlib.suppress(NotFound):
            await client.patch(resource, {"metadata": {"annotations": {FORCE_DELETE: "true"}}}, checked=False)
    await client.delete(resource)
