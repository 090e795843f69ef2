"""The RBAC roles that people are given: one for a team's members, and one for administrators."""

from collections.abc import Iterable
from typing import Any

from hostward.api import crds
from hostward.api.capabilities import CapabilityCheckpoint, ClusterCapability
from hostward.api.checks import ClusterCheck
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Kind, Resource
from hostward.api.names import EMBEDDED_REPLICA
from hostward.api.networks import Network
from hostward.api.pools import HostPool
from hostward.api.tasks import HostTask
from hostward.api.templates import HostwardClusterTemplate, HostwardMachineTemplate
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser

KIND = Kind("rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles", namespaced=False)
_READ = ["get", "list", "watch"]
_WRITE = [*_READ, "create", "update", "patch", "delete", "deletecollection"]
_TEAMS_OWN = (
    *(HostPool, Network, HostUser, NodeMaintenance, ClusterUpgrade, ClusterCheck, ClusterCapability),
    *(HostwardCluster, HostwardMachine, HostwardClusterTemplate, HostwardMachineTemplate),
)


def manifests() -> list[dict[str, Any]]:
    """No role may write a status, a task or a checkpoint: those are the hub's word."""

    def scale() -> dict[str, list[str]]:
        return _rule(HostPool.KIND.group, [f"{HostPool.KIND.plural}/scale"], ["get", "update", "patch"])

    team = [
        *_rules(_TEAMS_OWN, _WRITE),
        scale(),
        *_rules([HostTask], _READ),
        _rule("", ["secrets"], _WRITE),
        _rule("", ["events"], _READ),
    ]
    leases = ["hub-leader", f"replica-{EMBEDDED_REPLICA}"]  # for `status`
    admin = [
        *_rules([kind for kind in crds.KINDS if kind not in (HostTask, CapabilityCheckpoint)], _WRITE),
        scale(),
        *_rules([HostTask], _READ),
        _rule("", ["events"], [*_READ, "create"]),
        _rule("coordination.k8s.io", ["leases"], ["get", "list"]) | {"resourceNames": leases},
    ]
    return [
        {"apiVersion": KIND.api_version, "kind": KIND.name, "metadata": {"name": name}, "rules": rules}
        for name, rules in (("hostward-team", team), ("hostward-admin", admin))
    ]


def _rules(models: Iterable[type[Resource]], verbs: list[str]) -> list[dict[str, list[str]]]:
    groups: dict[str, list[str]] = {}
    for model in models:
        groups.setdefault(model.KIND.group, []).append(model.KIND.plural)
    return [_rule(group, sorted(plurals), verbs) for group, plurals in groups.items()]


def _rule(group: str, resources: list[str], verbs: list[str]) -> dict[str, list[str]]:
    return {"apiGroups": [group], "resources": resources, "verbs": list(verbs)}
