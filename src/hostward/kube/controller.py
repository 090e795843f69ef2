"""Calls a reconciler with the key of each object that may need work.

The reconciler never gets an event, and never runs twice at once for one key.
"""

import asyncio
import contextlib
import logging
import random
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from hostward.api.meta import Key, Resource
from hostward.base.errors import HostwardError, describe
from hostward.base.supervise import until_first
from hostward.kube.errors import AlreadyExists, Conflict, KubeError, NotFound
from hostward.kube.informer import Informer
from hostward.kube.queue import WorkQueue

log = logging.getLogger(__name__)
T = TypeVar("T", bound=Resource)
_Source = tuple[Informer[Any], Callable[[Any], Iterable[Key]], Callable[[Any], object] | None]

SYNC_LIMIT = 120.0
RESYNC = 10 * 3600.0


class Controller:
    """A work queue, the watches that fill it, and the workers that empty it."""

    def __init__(
        self,
        name: str,
        reconcile: Callable[[Key], Awaitable[float | None]],
        *,
        workers: int = 4,
        timeout: float = 60,
        rest: float = 0,
    ) -> None:
        """`reconcile` gives the seconds until it wants to look again, or None to wait for a change.

        `rest` is the least time between two passes of one key: for a key that sums up many objects that change often.
        """
        if workers < 1 or timeout <= 0:
            raise ValueError("a controller needs a worker and a time limit")
        self.name = name
        self.reconciles = 0
        self.failures = 0
        self._reconcile = reconcile
        self._workers = workers
        self._timeout = timeout
        self._rest = rest
        self._queue: WorkQueue[Key] = WorkQueue()
        self._sources: list[_Source] = []
        self._subscriptions: contextlib.ExitStack | None = None

    @property
    def depth(self) -> int:
        return len(self._queue)

    def watch(
        self,
        informer: Informer[T],
        to_keys: Callable[[T], Iterable[Key]] | None = None,
        *,
        aspect: Callable[[T], object] | None = None,
    ) -> None:
        """On each change, reconcile the keys of both the old object and the new. By default, its own key.

        `aspect` gives the part of an object that matters. An update that leaves that part equal is ignored.
        """
        source = (informer, to_keys or _own_key, aspect)
        self._sources.append(source)
        if self._subscriptions is not None:
            self._follow(source, self._subscriptions)

    def enqueue(self, key: Key) -> None:
        self._queue.add(key)

    def resync(self) -> None:
        """Reconcile everything again, behind any key that has changed."""
        for informer, to_keys, _ in self._sources:
            self._add(to_keys, informer.all(), low=True)

    async def run(self) -> None:
        """Work until cancelled. The caller runs the informers."""
        await self._wait_for_caches()
        try:
            with contextlib.ExitStack() as self._subscriptions:
                for source in self._sources:
                    self._follow(source, self._subscriptions)
                await until_first(self._resync(), *(self._work() for _ in range(self._workers)))
        finally:
            self._subscriptions = None
            self._queue.expire_timers()

    async def _wait_for_caches(self) -> None:
        try:
            async with asyncio.timeout(SYNC_LIMIT):
                for informer, _, _ in self._sources:
                    await informer.wait_synced()
        except TimeoutError:
            problem = f"{informer.cls.KIND.plural} could not be listed in {SYNC_LIMIT:g} s. {informer.error}"
            raise KubeError(f"The {self.name} controller cannot start: {problem}".strip()) from None

    def _follow(self, source: _Source, subscriptions: contextlib.ExitStack) -> None:
        informer, to_keys, aspect = source

        def changed(old: Resource | None, new: Resource | None) -> None:
            if not (aspect and old and new and aspect(old) == aspect(new)):
                self._add(to_keys, (old, new), low=False)

        subscriptions.callback(informer.subscribe(changed))
        self._add(to_keys, informer.all(), low=True)

    def _add(self, to_keys: Callable[[T], Iterable[Key]], objects: Iterable[T | None], *, low: bool) -> None:
        for obj in filter(None, objects):
            try:
                for key in to_keys(obj):
                    self._queue.add(key, low=low)
            except Exception:
                log.exception("%s: cannot tell what %s %s concerns", self.name, obj.KIND.name, obj.key)

    async def _resync(self) -> None:
        while True:
            await asyncio.sleep(RESYNC * random.uniform(0.9, 1.1))
            self.resync()

    async def _work(self) -> None:
        worker = asyncio.current_task()
        assert worker is not None
        while not worker.cancelling():  # a reconciler may have turned the cancellation into something else
            key = await self._queue.take()
            try:
                await self._run_once(key)
            except asyncio.CancelledError:
                if worker.cancelling():
                    self._queue.add(key)
                    raise
                self._fail(key, HostwardError("Something that it waited for was cancelled."))
            finally:
                self.reconciles += 1
                if self._rest:
                    asyncio.get_running_loop().call_later(self._rest, self._queue.finish, key)
                else:
                    self._queue.finish(key)
            await asyncio.sleep(0)  # a pass that only reads caches never yields by itself

    async def _run_once(self, key: Key) -> None:
        limit = asyncio.timeout(self._timeout)
        try:
            async with limit:
                again = await self._reconcile(key)
        except (Conflict, NotFound, AlreadyExists) as error:  # usually because a cache is behind
            log.debug("%s %s: %s", self.name, key, error)
            self._queue.retry(key)
        except Exception as error:
            self._fail(key, HostwardError(f"Not done in {self._timeout:g} s.") if limit.expired() else error)
        else:
            self._queue.forget(key)
            if again is not None:
                self._queue.add_after(key, again)

    def _fail(self, key: Key, error: Exception) -> None:
        self.failures += 1
        self._queue.retry(key)
        if isinstance(error, HostwardError):
            log.warning("%s %s: %s", self.name, key, describe(error))
        else:
            log.error("%s %s failed", self.name, key, exc_info=error)


def _own_key(obj: Resource) -> Iterable[Key]:
    return (obj.key,)
