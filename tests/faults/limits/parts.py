"""Cases that try a limit on the component that enforces it, since reaching it through a hub would take a whole fleet.

The agent's parts touch only the case's own folder.
"""

import asyncio
import contextlib
import json
import math
import os
import secrets
import ssl
import subprocess
from datetime import timedelta

import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from hostward.agent import download, shell, trees
from hostward.agent.journal import Journal
from hostward.api import meta
from hostward.api.address_plan import AddressPlan
from hostward.api.capabilities import Uninstall
from hostward.api.meta import ObjectMeta
from hostward.api.network_definitions import NetworkDefinitionSpec
from hostward.api.networks import NetworkBroker
from hostward.api.operations import OperationState
from hostward.api.users import HostUser, HostUserSpec
from hostward.base.certs import ALWAYS, issue, new_authority
from hostward.base.errors import InputError
from hostward.bootstrap.cloud_config import ANY_HOST, compile_cloud_config, failed_commands
from hostward.cluster.feed import Feed
from hostward.hub.dashboard.sessions import Cookies, Session
from hostward.hub.features.access.decide import Disposition, plan_for
from hostward.hub.features.access.desired import desired_account
from hostward.hub.features.access.ids import free_uid
from hostward.hub.features.capabilities import uninstall
from hostward.hub.features.capabilities.mirror import Mirror
from hostward.hub.features.capabilities.topology.graph import graph_of
from hostward.hub.features.capabilities.topology.inventory import Inventory
from hostward.hub.features.networks.allocation import Allocator, LeaseLookup
from hostward.hub.features.networks.remote import RemoteBrokerSession
from hostward.hub.features.southbound import commands, oidc
from hostward.hub.web.callers import Callers
from hostward.kube.client import Client
from hostward.kube.config import Access
from hostward.kube.tls import load_key_pair
from hostward.wire import broker
from hostward.wire import capabilities as wire
from hostward.wire import link_pb2 as pb
from hostward.wire.access import UIDS
from hostward.wire.token import SERVER_NAME
from hostward.wire.topology import Item, read_item
from tests.faults.limits import bombs
from tests.faults.limits.cases import Refusal, Table, names
from tests.support.memory import MIB
from tests.support.objects import NOW
from tests.support.southbound import OidcIssuer, new_guid
from tests.support.ssh_keys import Key
from tests.support.upgrade_world import SCRIPT, World

CASES = Table()


def wanted(keys_of_each):
    specs = (HostUserSpec(login=f"u{number:04}", keys=tuple(keys)) for number, keys in enumerate(keys_of_each))
    users = (HostUser(metadata=ObjectMeta(name=spec.login, namespace="a"), spec=spec) for spec in specs)
    return [desired_account(user, uid) for user, uid in zip(users, UIDS, strict=False)]


def plan(users):
    if left_out := plan_for(users, (), (), lambda account: Disposition.REMOVE, "a").left_out:
        assert len(left_out) == 1
        raise Refusal(left_out[0].message)


@CASES.refuses("Users on one host", "1,000", "limit of 1,000 users")
def users(_, count):
    plan(wanted([[Key().line]] * count))


