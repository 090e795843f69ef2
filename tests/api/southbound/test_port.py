"""The port itself: its wire format, its certificate, its bounds, and several replicas of it."""

import asyncio
import json
import signal
import subprocess

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from hostward.api.hosts import Host
from hostward.api.links import Link
from hostward.api.meta import find_condition
from hostward.base.supervise import running
from hostward.hub.gateway import handshake_limiter
from hostward.hub.gateway.heartbeats import Heartbeats
from hostward.hub.gateway.replicas import Replicas
from hostward.hub.runtime.caches import Caches, Context
from hostward.install import programs
from hostward.kube.events import Recorder
from tests.support.hub import Hub, environment, hostward
from tests.support.southbound import SERVICE, Caller, Port, outcome
from tests.support.southbound_site import wait_for_outcome
from tests.support.store import CACHE
from tests.support.waiting import eventually


async def test_grpcurl_calls_every_method_by_reflection(site, port):
    program = await programs.fetch(CACHE, "grpcurl==1.9.3") / "bin/grpcurl"
    agent = await site.with_install_due()

    async def grpcurl(*words, flags=()):
        command = [program, "-cacert", port.ca, "-emit-defaults", *flags, port.address, *words]
        options = {"capture_output": True, "text": True, "env": environment(site.hub.home), "timeout": 60}
        done = await asyncio.to_thread(subprocess.run, command, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    async def call(method, **request):
        flags = ["-H", f"authorization: Bearer {agent.token}", "-d", json.dumps(request)]
        return json.loads(await grpcurl(f"{SERVICE}/{method}", flags=flags))

    assert SERVICE in (await grpcurl("list")).split()
    assert json.loads(await grpcurl("grpc.health.v1.Health/Check")) == {"status": "SERVING"}
    assert await call("UpdateClusterStatus", code="INACTIVE", node_guid=agent.guid) == {"actionRequest": "REGISTER"}
    commands = await call("RegisterCluster", nodeGuid=agent.guid)
    assert commands["res"] == "SUCCESS"
    assert (commands["installCmd"]["command"], commands["uninstallCmd"]["command"]) == await agent.register()
    counted = await call("GetClusterNumByTemplateIdentifier", templateIdentifier="base-v1")
    assert counted == {"res": "SUCCESS", "clusterNum": 0}


async def test_calls_without_a_token_are_bounded_and_hold_up_no_agent(site, port):
    agent = await site.add_host()
    async with port.channel() as one, port.channel() as another:
        request = health_pb2.HealthCheckRequest(service=SERVICE)
        watches = [
            health_pb2_grpc.HealthStub(one).Watch(request) for _ in range(handshake_limiter.AT_ONCE_FROM_ONE_ADDRESS)
        ]
        for watch in watches:
            assert (await watch.read()).status == health_pb2.HealthCheckResponse.SERVING
        health = health_pb2_grpc.HealthStub(another)
        assert (await outcome(health.Check(request))).startswith("RESOURCE_EXHAUSTED")
        assert await agent.beat("INACTIVE") == "NONE"

        silent = another.stream_unary(f"/{SERVICE}/RegisterCluster")(timeout=30)
        assert (await silent.code()).name == "UNAUTHENTICATED"
        for watch in watches:
            watch.cancel()
        await wait_for_outcome("OK", lambda: health.Check(request))


async def test_a_renewed_certificate_is_served_and_half_of_one_is_not(site, port):
    agent = await site.add_host()

    async def connects():
        async with port.channel() as channel:
            return await outcome(Caller(channel, agent.token, agent.guid).beat("INACTIVE")) == "OK"

    port.key.write_text("")
    assert await connects()
    assert "keeps its old certificate" in site.hub.log
    port.renew()
    assert await connects()


async def test_flags_that_cannot_work_are_refused_before_anything_starts(tmp_path):
    port, other = Port(tmp_path / "a"), Port(tmp_path / "b")
    cases = {
        "needs --southbound-port, --southbound-cert and --southbound-key": port.flags[:4],
        "is not the key of the first certificate": [*port.flags[:5], other.key],
        "No such file": [*port.flags[:5], tmp_path / "missing"],
        "need https://": [*port.flags, "--southbound-oidc-issuer", "ftp://127.0.0.1/realm"],
        "need --southbound-oidc-issuer": [*port.flags, "--southbound-oidc-audience", "hub"],
        "at least 1s": [*port.flags, "--southbound-grace", "10ms"],
    }
    for words, flags in cases.items():
        assert words in (await hostward(tmp_path, "hub", "--data-dir", tmp_path / "data", *flags)).error(2)
    assert not (tmp_path / "data").exists()


@pytest.mark.extended
async def test_a_host_is_online_while_any_replica_hears_it_and_an_install_may_span_replicas(site, tmp_path):
    ports, agent = [Port(tmp_path / name) for name in "ab"], await site.with_install_due()
    with Hub(tmp_path / "a", site.hub.kubeconfig) as a, Hub(tmp_path / "b", site.hub.kubeconfig) as b:
        for hub, name, port in zip((a, b), "ab", ports, strict=True):
            hub.launch(*port.flags, "--southbound-grace", "3s", "--replica", name)
        for hub in (a, b):
            await asyncio.to_thread(hub.wait_until_ready)
        async with ports[0].channel() as to_a, ports[1].channel() as to_b:
            at_a, at_b = (Caller(channel, agent.token, agent.guid) for channel in (to_a, to_b))

            async def beat_until_linked(caller, replica):
                async def linked():
                    await caller.beat("ACTIVE")
                    link = (await site.get(Host, agent.name)).status.link
                    return link and link.replica == replica

                await eventually(linked, 60, interval=0.2)
                host = await site.reaches(Host, agent.name, "Connected", "Connected")
                return find_condition(host.status.conditions, "Connected").last_transition_time

            await at_b.register()
            since = await beat_until_linked(at_a, "a")
            assert (await site.task()).succeeded
            assert await beat_until_linked(at_b, "b") == since
            await site.reaches(Host, agent.name, "Offline", "Connected")

            await beat_until_linked(at_a, "a")
            a.stop(signal.SIGKILL)
            a.start("--replica", "a", *ports[0].flags, "--southbound-grace", "1s")
            await site.reaches(Host, agent.name, "Offline", "Connected")
        assert "Traceback" not in a.log + b.log


@pytest.mark.extended
async def test_a_host_of_a_replica_that_has_died_goes_offline_or_to_one_that_hears_it(site):
    context = Context(site.client, Caches(site.client), Recorder(site.client, "test"), str)
    replicas = Replicas(site.client, "survivor", interval=0.05)
    heartbeats = Heartbeats(context, replicas, grace=60)
    heard, unheard = [await site.get(Host, (await site.add_host()).name) for _ in range(2)]
    for host in (heard, unheard):
        await site.client.patch(host, {"status": {"link": {"replica": "dead"}}}, status=True, checked=False)
    async with running(context.caches.hosts.run(), replicas.run(), heartbeats.controller.run()):
        heartbeats.heard(heard)
        await site.until(Host, heard.name, lambda host: host.status.link == Link(replica="survivor"))
        await site.until(Host, unheard.name, lambda host: host.status.link is None)
