"""The admission policies by which the store refuses what would wipe hosts, or lose the hub's or a cluster's identity.

Kubernetes cannot take a deletion back. Without these policies the hub can only hold one, and only with a finalizer.
"""

from typing import Any

from hostward.api import nesting_policy
from hostward.api.cluster_api import DELETE_FOR_MOVE
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Kind
from hostward.api.names import (
    ADDRESS_CONFIG_MAP,
    ALLOW_DELETION,
    CA_SECRET,
    CLUSTER_FINALIZER,
    MANAGED_BY,
    SYSTEM_NAMESPACE,
)
from hostward.api.saved_annotations import SAVED
from hostward.api.schema import GROUP, INFRASTRUCTURE_GROUP

Manifest = dict[str, Any]

_GROUP = "admissionregistration.k8s.io"
POLICY = Kind(_GROUP, "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", namespaced=False)
BINDING = Kind(_GROUP, "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", namespaced=False)


def _annotated(name: str, annotation: str) -> str:
    return f"(has({name}.metadata.annotations) && '{annotation}' in {name}.metadata.annotations)"


def _is_protected(name: str) -> str:
    """The CEL form of `HostwardCluster.is_protected`. A machine has no `kubeadm`, so it serves for a machine too."""
    return f"{name}.spec.?protected.orValue(has({name}.spec.kubeadm))"


_MOVING = _annotated("oldObject", DELETE_FOR_MOVE)
_ALLOWED = _annotated("oldObject", ALLOW_DELETION)
_SAME_DATA = "(object != null && object.?data.orValue({}) == oldObject.?data.orValue({}))"
_OVERRIDE = f"If you mean it, first give it the annotation {ALLOW_DELETION}"


def manifests() -> list[Manifest]:
    """List every policy, each followed by its binding."""
    return [
        *_protected_objects(),
        *_machines_of_protected_clusters(),
        *_namespaces_of_protected_clusters(),
        *_hosts_with_machines(),
        *_cluster_keys(),
        *_cluster_settings(),
        *_hub_identity(),
        *_hub_kinds(),
        *_deletions_under_way(),
        *nesting_policy.manifests(),
    ]


def kind_of(manifest: Manifest) -> Kind:
    return POLICY if manifest["kind"] == POLICY.name else BINDING


def _protected_objects() -> list[Manifest]:
    rule = _rule(INFRASTRUCTURE_GROUP, HostwardCluster.KIND.plural, HostwardMachine.KIND.plural)
    checks = {
        f"!oldObject.spec.?protected.orValue(false) || {_MOVING}": "it is protected; set spec.protected to false first",
        f"!{_is_protected('oldObject')} || {_MOVING}": (
            "it is protected, since deleting a cluster that the hub made wipes all of its hosts; "
            "run `hostward cluster delete`, or set spec.protected to false first"
        ),
    }
    return _policy("hostward-protected", [rule], checks)


def _machines_of_protected_clusters() -> list[Manifest]:
    unconcerned = f"params.metadata.name != oldObject.spec.?cluster.orValue('') || {_MOVING}"
    checks = {
        f"{unconcerned} || !params.spec.?protected.orValue(false)": (
            "its cluster is protected; set spec.protected to false there first"
        ),
        f"{unconcerned} || !{_is_protected('params')} || {_ALLOWED}": (
            "it is protected, since the hub made its cluster and would wipe its host; "
            f"run `hostward machine delete`, or first give it the annotation {ALLOW_DELETION}"
        ),
    }
    rule = _rule(INFRASTRUCTURE_GROUP, HostwardMachine.KIND.plural)
    return _for_each_cluster(_policy("hostward-protected-cluster", [rule], checks))


def _namespaces_of_protected_clusters() -> list[Manifest]:
    """Refuse to delete a protected cluster's namespace, with which its pool, users and kubeconfig would go."""
    checks = {f"!{_is_protected('params')}": "it holds a protected HostwardCluster; delete or unprotect that first"}
    return _for_each_cluster(_policy("hostward-protected-namespace", [_rule("", "namespaces")], checks))


def _hosts_with_machines() -> list[Manifest]:
    """Refuse to delete a Host that a machine holds. Its node would run on, and the hub could never clean it.

    `host retire` revokes the key first, which is what lets its own deletion through.
    """
    is_unused = "!has(oldObject.spec.machine) || oldObject.spec.?revoked.orValue(false)"
    message = (
        "a machine holds it, and the hub could neither manage nor clean its node; "
        f"run `hostward host retire`, or first give it the annotation {ALLOW_DELETION}"
    )
    checks = {f"{is_unused} || {_MOVING} || {_ALLOWED}": message}
    return _policy("hostward-protected-hosts", [_rule(GROUP, "hosts")], checks)


def _cluster_keys() -> list[Manifest]:
    """Protect a cluster's CA and login, on which the hub keeps its finalizer for as long as the cluster exists."""
    released = f"!('{CLUSTER_FINALIZER}' in oldObject.metadata.?finalizers.orValue([]))"
    is_login = "!('tls.key' in oldObject.?data.orValue({}))"
    checks = {
        f"{released} || request.operation != 'DELETE'": (
            "a cluster that the hub made needs it, and `hostward cluster delete` deletes it with that cluster; "
            f"if the cluster is gone, first remove the finalizer {CLUSTER_FINALIZER}"
        ),
        f"{released} || {is_login} || {_SAME_DATA}": "it holds a cluster's CA, and that cluster's nodes trust no other",
    }
    rule = _rule("", "secrets", operations=("UPDATE", "DELETE"))
    own = {"matchLabels": {MANAGED_BY: "hostward-hub"}}
    return _policy("hostward-protected-cluster-keys", [rule], checks, objectSelector=own)


