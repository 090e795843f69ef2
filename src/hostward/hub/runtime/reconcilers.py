"""The checks that come before every reconcile of one object: scope, pause and the finalizer.

They are written once here, so that a feature's reconciler sees only objects that it may act on.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from hostward.api.meta import Key, Resource
from hostward.api.names import is_paused
from hostward.hub.runtime.ids import with_id
from hostward.hub.runtime.scope import Scope
from hostward.kube.client import Client
from hostward.kube.finalizers import finalized
from hostward.kube.informer import Informer

T = TypeVar("T", bound=Resource)

Reconcile = Callable[[T], Awaitable[float | None]]
"""Acts on one object. It gives the seconds until it wants to run again, or None to wait for a change."""


@dataclass(frozen=True)
class Finalizer(Generic[T]):
    """What must be done before an object may go."""

    name: str
    clean_up: Callable[[T], Awaitable[bool]]
    """Gives True once the object may go. It must be safe to repeat."""
    recheck: float = 30
    """The seconds between two calls of `clean_up`, if nothing changes."""


@dataclass(frozen=True)
class Reconciler(Generic[T]):
    """How a feature acts on each object of one kind."""

    reconcile: Reconcile[T]
    finalizer: Finalizer[T] | None = None
    """With one, the object gets it and its id before the first `reconcile`, which never sees a deleted object."""
    scoped_by: Callable[[T], Resource | None] | None = None
    """Gives the object whose labels say which hub serves this one, or None if only the team decides.

    By default a team's object decides for itself, and a cluster-wide object is every hub's.
    """
    reads_live: bool = False
    """Whether the object is read from the store on each pass, because the cache may be behind."""
    while_paused: Reconcile[T] | None = None
    """Runs in place of `reconcile` for a paused object. By default nothing does."""
    forget: Callable[[Key], None] | None = None
    """Drops what the feature remembers of an object that is gone, paused or another hub's."""


async def reconcile_object(
    client: Client, scope: Scope, informer: Informer[T], reconciler: Reconciler[T], key: Key
) -> float | None:
    """Run one pass of a reconciler, unless the object is gone, out of this hub's scope or paused."""
    obj = informer.get(key.name, key.namespace)
    if obj is not None and not _is_in_scope(obj, scope, reconciler):
        obj = None
    if obj is not None and reconciler.reads_live:
        obj = await client.get(informer.cls, key.name, key.namespace)

    if obj is None or is_paused(obj):
        if reconciler.forget:
            reconciler.forget(key)
        if obj is not None and reconciler.while_paused:
            return await reconciler.while_paused(obj)
        return None

    finalizer = reconciler.finalizer
    if finalizer is None:
        return await reconciler.reconcile(obj)
    if not obj.deleting:
        obj = await with_id(client, obj, finalizer.name)
    return await finalized(
        client, obj, finalizer.name, live=reconciler.reconcile, cleanup=finalizer.clean_up, recheck=finalizer.recheck
    )


def _is_in_scope(obj: T, scope: Scope, reconciler: Reconciler[T]) -> bool:
    if reconciler.scoped_by is None:
        return not obj.KIND.namespaced or scope.covers(obj)
    decider = reconciler.scoped_by(obj)
    return scope.covers_team(obj.namespace) if decider is None else scope.covers(decider)
