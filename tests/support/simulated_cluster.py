"""Creates Nodes, pods and disruption budgets in the store's API server, which has no kubelet or budget controller."""

import secrets

from hostward.api.core import Node
from hostward.api.maintenances import NOTICE_PERIOD, NodeMaintenance, NodeMaintenanceSpec
from hostward.api.meta import ObjectMeta
from hostward.hub.workloads.pods import Budget, Pod
from hostward.kube.errors import Forbidden
from hostward.wire.notice import read_notices
from tests.support.waiting import eventually


class SimulatedCluster:
    """A workload cluster with one current node, for tests of drains."""

    def __init__(self, site):
        self.site, self.client = site, site.client
        self.node = None

    async def add_node(self, **labels):
        self.node = (
            await self.client.create(Node(metadata=ObjectMeta(name=f"n{secrets.token_hex(4)}", labels=labels)))
        ).name
        return self.node

    async def pod(self, name, owner="ReplicaSet", asks=None, volumes=(), grace=0):
        """Create a running pod on the node. With no grace period, it is gone as soon as it is evicted."""
        # An owner of a version that is not served is one that the garbage collector cannot find missing.
        reference = {"apiVersion": "test.hostward.dev/v0", "kind": owner, "name": "o", "uid": "u", "controller": True}
        metadata = {"name": name, "labels": {"app": name}, "ownerReferences": [reference] if owner else []}
        metadata["annotations"] = {NOTICE_PERIOD: asks} if asks else {}
        spec = {"nodeName": self.node, "containers": [{"name": "c", "image": "none"}], "volumes": list(volumes)}
        manifest = {"metadata": metadata, "spec": spec | {"terminationGracePeriodSeconds": grace}}

        async def created():
            try:
                return await self.client.request("POST", Pod.KIND.path(self.site.team), manifest)
            except Forbidden as error:  # a new namespace has no service account yet
                raise AssertionError(error) from None

        await eventually(created)
        await self.set_phase(name, "Running")

    async def set_phase(self, name, phase):
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": "True"}]}
        await self.client.patch(await self.site.get(Pod, name), {"status": status}, status=True)

    async def budget(self, name, app):
        """Create a PodDisruptionBudget that allows no disruption."""
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
        await self.client.request("POST", Budget.KIND.path(self.site.team), {"metadata": {"name": name}, "spec": spec})
        status = {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1}
        return await self.client.patch(await self.site.get(Budget, name), {"status": status}, status=True)

    async def pods(self):
        return sorted(pod.name for pod in await self.client.list(Pod, self.site.team) if not pod.deleting)

    async def maintenance(self, name="x", **spec):
        spec = NodeMaintenanceSpec(**{"cluster": "edge", "node": self.node, "notice_period": "0s", **spec})
        return await self.client.create(NodeMaintenance(metadata=self.site.meta(name), spec=spec))

    async def end(self, name="x"):
        await self.client.delete(await self.site.get(NodeMaintenance, name))
        await self.site.gone(NodeMaintenance, name)

    async def state(self):
        """Return whether the node is cordoned, and its notices."""
        node = await self.site.get(Node, self.node)
        return node.spec.unschedulable, list(read_notices(node.metadata.annotations).values())
