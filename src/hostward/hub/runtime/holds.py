"""Reads and writes the details of a restore's hold. `api/holds.py` describes how a hold is stored."""

from collections.abc import Mapping
from typing import Any, TypeVar

from msgspec.structs import replace

from hostward.api.holds import (
    HELD,
    RESTORED,
    Hold,
    has_json_hold,
    hold_details,
    hold_of,
    is_unheard,
    marker_of,
    summary_of,
)
from hostward.api.restores import RestoreHold, hold_key, restore_hold_for
from hostward.api.schema import HoldSummary, OwnResource, Status
from hostward.kube.client import Client
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.errors import AlreadyExists, Conflict

T = TypeVar("T", bound=OwnResource)


async def read_hold(client: Client, obj: OwnResource) -> Hold | None:
    """Give an object's hold with its details, which are read from the store and not from a cache."""
    if hold_of(obj) is None:
        return None
    record = None if has_json_hold(obj) else await _read_record(client, obj)
    return hold_details(obj, record.spec.hold if record else None)


async def save_hold(client: Client, obj: T, hold: Hold | None, spec: Mapping[str, Any] | None = None) -> T:
    """Replace the hold on an object that has one or, with None, end it. Raises Conflict if the object has changed.

    The marker is written last, together with the changes in `spec`. So after a crash at any point the object is
    still held as before, and the caller decides again.
    """
    annotation = HELD if HELD in obj.metadata.annotations else RESTORED
    if hold is not None:
        await _write_record(client, obj, hold)
        obj = await save_summary(client, obj, summary_of(obj, hold))
    changes: dict[str, Any] = {"metadata": {"annotations": marker_of(annotation, hold)}}
    if spec:
        changes["spec"] = spec
    return await client.patch(obj, changes)


async def save_summary(client: Client, obj: T, summary: HoldSummary | None) -> T:
    """Store a hold's reason and message in the object's status, if its kind has a status and they have changed."""
    status = getattr(obj, "status", None)
    if not isinstance(status, Status):
        return obj
    return await client.replace_status(obj, replace(status, hold=summary))


async def _read_record(client: Client, obj: OwnResource) -> RestoreHold | None:
    key = hold_key(obj.KIND.name, obj.key)
    return await client.get(RestoreHold, key.name, key.namespace)


async def _write_record(client: Client, obj: OwnResource, hold: Hold) -> None:
    stored = await _read_record(client, obj)
    if hold.expected is None and stored and is_unheard(obj):
        # Until the marker is written the host may be compared again, and that needs what the backup expected.
        hold = replace(hold, expected=stored.spec.hold.expected)
    wanted = restore_hold_for(obj, hold)
    if stored is None:
        try:
            await client.create(wanted)
        except AlreadyExists as error:
            raise Conflict(409, "Conflict", f"The hold on {obj.key} has just been written.") from error
    elif (stored.spec, stored.metadata.owner_references) != (wanted.spec, wanted.metadata.owner_references):
        changes = merge_patch(to_json(stored.spec), to_json(wanted.spec))
        await client.patch(stored, {"metadata": {"ownerReferences": wanted.metadata.owner_references}, "spec": changes})
