"""The base of each kind's `Reason` enum.

A reason is the one word by which a condition tells programs its cause. Each member also says how severe that is and
what to type next. `status`, `why`, the dashboard and the reference of conditions are all made from the members, so
none of them has a table of its own.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self


class Severity(StrEnum):
    """How much attention a resource needs, from the most to the least."""

    NEEDS_YOU = "NeedsYou"
    OFFLINE = "Offline"
    UNDER_WAY = "UnderWay"
    HEALTHY = "Healthy"

    @property
    def rank(self) -> int:
        """A number to sort by. The most severe has the lowest."""
        return _RANKS[self]


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


class Health(NamedTuple):
    """The verdict on one resource."""

    severity: Severity
    state: str
    """The word in the first column of `hostward status`."""
    reason: str
    message: str
    summary: str = ""
    """What `hostward status` shows, if that is not the first sentence of the message."""


@dataclass(frozen=True)
class NextCommand:
    """A command that `why` suggests, and what it achieves."""

    purpose: str
    words: str
    """What follows `hostward`. It may hold {name}, {team}, {host}, {pool}, {cluster}, {node} and {capability}."""
    for_administrator: bool = False
    """Whether a team's member lacks the right to run it."""

    def runs(self, command: str) -> bool:
        """Whether this is the given command, such as `host retry`, with any arguments."""
        return f"{self.words} ".startswith(f"{command} ")


@dataclass(frozen=True)
class ReasonDetails:
    """All that is declared about one reason. Make it with `needs_you`, `offline`, `under_way` or `healthy`."""

    text: str
    """The reason as a condition shows it. It is public, so it never changes."""
    meaning: str
    """One or two sentences for the reference of conditions."""
    severity: Severity
    state: str
    """The word in the first column of `hostward status`, such as `blocked`."""
    conditions: tuple[str, ...]
    """Where it appears, each as `Type=Status`."""
    commands: tuple[NextCommand, ...]
    summary: str
    """A fixed phrase that `hostward status` shows in place of the message, so that it can group resources."""


class Reason(StrEnum):
    """The reasons of one kind's conditions. A member is equal to its text, and is stored as that."""

    details: ReasonDetails

    def __new__(cls, details: ReasonDetails) -> Self:
        member = str.__new__(cls, details.text)
        member._value_ = details.text
        member.details = details
        return member

    @classmethod
    def from_text(cls, text: str) -> Self | None:
        """Give the member with this text. A newer hub or agent may have stored a reason that has none."""
        member = cls._value2member_map_.get(text)
        return member if isinstance(member, cls) else None

    @classmethod
    def of(cls, text: str) -> Self:
        """Give the member with a text that this program itself has chosen. Raise ValueError if there is none."""
        member = cls.from_text(text)
        if member is None:
            raise ValueError(f"{cls.__name__} has no reason {text}.")
        return member

    def health(self, message: str, summary: str = "") -> Health:
        """Give the verdict on a resource that has this reason."""
        return Health(self.details.severity, self.details.state, self.value, message, summary)


_NOT_READY = ("Ready=False",)


def needs_you(
    text: str,
    meaning: str,
    *commands: NextCommand,
    state: str = "blocked",
    conditions: tuple[str, ...] = _NOT_READY,
    summary: str = "",
) -> ReasonDetails:
    """Declare a reason that lasts until a person acts."""
    return ReasonDetails(text, meaning, Severity.NEEDS_YOU, state, conditions, commands, summary)


def offline(text: str, meaning: str, *commands: NextCommand, conditions: tuple[str, ...] = _NOT_READY) -> ReasonDetails:
    """Declare a reason that lasts until a host connects again."""
    return ReasonDetails(text, meaning, Severity.OFFLINE, "offline", conditions, commands, "")


def under_way(
    text: str, meaning: str, *commands: NextCommand, state: str = "waiting", conditions: tuple[str, ...] = _NOT_READY
) -> ReasonDetails:
    """Declare a reason that passes by itself."""
    return ReasonDetails(text, meaning, Severity.UNDER_WAY, state, conditions, commands, "")


def healthy(
    text: str, meaning: str, *, state: str = "healthy", conditions: tuple[str, ...] = ("Ready=True",)
) -> ReasonDetails:
    """Declare a reason that needs no attention."""
    return ReasonDetails(text, meaning, Severity.HEALTHY, state, conditions, (), "")


class CommonReason(Reason):
    """The reasons that `status` and `why` can give for any kind. They are worked out, and are in no condition."""

    UNSEEN = under_way("Unseen", "The hub has not looked at the resource yet.", conditions=())
    PAUSED = under_way("Paused", "The resource has a pause annotation.", state="paused", conditions=())
    UNREADABLE = needs_you(
        "Unreadable",
        "The store has a value in the resource that Hostward cannot read.",
        state="unreadable",
        conditions=(),
    )
    OVERDUE = needs_you(
        "Overdue",
        "Work that has no time limit, such as a reboot, has taken far too long.",
        state="overdue",
        conditions=(),
    )
