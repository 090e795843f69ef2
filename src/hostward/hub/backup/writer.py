"""The writes of a restore. Each finds its own work done, if it was."""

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
_MOST_NAMED = 50
_MERGE = "application/merge-patch+json"
_STRICT = {"fieldValidation": "Strict"}
"""Or a field from a newer release would be dropped with no word."""


@dataclass
class Outcome:
    rewriter: Rewriter
    done_before: bool = False
    kept: list[Item] = field(default_factory=list)
    """Secrets and the like that the store had, with other content."""
    ownerless: list[Item] = field(default_factory=list)
    """Those with an owner that is neither in the backup nor in the store."""
    refused_count: int = 0
    """Of teams' objects that the store calls invalid. One of them must not keep the hub from coming back."""
    refused: list[str] = field(default_factory=list)
    """Which and why, for the first of them."""
    shared_namespaces: list[str] = field(default_factory=list)
    """Teams' namespaces that the store had already."""


class Writer:
    def __init__(self, client: Client, backup: Backup, outcome: Outcome) -> None:
        self._client = client
        self._outcome = outcome
        self._rewriter = outcome.rewriter
        self._items = self._rewriter.with_hold_records(list(filter(self._rewriter.is_restored, backup.items)))
        self._own_uids = {item.meta.uid for item in backup.items}
        self._uids: dict[str, str] = {}
        self._plurals: dict[str, dict[str, str]] = {}

    async def write_all(self) -> None:
        for wave in waves(self._items, self._rewriter.is_written_last):
            await for_each_concurrently(self._write, wave)

    async def _write(self, item: Item) -> None:
        if item.kind == RestoreHold.KIND and not any(owner.uid in self._uids for owner in item.meta.owner_references):
            return None  # the object that it is about was not restored
        try:
            for owner in item.meta.owner_references:
                if owner.uid not in self._own_uids and (uid := await self._uid_here(owner, item.meta.namespace)):
                    self._uids[owner.uid] = uid
            live = await self._make(item)
            self._uids[item.meta.uid] = live["metadata"]["uid"]
            if item.meta.deletion_timestamp and item.kind in OWN_KINDS:
                live = await self._delete(item, live)
            if status := self._rewriter.status(item, live["metadata"].get("generation", 0)):
                path = f"{_path(item)}/status"
                await self._client.request("PATCH", path, {"status": status}, params=_STRICT, content_type=_MERGE)
        except KubeError as error:
            is_dispensable = item.meta.namespace not in ("", SYSTEM_NAMESPACE) or item.salvaged is not None
            if isinstance(error, Invalid) and error.code == 422 and is_dispensable:
                return self._note_refusal(item, error)
            raise HostwardError(f"{item!r}: {describe(error)}") from error

    def _note_refusal(self, item: Item, error: Invalid) -> None:
        self._outcome.refused_count += 1
        if len(self._outcome.refused) < _MOST_NAMED:
            fate = "is there, but not all of its state" if item.meta.uid in self._uids else "is left out"
            self._outcome.refused.append(f"{item!r} {fate}. {shortened(describe(error), 300)}")

    async def _make(self, item: Item) -> Body:
        manifest = self._rewriter.manifest(item, self._uids)
        if any(owner.uid not in self._uids and owner.uid not in self._own_uids for owner in item.meta.owner_references):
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
        """Its finalizers keep it. This is a move between stores, which the admission policies let through."""

        async def note(value: str | None) -> bytes:
            changes = {"metadata": {"annotations": {DELETE_FOR_MOVE: value}}}
            return await self._client.request("PATCH", _path(item), changes, content_type=_MERGE)

        if "deletionTimestamp" not in live["metadata"]:
            await note("")
            await self._client.request("DELETE", _path(item), {"propagationPolicy": "Background"})
        return decode(await note(None), Body)

    async def _uid_here(self, owner: OwnerReference, namespace: str) -> str:
        """Of an owner that is not Hostward's, such as Cluster API's Machine, if that has been restored first."""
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
        except (KeyError, TypeError):  # a team writes its own references, and they can lead anywhere
            return ""
        except ApiError as error:
            if error.code not in (400, 404, 405, 406, 422):
                raise
            return ""
        return next((str(each["uid"]) for each in found if "deletionTimestamp" not in each), "")


def waves(items: list[Item], is_last: Callable[[Item], bool]) -> Iterator[list[Item]]:
    """Each wave needs only those before it: namespaces, then owners, then what they own. Tokens name clusters."""
    yield [item for item in items if item.kind == Namespace.KIND]
    left = [item for item in items if item.kind != Namespace.KIND and not is_last(item)]
    while left:
        waiting = {item.meta.uid for item in left}
        blocked = [any(owner.uid in waiting for owner in item.meta.owner_references) for item in left]
        if all(blocked):  # they own each other
            blocked[0] = False
        yield [item for item, waits in zip(left, blocked, strict=True) if not waits]
        left = [item for item, waits in zip(left, blocked, strict=True) if waits]
    yield [item for item in items if is_last(item)]


def _path(item: Item) -> str:
    return f"{item.kind.path(item.meta.namespace)}/{quote(item.meta.name, safe='')}"
