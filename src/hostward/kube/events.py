"""Events, as `kubectl describe` shows them. They are best effort: what must be known belongs in a condition."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import TypeVar

from msgspec import field
from msgspec.structs import replace

from hostward.api.meta import Kind, Model, ObjectMeta, Resource, Time
from hostward.base import clock
from hostward.base.errors import HostwardError
from hostward.base.limiters import TokenBucket
from hostward.kube.client import Client
from hostward.kube.conditions import shortened
from hostward.kube.errors import AlreadyExists, NotFound, Unreachable

log = logging.getLogger(__name__)
V = TypeVar("V")

QUEUE_SIZE = 1000
TRIES = 12
RETRY_SECONDS = 10.0
_REMEMBERED = 4096
_SIMILAR = 10
_SIMILAR_SECONDS = 600
_MAX_MESSAGE = 1024


class ObjectReference(Model):
    """The object that an event is about."""

    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class EventSource(Model):
    """The component that reported an event."""

    component: str = ""


class Event(Resource):
    """A core/v1 Event."""

    KIND = Kind("", "v1", "Event", "events", namespaced=True)
    involved_object: ObjectReference = field(default_factory=ObjectReference)
    type: str = ""
    reason: str = ""
    message: str = ""
    count: int = 0
    first_timestamp: Time | None = None
    last_timestamp: Time | None = None
    source: EventSource = field(default_factory=EventSource)
    reporting_component: str = ""
    related: ObjectReference | None = None
    """A second object that the event is about."""


class Correlator:
    """Counts repeats, merges events that differ only in their message, and drops a flood."""

    def __init__(self) -> None:
        self._buckets: OrderedDict[Hashable, TokenBucket] = OrderedDict()
        self._messages: OrderedDict[Hashable, dict[str, float]] = OrderedDict()
        self._series: OrderedDict[Hashable, list[Event]] = OrderedDict()

    def fold(self, event: Event, now: float) -> Event | None:
        """Give what to write, which has an earlier event's name if its count is over 1, or None to write nothing."""
        about = (event.involved_object, event.type)
        recent = _get_or_create(self._messages, (about, event.reason), dict)
        recent.pop(event.message, None)
        recent[event.message] = now
        for message, seen in list(recent.items()):
            if len(recent) > _SIMILAR or now - seen > _SIMILAR_SECONDS:
                del recent[message]
        merged = len(recent) >= _SIMILAR
        if merged:
            event = replace(event, message=f"(combined from similar events): {event.message}")
        series = _get_or_create(self._series, (about, event.reason, None if merged else event.message), list)
        if series:
            last = series.pop()
            event = replace(last, count=last.count + 1, message=event.message, last_timestamp=event.last_timestamp)
        series.append(event)
        return (
            event if _get_or_create(self._buckets, about, lambda: TokenBucket(1 / 300, burst=25)).allow(now) else None
        )


class Recorder:
    """Queues events, and writes them in the background. A failure to write one is only logged."""

    def __init__(self, client: Client, component: str) -> None:
        self._client = client
        self._component = component
        self._correlator = Correlator()
        self._queue: asyncio.Queue[Event] = asyncio.Queue(QUEUE_SIZE)

    def normal(self, obj: Resource, reason: str, message: str) -> None:
        self._record(new_event(obj, "Normal", reason, message, self._component))

    def warning(self, obj: Resource, reason: str, message: str) -> None:
        self._record(new_event(obj, "Warning", reason, message, self._component))

    async def run(self) -> None:
        while True:
            event = await self._queue.get()
            for _ in range(TRIES):
                try:
                    await _write(self._client, event)
                except Unreachable:
                    await asyncio.sleep(RETRY_SECONDS)
                    continue
                except HostwardError as error:  # such as a namespace that is being deleted
                    log.debug("Dropped the event %s: %s", event.key, error)
                break

    def _record(self, event: Event) -> None:
        if folded := self._correlator.fold(event, time.monotonic()):
            with contextlib.suppress(asyncio.QueueFull):
                self._queue.put_nowait(folded)


async def record_now(
    client: Client,
    obj: Resource,
    reason: str,
    message: str,
    component: str,
    type_: str = "Normal",
    *,
    related: Resource | None = None,
) -> None:
    """Write one event before returning. Unlike a Recorder, this raises if it cannot."""
    event = new_event(obj, type_, reason, message, component)
    await _write(client, replace(event, related=_reference_to(related)) if related else event)


def new_event(obj: Resource, type_: str, reason: str, message: str, component: str) -> Event:
    now = clock.now()
    name = f"{obj.name[:200].rstrip('.-')}.{time.time_ns():x}{secrets.token_hex(2)}"
    return Event(
        metadata=ObjectMeta(name=name, namespace=obj.namespace or "default"),  # where a cluster-scoped object's go
        involved_object=_reference_to(obj),
        type=type_,
        reason=reason,
        message=shortened(message, _MAX_MESSAGE),
        count=1,
        first_timestamp=now,
        last_timestamp=now,
        source=EventSource(component=component),
        reporting_component=component,
    )


def _reference_to(obj: Resource) -> ObjectReference:
    kind = obj.KIND
    return ObjectReference(
        api_version=kind.api_version, kind=kind.name, namespace=obj.namespace, name=obj.name, uid=obj.metadata.uid
    )


async def _write(client: Client, event: Event) -> None:
    if event.count > 1:
        with contextlib.suppress(NotFound):  # the server keeps events for an hour
            changes = {"count": event.count, "message": event.message, "lastTimestamp": event.last_timestamp}
            await client.patch(event, changes, checked=False)
            return
    with contextlib.suppress(AlreadyExists):  # an earlier try did arrive
        await client.create(event)


def _get_or_create(memory: OrderedDict[Hashable, V], key: Hashable, new: Callable[[], V]) -> V:
    """Get or make an entry, and forget the one unused for longest if there are too many."""
    if key not in memory:
        memory[key] = new()
        if len(memory) > _REMEMBERED:
            memory.popitem(last=False)
    memory.move_to_end(key)
    return memory[key]
