"""Makes Cluster API's writes one at a time, so that a test can stop between any two."""

from hostward.api import cluster_api as capi
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.lab.cluster_api import kinds
from hostward.lab.cluster_api.objects import CLUSTER, INFRA_CLUSTER, INFRA_MACHINE, MACHINE, Objects
from tests.support.hub_site import CLOUD_CONFIG
from tests.support.lab_cluster_api import REAL_CRDS

ENDPOINT = {"host": "192.0.2.10", "port": 6443}


class SimulatedClusterApi:
    """Manages the Cluster `shop`, whose HostwardCluster has another name, as under a ClusterClass."""

    def __init__(self, site):
        self.site, self.objects = site, Objects(site.client, site.team)

    async def open(self):
        if await self.objects.get(kinds.CRD, "clusters.cluster.x-k8s.io") is None:
            await kinds.install(self.site.client, kinds.definitions(REAL_CRDS))
        await self.site.open_pool()
        await self.site.secret("data", CLOUD_CONFIG)
        return self

    async def add_cluster(self, metadata=None, **spec):
        await self.objects.create(INFRA_CLUSTER, {"metadata": {"name": "shop-x", **(metadata or {})}, "spec": spec})
        cluster = {"infrastructureRef": _reference(INFRA_CLUSTER, "shop-x")}
        await self.objects.create(CLUSTER, {"metadata": {"name": "shop"}, "spec": cluster})

    async def own(self, cls, name, owner_cls, owner_name):
        owner = await self.site.get(owner_cls, owner_name)
        metadata = {"ownerReferences": [owner.as_owner()], "labels": {capi.CLUSTER_NAME_LABEL: "shop"}}
        await self.site.change(cls, name, metadata=metadata)

    async def say(self, **initialization):
        cluster = await self.site.get(capi.Cluster, "shop")
        await self.site.client.patch(cluster, {"status": {"initialization": initialization}}, status=True)

    async def running_cluster(self, **options):
        """Create a Cluster that is initialized, and whose API server is the store's."""
        await self.site.secret("shop-kubeconfig", self.site.hub.kubeconfig.read_text())
        await self.add_cluster(controlPlaneEndpoint=ENDPOINT, **options)
        await self.own(HostwardCluster, "shop-x", capi.Cluster, "shop")
        await self.say(infrastructureProvisioned=True, controlPlaneInitialized=True)

    async def add_machine(self, name="m", metadata=None, **spec):
        await self.objects.create(INFRA_MACHINE, {"metadata": {"name": name, **(metadata or {})}})
        bootstrap = {"configRef": {"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfig", "name": name}}
        spec = {
            "clusterName": "shop",
            "bootstrap": bootstrap,
            "infrastructureRef": _reference(INFRA_MACHINE, name),
            **spec,
        }
        await self.objects.create(MACHINE, {"metadata": {"name": f"owner-{name}"}, "spec": spec})

    async def give_data(self, name="m", secret="data"):
        await self.site.change(capi.Machine, f"owner-{name}", spec={"bootstrap": {"dataSecretName": secret}})

    async def machine(self, name="m", secret="data", **options):
        await self.add_machine(name, **options)
        await self.own(HostwardMachine, name, capi.Machine, f"owner-{name}")
        await self.give_data(name, secret)

    async def pause(self, paused=True):
        await self.site.change(capi.Cluster, "shop", spec={"paused": paused})


def _reference(kind, name):
    return {"apiGroup": kind.group, "kind": kind.name, "name": name}
