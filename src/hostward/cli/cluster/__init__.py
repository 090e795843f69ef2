"""`hostward cluster`."""

from hostward.api.clusters import HostwardCluster
from hostward.cli.cluster import accept, access, adding, check, creation, deletion, listing
from hostward.cli.shared import protecting
from hostward.cli.store import group

app = group(
    {
        "create": creation.create,
        "add": adding.add,
        "list": listing.list_clusters,
        "check": check.check,
        "kubeconfig": access.kubeconfig,
        "proxy": access.proxy,
        "accept": accept.accept,
        "delete": deletion.delete,
        **protecting.commands(HostwardCluster, "cluster"),
    }
)