@CASES.refuses("Users on one host", "5,000", "limit of 5,000 keys")
def keys(_, count):
    lines = [Key().line for _ in range(50)]
    plan(wanted([lines] * (count // 50) + [lines[: count % 50]]))


@CASES.refuses("Users on one host", "3 MiB", "limit of 3 MiB")
def bytes_of_keys(_, size):
    lines = [[Key("a" * 4000).line]] * 800

    def with_last(comment, count):
        return wanted([*lines[:count], [Key("a" * comment).line]])

    count = size // len(wanted(lines[:1])[0].encoded) - 1
    plan(with_last(1 + size - sum(len(each.encoded) for each in with_last(1, count)), count))


@CASES.keeps("UIDs ever given", "30,000")
def uids(_, count):
    given = set(UIDS[3:])
    while len(given) < count and (uid := free_uid(meta.Key("a", "b"), given.__contains__)):
        given.add(uid)
    return len(given)


@CASES.refuses("A network's", "20,000", "limit of 20,000 addresses")
def leases(_, count):
    book = LeaseLookup(lambda host: (), lambda mac: (), lambda address: False)
    addresses = AddressPlan(NetworkDefinitionSpec(cidr="10.0.0.0/16"), set())
    allocator = Allocator(addresses, book, broker.Pool.of("a.b.c"), leased=count - 200)
    placed = allocator.place_all(broker.Member(f"h{n}", f"02:00:00:00:00:{n:02x}") for n in range(200))
    if refused := [each for each in placed if isinstance(each, broker.Refused)]:
        assert len(refused) == 1
        raise Refusal(refused[0].message)


@contextlib.asynccontextmanager
async def answering(answer, tls=None):
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    server = TestServer(app)
    await server.start_server(ssl=tls)
    try:
        yield str(server.make_url(""))
    finally:
        await server.close()


def json_of(size, text="{}"):
    async def answer(_):
        if size is None:
            return web.Response(body=bombs.gzipped(1024 * MIB), headers={"Content-Encoding": "gzip"})
        return web.Response(body=text.encode().ljust(size))

    return answer


async def ask_a_cluster(_, size):
    async with answering(json_of(size)) as url, Client(Access(server=url, untrusted=True)) as client:
        return await client.request("GET", "/version")


CASES.refuses("A workload cluster's", "32 MiB", "limit of 32 MiB")(ask_a_cluster)


@CASES.checks("A workload cluster's", "32 MiB")
async def gzip_bomb_is_not_unpacked(site, size):
    assert len(await ask_a_cluster(site, None)) < size


@CASES.refuses("A workload cluster's", "256 MiB", "limit of 256 MiB")
async def pages_of_a_list(_, size):
    async def answer(request):
        left = int(request.query.get("continue", size))
        page = left if left < 2 * MIB else MIB
        return await json_of(page, json.dumps({"metadata": {"continue": str(left - page or "")}}))(request)

    async with answering(answer) as url, Client(Access(server=url, untrusted=True)) as client:
        await client.list(HostUser)


async def ask_a_broker(_, size):
    authority, tls = new_authority("a"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    pair = issue(authority, SERVER_NAME, ALWAYS, hosts=[SERVER_NAME])
    load_key_pair(tls, pair.certificate, pair.key)
    async with answering(json_of(size, '{"challenge":"a"}'), tls) as url:
        spec = {"url": url, "certificate": authority.certificate.decode(), "credentialsSecret": "a"}
        async with RemoteBrokerSession(
            msgspec.convert({"metadata": {"name": "a"}, "spec": spec}, NetworkBroker), "a", "a"
        ) as desk:
            await desk.challenge(broker.GetChallengeRequest("a.b.c"))


CASES.refuses("Another broker's", "16 MiB", "limit of 16 MiB")(ask_a_broker)
CASES.refuses("Another broker's", "16 MiB", "limit of 16 MiB", "gzip_bomb", edge=False)(
    lambda site, _: ask_a_broker(site, None)
)


def most_at_once(world, counts):
    """Decide several times while no host answers, and return how many nodes `counts` is true for."""
    for _ in range(4):
        world.decide()
    return sum(map(counts, world.members()))


@CASES.keeps("Nodes that an upgrade", "100")
def upgraded_at_once(_, count):
    return most_at_once(World(count, maxUnavailable="100%", **SCRIPT), lambda member: member.is_active)


@CASES.keeps("Nodes that an upgrade", "20")
def downloads(_, count):
    return most_at_once(World(count), lambda member: member.progress.state is OperationState.PREPARING)


def snapshot(items):
    copy, batches = Mirror(read_item), list(wire.batches(items))
    for number, batch in enumerate(batches):
        more = number + 1 < len(batches)
        copy.take(pb.Data(sequence=number, begins_snapshot=not number, more=more, batch=wire.pack(batch)))


ITEM = b'{"kind":"a","name":"%s"}'


@CASES.refuses("A capability's data", "250,000", "limit of 250,000")
def objects(_, count):
    snapshot((name, ITEM % b"") for name in names(count))


@CASES.refuses("A capability's data", "64 MiB", "or 64 MiB")
def bytes_of_objects(_, size):
    sizes = [2**18] * (size // 2**18 - 1) + [2**18 + size % 2**18]
    snapshot((f"{n:04}", ITEM % (b"a" * (each - 4 - len(ITEM % b"")))) for n, each in enumerate(sizes))


@CASES.checks("A capability's data", "512 KiB")
def one_object(_, size):
    feed = Feed("a")
    feed.put("at the edge", bytes(size))
    feed.put("past it", bytes(size + 1))
    assert list(feed._items) == ["at the edge"]


def graph(items):
    graph_of("a", Inventory(map(msgspec.json.encode, items)), {})


@CASES.refuses("A topology's edges", "1,000,000", "limit of 1,000,000 edges", edge=False, room=512 * MIB)
def edges(_, count):
    """Build a graph of (ingresses + 1) * (services + 1) edges, counting those of the namespace and the cluster."""
    assert count % 101 == 0
    graph(Item("Ingress", name, "a", services=tuple(names(count // 101 - 1))) for name in names(100))


@CASES.refuses("A topology's edges", "4", "limit of 4 for each pod", also=("10,000",))
def budgets(_, count):
    pods = [Item("Pod", name, "a") for name in names(1000)]
    graph([*pods, *(Item("PodDisruptionBudget", name, "a", selector=()) for name in names(count + 10_000 // 1000))])


@CASES.checks("A southbound command", "128 KiB")
def southbound_command(_, size):
    noise, longest = secrets.token_urlsafe(size), ""
    with pytest.raises(InputError, match="limit is 128 KiB"):  # noqa: PT012
        start = math.floor(size * size / len(commands.as_root(noise[: size // 2])) / 2) - 200
        for length in range(start, len(noise), 4):
            longest = commands.as_root(noise[:length])
    assert size - 32 < len(longest) < size
    subprocess.run(["true", longest], check=True)


@CASES.refuses("A download by a host", "2 GiB", "limit of 2 GiB", edge=False)
async def large_download(site, size):
    async def answer(request):
        await (response := web.StreamResponse()).prepare(request)
        with contextlib.suppress(ConnectionError):
            for sent in range(0, size, MIB):
                await response.write(bytes(min(MIB, size - sent)))
        return response

    async with answering(answer) as url:
        try:
            await asyncio.to_thread(download.download, url, str(site.folder / "a"), "0" * 64, 0o600)
        finally:
            assert not list(site.folder.iterdir())


@CASES.refuses("Files already", "50,000", "more than 50,?000 files")
def files_in_a_folder(site, count):
    (folder := site.folder / str(count)).mkdir()
    (first := site.folder / f"{count}-file").touch()
    for name in names(count):
        os.link(first, folder / name)
    trees.snapshot(folder)


@CASES.keeps("Output", "16 KiB")
def output_on_the_host(_, size):
    output = shell.Output([])
    output.write(b"b" + b"a" * (size - 1))
    assert "b" not in output.text()
    return len(output.text())


@CASES.checks("Failed commands", "10")
def commands_that_failed(site, count):
    data = f"#cloud-config\n{json.dumps({'runcmd': ['false'] * (2 * count + 1)})}".encode()
    (step,) = compile_cloud_config(data, ANY_HOST).steps
    environ = {"PATH": os.defpath, "TMPDIR": str(site.folder)}
    output = subprocess.run(["sh", "-c", step.run.script], env=environ, capture_output=True, text=True).stderr
    named = [int(each.split()[2]) for each in failed_commands(output)]
    assert named == [*range(1, count + 1), *range(count + 2, 2 * count + 2)]


@CASES.keeps("Ended tasks", "200")
def journal(site, count):
    written = Journal(site.folder)
    for name in names(count):
        entry = written.add(pb.Task(id=name))
        entry.state = "SUCCEEDED"
        written.save(entry)
    assert not written.find("n0")
    return len(list(site.folder.iterdir()))


@CASES.checks("An uninstall's log", "50")
def uninstall_log(_, most):
    record, asked = None, Uninstall(requested_at=NOW, initial_delay="1h")
    for number in range(most + 1):
        moment = NOW + timedelta(seconds=number)
        record = uninstall.advance(record, asked, uninstall.AgentState(error="No." * (number % 2)), moment)
    for entries in record.logs, record.transitions:
        assert (len(entries), entries[-1].timestamp) == (most, moment)


@CASES.checks("Verified OIDC", "65,536")
async def oidc_tokens(_, most):
    """Fill the cache directly except for two tokens, since signing them all would take minutes."""
    with OidcIssuer() as issuer:
        verifier = oidc.Verifier(oidc.Issuer(issuer.url, ssl.create_default_context()))
        verifier._passed.update(dict.fromkeys(names(most - 1), ("a", math.inf)))
        for digest in "at the edge", "past it":
            assert verifier.remembered("n0")
            await verifier.verify(issuer.token(new_guid()), digest)
    assert [bool(verifier.remembered(each)) for each in ("n0", "n1", "past it")] == [False, True, True]


@CASES.keeps("Token checks on", "4,096")
async def tokens_that_passed(site, count):
    callers = Callers(site.client)
    callers._passed.update(dict.fromkeys(names(count - 1)))
    await callers.user_with(await site.service_account_token("a"))
    assert "n0" not in callers._passed
    return len(callers._passed)


@CASES.checks("A session's cookie", "4,000")
def cookie(_, size):
    cookies, noise, longest = Cookies(new_authority("a")), secrets.token_urlsafe(size), ""
    with pytest.raises(InputError, match="limit of 4,000 bytes"):  # noqa: PT012
        for length in range(size // 2, len(noise), 4):
            longest = cookies.seal(Session(1, 0, noise[:length]))
    assert size - 32 < len(longest) <= size
