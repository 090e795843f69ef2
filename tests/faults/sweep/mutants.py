"""Defines deliberate defects that the sweep must catch, each with the stage and the fault that expose it."""

from dataclasses import dataclass
from unittest import mock

from msgspec.structs import replace

from hostward.hub.features.pools import claims
from hostward.hub.runtime import ids
from hostward.kube.cache import Cache
from hostward.kube.client import Client
from hostward.kube.informer import Informer


def no_uid_precondition():
    delete = Client.delete
    return mock.patch.object(
        Client, "delete", lambda client, obj, **_: delete(client, replace(obj, metadata=replace(obj.metadata, uid="")))
    )


def no_delete_on_relist():
    list_ = Informer._list

    async def relist(informer):
        cache = informer._cache
        with mock.patch.object(cache, "put", lambda key, new: Cache.put(cache, key, new) if new else []):
            await list_(informer)

    return mock.patch.object(Informer, "_list", relist)


def late_finalizer():
    """Give a machine its finalizer only after its host has been claimed."""

    def without_it(obj, finalizer, notes):
        return {"metadata": {"annotations": ids.id_patch(obj, finalizer, notes)["metadata"]["annotations"]}}

    return mock.patch.object(claims, "id_patch", without_it)


def no_version_check():
    merge = Client._merge
    return mock.patch.object(
        Client, "_merge", lambda client, obj, changes, _, status: merge(client, obj, changes, "", status)
    )


@dataclass(frozen=True)
class Mutant:
    """A defect, the injection that exposes it, and text that the resulting problem must contain."""

    patch: object
    stage: str
    fault: str
    at: str
    """The beginning of the names of the points to try."""
    expected_problem: str


MUTANTS = {
    "no UID precondition": Mutant(no_uid_precondition, "take_back", "two-leaders", "DELETE nodes", "Node h1"),
    "no delete on relist": Mutant(no_delete_on_relist, "uninstall_capability", "missed-state", "PATCH", "cache of"),
    "late finalizer": Mutant(late_finalizer, "install", "crash", "PATCH hosts h1 #", "has no finalizer"),
    "no version check": Mutant(no_version_check, "install", "conflict", "PATCH hostwardmachines m1 #", "written over"),
}
