"""HostCheck: a request to run an install's preflight alone on a host."""

from typing import Annotated

from msgspec import Meta

from hostward.api.machines import Role
from hostward.api.meta import Key, Model
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.schema import Column, Label, Name, OwnResource, Rule, own_kind
from hostward.api.tasks import Action, task_name


class ClusterReference(Model):
    """The cluster that the host would join. Left out: a new one, with the default settings."""

    namespace: Label
    """Its team."""
    name: Name
    """The HostwardCluster."""


class HostCheckSpec(Model):
    """Which host to check, and for what."""

    RULES = (Rule("self == oldSelf", "a check cannot be changed; delete it and make another"),)
    host: Label
    """The host."""
    id: Annotated[str, Meta(pattern=r"^[0-9a-f]{10}$", max_length=10)]
    """Ten random hex digits. They name the check's HostTask, in the host's journal too."""
    role: Role = Role.WORKER
    """What the host would be."""
    cluster: ClusterReference | None = None


class HostCheck(OwnResource):
    """Runs an install's preflight on a host, as a HostTask. `hostward host check` creates and deletes these."""

    KIND = own_kind("HostCheck", namespaced=False)
    COLUMNS = (Column("Host", ".spec.host"), Column("Role", ".spec.role"))
    spec: HostCheckSpec

    @property
    def task_key(self) -> Key:
        """The HostTask that has the result."""
        return Key(SYSTEM_NAMESPACE, task_name(Action.PREFLIGHT, self.spec.host, self.spec.id, 1))
