"""The values that go into the rollout engine, and those that come out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from hostward.api.upgrades import Wave, Window


class TargetState(Enum):
    """Where one target is in a rollout."""

    WAITING = auto()
    RUNNING = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    SKIPPED = auto()
    UNSELECTED = auto()
    """The rollout does not change it. It is listed because it is critical, and so its health matters."""


@dataclass(slots=True)
class Target:
    """One thing that a rollout changes, as it is observed now. It is not frozen, which would make it slow to build."""

    name: str
    state: TargetState
    critical: bool = False
    """Whether it is like a control plane. Critical targets go first and one at a time, only while all of them are
    healthy, and the failure of one halts the rollout."""
    started: bool = False
    """Whether this rollout has ever started it. A target that needed no change is SUCCEEDED and not started."""
    keeps_slot: bool = False
    """Whether it is still out of service although it has failed or was skipped."""
    blocked: bool = False
    """Whether it cannot start now, as when it is offline. The targets after it then pass it."""
    prepared: bool = True
    """Whether its downloads are done. A target that is not prepared keeps its place in the order."""
    healthy: bool = True
    down: bool = False
    """Whether it counts against `max_unavailable` for a cause other than this rollout."""
    wave: int | None = None
    """The wave that it was started in, as `Step.wave` gave it. The caller stores this."""
    soaks_from: datetime | None = None
    """When it succeeded, or when it last became healthy if that is later."""
    labels: Mapping[str, str] | None = None
    """What the selectors of waves see. None if they are unknown."""

    @property
    def has_slot(self) -> bool:
        """Whether it counts against `max_parallel`."""
        return self.state is TargetState.RUNNING or self.keeps_slot


@dataclass(frozen=True)
class Policy:
    """How fast and how carefully a rollout goes."""

    max_parallel: int
    max_failed: int = 0
    max_unavailable: int | str | None = None
    """How many selected targets may have a slot or be down: a number, or a share such as `10%`. None is no limit."""
    slow_start: bool = False
    """Whether it begins with one target at a time, and each success allows one more."""
    waves: Sequence[Wave] = ()
    """The groups that go before all other targets that are not critical."""
    window: Window | None = None
    paused: bool = False


class Outcome(Enum):
    """What a rollout is doing, or why it starts nothing. Each member says what `Step.targets` holds."""

    PROGRESSING = auto()
    """Targets are running, or are to be started."""
    FINISHED = auto()
    """No target waits or has a slot. `targets` are those that failed."""

    PAUSED = auto()
    OUTSIDE_WINDOW = auto()
    """The window opens at `Step.until`."""
    SOAKING = auto()
    """The wave `Step.wave` soaks until `Step.until`."""
    CRITICAL_UNHEALTHY = auto()
    """`targets` are the critical targets that are not healthy."""
    UNAVAILABLE = auto()
    """`targets` are down, and use up `max_unavailable`."""
    WAITING_FOR_TARGETS = auto()
    """`targets` are next, and each is blocked, is not prepared, or is behind one that is not prepared."""

    CRITICAL_FAILED = auto()
    """`targets` are the critical targets that have failed."""
    TOO_MANY_FAILED = auto()
    """`targets` have failed, and they are more than `max_failed`."""
    OUT_OF_SERVICE = auto()
    """`targets` have failed and keep their slots, and no other target can start."""
    CANARY_FAILED = auto()
    """`targets` have failed, and no other target fits the wave `Step.wave`."""
    CANARY_UNHEALTHY = auto()
    """`targets`, of the wave `Step.wave`, have succeeded and are not healthy."""
    BAD_WINDOW = auto()
    """The window's time zone is unknown."""

    @property
    def is_halt(self) -> bool:
        """Whether the rollout needs a person, and not only time."""
        return self in _HALTS


_HALTS = frozenset(
    (
        Outcome.CRITICAL_FAILED,
        Outcome.TOO_MANY_FAILED,
        Outcome.OUT_OF_SERVICE,
        Outcome.CANARY_FAILED,
        Outcome.CANARY_UNHEALTHY,
        Outcome.BAD_WINDOW,
    )
)


@dataclass(frozen=True)
class Step:
    """What a rollout does next."""

    outcome: Outcome
    start: Sequence[Target] = ()
    """The targets to start now. Only PROGRESSING has any."""
    targets: Sequence[Target] = ()
    """The targets that the outcome is about."""
    wave: int | None = None
    """The wave that is being started or waited for, counted from 0. None for critical targets."""
    until: datetime | None = None
