"""The admission policies by which the store refuses to delete what is protected.

Without them the hub still holds such a deletion, but Kubernetes has no way to take one back.
"""

from typing import Any

from hostward.api.cluster_api import DELETE_FOR_MOVE
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Kind

_GROUP = "admissionregistration.k8s.io"
POLICY = Kind(_GROUP, "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", namespaced=False)
BINDING = Kind(_GROUP, "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", namespaced=False)
_MOVING = f"has(oldObject.metadata.annotations) && '{DELETE_FOR_MOVE}' in oldObject.metadata.annotations"


def protector(machine: HostwardMachine, cluster: HostwardCluster | None) -> HostwardMachine | HostwardCluster | None:
    """What keeps the machine from being deleted."""
    if machine.spec.protected:
        return machine
    return cluster if cluster and cluster.spec.protected and not machine.managed else None


def refusal(protected: HostwardMachine | HostwardCluster) -> str:
    noun = "Machine" if isinstance(protected, HostwardMachine) else "Cluster"
    return f"{noun} {protected.name} is protected. To allow its deletion: {protected.command('unprotect')}"


def manifests() -> list[dict[str, Any]]:
    own = _policy(
        "hostward-protected",
        [HostwardCluster.KIND.plural, HostwardMachine.KIND.plural],
        "!oldObject.spec.?protected.orValue(false)",
        "it is protected; set spec.protected to false first",
    )
    by_cluster = _policy(
        "hostward-protected-cluster",
        [HostwardMachine.KIND.plural],
        "!params.spec.?protected.orValue(false) || params.metadata.name != oldObject.spec.?cluster.orValue('')",
        "its cluster is protected; set spec.protected to false there first",
    )
    kind = HostwardCluster.KIND
    # A store takes a while to learn of a new kind, and must not refuse every deletion until then.
    by_cluster[0]["spec"] |= {"paramKind": {"apiVersion": kind.api_version, "kind": kind.name}}
    by_cluster[0]["spec"] |= {"failurePolicy": "Ignore"}
    by_cluster[1]["spec"] |= {"paramRef": {"selector": {}, "parameterNotFoundAction": "Allow"}}
    return own + by_cluster


def _policy(name: str, plurals: list[str], allowed: str, message: str) -> list[dict[str, Any]]:
    rule = {"apiGroups": [HostwardCluster.KIND.group], "apiVersions": ["*"], "resources": plurals}
    policy = {
        "matchConstraints": {"resourceRules": [{**rule, "operations": ["DELETE"]}]},
        "validations": [{"expression": f"{allowed} || ({_MOVING})", "message": message}],
    }
    specs = {POLICY: policy, BINDING: {"policyName": name, "validationActions": ["Deny"]}}
    return [
        {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, "spec": spec}
        for kind, spec in specs.items()
    ]
