"""A cache of one kind, kept current by list and watch.

It promises that the cache never goes back in time, and that subscribers hear of every difference between one state of
it and the next, deletes missed in a gap included. It does not promise every state in between, any order across kinds,
or that it has caught up with your own write: absence from it proves nothing.
"""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import Callable, Collection, Hashable
from typing import Generic, TypeVar

import msgspec

from hostward.api.meta import Key, Resource
from hostward.base.backoff import Backoff
from hostward.base.errors import describe
from hostward.kube.cache import Cache, Index, IndexView
from hostward.kube.client import UNTRUSTED_LIST_LIMIT, Client
from hostward.kube.codec import Header, WatchEvent, decode_object, header_of
from hostward.kube.errors import ApiError, Forbidden, Gone, KubeError, NotFound

log = logging.getLogger(__name__)
T = TypeVar("T", bound=Resource)
V = TypeVar("V", bound=Hashable)

RECONNECT = Backoff(0.8, 30, jitter=0.5)
_BACKOFF_RESET_SECONDS = 120
_LOOK_FOR_KIND_SECONDS = 60
_CATCH_UP_SECONDS = 20
# Shorter than client-go's five to ten minutes, because this is also how long a dead connection goes unnoticed.
_WATCH_SECONDS = (60, 120)


class Informer(Generic[T]):
    """Keeps a cache of one kind current, and tells subscribers of each change."""

    def __init__(
        self,
        client: Client,
        cls: type[T],
        *,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        optional: bool = False,
        decode: Callable[[msgspec.Raw], T] | None = None,
        page_size: int | None = None,
        watch_seconds: tuple[int, int] = _WATCH_SECONDS,
        reconnect: Backoff | None = None,
    ) -> None:
        """The cache of an `optional` kind counts as synced while the server lacks the kind, or denies it to us.

        `decode` makes what is cached from an object's JSON, or raises KubeError.
        """
        self.cls = cls
        self.error = ""
        """What is going wrong now. Empty while the cache is being kept current."""
        self.failure: KubeError | None = None
        """The error that `error` describes."""
        self._client = client
        self._namespace = namespace
        self._selectors = {"labels": labels, "fields": fields}
        self._cache: Cache[T] = Cache()
        self._handlers: dict[object, Callable[[T | None, T | None], None]] = {}
        self._synced = asyncio.Event()
        self._version = ""
        self._advanced = asyncio.Event()
        self._bytes_since_list = 0
        self._optional = optional
        self._wanted = asyncio.Event()
        self._decode = decode or (lambda data: decode_object(data, cls))
        self._page_size = page_size
        self._watch_seconds = watch_seconds
        self._reconnect = reconnect or RECONNECT
        self._unwatched_since: float | None = time.monotonic()

    @property
    def synced(self) -> bool:
        """Whether the first list is in."""
        return self._synced.is_set()

    @property
    def unwatched_seconds(self) -> float:
        """For how long no watch has been open. Unlike `error`, it also grows while the server puts us off."""
        return 0 if self._unwatched_since is None else time.monotonic() - self._unwatched_since

    async def wait_synced(self) -> None:
        await self._synced.wait()

    def has_seen(self, version: str) -> bool:
        """Whether the cache shows every change up to this resource version of its kind."""
        return bool(self._version) and int(self._version) >= int(version or 0)

    async def catch_up(self, *versions: str) -> None:
        """Return once the cache shows these writes of its kind, and so all that anyone made before them."""
        newest = max(versions, key=int, default="")
        try:
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                while not self.has_seen(newest):
                    await self._advanced.wait()
        except TimeoutError:
            raise KubeError(f"The cache of {self.cls.KIND.plural} is behind the store. {self.error}".strip()) from None

    def get(self, name: str, namespace: str = "") -> T | None:
        return self._cache.objects.get(Key(namespace if self.cls.KIND.namespaced else "", name))

    def all(self) -> Collection[T]:
        """Give a live view of all objects. Copy it before awaiting inside a loop over it."""
        return self._cache.objects.values()

    def register_index(self, index: Index[T, V]) -> None:
        """Keep an index from now on. Registering it again changes nothing."""
        self._cache.add_index(index)

    def lookup(self, index: Index[T, V], value: V) -> Collection[T]:
        """Give a live view of the objects that have a value, in the order in which they came to have it."""
        return IndexView(self._cache.indexes[index], value)

    def values_in(self, index: Index[T, V]) -> Collection[V]:
        """Give a live view of the values that at least one object has."""
        return self._cache.indexes[index].buckets.keys()

    def subscribe(self, handler: Callable[[T | None, T | None], None]) -> Callable[[], None]:
        """Call `handler(old, new)` after each change from now on. Gives the function that stops this."""
        ticket = object()
        self._handlers[ticket] = handler

        def unsubscribe() -> None:
            self._handlers.pop(ticket, None)

        return unsubscribe

    def look_again(self) -> None:
        """Check now whether an optional kind is served, because there is a sign that it has been installed."""
        self._wanted.set()

    async def run(self) -> None:
        """Keep the cache current until cancelled, through any failure of the server."""
        failures, retried_at = 0, time.monotonic()
        while True:
            try:
                if not self._version:
                    await self._list()
                try:
                    await self._watch()
                finally:
                    self._unwatched_since = self._unwatched_since or time.monotonic()
                continue
            except KubeError as error:
                if _history_is_lost(error):
                    self._version = ""
                if self._optional and isinstance(error, NotFound | Forbidden):
                    await self._wait_for_optional_kind(error)
                    continue
                if not isinstance(error, Gone):
                    self._report(error)
            failures = 1 if time.monotonic() - retried_at > _BACKOFF_RESET_SECONDS else failures + 1
            await asyncio.sleep(self._reconnect.delay(failures))
            retried_at = time.monotonic()

    async def _wait_for_optional_kind(self, error: ApiError) -> None:
        if isinstance(error, NotFound):
            self._notify([change for key in list(self._cache.objects) for change in self._cache.put(key, None)])
        elif not self.synced:
            log.warning("Going on without %s: %s", self.cls.KIND.plural, describe(error))
        self._report(None)
        self._synced.set()
        self._wanted.clear()
        await asyncio.sleep(1)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_FOR_KIND_SECONDS):
                await self._wanted.wait()

    async def _list(self) -> None:
        snapshot = await self._client.digest(
            self.cls.KIND, self._read, self._namespace, page_size=self._page_size, **self._selectors
        )
        fresh = {Key(header.namespace, header.name): obj for header, obj in snapshot.items}
        vanished = dict.fromkeys(key for key in self._cache.objects if key not in fresh)
        changes = [change for key, obj in (vanished | fresh).items() for change in self._cache.put(key, obj)]
        self._version, self._bytes_since_list = snapshot.version, 0
        self._unwatched_since = time.monotonic()
        if not self.synced:
            self._report(None)
            self._synced.set()
        self._notify(changes)

    async def _watch(self) -> None:
        started, advanced = time.monotonic(), False
        seconds = random.randint(*self._watch_seconds)
        stream = self._client.watch(self.cls.KIND, self._version, seconds, self._namespace, **self._selectors)
        async with contextlib.aclosing(stream) as events:
            async for event in events:
                if event is None:
                    self._unwatched_since = None
                    self._report(None)
                    continue
                before = self._version
                self._apply_event(event)
                advanced = advanced or self._version != before
                self._bytes_since_list += len(event.object)
                if self._client.access.untrusted and self._bytes_since_list > UNTRUSTED_LIST_LIMIT:
                    raise Gone(410, "Expired", "A list is bounded, and so bounds the cache.")
        if not advanced and time.monotonic() - started < 1:
            raise KubeError("The API server ended the watch at once.")

    def _apply_event(self, event: WatchEvent) -> None:
        if event.type in ("ADDED", "MODIFIED"):
            header, obj = self._read(event.object)
        else:
            header, obj = header_of(event.object), None
        self._version = header.resource_version
        if event.type in ("ADDED", "MODIFIED", "DELETED"):
            self._notify(self._cache.put(Key(header.namespace, header.name), obj))

    def _read(self, data: msgspec.Raw) -> tuple[Header, T | None]:
        """Decode an object. One that cannot be decoded keeps its last state, so that nobody takes it for deleted."""
        try:
            obj = self._decode(data)
        except KubeError as error:
            header = header_of(data)
            log.warning("%s", error)
            known = self.get(header.name, header.namespace)
            return header, known if known and known.metadata.uid == header.uid else None
        meta = obj.metadata
        if meta.unreadable:
            log.warning("%s %s: %s", self.cls.KIND.name, obj.key, obj.why_unreadable)
        return Header(name=meta.name, namespace=meta.namespace, resource_version=meta.resource_version), obj

    def _notify(self, changes: list[tuple[T | None, T | None]]) -> None:
        self._advanced.set()  # wakes those who wait now, and no later one
        self._advanced.clear()
        for old, new in changes:
            for ticket, handler in list(self._handlers.items()):
                try:
                    if ticket in self._handlers:
                        handler(old, new)
                except Exception:
                    log.exception("A subscriber to %s failed", self.cls.KIND.plural)

    def _report(self, failure: KubeError | None) -> None:
        self.failure = failure
        error = describe(failure) if failure else ""
        if error and error != self.error:
            log.warning("Cannot watch %s: %s", self.cls.KIND.plural, error)
        elif self.error and not error:
            log.info("Watching %s again", self.cls.KIND.plural)
        self.error = error


def _history_is_lost(error: KubeError) -> bool:
    """Whether a new list is needed. A watch can resume after a network error or a 429, but after no other refusal."""
    return isinstance(error, ApiError) and error.code != 429
