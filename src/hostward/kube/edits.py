"""Writes that a person asks for, made so that a repeat changes nothing and a stale decision is refused."""

from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from hostward.api.meta import Resource
from hostward.base.errors import HostwardError
from hostward.base.supervise import for_each_concurrently
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.codec import merge_patch, to_json

T = TypeVar("T", bound=Resource)


class Effect(StrEnum):
    """What a write did to an object."""

    CREATED = "Created"
    CHANGED = "Changed"
    KEPT = "Kept"


class Stored(NamedTuple, Generic[T]):
    """An object as the store has it after a write."""

    obj: T
    effect: Effect


async def set_spec(client: Client, wanted: T) -> Stored[T]:
    """Create the object, or make its spec equal to `wanted`'s."""

    async def attempt() -> Stored[T]:
        found = await client.get(type(wanted), wanted.name, wanted.namespace)
        if found is None:
            return Stored(await client.create(wanted), Effect.CREATED)
        if changes := merge_patch(to_json(found).get("spec", {}), to_json(wanted).get("spec", {})):
            return Stored(await client.patch(found, {"spec": changes}), Effect.CHANGED)
        return Stored(found, Effect.KEPT)

    return await retry_on_conflict(attempt)


async def patch_as_read(
    client: Client, read: T, changes: Mapping[str, Any], *relied_on: str, ignored_annotations: Collection[str] = ()
) -> T:
    """Patch an object unless it has changed since it was read. Of its status, only the fields `relied_on` count."""

    def compared(obj: Any) -> object:
        annotations = {name: text for name, text in obj.metadata.annotations.items() if name not in ignored_annotations}
        metadata = replace(obj.metadata, resource_version="", finalizers=(), annotations=annotations)
        return metadata, [getattr(obj.status, name) for name in relied_on]

    async def attempt() -> T:
        live = await client.get(type(read), read.name, read.namespace)
        if live is None or compared(live) != compared(read):
            raise HostwardError(f"{read.KIND.name} {read.key} has changed meanwhile. Run the command again.")
        return await client.patch(live, changes)

    return await retry_on_conflict(attempt)


async def check_storable(client: Client, objects: Iterable[Resource]) -> None:
    """Have the server check that each object could be created or, if it exists, changed. Only for a dry run."""
    assert client.dry_run

    async def try_to_store(wanted: Resource) -> None:
        if found := await client.get(type(wanted), wanted.name, wanted.namespace):
            await client.patch(found, {}, checked=False)
        else:
            await client.create(wanted)

    await for_each_concurrently(try_to_store, objects)
