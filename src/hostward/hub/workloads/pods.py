"""Reads and evicts a workload cluster's pods, and models their disruption budgets. They are never cached."""

from urllib.parse import quote

from msgspec import field

from hostward.api.checks import CHECK_LABEL
from hostward.api.meta import Condition, Kind, Model, Resource, is_condition_true
from hostward.api.selectors import Selector
from hostward.kube.client import Client
from hostward.kube.errors import Conflict, NotFound


class EmptyDir(Model):
    """An emptyDir volume. Only its presence matters."""


class Volume(Model):
    """A pod's volume."""

    empty_dir: EmptyDir | None = None


class Container(Model):
    """A pod's container."""

    image: str = ""
    command: tuple[str, ...] = ()


class PodSpec(Model):
    """The fields of a pod's spec that Hostward reads."""

    node_name: str = ""
    containers: tuple[Container, ...] = ()
    volumes: tuple[Volume, ...] = ()


class PodStatus(Model):
    """The fields of a pod's status that Hostward reads."""

    phase: str = ""
    conditions: tuple[Condition, ...] = ()


class Pod(Resource):
    """A pod in a workload cluster."""

    KIND = Kind("", "v1", "Pod", "pods", namespaced=True)
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_over(self) -> bool:
        """Whether it has finished or is being deleted."""
        return self.finished or self.deleting

    @property
    def ready(self) -> bool:
        return is_condition_true(self.status.conditions, "Ready") and not self.deleting

    @property
    def is_mirror(self) -> bool:
        return "kubernetes.io/config.mirror" in self.metadata.annotations

    @property
    def stays(self) -> bool:
        """Whether a drain leaves it alone."""
        return self.is_mirror or (self.controller_kind == "DaemonSet" and not self.finished)

    @property
    def has_empty_dir(self) -> bool:
        return any(volume.empty_dir is not None for volume in self.spec.volumes)

    @property
    def controller_kind(self) -> str:
        return next((owner.kind for owner in self.metadata.owner_references if owner.controller), "")


class BudgetSpec(Model):
    """Which pods a PodDisruptionBudget covers."""

    selector: Selector | None = None


class BudgetStatus(Model):
    """How many disruptions a PodDisruptionBudget allows now."""

    current_healthy: int = 0
    desired_healthy: int = 0
    disruptions_allowed: int = 0


class Budget(Resource):
    """A PodDisruptionBudget."""

    KIND = Kind("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets", namespaced=True)
    spec: BudgetSpec = field(default_factory=BudgetSpec)
    status: BudgetStatus = field(default_factory=BudgetStatus)

    def covers(self, pod: Pod) -> bool:
        """Tell whether it applies to the pod. No selector covers nothing, and an empty one the whole namespace."""
        selector = self.spec.selector
        return self.namespace == pod.namespace and selector is not None and selector.matches(pod.metadata.labels)


async def pods_on(workload: Client, node: str) -> list[Pod]:
    """List a node's pods. The pods of checks are left out, because they do no work and go within moments."""
    return await workload.list(Pod, labels=f"!{CHECK_LABEL}", fields=f"spec.nodeName={node}")


async def evict(workload: Client, pod: Pod) -> None:
    """Ask once for a pod's eviction. Raise ApiError if the server refuses, with the code 429 for a budget."""
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": {"preconditions": {"uid": pod.metadata.uid}},
    }
    path = f"{Pod.KIND.path(quote(pod.namespace, safe=''))}/{quote(pod.name, safe='')}/eviction"
    try:
        await workload.request("POST", path, body, patient=False)
    except (NotFound, Conflict):  # it has gone, or a namesake has its place: the next look shows which
        return
