"""Makes the writes of a restore. Each write can be repeated, so a restore that was cut off can be run again."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from hostward.api.cluster_api import DELETE_FOR_MOVE
from hostward.api.core import Namespace, Secret
from hostward.api.meta import OwnerReference
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.restores import RestoreHold
from hostward.base.errors import HostwardError, describe
from hostward.base.supervise import for_each_concurrently
from hostward.base.text import shortened
from hostward.hub.backup.contents import AUTHORITY, OWN_KINDS, Backup, Body, Item
from hostward.hub.backup.rewriter import Rewriter
from hostward.kube.client import Client
from hostward.kube.codec import decode
from hostward.kube.errors import AlreadyExists, ApiError, Invalid, KubeError

_API_VERSION = re.compile(r"([a-z0-9][-.a-z0-9]*/)?[a-z0-9]+")
_MAX_REFUSALS_NAMED = 50
_MERGE = "application/merge-patch+json"
_STRICT = {"fieldValidation": "Strict"}
"""Makes the store refuse a field from a newer release, which it would otherwise drop silently."""


@dataclass
class Outcome:
    """What a restore did, for the command's report."""

    rewriter: Rewriter
    done_before: bool = False
    """Whether an earlier run had finished this restore."""
    kept: list[Item] = field(default_factory=list)
    """The Secrets and similar objects that the store had already, with other content."""
    ownerless: list[Item] = field(default_factory=list)
    """The objects with an owner that is neither in the backup nor in the store."""
    refused_count: int = 0
    """How many objects of teams the store called invalid. Such an object must not keep the hub from coming back."""
    refused: list[str] = field(default_factory=list)
    """Which objects those were, and why, for the first of them."""
    shared_namespaces: list[str] = field(default_factory=list)
    """Teams' namespaces that the store had already."""


