"""What every Kubernetes object has in common."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, ClassVar, Literal, NamedTuple, dataclass_transform

import msgspec
from msgspec import Meta, field

Time = Annotated[datetime, Meta(tz=True)]


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
class _KeywordsOnly(msgspec.StructMeta):
    """Makes every subclass keyword-only, since msgspec does not hand `kw_only` down."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, object], **options: object) -> type:
        return super().__new__(cls, name, bases, namespace, kw_only=True, **options)  # type: ignore[arg-type]


class Model(msgspec.Struct, metaclass=_KeywordsOnly, frozen=True, omit_defaults=True, rename="camel"):
    """A part of an object. It keeps only the fields that it declares, so never write one back whole: patch."""


class Key(NamedTuple):
    """Names an object within its kind. The namespace is empty for a cluster-scoped kind."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


@dataclass(frozen=True)
class Kind:
    """Identifies a kind of object, and where the API server serves it."""

    group: str
    version: str
    name: str
    plural: str
    namespaced: bool

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str = "") -> str:
        """The collection's URL path; with no namespace, that of all namespaces."""
        root = f"/apis/{self.api_version}" if self.group else f"/api/{self.version}"
        scope = f"/namespaces/{namespace}" if namespace and self.namespaced else ""
        return f"{root}{scope}/{self.plural}"


class OwnerReference(Model):
    """Names an object's owner."""

    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False


class ObjectMeta(Model):
    """An object's `metadata`."""

    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[OwnerReference, ...] = ()
    unreadable: tuple[str, ...] = ()
    """The fields that could not be read, such as `spec.expiresAt`. Never stored: see `kube/salvage.py`."""


class Resource(Model):
    """An object of any kind. Each subclass sets `KIND`."""

    KIND: ClassVar[Kind]
    SALVAGED: ClassVar[bool] = False
    """Whether an object with an unreadable field is given without that field and marked, in place of an error."""
    metadata: ObjectMeta

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def key(self) -> Key:
        return Key(self.metadata.namespace, self.metadata.name)

    @property
    def deleting(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def why_unreadable(self) -> str:
        """A sentence that names the unreadable fields, or an empty string if there are none."""
        fields = self.metadata.unreadable
        return f"The store has a value in {' and '.join(fields)} that Hostward cannot read." if fields else ""

    def as_owner(self) -> OwnerReference:
        kind = self.KIND
        return OwnerReference(
            api_version=kind.api_version, kind=kind.name, name=self.name, uid=self.metadata.uid, controller=True
        )


class Condition(Model):
    """One aspect of an object's state."""

    type: Annotated[str, Meta(description="The aspect, such as Ready.", max_length=316)]
    status: Annotated[Literal["True", "False", "Unknown"], Meta(description="Whether it holds.")]
    reason: Annotated[str, Meta(description="The cause, in one word for programs.", max_length=1024)] = ""
    message: Annotated[str, Meta(description="The cause, for a person.", max_length=32768)] = ""
    last_transition_time: Annotated[Time | None, Meta(description="When the status last flipped.")] = None
    observed_generation: Annotated[int, Meta(description="The generation that this was decided from.")] = 0


def find_condition(conditions: tuple[Condition, ...], type_: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == type_), None)


def is_condition_true(conditions: tuple[Condition, ...], type_: str) -> bool:
    condition = find_condition(conditions, type_)
    return condition is not None and condition.status == "True"


def ready_message(conditions: tuple[Condition, ...]) -> str:
    ready = find_condition(conditions, "Ready")
    return ready.message if ready else ""
