"""Keeps the copy of an object's annotations in its status, and writes them back after `kubectl replace`.

No other controller waits for this one: `OwnResource` reads a replaced object as if it had its annotations.
"""

import typing
from typing import Any

from msgspec.structs import replace

from hostward.api import crds
from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import is_moving, is_paused_on_request
from hostward.api.saved_annotations import marked_as_saved, worth_saving
from hostward.api.schema import OwnResource, Status, Writer
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.scope import Scope
from hostward.kube.controller import Controller
from hostward.kube.informer import Informer


def saved_annotations_controller(context: Context, scope: Scope) -> Controller:
    """Make the controller. It serves every kind, so the name in each of its keys is `KIND/NAME`."""
    client, caches = context.client, context.caches
    watched: list[Informer[Any]] = [caches.of(kind) for kind in crds.KINDS if _may_be_replaced(kind)]
    informers = {informer.cls.KIND.name: informer for informer in watched}

    def keys_of(obj: Any) -> list[Key]:
        in_scope = not obj.namespace or scope.covers_team(obj.namespace)
        return [Key(obj.namespace, f"{obj.KIND.name}/{obj.name}")] if in_scope and _needs_saving(obj) else []

    async def reconcile(key: Key) -> None:
        kind, _, name = key.name.partition("/")
        obj = informers[kind].get(name, key.namespace)
        if obj is None or not _needs_saving(obj):
            return
        if notes := marked_as_saved(obj.metadata.annotations):
            obj = await client.patch(obj, {"metadata": {"annotations": notes}})
        await client.replace_status(obj, replace(obj.status, saved_annotations=worth_saving(obj.metadata.annotations)))

    controller = Controller("saved annotations", reconcile)
    for informer in watched:
        controller.watch(informer, keys_of)
    return controller


def _may_be_replaced(kind: type[OwnResource]) -> bool:
    """Whether people write manifests of a kind, and its status has room for the copy."""
    if kind.WRITER is Writer.HUB or not kind.CACHED or "status" not in kind.__struct_fields__:
        return False
    return issubclass(typing.get_type_hints(kind)["status"], Status)


def _needs_saving(obj: Any) -> bool:
    if isinstance(obj, Host) and not obj.southbound:  # the hub made it, so nobody has a manifest of it
        return False
    # A paused object gets no first copy. An existing copy stays current, or a replace would bring back an ended hold.
    if is_moving(obj) or (is_paused_on_request(obj) and not obj.status.saved_annotations):
        return False
    state = worth_saving(obj.metadata.annotations)
    return state != obj.status.saved_annotations or bool(state and marked_as_saved(obj.metadata.annotations))
