"""Joins simulated hosts as Nodes in the store's own API server, and has them act out an upgrade."""

import asyncio
import secrets

from hostward.api.core import Node, NodeSpec
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.api.provider_ids import provider_id_of
from hostward.api.upgrades import ClusterUpgrade
from tests.support.simulated_host import State
from tests.support.waiting import eventually

SCRIPT = {"type": "script", "script": {"secretName": "patch", "reboot": True}}


class SimulatedFleet:
    """A cluster of simulated hosts, whose tasks end when the test says so."""

    def __init__(self, site):
        self.site, self.client = site, site.client
        self.hosts = []

    async def start(self, count):
        site = self.site
        await site.open_for_machines()
        await site.secret("patch", "#!/bin/sh\necho patched\n")
        self.hosts = [await site.enrol(hostname=f"{site.team}-{number}") for number in range(count)]
        await asyncio.gather(*map(self._join, self.hosts))
        return self

    async def _join(self, simulated):
        machine = await self.site.install_on(simulated, simulated.name)
        metadata = ObjectMeta(name=simulated.name, labels={"site": self.site.team})
        await self.client.create(Node(metadata=metadata, spec=NodeSpec(provider_id=provider_id_of(machine))))
        await self.report_node(simulated)
        await self.site.reaches(HostwardMachine, simulated.name, "NodeReady")
        simulated.install_ends = None
        simulated.received.clear()

    async def report_node(self, simulated, ready=True):
        """Update a Node's status as its kubelet would after a reboot."""
        info = {"bootID": secrets.token_hex(4), "kubeletVersion": "v1.33.4"}
        status = {"nodeInfo": info, "conditions": [{"type": "Ready", "status": str(ready)}]}
        await self.client.patch(
            await self.site.get(Node, simulated.name), {"status": status}, status=True, checked=False
        )

    async def apply(self, name="u", **spec):
        ours = {"cluster": "edge", "nodeSelector": {"matchLabels": {"site": self.site.team}}}
        manifest = {"apiVersion": ClusterUpgrade.KIND.api_version, "kind": "ClusterUpgrade", "metadata": {"name": name}}
        await self.client.request(
            "POST", ClusterUpgrade.KIND.path(self.site.team), manifest | {"spec": ours | SCRIPT | spec}
        )

    async def task_of(self, simulated):
        """Wait for a task that the host has been sent and has not answered, and return it."""
        return await eventually(
            lambda: next((t for t in simulated.got("task") if t.id not in simulated.journal), None), 30
        )

    async def finish(self, simulated, state=State.SUCCEEDED, output=""):
        task = await self.task_of(simulated)
        await simulated.report(task.id, state, output, step_number=len(task.steps))
        await self.report_node(simulated)
        return task

    async def cordoned(self):
        return [
            node.name for node in await self.client.list(Node, labels=self.site.selector) if node.spec.unschedulable
        ]

    async def uncordoned(self):
        async def none_is():
            return not await self.cordoned()

        await eventually(none_is, 30)

    async def go_offline(self, simulated):
        await simulated.disconnect()
        await self.site.until(Host, simulated.name, lambda host: host.status.link is None)
