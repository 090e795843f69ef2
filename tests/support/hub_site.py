"""Gives one test its own part of a shared hub: a team, hosts that only that team may take, and store helpers."""

import asyncio
import base64
import contextlib
import secrets
from datetime import timedelta

import msgspec
import yaml

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Namespace, Node, NodeSpec, Secret
from hostward.api.hosts import Host
from hostward.api.machines import Bootstrap, HostwardMachine, HostwardMachineSpec
from hostward.api.meta import ObjectMeta, find_condition
from hostward.api.names import HOST_NAME_LABEL, PAUSED
from hostward.api.pools import HostGrant, HostGrantSpec, HostPool
from hostward.api.provider_ids import provider_id_of
from hostward.api.selectors import parse_selector
from hostward.api.tokens import JoinToken, JoinTokenSpec
from hostward.base.clock import now
from hostward.hub.runtime.store_setup import read_address
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.wire.token import HubAddress, Token, secret_hash
from tests.support.hub import hostward
from tests.support.simulated_host import SimulatedHost
from tests.support.waiting import eventually

BOOTSTRAP_SECRET = "correct-horse-battery-staple"
CLOUD_CONFIG = f"""#cloud-config
write_files:
- path: /etc/example/password
  content: {BOOTSTRAP_SECRET}
runcmd:
- echo joined
"""


@contextlib.asynccontextmanager
async def site_on(hub, host="127.0.0.1"):
    async with Client(load_kubeconfig([hub.kubeconfig])) as client:
        site = Site(hub, host, client, (await read_address(client)).ca)
        await client.create(Namespace(metadata=ObjectMeta(name=site.team)))
        try:
            yield site
        finally:
            await asyncio.gather(*(simulated.disconnect() for simulated in site.simulated))


