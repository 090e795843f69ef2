"""`hostward cluster`."""

from hostward.api.clusters import HostwardCluster
from hostward.cli.cluster import accept, access, adding, check, creation, deletion, listing, policies
from hostward.cli.shared import protecting
from hostward.cli.store import group

app = group(
    {
        "create": creation.create,
        "add": adding.add,
        "list": listing.list_clusters,
        "check": check.check,
        "enforce-policies": policies.enforce_policies,
        "kubeconfig": access.kubeconfig,
        "proxy": access.proxy,
        "accept": accept.accept,
        "delete": deletion.delete,
        **protecting.commands(HostwardCluster, "cluster"),
    }
)
