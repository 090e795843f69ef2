"""What a feature declares so that its kinds can be backed up and restored."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from hostward.api.holds import Expected, Hold
from hostward.api.meta import Kind
from hostward.api.schema import OwnResource
from hostward.hub.backup.contents import Backup, Body

T = TypeVar("T", bound=OwnResource)


@dataclass(frozen=True)
class RestoreFacts:
    """What a policy may know of the restore that is running."""

    taken_at: datetime
    restored_at: datetime
    stale: bool
    """Whether the old hub may have run on after the backup was taken."""
    revoked_hosts: frozenset[str] = frozenset()
    """The hosts that the operator knows to have been revoked since the backup."""


@dataclass(frozen=True)
class RestorePolicy(Generic[T]):
    """How a restore treats the objects of one kind. Every function must be pure, since a restore may be run again.

    By default an object comes back as it was, and is held only if it was being deleted or cannot be read whole.
    """

    unfinished_work: Callable[[T, Backup], str] | None = None
    """Names the work that the object had under way, such as "drain", or gives "". Such an object is held."""
    restriction: Callable[[T, RestoreFacts], Hold] | None = None
    """Gives a hold under which an object that is not paused goes on working, but gives out nothing new."""
    never_held: Callable[[T], bool] | None = None
    """Says whether the hub must act on the object at once, even if it was being deleted."""
    hold_if_unreadable: bool = True
    """Whether the object is held if a field that cannot be read had to be left out."""
    is_restored: Callable[[T, RestoreFacts], bool] | None = None
    """Says whether the object is put into the new store at all."""
    spec_changes: Callable[[T, RestoreFacts, Mapping[str, str]], Body] | None = None
    """Gives the fields to replace in the spec, with None to remove one. It is given the new UID for each old UID."""
    status_changes: Callable[[T, RestoreFacts], Body] | None = None
    """Gives the fields to replace in the status."""
    written_last: bool = False
    """Whether `spec_changes` needs the new UIDs of objects that do not own this one."""
    expected_on_hosts: Callable[[Backup], Mapping[str, Expected]] | None = None
    """Gives, by the host's name, what the backup says that this feature has put on each host."""
    namespaces: Callable[[T], Iterable[str]] | None = None
    """Names namespaces that a backup must include because of the object, besides the object's own."""
    notes: Callable[[list[T]], Iterable[str]] | None = None
    """Given all the objects of the kind, gives what the operator must be told after the restore."""


RestorePolicies = Mapping[Kind, RestorePolicy[Any]]

RESTORED_AS_IS: RestorePolicy[Any] = RestorePolicy(hold_if_unreadable=False)
"""For a kind that only records facts, and starts no work."""
