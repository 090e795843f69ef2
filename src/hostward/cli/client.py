"""The client by which a command uses the store. It remembers what it has asked for, and in a dry run stores nothing."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from hostward.api.meta import Key, Resource
from hostward.cli.unfinished import Request
from hostward.kube.access import Access
from hostward.kube.client import Client
from hostward.kube.errors import ApiError

T = TypeVar("T", bound=Resource)


class CommandClient(Client):
    """A client that notes each write, so that an interrupted command can say what stays queued."""

    def __init__(self, access: Access, *, changes: bool, dry_run: bool) -> None:
        """`changes` says that the command asks for work, and does not only watch it."""
        super().__init__(access, dry_run=dry_run)
        self._records = changes and not dry_run
        self.unfinished: dict[tuple[type[Resource], Key], Request] = {}
        self.gave_up = False
        """Whether a wait has ended before all of its work was done."""

    async def create(self, obj: T) -> T:
        with self._recording(obj, deleted=False):
            return await super().create(obj)

    async def patch(self, obj: T, changes: Mapping[str, Any], *, status: bool = False, checked: bool = True) -> T:
        with self._recording(obj, deleted=False):
            stored = await super().patch(obj, changes, status=status, checked=checked)
        self.saw_unfinished(stored)
        return stored

    async def delete(self, obj: Resource, *, checked: bool = False) -> None:
        with self._recording(obj, deleted=True):
            await super().delete(obj, checked=checked)

    def saw_unfinished(self, obj: Resource) -> None:
        if self._records:
            self.unfinished[type(obj), obj.key] = Request(obj, deleted=False)

    def saw_finished(self, cls: type[Resource], key: Key) -> None:
        self.unfinished.pop((cls, key), None)

    @contextlib.contextmanager
    def _recording(self, obj: Resource, *, deleted: bool) -> Iterator[None]:
        """Note a write before it is sent, since a write that gets no answer may have been stored."""
        key = type(obj), obj.key
        before = self.unfinished.get(key)
        if self._records:
            self.unfinished[key] = Request(obj, deleted)
        try:
            yield
        except ApiError:
            self.unfinished.pop(key, None)
            self.unfinished |= {key: before} if before else {}
            raise
