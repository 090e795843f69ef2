"""Turns a decision's conditions into those to store, so that the same decision again changes nothing."""

import re
from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from hostward.api.meta import Condition

MAX_MESSAGE = 32768
MAX_REASON = 1024


def merge_conditions(
    old: tuple[Condition, ...], new: Iterable[Condition], generation: int, now: datetime
) -> tuple[Condition, ...]:
    """Give exactly the types in `new`. If two have one type, the later wins. Stored types keep their order."""
    before = {condition.type: condition for condition in old}
    wanted = {condition.type: condition for condition in new}
    order = (type_ for type_ in before | wanted if type_ in wanted)
    return tuple(_stamped(wanted[type_], before.get(type_), generation, now) for type_ in order)


def _stamped(condition: Condition, before: Condition | None, generation: int, now: datetime) -> Condition:
    since = before.last_transition_time if before and before.status == condition.status else None
    return replace(
        condition,
        reason=re.sub(r"[^A-Za-z0-9_,:]", "", condition.reason)[:MAX_REASON],
        message=shortened(condition.message, MAX_MESSAGE),
        last_transition_time=since or now.replace(microsecond=0),
        observed_generation=generation,
    )


def shortened(text: str, limit: int) -> str:
    """Cut a text to valid UTF-8 of at most `limit` bytes."""
    data = text.encode(errors="replace")
    return data.decode() if len(data) <= limit else data[: limit - 3].decode(errors="ignore") + "..."
