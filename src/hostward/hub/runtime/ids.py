"""The id by which an object is known beyond a restore. It comes in one write with the finalizer of whoever needs it."""

import hashlib
from typing import TypeVar

from hostward.api.meta import Resource
from hostward.api.names import ID, id_of
from hostward.api.saved_annotations import marked_as_saved
from hostward.kube.client import Client

T = TypeVar("T", bound=Resource)


async def with_id(client: Client, obj: T, finalizer: str, **annotations: str) -> T:
    """Write the id, the finalizer and any further annotations, unless the object has them all."""
    if id_of(obj) and finalizer in obj.metadata.finalizers and annotations.items() <= obj.metadata.annotations.items():
        return obj
    return await client.patch(obj, id_patch(obj, finalizer, annotations))


def id_patch(obj: Resource, finalizer: str, annotations: dict[str, str]) -> dict[str, object]:
    finalizers = list(dict.fromkeys([*obj.metadata.finalizers, finalizer]))
    # From the UID, so that it comes out the same if the annotation is dropped before the status has a copy.
    id_ = id_of(obj) or hashlib.sha256(obj.metadata.uid.encode()).hexdigest()[:16]
    notes = marked_as_saved(obj.metadata.annotations) | {ID: id_} | annotations
    return {"metadata": {"annotations": notes, "finalizers": finalizers}}