class Writer:
    """Creates a backup's objects in a store, each owner before what it owns."""

    def __init__(self, client: Client, backup: Backup, outcome: Outcome) -> None:
        self._client = client
        self._outcome = outcome
        self._rewriter = outcome.rewriter
        self._items = self._rewriter.with_hold_records(list(filter(self._rewriter.is_restored, backup.items)))
        self._uids_in_backup = {item.meta.uid for item in backup.items}
        self._new_uids: dict[str, str] = {}
        self._plurals: dict[str, dict[str, str]] = {}

    async def write_all(self) -> None:
        """Create every object and give it its status. What the store has already is left as it is."""
        for wave in waves(self._items, self._rewriter.is_written_last):
            await for_each_concurrently(self._write, wave)

    async def _write(self, item: Item) -> None:
        if item.kind == RestoreHold.KIND and not any(
            owner.uid in self._new_uids for owner in item.meta.owner_references
        ):
            return None  # the object that it is about was not restored
        try:
            for owner in item.meta.owner_references:
                if owner.uid not in self._uids_in_backup and (
                    uid := await self._uid_in_store(owner, item.meta.namespace)
                ):
                    self._new_uids[owner.uid] = uid
            live = await self._create(item)
            self._new_uids[item.meta.uid] = live["metadata"]["uid"]
            if item.meta.deletion_timestamp and item.kind in OWN_KINDS:
                live = await self._delete(item, live)
            if status := self._rewriter.status(item, live["metadata"].get("generation", 0)):
                path = f"{_path(item)}/status"
                await self._client.request("PATCH", path, {"status": status}, params=_STRICT, content_type=_MERGE)
        except KubeError as error:
            is_dispensable = item.meta.namespace not in ("", SYSTEM_NAMESPACE) or item.salvaged is not None
            if isinstance(error, Invalid) and error.code == 422 and is_dispensable:
                return self._record_refusal(item, error)
            raise HostwardError(f"{item!r}: {describe(error)}") from error

    def _record_refusal(self, item: Item, error: Invalid) -> None:
        self._outcome.refused_count += 1
        if len(self._outcome.refused) < _MAX_REFUSALS_NAMED:
            result = "is there, but not all of its state" if item.meta.uid in self._new_uids else "is left out"
            self._outcome.refused.append(f"{item!r} {result}. {shortened(describe(error), 300)}")

    async def _create(self, item: Item) -> Body:
        manifest = self._rewriter.manifest(item, self._new_uids)
        if any(
            owner.uid not in self._new_uids and owner.uid not in self._uids_in_backup
            for owner in item.meta.owner_references
        ):
            self._outcome.ownerless.append(item)
        with contextlib.suppress(AlreadyExists):
            made = await self._client.request("POST", item.kind.path(item.meta.namespace), manifest, params=_STRICT)
            return decode(made, Body)
        live = decode(await self._client.request("GET", _path(item)), Body)
        if any(live.get(part) != manifest.get(part) for part in ("data", "subjects", "roleRef")):
            if (item.kind, item.key) == (Secret.KIND, AUTHORITY):
                raise HostwardError("A hub has started on the store meanwhile, with a CA of its own")
            self._outcome.kept.append(item)
        return live

    async def _delete(self, item: Item, live: Body) -> Body:
        """Delete again an object that was being deleted. Its finalizers keep it in the store.

        The deletion is marked as a move between stores, which the admission policies let through.
        """

        async def annotate(value: str | None) -> bytes:
            changes = {"metadata": {"annotations": {DELETE_FOR_MOVE: value}}}
            return await self._client.request("PATCH", _path(item), changes, content_type=_MERGE)

        if "deletionTimestamp" not in live["metadata"]:
            await annotate("")
            await self._client.request("DELETE", _path(item), {"propagationPolicy": "Background"})
        return decode(await annotate(None), Body)

    async def _uid_in_store(self, owner: OwnerReference, namespace: str) -> str:
        """Find the UID of an owner that is not in the backup, such as Cluster API's Machine.

        Give "" if the store lacks it.
        """
        if not _API_VERSION.fullmatch(owner.api_version):
            return ""
        root = f"/apis/{owner.api_version}" if "/" in owner.api_version else f"/api/{owner.api_version}"
        try:
            if root not in self._plurals:
                served = decode(await self._client.request("GET", root), Body)["resources"]
                self._plurals[root] = {each["kind"]: each["name"] for each in served if "/" not in each["name"]}
            if not (namespace and (plural := self._plurals[root].get(owner.kind))):
                return ""
            named = {"fieldSelector": f"metadata.name={owner.name}"}
            page = await self._client.request("GET", f"{root}/namespaces/{namespace}/{plural}", params=named)
            found = [each["metadata"] for each in decode(page, Body)["items"]]
        except (KeyError, TypeError):  # a team writes its own owner references, so the answer can be anything
            return ""
        except ApiError as error:
            if error.code not in (400, 404, 405, 406, 422):
                raise
            return ""
        return next((str(each["uid"]) for each in found if "deletionTimestamp" not in each), "")


def waves(items: list[Item], is_last: Callable[[Item], bool]) -> Iterator[list[Item]]:
    """Sort objects into batches, each of which needs only earlier batches: namespaces, then owners, then what they
    own.
    """
    yield [item for item in items if item.kind == Namespace.KIND]
    remaining = [item for item in items if item.kind != Namespace.KIND and not is_last(item)]
    while remaining:
        waiting = {item.meta.uid for item in remaining}
        blocked = [any(owner.uid in waiting for owner in item.meta.owner_references) for item in remaining]
        if all(blocked):  # the objects own each other, so one has to go first
            blocked[0] = False
        yield [item for item, waits in zip(remaining, blocked, strict=True) if not waits]
        remaining = [item for item, waits in zip(remaining, blocked, strict=True) if waits]
    yield [item for item in items if is_last(item)]


def _path(item: Item) -> str:
    return f"{item.kind.path(item.meta.namespace)}/{quote(item.meta.name, safe='')}"
