"""Make or register workload clusters, and reach them."""

from hostward.api.clusters import HostwardCluster
from hostward.cli.commands.cluster import accept, access, add, check, create, delete, listing, policies
from hostward.cli.shared import protection
from hostward.cli.store import group

app = group(
    {
        "create": create.create,
        "add": add.add,
        "list": listing.list_clusters,
        "check": check.check,
        "enforce-policies": policies.enforce_policies,
        "kubeconfig": access.kubeconfig,
        "proxy": access.proxy,
        "accept": accept.accept,
        "delete": delete.delete,
        **protection.commands(HostwardCluster, "cluster"),
    }
)
