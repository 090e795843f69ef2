"""Stores an informer's objects by key and by index."""

import logging
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hostward.api.meta import Key, Resource

log = logging.getLogger(__name__)
T = TypeVar("T", bound=Resource)
V = TypeVar("V", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Index(Generic[T, V]):
    """Declares a look-up of one kind's objects by value. Declare it once, as a constant of the module that uses it."""

    kind: type[T]
    values_of: Callable[[T], Iterable[V]]
    """Gives the values under which an object is found. It must depend on nothing but the object."""


class IndexTable(Generic[T]):
    """The objects under each value of one index."""

    def __init__(self, values_of: Callable[[T], Iterable[Hashable]]) -> None:
        self._values_of = values_of
        self.buckets: dict[Any, dict[Key, T]] = {}

    def move(self, key: Key, old: T | None, new: T | None) -> None:
        """File a changed object under its new values. It keeps its place under each value that it still has."""
        values = self._values(new)
        for value in self._values(old) - values:
            bucket = self.buckets.get(value, {})
            bucket.pop(key, None)
            if not bucket:
                self.buckets.pop(value, None)
        if new is not None:
            for value in values:
                self.buckets.setdefault(value, {})[key] = new

    def _values(self, obj: T | None) -> set[Hashable]:
        if obj is None:
            return set()
        try:
            return set(self._values_of(obj))
        except Exception:
            log.exception("Cannot index %s %s", obj.KIND.name, obj.key)
            return set()


class IndexView(Collection[T]):
    """A live view of the objects under one value of an index. Copy it before awaiting inside a loop over it."""

    def __init__(self, index: IndexTable[T], value: Hashable) -> None:
        self._buckets = index.buckets
        self._value = value

    def __len__(self) -> int:
        return len(self._buckets.get(self._value, ()))

    def __iter__(self) -> Iterator[T]:
        return iter(self._buckets.get(self._value, {}).values())

    def __contains__(self, obj: object) -> bool:
        return isinstance(obj, Resource) and self._buckets.get(self._value, {}).get(obj.key) == obj


class Cache(Generic[T]):
    """The objects of one kind, and their indexes."""

    def __init__(self) -> None:
        self.objects: dict[Key, T] = {}
        self.indexes: dict[Index[T, Any], IndexTable[T]] = {}

    def add_index(self, index: Index[T, Any]) -> None:
        """Build an index and keep it current. Adding it again changes nothing."""
        if index not in self.indexes:
            table = self.indexes[index] = IndexTable(index.values_of)
            for key, obj in self.objects.items():
                table.move(key, None, obj)

    def put(self, key: Key, new: T | None) -> list[tuple[T | None, T | None]]:
        """Store or, with None, remove an object. Gives the changes, as (old, new), that this amounts to."""
        old = self.objects.get(key)
        if old is not None and new is not None:
            if old.metadata.uid != new.metadata.uid:
                return self.put(key, None) + self.put(key, new)
            if old.metadata.resource_version == new.metadata.resource_version and old == new:
                return []
        if new is not None:
            self.objects[key] = new
        elif self.objects.pop(key, None) is None:
            return []
        for index in self.indexes.values():
            index.move(key, old, new)
        return [(old, new)]
