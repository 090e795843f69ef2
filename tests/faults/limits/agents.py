"""Cases for the limits on what agents send to a running hub, and on what the hub keeps of that."""

import contextlib
import hashlib
import time

import grpc
import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Secret
from hostward.api.hosts import Host, HostSpec
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key, ObjectMeta
from hostward.api.names import REFRESH
from hostward.api.tasks import HostTask
from hostward.base.errors import HostwardError
from hostward.base.supervise import for_each_concurrently
from hostward.hub.runtime.peers import PEER_HEADER
from hostward.hub.runtime.store_setup import load_authority
from hostward.hub.tunnels.proxy import on_loopback
from hostward.hub.tunnels.websockets import open_pipe, path_of
from hostward.kube.tls import tls_context
from hostward.link.connection import Connection, connect
from hostward.wire import capabilities as wire
from hostward.wire import link_pb2 as pb
from hostward.wire.token import SERVER_NAME, parse_token
from hostward.wire.topology import Item
from tests.faults.limits import bombs
from tests.faults.limits.cases import Refusal, Table, command, names
from tests.support.dashboard import text_of, visitor
from tests.support.memory import MIB, watch_growth
from tests.support.networks import TeamMember
from tests.support.raw_clients import RawClients
from tests.support.simulated_cluster import SimulatedCluster
from tests.support.simulated_cluster_api import SimulatedClusterApi
from tests.support.simulated_host import State, challenge
from tests.support.southbound import new_guid
from tests.support.tunnel import behind_nat, control_plane
from tests.support.waiting import eventually

CASES = Table()


@CASES.refuses("A link message", "4 MiB", "larger than max .*4194304")
async def message(site, size):
    """Send a message of this size, from a client that has no limit of its own."""
    simulated, hub = site.simulate(await site.token()), site.address()
    options = [("grpc.ssl_target_name_override", SERVER_NAME), ("grpc.enable_http_proxy", 0)]
    async with grpc.aio.secure_channel(hub.link, grpc.ssl_channel_credentials(hub.ca.encode()), options) as channel:
        link = Connection(channel, hub)
        sent = pb.AgentMessage(proof=simulated.proof(await challenge(link)))
        sent.proof.facts.os = "a" * (size - 1000)
        sent.proof.facts.os += "a" * (size - sent.ByteSize())
        await link.send(sent)
        assert (await link.receive()).admission.host


@CASES.checks("A link message", "4 MiB", room=768 * MIB)
async def message_far_too_large(site, _):
    growth = watch_growth(site.hub.process.pid)
    with contextlib.suppress(HostwardError):
        await message(site, 100 * MIB)
    assert growth() < 32 * MIB, f"the hub grew by {growth() // MIB} MiB"


@CASES.checks("A link message", "4 MiB", room=768 * MIB)
async def compressed_message(site, _):
    growth = watch_growth(site.hub.process.pid)
    with RawClients(site.ca) as raw_clients:
        raw_client = await raw_clients.call(site.hub.link_port, tls="link")
        raw_client.open_stream(encoding="gzip")
        await eventually(lambda: raw_client.heard)
        await eventually(raw_client.send_packed(bombs.gzipped(300 * MIB)).stream_has_ended, 60)
    assert growth() < 32 * MIB, f"the hub grew by {growth() // MIB} MiB"


@CASES.checks("Times that one agent's", "5 a second", also=("50",))
async def reports(site, rate):
    simulated, began, seen = await site.enrol(), time.monotonic(), 0
    while seen < 50 + 4 * rate:
        simulated.facts.kernel = str(seen := seen + 1)
        await simulated.send_facts()
        await eventually(lambda: has_kernel(site, simulated), interval=0)
    assert seen <= 50 + 2 + rate * (time.monotonic() - began)


async def has_kernel(site, simulated):
    return (await site.get(Host, simulated.name)).status.facts.kernel == simulated.facts.kernel


def nics(count, **fields):
    return {"nics": [pb.Nic(**fields)] * count}


