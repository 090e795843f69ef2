"""Models a backup's contents. Objects stay as the store gave them, so no field is lost that a model lacks."""

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from hostward.api import crds
from hostward.api.core import ConfigMap, Namespace, Secret, ServiceAccount
from hostward.api.hub_address import PublishedAddress
from hostward.api.meta import Key, Kind, ObjectMeta, Resource
from hostward.api.names import ADDRESS_CONFIG_MAP, CA_SECRET, SYSTEM_NAMESPACE
from hostward.api.schema import OwnResource
from hostward.base.errors import HostwardError
from hostward.kube.salvage import salvage

T = TypeVar("T", bound=Resource)
Body = dict[str, Any]

_RBAC = "rbac.authorization.k8s.io"
ROLE_BINDING = Kind(_RBAC, "v1", "RoleBinding", "rolebindings", namespaced=True)
CLUSTER_ROLE_BINDING = Kind(_RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False)
_MODELS = {model.KIND: model for model in crds.KINDS}
OWN_KINDS = tuple(_MODELS)
KINDS = (
    *(Namespace.KIND, Secret.KIND, ConfigMap.KIND, ServiceAccount.KIND, ROLE_BINDING, CLUSTER_ROLE_BINDING),
    *OWN_KINDS,
)
AUTHORITY = Key(SYSTEM_NAMESPACE, CA_SECRET)
ADDRESS = Key(SYSTEM_NAMESPACE, ADDRESS_CONFIG_MAP)


@dataclass(frozen=True)
class Item:
    """One object of a backup, as JSON."""

    kind: Kind
    meta: ObjectMeta
    body: Body

    @staticmethod
    def of(kind: Kind, body: Body) -> "Item":
        """Make an item from an object's JSON, which may lack its `kind`, as the items of a list do."""
        meta = msgspec.convert(body.get("metadata"), ObjectMeta)
        return Item(kind, meta, body | {"apiVersion": kind.api_version, "kind": kind.name})

    @property
    def key(self) -> Key:
        return Key(self.meta.namespace, self.meta.name)

    def read(self, cls: type[T]) -> T | None:
        """Decode the object as `cls`, or give None if it is of another kind.

        If the model of one of Hostward's kinds refuses the object, this gives the part that can be read.
        """
        try:
            return msgspec.convert(self.body, cls) if self.kind == cls.KIND else None
        except msgspec.ValidationError:
            return salvage(self.body, cls) if cls.SALVAGED else None

    @functools.cached_property
    def resource(self) -> OwnResource | None:
        """The object as its model, if it is of one of Hostward's kinds."""
        return self.read(_MODELS[self.kind]) if self.kind in _MODELS else None

    @property
    def salvaged(self) -> OwnResource | None:
        """The readable part of an object of one of Hostward's kinds, if the object has a field that is not readable."""
        return self.resource if self.resource and self.resource.metadata.unreadable else None

    def __repr__(self) -> str:
        return f"{self.kind.name} {self.key}"


@dataclass(frozen=True)
class Backup:
    """The objects of one hub, as they were at one moment."""

    taken_at: datetime
    release: str
    """The release of Hostward that wrote the backup."""
    items: tuple[Item, ...]

    def all(self, cls: type[T]) -> list[T]:
        """Give all the objects of one kind."""
        return [found for item in self.items if (found := item.read(cls))]

    def get(self, cls: type[T], name: str, namespace: str = "") -> T | None:
        """Give one object by its name."""
        item = self._by_key.get((cls.KIND, Key(namespace, name)))
        return item.read(cls) if item else None

    def counts(self) -> dict[str, int]:
        """Count the objects of each kind."""
        return dict(sorted(Counter(item.kind.name for item in self.items).items()))

    @property
    def authority(self) -> Secret:
        """The Secret with the hub's CA."""
        return self._require(Secret, AUTHORITY)

    @property
    def address(self) -> PublishedAddress:
        """The address that the hub had published."""
        return PublishedAddress.from_data(self._require(ConfigMap, ADDRESS).data)

    @functools.cached_property
    def _by_key(self) -> dict[tuple[Kind, Key], Item]:
        return {(item.kind, item.key): item for item in self.items}

    def _require(self, cls: type[T], key: Key) -> T:
        found = self.get(cls, key.name, key.namespace)
        if found is None:
            raise HostwardError(f"The hub's {cls.KIND.name} {key} is missing.")
        return found


def secret_names_in(value: Any) -> Iterator[str]:
    """Find the Secrets that a spec names. This goes by the names of fields, so that a new field is not forgotten."""
    if isinstance(value, dict):
        for field, inner in value.items():
            if isinstance(inner, str) and field.lower().endswith(("secret", "secretname")):
                yield inner
            yield from secret_names_in(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from secret_names_in(inner)
