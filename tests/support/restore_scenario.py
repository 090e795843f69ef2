"""Backs a hub up, loses it and restores it, with simulated hosts that outlive it."""

import contextlib
import json
import shutil
import signal

from hostward.api.core import ConfigMap, Node, NodeSpec, Secret
from hostward.api.hosts import Host
from hostward.api.hub_address import PublishedAddress
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.api.names import ADDRESS_CONFIG_MAP, CA_SECRET, SYSTEM_NAMESPACE
from hostward.api.provider_ids import provider_id_of
from hostward.api.selectors import parse_selector
from hostward.api.users import HostUser, HostUserSpec
from hostward.base.certs import new_authority
from hostward.hub.backup.contents import KINDS, Backup, Item
from hostward.kube.client import Client
from hostward.kube.codec import manifest_of
from hostward.kube.config import load_kubeconfig
from hostward.kube.errors import NotFound
from tests.support.hub import hostward
from tests.support.hub_site import reason_of
from tests.support.objects import NOW
from tests.support.simulated_host import State
from tests.support.ssh_keys import Key


class RestoreScenario:
    """The steps of a restore. `site` is on the hub that is lost; the store of `cluster` is the workload cluster."""

    def __init__(self, site, cluster):
        self.site, self.cluster, self.hub = site, cluster, site.hub
        self.file = site.hub.home / "hub.backup"
        self.clients = contextlib.AsyncExitStack()

    async def open(self):
        await self.site.open_pool()
        await self.site.add_cluster(self.cluster.hub.kubeconfig.read_text())
        return self

    async def node(self, name, simulated=None, labels=None):
        """Return a host that runs the machine of this name, and reports the install as an agent does."""
        site = self.site
        simulated = simulated or await site.enrol(labels=labels)
        machine = await site.install_on(simulated, name)
        spec = NodeSpec(provider_id=provider_id_of(machine))
        node = await self.cluster.client.create(Node(metadata=ObjectMeta(name=simulated.name), spec=spec))
        ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
        await self.cluster.client.patch(node, ready, status=True, checked=False)
        await self.has_installed(simulated, simulated.got("task")[-1].record)
        await site.reaches(HostwardMachine, name, "NodeReady")
        return simulated

    async def has_installed(self, simulated, claim):
        simulated.facts.record, simulated.facts.footprint[:] = claim, ["/etc/example"] if claim else []
        await simulated.send_facts()
        await self.site.until(Host, simulated.name, lambda host: host.status.footprint_claim_id == claim)

    async def begin_deleting(self, name):
        await self.site.change(HostwardMachine, name, spec={"drain": {"skip": True}})
        await self.site.client.delete(await self.site.get(HostwardMachine, name))

    async def take_back(self, name, simulated):
        simulated.clean_up_ends = State.SUCCEEDED
        await self.begin_deleting(name)
        await self.has_installed(simulated, "")
        await self.site.gone(HostwardMachine, name)

    async def user(self, name, selector, *keys):
        spec = HostUserSpec(login=name, keys=keys or (Key().line,), host_selector=parse_selector(selector))
        await self.site.client.create(HostUser(metadata=self.site.meta(name), spec=spec))
        await self.site.until(HostUser, name, lambda user: reason_of(user) == "Confirmed" and user.status.confirmed)

    async def run(self, *words, **options):
        return await hostward(self.hub.home, *words, **options)

    async def lose_hub(self):
        for simulated in self.site.simulated:
            await simulated.disconnect()
        self.hub.stop(signal.SIGKILL)
        self.hub.data_dir.rename(self.hub.home / "lost")
        shutil.rmtree(self.hub.home / "lost", ignore_errors=True)

    async def follow(self, hub):
        """Point the site at this hub, which has the first hub's ports."""
        self.site.hub = hub
        self.site.client = await self.clients.enter_async_context(Client(load_kubeconfig([hub.kubeconfig])))

    async def held(self):
        rows = (await self.site.cli("restore", "held", "-o", "json")).json()
        return {(row["kind"], row["name"]): row["reason"] for row in rows}

    async def resume(self, *words):
        done = await self.site.cli("restore", "resume", *words)
        assert done.code == 0, done
        return done.out


async def stored_objects(client):
    """Return each object of a kind that a backup can hold, by kind, namespace and name."""
    found = {}
    for kind in KINDS:
        with contextlib.suppress(NotFound):
            for body in map(json.loads, map(bytes, (await client.snapshot(kind)).items)):
                found[kind.name, body["metadata"].get("namespace", ""), body["metadata"]["name"]] = body
    return found


def backup_of(*resources, authority=None):
    """Return the backup of a hub that has only these resources."""
    authority = authority or new_authority("hostward")
    address = PublishedAddress(host="127.0.0.1", link_port=1, web_port=2, ca=authority.certificate.decode())
    own = (
        Secret(
            metadata=ObjectMeta(name=CA_SECRET, namespace=SYSTEM_NAMESPACE),
            data={"tls.crt": authority.certificate, "tls.key": authority.key},
        ),
        ConfigMap(metadata=ObjectMeta(name=ADDRESS_CONFIG_MAP, namespace=SYSTEM_NAMESPACE), data=address.to_data()),
    )
    items = (Item.of(each.KIND, json.loads(json.dumps(manifest_of(each)))) for each in (*own, *resources))
    return Backup(NOW, "0.1.0", tuple(items))