def facts(row, figure, name, sent, kept):
    async def count(site, size):
        return len(kept((await site.get(Host, (await site.enrol(**sent(size))).name)).status))

    CASES.keeps(row, figure, name)(count)


facts("Facts", "255", "value", lambda n: {"os": "a" * n}, lambda status: status.facts.os)
facts("Facts", "128 disks", "disks", lambda n: {"disks": [pb.Disk(name="a")] * n}, lambda status: status.facts.disks)
facts("Facts", "128 interfaces", "nics", lambda n: nics(n, name="a"), lambda status: status.facts.nics)
facts("Facts", "16", "addresses", lambda n: nics(1, addresses=names(n)), lambda status: status.facts.nics[0].addresses)
facts("A Host's list", "100", "items", lambda n: {"footprint": names(n)}, lambda status: status.footprint)
facts(
    *("logind's", "16", "files"),
    lambda n: {"logind": pb.Logind(files=[pb.DelayFile(path="a")] * n)},
    lambda status: status.facts.logind.files,
)
facts(
    *("logind's", "16", "holders"),
    lambda n: {"logind": pb.Logind(delayed_by=names(n))},
    lambda status: status.facts.logind.delayed_by,
)


def bytes_of(row, name, sent, kept):
    async def check(site, size):
        items = kept((await site.get(Host, (await site.enrol(**sent)).name)).status)
        sizes = [len(msgspec.json.encode(item)) for item in items]
        assert sum(sizes) <= size < sum(sizes) + sizes[0]

    CASES.checks(row, "32 KiB", name)(check)


bytes_of("Facts", "bytes_of_a_list", nics(128, name="a" * 255), lambda status: status.facts.nics)
bytes_of("A Host's list", "bytes", {"footprint": ["é" * 255] * 100}, lambda status: status.footprint)


async def installing(site, **facts):
    await site.open_for_machines()
    simulated = await site.enrol(**facts)
    simulated.install_ends = State.RUNNING
    await site.machine()
    return simulated, await site.reaches(HostwardMachine, "m", "Installing")


async def steps_kept(site, *outputs):
    simulated, machine = await installing(site)
    steps = [pb.StepReport(number=number, output=output) for number, output in enumerate(outputs, 1)]
    await simulated.send(task_report=pb.TaskReport(id=simulated.got("task")[0].id, state=State.FAILED, steps=steps))
    kept = (await site.until(HostTask, machine.status.task, lambda task: task.ended)).status.steps
    assert kept[-1].number == len(outputs)
    assert not any("first" in step.output for step in kept)
    return kept


@CASES.keeps("Output", "16 KiB")
async def output_of_a_step(site, size):
    return len((await steps_kept(site, "first".ljust(size, "a")))[0].output)


@CASES.keeps("Output", "64 KiB")
async def output_of_a_task(site, size):
    steps = await steps_kept(site, "first".ljust(size - 60_000, "a"), *["a" * 15_000] * 4)
    return sum(len(step.output) for step in steps)


@CASES.keeps("Steps in a task's", "50")
async def steps(site, count):
    return len(await steps_kept(site, "first", *["a"] * (count - 1)))


@CASES.keeps("A cluster's failure", "32")
async def addresses(site, count):
    await installing(site, nics=[pb.Nic(name=f"e{n}", addresses=[f"10.0.{n}.1/24"]) for n in range(count)])
    machine = await site.until(HostwardMachine, "m", lambda seen: seen.status.addresses)
    return sum(each.type == "InternalIP" for each in machine.status.addresses)


async def add_hosts(site, count):
    """Create Hosts, each in a zone of its own."""

    def add(name):
        metadata = ObjectMeta(name=name, labels={"site": site.team, "topology.kubernetes.io/zone": name})
        return site.client.create(Host(metadata=metadata, spec=HostSpec(southbound_guid=new_guid(), approved=True)))

    await for_each_concurrently(add, names(count, f"{site.team}-"))


