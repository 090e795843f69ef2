"""RestoreHold and RestoreRun: what a restore records. Only a restore and the hub write them."""

import hashlib
from typing import Annotated

from msgspec import Meta

from hostward.api.holds import Hold
from hostward.api.meta import Key, Model, ObjectMeta, Time
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.schema import Column, OwnResource, Writer, own_kind

_MAX_NAME_LENGTH = 253


class RestoreHoldSpec(Model):
    """One object's hold."""

    kind: Annotated[str, Meta(max_length=63)]
    """The kind of the held object."""
    name: Annotated[str, Meta(max_length=253)]
    """The name of the held object. If its kind has namespaces, it is in the namespace of this RestoreHold."""
    hold: Hold
    """Why the object is held."""


class RestoreHold(OwnResource):
    """The details of a restore's hold on one object. The object's annotation is what holds it, with or without this."""

    KIND = own_kind("RestoreHold", namespaced=True)
    WRITER = Writer.HUB
    COLUMNS = (Column("Kind", ".spec.kind"), Column("Object", ".spec.name"), Column("Reason", ".spec.hold.reason"))
    spec: RestoreHoldSpec


def hold_key(kind: str, held: Key) -> Key:
    """Name the RestoreHold of an object. That of a cluster-wide object is in the hub's namespace."""
    name = f"{kind.lower()}.{held.name}"
    if len(name) > _MAX_NAME_LENGTH:
        name = f"{kind.lower()}.{hashlib.sha256(held.name.encode()).hexdigest()}"
    return Key(held.namespace or SYSTEM_NAMESPACE, name)


def restore_hold_for(held: OwnResource, hold: Hold) -> RestoreHold:
    """Make the RestoreHold of an object. The object owns it, so that it is deleted with the object."""
    key = hold_key(held.KIND.name, held.key)
    metadata = ObjectMeta(name=key.name, namespace=key.namespace, owner_references=(held.as_owner(),))
    return RestoreHold(metadata=metadata, spec=RestoreHoldSpec(kind=held.KIND.name, name=held.name, hold=hold))


class RestoreOptions(Model):
    """What the flags of `hostward restore` said."""

    stale: bool = True
    """Whether the old hub may have run on after the backup. It is false with --no-holds."""
    hold_every_host: bool = False
    """Whether --hold-all was given."""
    revoked: tuple[str, ...] = ()
    """The hosts that --revoke-host named."""


class RestoreRunSpec(Model):
    """One restore of a backup into this store."""

    backup: str
    """A digest that tells the backup from any other."""
    options: RestoreOptions
    """The restore's flags."""
    started_at: Time
    """When the restore was first run."""
    refused_count: int = 0
    """How many objects the store refused."""
    refused: tuple[str, ...] = ()
    """Which objects those were, and why, for the first 50."""


class RestoreRun(OwnResource):
    """The record of the restore that filled this store, so that the same command can finish it or repeat its result."""

    KIND = own_kind("RestoreRun", namespaced=False)
    WRITER = Writer.HUB
    CACHED = False
    COLUMNS = (Column("Started", ".spec.startedAt", "date"), Column("Refused", ".spec.refusedCount", "integer"))
    spec: RestoreRunSpec
