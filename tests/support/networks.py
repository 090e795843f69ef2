"""Creates pools and networks, and calls the network broker, for tests on a real store."""

import asyncio
import secrets
import uuid

import aiohttp

from hostward.api.hosts import Host, HostSpec
from hostward.api.meta import ObjectMeta
from hostward.api.names import DECLARED_MAC
from hostward.api.network_definitions import AddressLease, NetworkDefinition, NetworkDefinitionSpec, User
from hostward.api.networks import AttachedPool, Network, NetworkSpec
from hostward.api.pools import HostPool, HostPoolSpec
from hostward.hub.runtime.store_setup import read_address
from hostward.kube.tls import tls_context
from hostward.wire import link_pb2 as pb
from hostward.wire.token import SERVER_NAME
from tests.support.hub import hostward
from tests.support.waiting import eventually


def new_mac():
    return "02:" + ":".join(secrets.token_hex(1) for _ in range(5))


async def enrol_wired(site, mac=None, **options):
    return await site.enrol(nics=[pb.Nic(name="eth0", mac=mac or new_mac())], **options)


async def add_southbound_hosts(site, count):
    """Create southbound Hosts, which a pool can take although no agent is connected."""

    async def add():
        name, notes = f"s{secrets.token_hex(5)}", {DECLARED_MAC: new_mac()}
        metadata = ObjectMeta(name=name, labels={"site": site.team}, annotations=notes)
        await site.client.create(
            Host(metadata=metadata, spec=HostSpec(southbound_guid=str(uuid.uuid4()), approved=True))
        )

    await asyncio.gather(*(add() for _ in range(count)))


async def pool(site, replicas, name="default", **spec):
    return await site.client.create(HostPool(metadata=site.meta(name), spec=HostPoolSpec(replicas=replicas, **spec)))


async def hosts_in_pool(site, name="default"):
    every = await site.client.list(Host)
    return {host.name: host for host in every if host.spec.pool and host.spec.pool.key == (site.team, name)}


async def define(site, *others, cidr="10.20.0.0/24", users=(), **spec):
    """Create a NetworkDefinition that is named after the team, at a site of its own."""
    teams = (User(kind="Team", name=each.team) for each in (site, *others))
    spec = NetworkDefinitionSpec(cidr=cidr, site=site.team, users=(*teams, *users), **spec)
    return await site.client.create(NetworkDefinition(metadata=ObjectMeta(name=site.team), spec=spec))


async def attach(site, definition=None, pools=("default",), name="lan", **spec):
    attached = tuple(AttachedPool(pool_name=each) for each in pools)
    spec = NetworkSpec(definition=definition or site.team, pools=attached, **spec)
    return await site.client.create(Network(metadata=site.meta(name), spec=spec))


async def leases(site):
    return [each.spec for each in await site.client.list(AddressLease) if each.spec.definition == site.team]


async def leases_become(site, wanted, view=lambda each: (each.holder.host, each.address)):
    async def as_wanted():
        assert sorted(map(view, await leases(site))) == sorted(wanted)
        return True

    await eventually(as_wanted, 30)


async def poolname(site, name="default"):
    return f"{(await read_address(site.client)).name}.{site.team}.{name}"


class TeamMember:
    """A service account with the role hostward-team in the site's namespace, and no other rights."""

    @staticmethod
    async def of(site):
        self = TeamMember()
        self.site, self.token = site, await site.service_account_token("member")
        self.name = f"system:serviceaccount:{site.team}:member"
        binding = {
            "metadata": {"name": "member"},
            "subjects": [{"kind": "ServiceAccount", "name": "member", "namespace": site.team}],
            "roleRef": {"kind": "ClusterRole", "name": "hostward-team"},
        }
        await site.client.request(
            "POST", f"/apis/rbac.authorization.k8s.io/v1/namespaces/{site.team}/rolebindings", binding
        )
        self.kubeconfig = site.hub.home / f"{site.team}.kubeconfig"
        self.kubeconfig.write_text(site.kubeconfig_with({"token": self.token}))

        async def allowed():
            return (await self.cli("pool", "list")).code == 0

        await eventually(allowed)
        return self

    async def cli(self, *words, team=None):
        return await hostward(self.site.hub.home, "--kubeconfig", self.kubeconfig, "-n", team or self.site.team, *words)

    async def call(self, method, path, body=None, hub=None):
        """Call the hub's HTTP API, and return the status and the parsed answer."""
        url, headers = f"https://{self.site.address(hub).web}/v1/{path}", {"Authorization": f"Bearer {self.token}"}
        options = {"ssl": tls_context(self.site.ca.encode()), "server_hostname": SERVER_NAME, "headers": headers}
        async with aiohttp.ClientSession() as session, session.request(method, url, json=body, **options) as response:
            return response.status, await response.json()

    async def challenge(self, network, pool="default", hub=None):
        request = {"poolname": await poolname(self.site, pool)}
        status, answer = await self.call("POST", f"networks/{network}/challenges", request, hub)
        assert (status, list(answer)) == (200, ["challenge"]), answer
        return answer["challenge"]

    async def sign(self, challenge, pool="default"):
        path = f"namespaces/{self.site.team}/pools/{pool}/sign"
        status, answer = await self.call("POST", path, {"challenge": challenge})
        assert (status, list(answer), answer.get("challenge")) == (200, ["challenge", "signedchallenge"], challenge)
        return answer["signedchallenge"]

    async def bind(self, network, signature, pool="default", hub=None):
        request = {"poolname": await poolname(self.site, pool), "bindingName": "default", "signature": signature}
        return await self.call("POST", f"networks/{network}/pools", request, hub)
