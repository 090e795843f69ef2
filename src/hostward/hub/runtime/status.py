"""The one exit step of a reconciler: its conditions and fields, saved if they changed."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from hostward.api.meta import Condition, Resource
from hostward.api.saved_annotations import SAVED, worth_saving
from hostward.base.clock import now
from hostward.kube.client import Client
from hostward.kube.conditions import merge_conditions

T = TypeVar("T", bound=Resource)


class Why(NamedTuple):
    """A condition's reason and message."""

    reason: str
    message: str


def condition(type_: str, holds: bool, reason: str, message: str = "") -> Condition:
    return Condition(type=type_, status="True" if holds else "False", reason=reason, message=message)


async def save_status(client: Client, obj: T, conditions: Iterable[Condition], **fields: Any) -> T:
    return await client.replace_status(obj, status_with(obj, conditions, **fields))


def status_with(obj: Resource, conditions: Iterable[Condition], **fields: Any) -> Any:
    """Conditions of other types are other controllers', and stay. Whoever gives Ready speaks for the generation."""
    status, generation = getattr(obj, "status"), obj.metadata.generation  # noqa: B009
    ours = {new.type: new for new in merge_conditions(status.conditions, conditions, generation, now())}
    if "Ready" in ours:
        fields["observed_generation"] = generation
    if SAVED in obj.metadata.annotations:  # in this write, so that no status is newer than its copy of the annotations
        fields["saved_annotations"] = worth_saving(obj.metadata.annotations)
    merged = {old.type: old for old in status.conditions} | ours
    return replace(status, conditions=tuple(merged.values()), **fields)
