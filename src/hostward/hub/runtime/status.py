"""The last step of every reconciler: saving its conditions and status fields, if they have changed."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from hostward.api.meta import Condition, Resource
from hostward.api.saved_annotations import SAVED, worth_saving
from hostward.base.clock import now
from hostward.kube.client import Client
from hostward.kube.conditions import merge_conditions

T = TypeVar("T", bound=Resource)


class Cause(NamedTuple):
    """A condition's reason and message."""

    reason: str
    message: str


def condition(type_: str, is_true: bool, reason: str, message: str = "") -> Condition:
    return Condition(type=type_, status="True" if is_true else "False", reason=reason, message=message)


async def save_status(client: Client, obj: T, conditions: Iterable[Condition], **fields: Any) -> T:
    """Store these conditions and fields. Nothing is written if the status has them already."""
    return await client.replace_status(obj, status_with(obj, conditions, **fields))


def status_with(obj: Resource, conditions: Iterable[Condition], **fields: Any) -> Any:
    """Give an object's status with these conditions and fields.

    Conditions of other types belong to other controllers, and stay. The controller that sets `Ready` also sets the
    observed generation.
    """
    status = getattr(obj, "status")  # noqa: B009
    generation = obj.metadata.generation
    ours = {new.type: new for new in merge_conditions(status.conditions, conditions, generation, now())}
    if "Ready" in ours:
        fields["observed_generation"] = generation
    if SAVED in obj.metadata.annotations:  # in this write, so that no status is newer than its copy of the annotations
        fields["saved_annotations"] = worth_saving(obj.metadata.annotations)
    merged = {old.type: old for old in status.conditions} | ours
    return replace(status, conditions=tuple(merged.values()), **fields)
