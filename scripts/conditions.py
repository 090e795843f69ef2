"""Makes the reference of conditions from each kind's `Reason` enum."""

import inspect
from collections.abc import Iterator

from hostward.api import crds
from hostward.api.holds import HoldReason
from hostward.api.reasons import CommonReason, NextCommand, Reason, Severity

_INTRODUCTION = """\
# Conditions

<!-- Made by `make generate` from the Reason enums in src/hostward/api. Do not edit. -->

The types and reasons of conditions are [public](reference/compatibility.md), so a program can rely on them. Their
messages are for people, and may change. Be ready for a reason that is not here: a newer agent or another hub may send
one.

```
kubectl wait --for=condition=Ready hostwardmachine/edge-1
kubectl get host rack4-n11 -o jsonpath='{.status.conditions[?(@.type=="Ready")].reason}'
```

A status is `True` or `False`, never `Unknown`. A condition is missing until the hub has something to say, and a
paused resource keeps the conditions that it had. A kind that is not on this page has no conditions. The reasons of
Events, and of nodes and pods in a status, are not listed.

The severity says how `hostward status` counts a resource with that reason. A reason that is not on this page needs
you. The next commands are those that `hostward why` suggests, where they suit the resource.

| Severity | Meaning |
|---|---|
| Needs you | It lasts until a person acts. |
| Offline | It lasts until a host connects again. |
| Under way | It passes by itself. |
| Healthy | It needs no attention. |
"""
_HOLDS = (
    "After a restore, any kind's `Ready` can be `False` with the reason of a [hold](reference/backup.md#holds). "
    "To end a hold, run `hostward restore resume KIND NAME`."
)
_COMMON = "`hostward status` and `hostward why` can give these reasons for any kind. They are in no condition."
_SEVERITIES = {
    Severity.NEEDS_YOU: "Needs you",
    Severity.OFFLINE: "Offline",
    Severity.UNDER_WAY: "Under way",
    Severity.HEALTHY: "Healthy",
}


def page() -> str:
    """Give the text of the whole page."""
    sections = [_INTRODUCTION]
    for kind in crds.KINDS:
        if kind.REASONS:
            _, _, notes = inspect.cleandoc(kind.REASONS.__doc__ or "").partition("\n\n")
            sections.append(_section(kind.KIND.name, notes, kind.REASONS))
    sections.append(_section("Holds", _HOLDS, HoldReason))
    sections.append(_section("Any kind", _COMMON, CommonReason))
    return "\n".join(sections)


def _section(title: str, notes: str, reasons: type[Reason]) -> str:
    paragraphs = (f"## {title}", notes, "\n".join(_table(reasons)))
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _table(reasons: type[Reason]) -> Iterator[str]:
    yield "| Reason | Condition | Severity | Meaning | Next command |"
    yield "|---|---|---|---|---|"
    for reason in reasons:
        details = reason.details
        conditions = ", ".join(f"`{each}`" for each in details.conditions)
        commands = "<br>".join(map(_command, details.commands))
        cells = (f"`{reason}`", conditions, _SEVERITIES[details.severity], details.meaning, commands)
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _command(command: NextCommand) -> str:
    words = (word.strip("{}").upper() if word.startswith("{") else word for word in command.words.split())
    return f"{command.purpose}: `hostward {' '.join(words)}`"