def _cluster_settings() -> list[Manifest]:
    """Protect the Secret with a cluster's settings. It is the team's, so the hub may not put a finalizer on it."""
    is_another = "oldObject.metadata.name != params.spec.?kubeadm.?settingsSecret.orValue('')"
    is_ending = f"(has(params.metadata.deletionTimestamp) && !{_is_protected('params')})"
    message = f"it holds the settings of a cluster that exists, which its new nodes and upgrades need. {_OVERRIDE}"
    checks = {f"{is_another} || {is_ending} || {_ALLOWED}": message}
    return _for_each_cluster(_policy("hostward-protected-cluster-settings", [_rule("", "secrets")], checks))


def _hub_identity() -> list[Manifest]:
    """Protect the hub's namespace, CA and address.

    The policy does not ask whether there are hosts, since the API server would then keep a second copy of every Host.
    Names are compared in CEL, because a request that deletes a whole collection names nothing.
    """

    def is_other_than(resource: str, name: str) -> str:
        return f"request.resource.resource != '{resource}' || oldObject.metadata.name != '{name}'"

    allowed = f"{_ALLOWED} || (namespaceObject != null && {_annotated('namespaceObject', ALLOW_DELETION)})"
    checks = {
        f"{is_other_than('namespaces', SYSTEM_NAMESPACE)} || {_ALLOWED}": (
            f"it holds the hub's CA, and enrolled hosts trust no other. {_OVERRIDE}"
        ),
        f"{is_other_than('secrets', CA_SECRET)} || {_SAME_DATA} || {allowed}": (
            f"it is the hub's CA, and enrolled hosts trust no other. {_OVERRIDE}"
        ),
        f"{is_other_than('configmaps', ADDRESS_CONFIG_MAP)} || {allowed}": (
            f"it holds the address at which enrolled hosts reach the hub. {_OVERRIDE}"
        ),
    }
    rules = [_rule("", "namespaces", "configmaps"), _rule("", "secrets", operations=("UPDATE", "DELETE"))]
    own = {"matchLabels": {"kubernetes.io/metadata.name": SYSTEM_NAMESPACE}}
    return _policy("hostward-protected-hub", rules, checks, namespaceSelector=own)


def _hub_kinds() -> list[Manifest]:
    is_infrastructure = f"oldObject.spec.group == '{INFRASTRUCTURE_GROUP}'"
    is_ours = (
        f"oldObject.spec.group == '{GROUP}' || ({is_infrastructure} && oldObject.metadata.name.startsWith('hostward'))"
    )
    checks = {f"!({is_ours}) || {_ALLOWED}": f"the hub would lose every object of this kind. {_OVERRIDE}"}
    return _policy("hostward-protected-kinds", [_rule("apiextensions.k8s.io", "customresourcedefinitions")], checks)


def _deletions_under_way() -> list[Manifest]:
    """Refuse to replace an object that is being deleted. That would drop its finalizers, and it would go at once."""
    is_replaced = f"{_annotated('oldObject', SAVED)} && !{_annotated('object', SAVED)}"
    message = "it is being deleted, and a replace would end that before the hub has cleaned up after it"
    checks = {f"!(has(oldObject.metadata.deletionTimestamp) && {is_replaced})": message}
    own = ["hostpools", "nodemaintenances", "clusterupgrades", "clusterchecks", "clustercapabilities"]
    own += ["hostusers", "networks", "networkdefinitions"]
    rules = [
        _rule(GROUP, *own, operations=("UPDATE",)),
        _rule(INFRASTRUCTURE_GROUP, HostwardCluster.KIND.plural, HostwardMachine.KIND.plural, operations=("UPDATE",)),
    ]
    return _policy("hostward-deletions-under-way", rules, checks)


def _rule(group: str, *plurals: str, operations: tuple[str, ...] = ("DELETE",)) -> Manifest:
    return {"apiGroups": [group], "apiVersions": ["*"], "resources": list(plurals), "operations": list(operations)}


def _policy(name: str, rules: list[Manifest], checks: dict[str, str], **selectors: Manifest) -> list[Manifest]:
    """Make a policy and its binding. `checks` maps each expression that must be true to the message of its refusal."""
    policy = {
        "matchConstraints": {"resourceRules": rules, **selectors},
        "validations": [{"expression": expression, "message": message} for expression, message in checks.items()],
    }
    specs = {POLICY: policy, BINDING: {"policyName": name, "validationActions": ["Deny"]}}
    return [
        {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, "spec": spec}
        for kind, spec in specs.items()
    ]


def _for_each_cluster(manifests: list[Manifest]) -> list[Manifest]:
    """Have a policy checked against each cluster in the request's namespace, which it sees as `params`."""
    policy, binding = manifests
    kind = HostwardCluster.KIND
    policy["spec"]["paramKind"] = {"apiVersion": kind.api_version, "kind": kind.name}
    # A store takes a while to learn of a new kind, and must not refuse every deletion until then.
    policy["spec"]["failurePolicy"] = "Ignore"
    binding["spec"]["paramRef"] = {"selector": {}, "parameterNotFoundAction": "Allow"}
    return manifests
