"""The RBAC roles that people are given: one for a team's members, and one for administrators."""

from collections.abc import Iterable
from typing import Any

from hostward.api import crds
from hostward.api.meta import Kind, Resource
from hostward.api.names import EMBEDDED_REPLICA
from hostward.api.pools import HostPool
from hostward.api.schema import OwnResource, Writer

KIND = Kind("rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles", namespaced=False)
_READ = ["get", "list", "watch"]
_WRITE = [*_READ, "create", "update", "patch", "delete", "deletecollection"]


def manifests() -> list[dict[str, Any]]:
    """Make the two ClusterRoles. Neither may write a status, or an object of a kind that only the hub writes."""

    def scale() -> dict[str, list[str]]:
        return _rule(HostPool.KIND.group, [f"{HostPool.KIND.plural}/scale"], ["get", "update", "patch"])

    of_hub = [kind for kind in _written_by(Writer.HUB) if kind.IS_READ_BY_PEOPLE]
    team = [
        *_rules(_written_by(Writer.TEAM), _WRITE),
        scale(),
        *_rules([kind for kind in of_hub if kind.KIND.namespaced], _READ),
        _rule("", ["secrets"], _WRITE),
        _rule("", ["events"], _READ),
    ]
    leases = ["hub-leader", f"replica-{EMBEDDED_REPLICA}"]  # for `status`
    admin = [
        *_rules(_written_by(Writer.TEAM, Writer.ADMINISTRATOR), _WRITE),
        scale(),
        *_rules(of_hub, _READ),
        _rule("", ["events"], [*_READ, "create"]),
        _rule("coordination.k8s.io", ["leases"], ["get", "list"]) | {"resourceNames": leases},
    ]
    return [
        {"apiVersion": KIND.api_version, "kind": KIND.name, "metadata": {"name": name}, "rules": rules}
        for name, rules in (("hostward-team", team), ("hostward-admin", admin))
    ]


def _written_by(*writers: Writer) -> list[type[OwnResource]]:
    return [kind for kind in crds.KINDS if kind.WRITER in writers]


def _rules(models: Iterable[type[Resource]], verbs: list[str]) -> list[dict[str, list[str]]]:
    groups: dict[str, list[str]] = {}
    for model in models:
        groups.setdefault(model.KIND.group, []).append(model.KIND.plural)
    return [_rule(group, sorted(plurals), verbs) for group, plurals in groups.items()]


def _rule(group: str, resources: list[str], verbs: list[str]) -> dict[str, list[str]]:
    return {"apiGroups": [group], "resources": resources, "verbs": list(verbs)}