class Site:
    """One test's team on a hub, with helpers that create its objects and wait for them."""

    def __init__(self, hub, host, client, ca):
        self.hub, self.host, self.client, self.ca = hub, host, client, ca
        self.team = f"t{secrets.token_hex(4)}"
        self.selector = f"site={self.team}"
        self.simulated = []

    def address(self, hub=None):
        hub = hub or self.hub
        return HubAddress(self.host, hub.link_port, hub.web_port, self.ca)

    def meta(self, name, **more):
        return ObjectMeta(name=name, namespace=self.team, **more)

    async def cli(self, *words, **options):
        team = () if "-n" in words else ("-n", self.team)
        return await hostward(self.hub.home, *team, *words, **{"KUBECONFIG": str(self.hub.kubeconfig)} | options)

    # Hosts

    async def token(self, uses=1, approve=True, ttl=3600, **labels):
        name, secret = secrets.token_hex(4), secrets.token_urlsafe(24)
        spec = JoinTokenSpec(
            secret_hash=secret_hash(secret),
            expires_at=now() + timedelta(seconds=ttl),
            uses=uses,
            labels={"site": self.team, **labels},
            auto_approve=approve,
        )
        await self.client.create(JoinToken(metadata=ObjectMeta(name=name), spec=spec))
        return Token(self.address(), name, secret)

    def simulate(self, token=None, hub=None, **options):
        self.simulated.append(SimulatedHost(self.address(hub), token, **options))
        return self.simulated[-1]

    async def enrol(self, approve=True, labels=None, **options):
        simulated = await self.simulate(await self.token(approve=approve, **labels or {}), **options).connect()
        simulated.token = None
        return simulated

    async def go_offline(self, simulated):
        """Disconnect a host and mark it offline at once, without waiting for the hub's grace period."""
        await simulated.disconnect()
        host = await self.get(Host, simulated.name)
        await self.client.patch(host, {"status": {"link": None}}, status=True, checked=False)

    async def hosts(self):
        return await self.client.list(Host, labels=self.selector)

    # Machines

    async def grant(self, selector=""):
        spec = HostGrantSpec(namespace=self.team, selector=parse_selector(selector or self.selector))
        return await self.client.create(HostGrant(metadata=ObjectMeta(name=self.team), spec=spec))

    async def open_pool(self, selector=""):
        """Create a grant for the team, and the pool `default`."""
        await self.grant(selector)
        await self.client.create(HostPool(metadata=self.meta("default")))

    async def open_for_machines(self, selector=""):
        """Create a grant, the pool `default`, and the cluster `edge`, whose API server is the store's."""
        await self.open_pool(selector)
        await self.add_cluster()

    async def add_cluster(self, kubeconfig=None):
        await self.secret("cloud-config", CLOUD_CONFIG)
        await self.secret("edge-kubeconfig", kubeconfig or self.hub.kubeconfig.read_text())
        await self.client.create(HostwardCluster(metadata=self.meta("edge")))

    async def secret(self, name, text):
        return await self.client.create(Secret(metadata=self.meta(name), data={"value": text.encode()}))

    async def machine(self, name="m", selector="", annotations=None, **spec):
        bootstrap, hosts = Bootstrap(data_secret_name="cloud-config"), parse_selector(selector)
        spec = HostwardMachineSpec(cluster="edge", bootstrap=bootstrap, host_selector=hosts, **spec)
        metadata = self.meta(name, annotations=annotations or {})
        return await self.client.create(HostwardMachine(metadata=metadata, spec=spec))

    async def install_on(self, simulated, name="m"):
        """Create a machine for this host, and return it once its install has ended."""
        await self.machine(name, f"{HOST_NAME_LABEL}={simulated.name}")
        return await self.reaches(HostwardMachine, name, "WaitingForNode")

    async def register_node(self, name="m"):
        """Do what the kubelet does once the machine's install has ended."""
        machine = await self.reaches(HostwardMachine, name, "WaitingForNode")
        spec = NodeSpec(provider_id=provider_id_of(machine))
        node = await self.client.create(Node(metadata=ObjectMeta(name=machine.status.host), spec=spec))
        ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
        await self.client.patch(node, ready, status=True, checked=False)
        return await self.reaches(HostwardMachine, name, "NodeReady")

    # The store

    async def get(self, cls, name):
        return await self.client.get(cls, name, self.team if cls.KIND.namespaced else "")

    async def until(self, cls, name, check, timeout=30, **pauses):
        async def found():
            obj = await self.get(cls, name)
            assert obj, f"there is no {cls.__name__} {name}"
            assert check(obj), obj
            return obj

        return await eventually(found, timeout, **pauses)

    async def reaches(self, cls, name, reason, type_="Ready", timeout=30, **pauses):
        return await self.until(cls, name, lambda obj: reason_of(obj, type_) == reason, timeout, **pauses)

    async def gone(self, cls, name):
        async def absent():
            assert await self.get(cls, name) is None
            return True

        await eventually(absent, 30)

    async def change(self, cls, name, **changes):
        return await self.client.patch(await self.get(cls, name), changes, checked=False)

    async def pause(self, cls, name, paused=True):
        return await self.change(cls, name, metadata={"annotations": {PAUSED: "" if paused else None}})

    async def flush(self, simulated):
        """Wait until the hub has handled everything that the host has sent, and the host has the answers."""
        for _ in range(2):  # the first may be served by a pass that was under way
            mark = simulated.facts.kernel = secrets.token_hex(4)
            await simulated.send_facts()
            await self.until(Host, simulated.name, lambda seen, mark=mark: seen.status.facts.kernel == mark)
        await self.change(Host, simulated.name, metadata={"labels": {"mark": mark}})
        await eventually(lambda: any(mark.encode() in setting.document for setting in simulated.got("setting")))

    # Users

    async def allow(self, subject, *resources):
        path, metadata = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{self.team}", {"name": secrets.token_hex(4)}
        rules = [{"apiGroups": ["*"], "resources": resources, "verbs": ["*"]}]
        await self.client.request("POST", f"{path}/roles", {"metadata": metadata, "rules": rules})
        binding = {"metadata": metadata, "subjects": [subject], "roleRef": {"kind": "Role", **metadata}}
        await self.client.request("POST", f"{path}/rolebindings", binding)

    async def service_account_token(self, name):
        path = f"/api/v1/namespaces/{self.team}/serviceaccounts"
        await self.client.request("POST", path, {"metadata": {"name": name}})
        answer = await self.client.request("POST", f"{path}/{name}/token", {"spec": {}})
        return msgspec.json.decode(answer)["status"]["token"]

    def kubeconfig_with(self, user, path=None):
        """Return the text of the store's kubeconfig, or of the one at `path`, with other credentials."""
        document = yaml.safe_load((path or self.hub.kubeconfig).read_text())
        document["users"][0]["user"] = {
            name: base64.b64encode(value).decode() if isinstance(value, bytes) else value
            for name, value in user.items()
        }
        return yaml.safe_dump(document)


def reason_of(obj, type_="Ready"):
    found = find_condition(obj.status.conditions, type_)
    return found and found.reason


def message_of(obj, type_="Ready"):
    return find_condition(obj.status.conditions, type_).message
