"""Reads and writes typed objects. Every read is live, and every write to an object is pinned to its UID."""

import asyncio
import builtins
import contextlib
import ssl
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any, Generic, NamedTuple, Self, TypeVar
from urllib.parse import quote

import msgspec

from hostward.api.meta import Kind, Model, Resource
from hostward.base.backoff import Backoff
from hostward.base.json_text import cut_nesting
from hostward.base.text import quoted
from hostward.kube.access import Access
from hostward.kube.codec import Page, WatchEvent, decode, decode_object, header_of, manifest_of, merge_patch, to_json
from hostward.kube.errors import Conflict, Gone, Invalid, KubeError, NotFound, api_error
from hostward.kube.tls import tls_context
from hostward.kube.transport import Request, Transport

T = TypeVar("T", bound=Resource)
R = TypeVar("R")

PAGE_SIZE = 500
UNTRUSTED_ANSWER_LIMIT = 32 * 2**20
UNTRUSTED_LIST_LIMIT = 256 * 2**20
_MERGE = "application/merge-patch+json"
_CONFLICT_TRIES = 5
_CONFLICT_BACKOFF = Backoff(0.01, 0.1, jitter=0.5)
_WATCH_GRACE = 5
_DECODABLE_LEVELS = 500
"""The API server stores JSON of 10,000 levels, and Python cannot even skip a value of 1,000."""


class Snapshot(NamedTuple, Generic[R]):
    """The items of a list, and the resource version from which a watch can go on."""

    items: list[R]
    version: str


