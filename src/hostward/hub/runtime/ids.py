"""Gives an object the id by which it is known after a restore, which changes its UID.

The id is written together with a finalizer, to save a write.
"""

from typing import TypeVar

from hostward.api.meta import Resource
from hostward.api.names import ID, id_of, intended_id
from hostward.api.saved_annotations import marked_as_saved
from hostward.kube.client import Client

T = TypeVar("T", bound=Resource)


async def with_id(client: Client, obj: T, finalizer: str, **annotations: str) -> T:
    """Write the id, the finalizer and any further annotations, unless the object has them all."""
    if id_of(obj) and finalizer in obj.metadata.finalizers and annotations.items() <= obj.metadata.annotations.items():
        return obj
    return await client.patch(obj, id_patch(obj, finalizer, annotations))


def id_patch(obj: Resource, finalizer: str, annotations: dict[str, str]) -> dict[str, object]:
    """Make the patch that `with_id` sends."""
    finalizers = list(dict.fromkeys([*obj.metadata.finalizers, finalizer]))
    notes = marked_as_saved(obj.metadata.annotations) | {ID: intended_id(obj)} | annotations
    return {"metadata": {"annotations": notes, "finalizers": finalizers}}
