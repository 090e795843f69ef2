"""Puts a restore's hold on an object, as today's restore does and as Hostward 0.1.0 did."""

import json

from msgspec.structs import replace

from hostward.api.holds import HELD, marker_of
from hostward.api.restores import restore_hold_for


def marker(hold, annotation=HELD):
    """Give the annotations of an object that has this hold."""
    return {name: value for name, value in marker_of(annotation, hold).items() if value is not None}


def json_marker(reason, message="", annotation=HELD, **fields):
    """Give the annotation in which Hostward 0.1.0 kept a whole hold."""
    return {annotation: json.dumps({"format": 1, "reason": reason, "message": message, **fields})}


def held(resource, hold):
    """Give the object with the hold's marker, and its RestoreHold."""
    marked = replace(resource, metadata=replace(resource.metadata, annotations=marker(hold)))
    return marked, restore_hold_for(marked, hold)


async def put_hold(site, cls, name, hold, annotation=HELD):
    """Hold a stored object. The marker goes first, or the running hub would delete the RestoreHold."""
    marked = await site.change(cls, name, metadata={"annotations": marker(hold, annotation)})
    record = restore_hold_for(marked, hold)
    if earlier := await site.client.get(type(record), record.name, record.namespace):
        await site.client.delete(earlier)
    await site.client.create(record)
