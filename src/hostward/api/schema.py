"""What a model declares for its CRD: CEL rules, printer columns, and who may write it."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Annotated, ClassVar

from msgspec import Meta, field

from hostward.api.meta import Condition, Kind, Model, Resource, find_condition
from hostward.api.reasons import CommonReason, Health, Reason, Severity
from hostward.api.saved_annotations import SAVED

GROUP = "hostward.dev"
INFRASTRUCTURE_GROUP = "infrastructure.cluster.x-k8s.io"
VERSION = "v1alpha1"

DNS_LABEL = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
Label = Annotated[str, Meta(pattern=DNS_LABEL, max_length=63)]
Name = Annotated[str, Meta(pattern=r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", max_length=253)]
_GO_DURATION = r"^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$"
Duration = Annotated[str, Meta(pattern=_GO_DURATION, max_length=64)]
PublicKey = Annotated[str, Meta(pattern=r"^[A-Za-z0-9+/]{43}=$", max_length=44)]
Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$")]


@dataclass(frozen=True)
class Rule:
    """A CEL rule that the API server checks on every write."""

    rule: str
    message: str
    message_expression: str | None = None
    """CEL for a message that names the value. `message` stands in if it fails."""


def immutable(name: str) -> Rule:
    """Make the rule that a field cannot change once it is set."""
    return Rule(
        f"!has(oldSelf.{name}) || (has(self.{name}) && self.{name} == oldSelf.{name})", f"{name} cannot be changed"
    )


def keyed_by(key: str, *, most: int) -> Meta:
    """Mark a list in which the API server refuses two items with one key."""
    schema = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]}
    return Meta(max_length=most, extra_json_schema=schema)


@dataclass(frozen=True)
class Column:
    """A printer column of `kubectl get`."""

    name: str
    path: str
    type: str = "string"
    wide: bool = False


def condition_column(name: str, type_: str = "Ready", part: str = "status") -> Column:
    return Column(name, f'.status.conditions[?(@.type=="{type_}")].{part}', wide=part == "message")


READY_COLUMNS = (
    condition_column("Ready"),
    condition_column("Reason", part="reason"),
    condition_column("Message", part="message"),
)


def own_kind(name: str, *, namespaced: bool, group: str = GROUP, plural: str = "") -> Kind:
    return Kind(group, VERSION, name, plural or f"{name.lower()}s", namespaced)


class Writer(Enum):
    """Who writes the objects of a kind. The RBAC roles are made from this."""

    TEAM = auto()
    """A team's members, in their own namespace, and administrators."""
    ADMINISTRATOR = auto()
    HUB = auto()
    """Only the hub. People may read them: a team its own, and an administrator all."""


class HoldSummary(Model):
    """Why a restore holds an object."""

    reason: str = ""
    """The cause, in one word for programs."""
    message: str = ""
    """The cause, for a person, and the command that ends the hold."""


class OwnResource(Resource):
    """A kind that Hostward defines."""

    SALVAGED = True
    COLUMNS: ClassVar[tuple[Column, ...]] = ()
    WRITER: ClassVar[Writer] = Writer.ADMINISTRATOR
    IS_READ_BY_PEOPLE: ClassVar[bool] = True
    """False keeps a kind out of every role for people."""
    FOLLOWS_A_MOVE: ClassVar[bool] = False
    """Whether `clusterctl move` has to be told to take these along, because no Cluster owns them."""
    CACHED: ClassVar[bool] = True
    """Whether every replica of the hub keeps a cache of this kind."""
    REASONS: ClassVar[type[Reason] | None] = None
    """The reasons of its conditions."""
    NOUN: ClassVar[str] = ""
    """What commands call the kind, as in `hostward why machine/NAME`. The default is its name in lower case."""
    STATE_IF_UNKNOWN: ClassVar[str] = "blocked"
    """The word that `hostward status` shows for a reason that `REASONS` lacks. Such a reason needs a person."""
    RESUMES_WITH_OWNER: ClassVar[bool] = False
    """Whether ending a restore's hold on an object's owner also ends the hold on the object."""
    SCALES: ClassVar[bool] = False
    """Whether `kubectl scale` sets its `spec.replicas`."""

    def __post_init__(self) -> None:
        """Put back the annotations that `kubectl replace` has dropped, so that no reader ever acts without them."""
        notes = self.metadata.annotations
        if SAVED not in notes and isinstance(status := getattr(self, "status", None), Status):
            for name, value in status.saved_annotations.items():
                notes.setdefault(name, value)

    @classmethod
    def noun(cls) -> str:
        """Give the word that commands use for this kind."""
        return cls.NOUN or cls.KIND.name.lower()

    @classmethod
    def known_reason(cls, text: str) -> Reason | None:
        """Give the member of this kind's `REASONS` that has this text."""
        return cls.REASONS.from_text(text) if cls.REASONS else None

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """The conditions in its status. A kind without a status has none."""
        return getattr(getattr(self, "status", None), "conditions", ())

    @property
    def hold_summary(self) -> HoldSummary | None:
        """What its status says of a restore's hold. It may outlive the hold, so use `holds.hold_of`."""
        return getattr(getattr(self, "status", None), "hold", None)

    @property
    def visible_to_teams(self) -> tuple[str, ...]:
        """The teams that own the resource, or that it is meant for."""
        return (self.namespace,) if self.namespace else ()

    def deciding_condition(self) -> Condition | None:
        """Give the condition that says most about the resource's health."""
        return find_condition(self.conditions, "Ready")

    def status_health(self) -> Health:
        """Judge the resource by its own status alone."""
        deciding = self.deciding_condition()
        if deciding is None:
            return CommonReason.UNSEEN.health("The hub has not looked at it yet.")
        if deciding.status != "True":
            return self.health_when_not_ready(deciding)
        return self.health_despite_ready(deciding) or Health(
            Severity.HEALTHY, "healthy", deciding.reason, deciding.message
        )

    def health_when_not_ready(self, failing: Condition) -> Health:
        """Judge the resource by a condition that is False, as that condition's reason declares."""
        reason = self.known_reason(failing.reason)
        if reason is None or reason.details.state == "healthy":  # such a reason cannot explain a False condition
            return Health(Severity.NEEDS_YOU, self.STATE_IF_UNKNOWN, failing.reason, failing.message)
        return reason.health(failing.message)

    def health_despite_ready(self, ready: Condition) -> Health | None:
        """Give the verdict on a resource that is Ready and yet is busy or has a warning. Most kinds have none."""
        return None

    def overdue_health(self, now: datetime) -> Health | None:
        """Give the verdict on a resource whose work has been under way for too long. Most kinds have none."""
        return None


class Status(Model):
    """What the hub has observed."""

    observed_generation: int = 0
    """The generation that this status was worked out from."""
    conditions: tuple[Condition, ...] = ()
    """Ready, and other aspects of the state."""
    saved_annotations: dict[str, str] = field(default_factory=dict)
    """A copy of Hostward's annotations on the object, from which the hub puts them back after `kubectl replace`."""
    hold: HoldSummary | None = None
    """Why a restore holds the object, while it has the annotation `hostward.dev/held` or `hostward.dev/restored`."""
