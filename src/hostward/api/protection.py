"""What keeps a cluster or a machine from being deleted. The store's admission policies apply the same rules.

`spec.protected: true` stops everybody. A cluster that the hub makes is also protected while the field is left out, but
only from deletions that nobody has confirmed, such as a GitOps prune. Hostward's own commands ask, and then lift that.
"""

from typing import Any

from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.names import ALLOW_DELETION, PROTECTION_FORMAT
from hostward.base.errors import InputError


def protector(machine: HostwardMachine, cluster: HostwardCluster | None) -> HostwardMachine | HostwardCluster | None:
    """Give the object whose `spec.protected: true` keeps the machine from being deleted."""
    if machine.spec.protected:
        return machine
    return cluster if cluster and cluster.spec.protected and not machine.managed else None


def is_protected_by_default(machine: HostwardMachine, cluster: HostwardCluster | None) -> bool:
    """Whether the machine's deletion still has to be confirmed, because the hub made its cluster."""
    if cluster is None or machine.managed or ALLOW_DELETION in machine.metadata.annotations:
        return False
    return cluster.is_protected and cluster.spec.protected is None


def lifted(protected: HostwardMachine | HostwardCluster) -> dict[str, Any]:
    """Give the merge patch after which the object's own protection no longer keeps it from being deleted."""
    if isinstance(protected, HostwardMachine):
        return {"metadata": {"annotations": {ALLOW_DELETION: "true"}}, "spec": {"protected": None}}
    # With the mark, the hub does not take this value for the one that 0.1.0 wrote.
    mark = {PROTECTION_FORMAT: "2"} if protected.is_provisioned_by_hub else {}
    return {"metadata": {"annotations": mark}, "spec": {"protected": False}}


def changed_to(resource: HostwardMachine | HostwardCluster, protected: bool) -> dict[str, Any]:
    """Give the merge patch for `protect` or `unprotect`."""
    if not protected:
        return lifted(resource)
    if resource.owner_name:
        noun = "machine" if isinstance(resource, HostwardMachine) else "cluster"
        raise InputError(
            f"The {noun} {resource.name} is Cluster API's, which drains nodes before Hostward hears of it."
        )
    return {"metadata": {"annotations": {ALLOW_DELETION: None}}, "spec": {"protected": True}}


def refusal(protected: HostwardMachine | HostwardCluster) -> str:
    """Say that an object is protected, and how to allow its deletion."""
    noun = "Machine" if isinstance(protected, HostwardMachine) else "Cluster"
    return f"{noun} {protected.name} is protected. To allow its deletion: {protected.command('unprotect')}"