@CASES.keeps("A cluster's failure", "100")
async def failure_domains(site, count):
    await add_hosts(site, count)
    await (await SimulatedClusterApi(site).open()).running_cluster()
    return len((await site.until(HostwardCluster, "shop-x", lambda c: c.status.failure_domains)).status.failure_domains)


@CASES.keeps("Pods named", "20")
async def blockers(site, count):
    await site.open_for_machines()
    await (cluster := SimulatedCluster(site)).add_node()
    for name in names(count):
        await cluster.pod(name, owner=None)
    await cluster.maintenance()
    return len((await site.reaches(NodeMaintenance, "x", "Blocked")).status.blockers)


@CASES.checks("A tunnel's connections", "128", also=("64",))
async def tunnel(site, most):
    """Open connections as a user does, and then as another replica does, until each limit is reached."""

    async def fill(limit, end, headers):
        url = f"https://{site.address().web}{path_of(Key(site.team, 'edge'))}{end}"
        with pytest.raises(HostwardError, match=f"limit of {limit} "):  # noqa: PT012
            while len(pipes) <= limit:
                pipes.append(await open_pipe(url, tls, headers))
        assert len(pipes) == limit

    pipes, tls = [], tls_context(site.ca.encode())
    secret = hashlib.sha256(b"hostward replica\0" + (await load_authority(site.client)).key).hexdigest()
    async with on_loopback(lambda reader, _: reader.read()) as port:
        await behind_nat(site, port)
        await site.client.delete(await site.get(Secret, "edge-kubeconfig"))
        await site.change(HostwardCluster, "edge", metadata={"annotations": {REFRESH: "a"}})
        await site.reaches(HostwardCluster, "edge", "KubeconfigMissing")
        simulated = await control_plane(site)
        await fill(64, "", {"Authorization": f"Bearer {(await TeamMember.of(site)).token}"})
        await fill(most, f"/{simulated.name}", {PEER_HEADER: secret})
        for pipe in pipes:
            pipe.close()


@contextlib.asynccontextmanager
async def cluster_that_sends(site, batch):
    await site.client.create(HostwardCluster(metadata=site.meta("edge")))
    await command(site, "capability", "install", "topology", "--no-wait")
    token = parse_token(await command(site, "capability", "manifest", "--token-only"))
    enrolment = pb.Enrolment(token_name=token.name, token_secret=token.secret)
    proof = pb.Proof(instance="a", enrolment=enrolment, cluster_agent=pb.ClusterAgent())
    async with connect(site.address(), Ed25519PrivateKey.generate(), lambda: proof) as (link, _):
        while b'"enabled":true' not in (await link.receive()).setting.document:
            pass
        await link.send(pb.AgentMessage(data=pb.Data(capability="topology", begins_snapshot=True, batch=batch)))
        yield


@CASES.checks("A capability's data", "64 MiB")
async def packed_batch(site, _):
    async with cluster_that_sends(site, bombs.zlibbed(2048 * MIB)):
        await eventually(lambda: f"{site.team}/edge needs a new snapshot: It unpacks to more than" in site.hub.log)


@contextlib.asynccontextmanager
async def graph_with(site, count):
    """Send a topology of `count` objects, of which the cluster itself is one."""
    items = (Item("Namespace", name) for name in names(count - 1))
    (batch,) = wire.batches((item.id, msgspec.json.encode(item)) for item in items)

    async def is_whole():
        return len((await site.cli("topology", "show", "-o", "json")).json()["nodes"]) == count

    async with cluster_that_sends(site, wire.pack(batch)):
        await eventually(is_whole)
        yield


@CASES.refuses("Hosts named in one", "2,000", "limit of 2,000", edge=False)
async def svg(site, count):
    async with graph_with(site, count):
        await command(site, "topology", "show", "-o", "svg")


@CASES.refuses("Objects in a drawn", "1,500", "over 1,500 objects", edge=False)
async def drawn(site, count):
    async with graph_with(site, count), visitor(site, (await TeamMember.of(site)).token) as browser:
        raise Refusal(text_of((await browser.get(f"/ui/clusters/{site.team}/edge"))[1]))
