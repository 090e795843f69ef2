"""Gives one test its own part of a hub that has a southbound port."""

import contextlib
import secrets

from hostward.api.core import Namespace
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.api.names import AGENT_STATUS
from hostward.api.tasks import HostTask
from hostward.hub.runtime.store_setup import read_address
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from tests.support.hub_site import Site
from tests.support.southbound import Caller, new_guid, outcome
from tests.support.waiting import eventually


@contextlib.asynccontextmanager
async def project_on(hub, port, *, opened=True):
    async with Client(load_kubeconfig([hub.kubeconfig])) as client, port.channel() as channel:
        project = Project(hub, client, (await read_address(client)).ca, channel)
        await client.create(Namespace(metadata=ObjectMeta(name=project.team)))
        if opened:
            await project.open_for_machines()
        yield project


async def wait_for_outcome(expected, call):
    """Repeat a call until its outcome starts with `expected`, since changes reach the hub through its caches."""

    async def check():
        found = await outcome(call())
        assert found.startswith(expected), found
        return found

    return await eventually(check)


async def wait_for_action(agent, code, action):
    async def check():
        assert await agent.beat(code) == action
        return True

    await eventually(check)


class Project(Site):
    """A `Site` whose team is named by a UUID, as a project of Intel's is."""

    def __init__(self, hub, client, ca, channel):
        super().__init__(hub, "127.0.0.1", client, ca)
        self.team = new_guid()
        self.selector = f"site={self.team}"
        self.channel = channel

    async def add_host(self, *flags):
        """Add a southbound Host, and return its agent's `Caller`, with the Host's name as `name`."""
        name, guid = f"h{secrets.token_hex(4)}", new_guid()
        added = await self.cli("host", "add", name, "--guid", guid, "--label", self.selector, "-o", "json", *flags)
        agent = Caller(self.channel, added.json()["token"], guid)
        agent.name = name
        await self.until(Host, name, lambda host: host.status.phase)
        return agent

    async def with_install_due(self, *flags):
        agent = await self.add_host(*flags)
        await self.machine()
        await self.until(HostwardMachine, "m", lambda machine: machine.status.task)
        return agent

    async def with_node(self):
        agent = await self.with_install_due()
        await agent.register()
        await agent.beat("ACTIVE")
        await self.register_node()
        return agent

    async def task(self):
        return await self.get(HostTask, (await self.get(HostwardMachine, "m")).status.task)

    async def agent_status(self):
        return (await self.get(HostwardMachine, "m")).metadata.annotations.get(AGENT_STATUS)

    async def start_deletion(self):
        await self.client.delete(await self.get(HostwardMachine, "m"))
        await self.reaches(HostwardMachine, "m", "WaitingForAgent")
