"""The writes that carry out a decision about operations, as values and in their order. Pure.

The hub may die between any two writes, so the order is what keeps a cluster safe: first the slot, then the operation's
new state, then what that state needs, and last the deletion of what no state needs any more. `writer.py` sends these
writes to the store, and the property tests apply the same ones to a simulated cluster.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Resource
from hostward.api.names import PAUSED
from hostward.api.operations import OUT_OF_SERVICE, NodeOperation, OperationState, Progress
from hostward.hub.operations.job import Job
from hostward.hub.operations.state_machine import Children

UNCONFIRMED = "until its owner confirms it"
"""The value of the pause annotation on a maintenance that has been created and may not begin yet."""


@dataclass(frozen=True)
class Put:
    """Create `wanted`, or change the spec of `found` to that of `wanted`. It fails if `found` has changed since."""

    found: Resource | None
    wanted: Resource

    @staticmethod
    def change(before: Resource, after: Resource) -> "Put":
        """Store `after`. An object that has no UID has not been stored yet."""
        return Put(before if before.metadata.uid else None, after)


@dataclass(frozen=True)
class OperationWrites:
    """The writes for one operation, in order."""

    operation: NodeOperation
    """The operation with its new progress. Its children are created only while the store has that progress."""
    puts: Sequence[Put]
    children: frozenset[str] = frozenset()
    """The names of the maintenance and the check that the new state needs, whether or not they exist already."""


@dataclass(frozen=True)
class Writes:
    """The writes of one pass over a cluster. Those of different operations may be sent at the same time."""

    lock: Put | None = None
    operations: Sequence[OperationWrites] = ()
    deletions: Sequence[Resource] = field(default_factory=tuple)
    rests_on: Sequence[NodeOperation] = ()
    """The operations, as they were observed, that lose a slot or a child. A cache may have shown an earlier state, so
    nothing is written unless the store has the same progress for each. One with no UID must not exist."""

    def stages(self) -> Iterator[Sequence[Put | OperationWrites | Resource]]:
        """Give the writes in groups. A group may begin only when the whole of the one before has been stored."""
        if self.lock:
            yield [self.lock]
        yield self.operations
        yield self.deletions


def writes_for(operation: NodeOperation, progress: Progress, job: Job, children: Children) -> OperationWrites:
    """Store an operation's new progress, and then create whatever that state needs and `children` lacks."""
    updated = operation.with_progress(progress)
    puts = [] if progress == operation.progress and operation.metadata.uid else [Put.change(operation, updated)]
    needed = set()
    drain = job.drain(children.maintenance) if progress.state in OUT_OF_SERVICE else None
    if drain:
        needed.add(drain.name)
        puts += drain_writes(children.maintenance, drain, may_change=progress.state is OperationState.DRAINING)
    task, check = job.task(progress), job.check(progress)
    if task and not (children.task and children.task.name == task.name):
        puts.append(Put(None, task))
    if check:
        needed.add(check.name)
        if not (children.check and children.check.name == check.name):
            puts.append(Put(None, check))
    return OperationWrites(updated, puts, frozenset(needed))


def drain_writes(found: NodeMaintenance | None, wanted: NodeMaintenance, *, may_change: bool) -> list[Put]:
    """Give the write, if any is needed, that creates, changes or confirms an operation's maintenance."""
    if found is None:
        return [Put(None, wanted)]
    has_annotations = wanted.metadata.annotations.items() <= found.metadata.annotations.items()
    if may_change and not (found.spec == wanted.spec and has_annotations):
        return [Put(found, wanted)]
    return [Put(found, found)] if is_unconfirmed(found) else []


def as_unconfirmed(maintenance: NodeMaintenance) -> NodeMaintenance:
    annotations = maintenance.metadata.annotations | {PAUSED: UNCONFIRMED}
    return replace(maintenance, metadata=replace(maintenance.metadata, annotations=annotations))


def is_unconfirmed(maintenance: NodeMaintenance) -> bool:
    """Whether the maintenance waits for its operation's confirmation. A pause that a person has set does not count."""
    return maintenance.metadata.annotations.get(PAUSED) == UNCONFIRMED