class Client:
    """A client for one API server."""

    def __init__(
        self,
        access: Access,
        *,
        before_write: Callable[[], None] | None = None,
        timeout: float = 30,
        dry_run: bool = False,
    ) -> None:
        """`before_write` is called just before each request but a GET is sent, and stops it by raising.

        With `dry_run`, the server checks and answers each write as usual, and stores nothing.
        """
        self.access = access
        self.dry_run = dry_run
        self.transport = Transport(access, before_write, timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self.transport.close()

    async def get(self, cls: type[T], name: str, namespace: str = "") -> T | None:
        try:
            return decode_object(await self.request("GET", _path(cls.KIND, namespace, name)), cls)
        except NotFound:
            return None

    async def is_unchanged(self, obj: Resource) -> bool:
        """Whether the store still has this object at this very version."""
        live = await self.get(type(obj), obj.name, obj.namespace)
        return live is not None and live.metadata.resource_version == obj.metadata.resource_version

    async def list(self, cls: type[T], namespace: str = "", *, labels: str = "", fields: str = "") -> builtins.list[T]:
        snapshot = await self.snapshot(cls.KIND, namespace, labels=labels, fields=fields)
        return [decode_object(item, cls) for item in snapshot.items]

    async def create(self, obj: T) -> T:
        return decode_object(await self.request("POST", _path(obj.KIND, obj.namespace), manifest_of(obj)), type(obj))

    async def patch(self, obj: T, changes: Mapping[str, Any], *, status: bool = False, checked: bool = True) -> T:
        """Send a merge patch: None removes a field, and a Model sets only those fields that differ from its defaults.

        Raises Conflict if `obj` was replaced by another of its name or, when `checked`, has changed at all.
        """
        version = obj.metadata.resource_version
        if checked or not status:
            return await self._merge(obj, changes, version if checked else "", status)
        # The server ignores the UID in a patch to a custom resource's status, so a version has to stand in for it.
        path = _path(obj.KIND, obj.namespace, obj.name)
        for _ in range(2 * _CONFLICT_TRIES):
            with contextlib.suppress(Conflict):
                return await self._merge(obj, changes, version, status)
            live = header_of(await self.request("GET", path))
            if live.uid != obj.metadata.uid:
                raise _replaced(obj)
            version = live.resource_version
        return await self._merge(obj, changes, version, status)

    async def replace_status(self, obj: T, status: Model, *, checked: bool = True) -> T:
        """Write what differs between `obj.status` and `status`, if anything does."""
        changes = merge_patch(to_json(getattr(obj, "status", None)) or {}, to_json(status))
        return await self.patch(obj, {"status": changes}, status=True, checked=checked) if changes else obj

    async def apply(self, manifest: Mapping[str, Any], kind: Kind) -> None:
        """Create or update by server-side apply. Put a UID in the manifest to forbid creating."""
        metadata = to_json(manifest["metadata"])
        await self.request(
            "PATCH",
            _path(kind, metadata.get("namespace", ""), metadata["name"]),
            {"apiVersion": kind.api_version, "kind": kind.name, **manifest},
            params={"fieldManager": "hostward", "force": "true"},
            content_type="application/apply-patch+yaml",
        )

    async def delete(self, obj: Resource, *, checked: bool = False) -> None:
        """Delete this very object. If it is gone already, or another has its name, nothing happens.

        When `checked`, raises Conflict if it has changed since it was read.
        """
        options: dict[str, Any] = {"propagationPolicy": "Background"}
        if obj.metadata.uid:
            options["preconditions"] = {"uid": obj.metadata.uid}
        if checked:
            options["preconditions"]["resourceVersion"] = obj.metadata.resource_version
        try:
            await self.request("DELETE", _path(obj.KIND, obj.namespace, obj.name), options)
        except NotFound:
            pass
        except Conflict:
            live = await self.get(type(obj), obj.name, obj.namespace)
            if live and live.metadata.uid == obj.metadata.uid and not live.deleting:
                raise

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        patient: bool = True,
    ) -> bytes:
        """Send any request. A body that is not bytes goes as JSON."""
        if self.dry_run and method.upper() != "GET":
            params = {**(params or {}), "dryRun": "All"}
            if method.upper() == "DELETE" and body is not None:  # the server then reads the body, and not the query
                body = {**to_json(body), "dryRun": ["All"]}
        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(to_json(body))
        answer = bytearray()
        request = Request(method.upper(), path, params or {}, data, content_type, patient=patient)
        async with contextlib.aclosing(self.transport.exchange(request)) as pieces:
            async for piece in pieces:
                answer += piece
                self._check_size(len(answer), UNTRUSTED_ANSWER_LIMIT)
        return bytes(answer)

    async def snapshot(
        self, kind: Kind, namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> Snapshot[msgspec.Raw]:
        """List the newest state, undecoded, with the version to watch from. An expired page starts it again."""
        return await self.digest(kind, lambda item: item, namespace, labels=labels, fields=fields)

    async def digest(
        self,
        kind: Kind,
        read: Callable[[msgspec.Raw], R],
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        page_size: int | None = None,
    ) -> Snapshot[R]:
        """List a kind, and keep only what `read` makes of each item. Only one raw page is in memory at a time."""
        params = {"labelSelector": labels, "fieldSelector": fields, "limit": str(page_size or PAGE_SIZE)}
        with contextlib.suppress(Gone):
            return await self._pages(_path(kind, namespace), params, read)
        return await self._pages(_path(kind, namespace), params | {"limit": ""}, read)  # one page cannot expire

    async def watch(
        self, kind: Kind, version: str, seconds: int, namespace: str = "", *, labels: str = "", fields: str = ""
    ) -> AsyncGenerator[WatchEvent | None, None]:
        """Yield None once the watch is open, then its events until the server ends it."""
        params = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(seconds)}
        params |= {"resourceVersion": version, "labelSelector": labels, "fieldSelector": fields}
        request = Request("GET", _path(kind, namespace), params, watch_seconds=seconds + _WATCH_GRACE)
        pending = bytearray()
        async with contextlib.aclosing(self.transport.exchange(request)) as pieces:
            await anext(pieces)
            yield None
            async for piece in pieces:
                *ends, rest = piece.split(b"\n")
                for end in ends:
                    line = bytes(pending) + end
                    pending.clear()
                    if line.strip():
                        event = decode(self._decodable(line), WatchEvent)
                        if event.type == "ERROR":
                            raise api_error(bytes(event.object))
                        yield event
                pending += rest
                self._check_size(len(pending), UNTRUSTED_ANSWER_LIMIT)

    def page_of(self, data: bytes) -> Page:
        """Split an answer to a list into its items, also if one of them is nested too deeply to be decoded."""
        try:
            return decode(data, Page)
        except KubeError:
            return decode(self._decodable(data), Page)

    async def peer_credentials(self, ca_pem: str) -> tuple[ssl.SSLContext, dict[str, str]]:
        """Give a TLS context that trusts only `ca_pem`, and headers, to call another server as this client's user."""
        if not ca_pem.strip():
            raise KubeError("There is no certificate authority to check the server against.")
        identity = await self.transport.identities.current()
        return tls_context(ca_pem.encode(), identity.certificate, identity.key), dict(identity.headers)

    async def _merge(self, obj: T, changes: Mapping[str, Any], version: str, status: bool) -> T:
        body = to_json(changes)
        pins = {"uid": obj.metadata.uid, "resourceVersion": version}
        body["metadata"] = body.get("metadata", {}) | {name: value for name, value in pins.items() if value}
        path = _path(obj.KIND, obj.namespace, obj.name) + ("/status" if status else "")
        try:
            return decode_object(await self.request("PATCH", path, body, content_type=_MERGE), type(obj))
        except Invalid as error:
            if any(cause.field == "metadata.uid" for cause in error.details.causes):
                raise _replaced(obj) from None
            raise

    async def _pages(self, path: str, params: dict[str, str], read: Callable[[msgspec.Raw], R]) -> Snapshot[R]:
        items: builtins.list[R] = []
        size, token = 0, ""
        while True:
            data = await self.request("GET", path, params=params | {"continue": token})
            size += max(len(data), 2**18)  # so that endless empty pages end too
            self._check_size(size, UNTRUSTED_LIST_LIMIT)
            page = self.page_of(data)
            for count, item in enumerate(page.items or ()):
                if count and count % PAGE_SIZE == 0:
                    await asyncio.sleep(0)  # holding the loop for long can cost the lease
                items.append(read(item))
            if not (token := page.metadata.next_page):
                return Snapshot(items, page.metadata.resource_version)

    def _decodable(self, data: bytes) -> bytes:
        """Cut away nesting that is too deep to decode. An untrusted server must not make us spend time on that."""
        return data if self.access.untrusted else cut_nesting(data, _DECODABLE_LEVELS)

    def _check_size(self, size: int, limit: int) -> None:
        if self.access.untrusted and size > limit:
            raise KubeError(f"The answer from {self.access.server} is larger than the limit of {limit // 2**20} MiB.")


async def retry_on_conflict(attempt: Callable[[], Awaitable[R]]) -> R:
    """Run `attempt` until it meets no Conflict, five times at most. Each time it must read, and decide, again."""
    for failures in range(1, _CONFLICT_TRIES):
        with contextlib.suppress(Conflict):
            return await attempt()
        await asyncio.sleep(_CONFLICT_BACKOFF.delay(failures))
    return await attempt()


def _path(kind: Kind, namespace: str, name: str | None = None) -> str:
    # The server unquotes a path before it splits it, so quoting alone would let "a/status" reach another resource.
    for part in (namespace or None, name):
        if part is not None and (part in ("", ".", "..") or "/" in part or "%" in part):
            raise NotFound(404, "NotFound", f"{quoted(part, 100)} is not a name that anything can have.")
    collection = kind.path(quote(namespace, safe="", errors="replace"))
    return collection if name is None else f"{collection}/{quote(name, safe='', errors='replace')}"


def _replaced(obj: Resource) -> Conflict:
    return Conflict(409, "Conflict", f"{obj.KIND.name} {obj.key} was deleted and made again since it was read.")
