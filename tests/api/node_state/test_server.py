"""Real server processes, with the manifest's own rights, on a real API server."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from hostward.base import clock
from hostward.base.supervise import running
from hostward.cluster.node_state.client import NodeStateClient, State, Unavailable
from hostward.cluster.node_state.state import NopNodeStateWriter
from hostward.cluster.node_state.watcher import NodeWatcher, load_kubeconfig
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden
from hostward.kube.events import Event
from tests.support.hub import free_port
from tests.support.memory import allow_many_files
from tests.support.node_state import NOON, READY, SHUTDOWN, Nodes, Replica, condition, launch, notices, taint
from tests.support.tcp_relay import ApiServerRelay
from tests.support.waiting import eventually

ACCOUNT = "system:serviceaccount:kube-system:hostward-node-state"
AWS = "aws-node-termination-handler"
GOING = [
    (SHUTDOWN, "kubelet", None),
    (condition("Ready", "False", "KubeletNotReady", "[PLEG is not healthy, node is shutting down]"), "kubelet", None),
    (taint("node.cloudprovider.kubernetes.io/shutdown"), "cloud-provider", None),
    (taint("node.kubernetes.io/out-of-service", "nodeshutdown", effect="NoExecute"), "kubernetes", None),
    (taint("ToBeDeletedByClusterAutoscaler", "1893499200"), "cluster-autoscaler", False),
    (taint("karpenter.sh/disrupted"), "karpenter", False),
    (taint("karpenter.sh/disruption", "disrupting"), "karpenter", False),
    (taint("cloud.google.com/impending-node-termination"), "gke", None),
    ({"metadata": {"labels": {"cloud.google.com/active-node-maintenance": "ONGOING"}}}, "gke", None),
    (taint(f"{AWS}/spot-itn"), "aws", False),
    (taint(f"{AWS}/asg-lifecycle-termination"), "aws", False),
    (condition("VMEventScheduled", message="Preempt Scheduled: soon"), "azure", False),
    (condition("VMEventScheduled", message="Terminate Scheduled: soon"), "azure", False),
    (condition("VMEventScheduled", message="Reboot Scheduled: soon"), "azure", True),
    (condition("VMEventScheduled", message="Redeploy Scheduled: soon"), "azure", True),
    (condition("VMEventScheduled"), "azure", None),
    (condition("PreemptionScheduled", reason="SpotEvictionIncoming"), "azure", False),
    (condition("PreemptScheduled"), "azure", False),
    (condition("TerminateScheduled"), "azure", False),
    (condition("RebootScheduled"), "azure", True),
    (condition("RedeployScheduled"), "azure", True),
    (taint("remediator.kubernetes.azure.com/unschedulable"), "azure", None),
    (taint("cloudprovider.azure.microsoft.com/draining", "spot-eviction"), "azure", False),
    (notices(a={"willReturn": True}), "hostward", True),
]
ADVISORY = [
    (taint("DeletionCandidateOfClusterAutoscaler", "1893499200", effect="PreferNoSchedule"), "ScaleDownCandidate"),
    (taint(f"{AWS}/scheduled-maintenance"), "ScheduledMaintenance"),
    (taint(f"{AWS}/rebalance-recommendation"), "RebalanceRecommendation"),
    (condition("VMEventScheduled", message="Freeze Scheduled: no reboot is needed"), "Freeze"),
    (condition("FreezeScheduled"), "Freeze"),
    (taint("node.kubernetes.io/unreachable"), "Unreachable"),
]
NOTHING = [
    READY,
    condition("Ready", "False", "KubeletNotReady", "PLEG is not healthy"),
    condition("Ready", "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status."),
    condition("VMEventScheduled", "False", message="Preempt Scheduled: soon"),
    taint("node.kubernetes.io/unschedulable"),
    taint("node.kubernetes.io/not-ready"),
    taint("karpenter.sh/disruption", "other"),
    {"metadata": {"labels": {"cloud.google.com/active-node-maintenance": "DONE"}}},
]


async def caught_up(server, nodes):
    """A watch keeps the order of writes, so after this the server has seen all earlier ones."""
    await server.says(await nodes.add(SHUTDOWN), state="shutting-down")


async def test_every_signal_is_read_and_a_replica_that_starts_late_says_the_same(server, nodes, home, account):
    going = [(await nodes.add(marks), *rest) for marks, *rest in GOING]
    advised = [(await nodes.add(marks), reason) for marks, reason in ADVISORY]
    quiet = [await nodes.add(marks) for marks in NOTHING]
    await caught_up(server, nodes)

    for name, source, will_return in going:
        answer = await server.says(name, state="shutting-down", source=source, willReturn=will_return)
        assert {"reason", "since"} <= answer.keys()
    for name, reason in advised:
        assert [each["reason"] for each in (await server.says(name, state="unknown"))["advisories"]] == [reason]
    for name in quiet:
        assert await server.state(name) == {"name": name, "state": "unknown"}
    written = clock.now()
    await eventually(lambda: clock.now() > written)
    with Replica(home, account) as late:
        await late.ready()
        for name, *_ in going + advised:
            assert await late.state(name) == await server.state(name)


async def test_the_state_clears_on_a_cancelled_shutdown_a_new_boot_and_a_deletion(server, nodes):
    name = await nodes.add(SHUTDOWN)
    await server.says(name, state="shutting-down", reason="NodeShutdown", since=NOON)
    await nodes.change(name, READY)
    await server.says(name, state="unknown")

    await nodes.change(name, {"status": {"nodeInfo": {"bootID": "first"}}})
    await nodes.change(name, notices(a={"bootID": "first", "reason": "New disk", "deadline": NOON}))
    await server.says(name, state="shutting-down", reason="New disk", deadline=NOON)
    await nodes.change(name, {"status": {"nodeInfo": {"bootID": "second"}}})
    await server.says(name, state="unknown", deadline=None)

    await nodes.change(name, SHUTDOWN)
    await server.says(name, state="shutting-down")
    withdrawal = asyncio.create_task(server.state(name, "?wait=5m&until=unknown"))
    await server.shows("waiting_clients", 1)
    await nodes.delete(name)
    assert await withdrawal == {"name": name, "state": "unknown"}


async def test_criks_routes_and_refusals(server, nodes):
    name = await nodes.add(SHUTDOWN)
    await server.says(name, state="shutting-down")
    odd = (f"/v1//nodes/{name}", f"/nodes/{name.upper()}%0A?wait=5m&until=SHUTTING-DOWN")
    for path in (f"/v1/nodes/{name}", f"/nodes/{name}", f"/v1/nodes/{name}/", f"//nodes/{name}", f"/{name}", *odd):
        status, headers, body = await server.ask(path)
        assert (status, headers["Content-Type"], json.loads(body)["state"]) == (
            200,
            "application/json",
            "shutting-down",
        )
    assert (await server.ask("/nodes/absent"))[::2] == (200, '{"name":"absent","state":"unknown"}\n')
    for method in ("GET", "POST"):
        for path in ("/", "/v1/nodes/", "/nodes/", "/v1/nodes"):
            assert (await server.ask(path, method))[::2] == (400, "node query parameter is missing\n")
    for method in ("POST", "PUT", "DELETE", "OPTIONS"):
        assert (await server.ask(f"/nodes/{name}", method))[::2] == (405, "method not allowed\n")
    assert (await server.ask(f"/nodes/{name}", "HEAD"))[0] == 405


async def test_odd_names_and_queries_do_no_harm(server, nodes):
    for name in ("healthz", "nodes", ".".join(["a" * 62] * 4), "10.0.0.1"):
        await server.says(await nodes.add(SHUTDOWN, name), state="shutting-down")
    for sent, name in {"a%22%0Ab": 'a"\nb', "%C3%A9": "é", "a/b": "a/b", "%00": "\0", "x" * 4000: "x" * 4000}.items():
        assert await server.state(sent) == {"name": name, "state": "unknown"}
    for sent in ("%ff", "%", "\xff", "..", "x" * 100_000, "a b"):
        with contextlib.suppress(ConnectionError):
            assert (await server.ask(f"/v1/nodes/{sent}"))[0] in (200, 400)
    queries = {"wait=soon": "not a duration", "wait=-1s": "not a duration", "wait=11m": "10m", "until=x": "one of"}
    for query, words in queries.items():
        status, _, body = await server.ask(f"/nodes/a?{query}")
        assert (status, words in body) == (400, True)
    assert await server.state("a", "?wait=10ms&other=1") == {"name": "a", "state": "unknown"}
    assert "Traceback" not in server.log


async def test_a_malformed_notice_is_counted_and_hides_no_other(server, nodes):
    name = await nodes.add(notices(a="{", b={"format": 2}, c={"since": "yesterday"}, d="[" * 100_000))
    await server.shows("malformed_notices", 4)
    assert await server.state(name) == {"name": name, "state": "unknown"}
    await nodes.change(name, notices(a={"reason": "Mended"}))
    await server.says(name, reason="Mended")
    await nodes.delete(name)
    await server.shows("malformed_notices", 0)


async def test_a_thousand_waiting_clients_are_answered_and_those_that_hang_up_are_forgotten(server, nodes):
    allow_many_files()
    name, other = await nodes.add(), await nodes.add()
    waiting = [asyncio.create_task(server.state(name, "?wait=5m")) for _ in range(1000)]
    leaving = [asyncio.create_task(server.state(other, "?wait=5m")) for _ in range(200)]
    await server.shows("waiting_clients", 1200)
    await nodes.change(name, ADVISORY[0][0])
    assert "advisories" not in await server.state(other)
    await nodes.change(name, SHUTDOWN)
    assert {answer["state"] for answer in await asyncio.gather(*waiting)} == {"shutting-down"}
    await server.shows("waiting_clients", 200)
    for task in leaving:
        task.cancel()
    await server.shows("waiting_clients", 0)


async def test_flags_for_signals_ports_and_the_bound_on_waiting_clients(nodes, home, account, tmp_path):
    file, metrics, probes = tmp_path / "signals.yaml", free_port(), free_port()
    file.write_text("signals:\n- {annotation: example.com/reboot, source: kured, willReturn: true}\n")
    flags = ["--going", "taint:node.kubernetes.io/unschedulable", "--ignore", "taint:karpenter.sh/disrupted"]
    flags += ["--signals", file, "--max-waiting", 1, f"--metrics-port={metrics}", f"--health-probes-port={probes}"]
    cordoned, ignored = await nodes.add(NOTHING[4]), await nodes.add(taint("karpenter.sh/disrupted"))
    noted = await nodes.add({"metadata": {"annotations": {"example.com/reboot": "yes"}}})
    with Replica(home, account, *flags) as server:
        await server.ready()
        await server.says(cordoned, state="shutting-down", source="custom")
        await server.says(ignored, state="unknown")
        assert "since" in await server.says(noted, source="kured", reason="example.com/reboot", willReturn=True)
        await server.shows("shutting_down", 1, source="kured")
        assert "hostward_node_state_ready 1.0" in (await server.ask("/metrics", port=metrics))[2]
        assert (await server.ask("/readyz", port=probes))[0] == 200
        with socket.create_server(("127.0.0.2", server.port)):
            pass  # free, since the server took loopback's first address alone

        held = asyncio.create_task(server.state(ignored, "?wait=5m"))
        await server.shows("waiting_clients", 1)
        status, headers, body = await server.ask(f"/nodes/{ignored}?wait=5m")
        assert (status, headers["Retry-After"], json.loads(body)["state"]) == (429, "1", "unknown")
        assert (await server.state(cordoned, "?wait=5m"))["state"] == "shutting-down"

        server.process.terminate()
        assert (await held)["state"] == "unknown"
        assert await asyncio.to_thread(server.process.wait, 20) == 0


async def test_it_lingers_after_sigterm_until_the_next(nodes, home, account):
    name = await nodes.add()
    with Replica(home, account, "--linger", "5m") as server:
        await server.ready()
        server.process.terminate()
        await eventually(lambda: "Stopping in 5m" in server.log)
        await nodes.change(name, SHUTDOWN)
        await server.says(name, state="shutting-down")
        server.process.terminate()
        assert await asyncio.to_thread(server.process.wait, 20) == 0


async def test_a_taken_port_is_one_line(server, home, account):
    second = launch(home, "--kubeconfig", account, "--port", server.port, stderr=subprocess.PIPE)
    (line,) = second.communicate(timeout=60)[1].splitlines()
    assert (second.returncode, "address already in use. Choose another --port" in line) == (1, True)


async def test_it_is_not_ready_before_its_first_list_and_is_stale_while_the_api_server_is_lost(nodes, home, account):
    name = await nodes.add(SHUTDOWN)
    async with ApiServerRelay(load_kubeconfig([account])) as relay:
        config = yaml.safe_load(account.read_text())
        config["clusters"][0]["cluster"]["server"] = relay.client.access.server
        (home / "relayed").write_text(yaml.safe_dump(config))
        relay.cut()
        with Replica(home, home / "relayed") as server:
            await server.answers("/healthz")
            status, _, body = await server.ask(f"/nodes/{name}")
            assert (status, json.loads(body)["stale"], (await server.ask("/readyz"))[0]) == (503, True, 503)
            with pytest.raises(Unavailable, match="not ready"):
                NodeStateClient(server.url).get(name)
            early = asyncio.create_task(server.state(name, "?wait=5m"))
            await server.shows("waiting_clients", 1)
            relay.mend()
            assert (await early)["state"] == "shutting-down"

            held = asyncio.create_task(server.state(name, "?wait=5m&until=unknown"))
            await server.shows("waiting_clients", 1)
            relay.cut()
            assert (await asyncio.wait_for(held, 60))["stale"]
            await nodes.change(name, READY)
            await server.says(name, state="shutting-down", stale=True)
            assert (await server.ask(f"/nodes/{name}"))[1]["Hostward-Stale"] == "true"
            await server.shows("stale", 1)
            await server.ready()
            relay.mend()
            await server.says(name, state="unknown", stale=None)
            assert "Hostward-Stale" not in (await server.ask(f"/nodes/{name}"))[1]


@pytest.mark.extended
async def test_an_api_server_that_falls_silent_is_noticed_and_one_that_restarts_is_followed(server, nodes, store):
    name = await nodes.add()
    os.kill(store.api_server_pid, signal.SIGSTOP)
    try:
        await server.says(name, stale=True)
    finally:
        await asyncio.to_thread(store.restart_api_server)
    await nodes.change(name, SHUTDOWN)
    await server.says(name, state="shutting-down", stale=None)


@pytest.mark.extended
async def test_an_api_server_that_has_lost_etcd_is_noticed(server, nodes, store):
    name = await nodes.add()
    await server.says(name, stale=None)
    os.kill(store.etcd_pid, signal.SIGSTOP)
    try:
        await server.says(name, stale=True)
    finally:
        os.kill(store.etcd_pid, signal.SIGCONT)
    await server.says(name, stale=None)


async def test_the_manifest_gives_no_right_but_to_read_nodes(account, nodes):
    name = await nodes.add()
    async with Client(load_kubeconfig([account])) as limited:
        for attempt in (Nodes(limited).change(name, SHUTDOWN), Nodes(limited).delete(name), limited.list(Event)):
            with pytest.raises(Forbidden):
                await attempt
        with pytest.raises(Forbidden):
            await limited.request("GET", "/api/v1/pods")


async def test_events_are_written_only_if_wanted_and_once_for_all_replicas(
    server, client, nodes, account, kubectl, caplog
):
    async def reasons(name):
        events = await client.list(Event, "default", fields=f"involvedObject.name={name}")
        return sorted(event.reason for event in events)

    async def have(name, *expected):
        assert await reasons(name) == list(expected)
        return True

    access = load_kubeconfig([account])
    await client.request("DELETE", "/api/v1/nodes")
    watchers = [NodeWatcher(access, NopNodeStateWriter(), events=True) for _ in range(3)]
    async with running(*(watcher.run() for watcher in watchers)):
        await asyncio.gather(*(watcher.wait_ready() for watcher in watchers))
        await nodes.add(SHUTDOWN)
        await eventually(lambda: caplog.text.count("Cannot write Events") == 3)
        kubectl("apply", "-f", Path(__file__).parents[3] / "deploy/node-state/events.yaml")
        await eventually(lambda: kubectl("auth", "can-i", "create", "events", f"--as={ACCOUNT}"))
        name = await nodes.add(taint("karpenter.sh/disrupted"))
        await eventually(lambda: have(name, "ShuttingDown"))
        await nodes.change(name, {"spec": {"taints": None}})
        await eventually(lambda: have(name, "ShutdownCleared", "ShuttingDown"))
    unannounced = await nodes.add(SHUTDOWN)
    await caught_up(server, nodes)
    assert (await reasons(name), await reasons(unannounced)) == (["ShutdownCleared", "ShuttingDown"], [])


async def test_a_writer_of_ones_own_hears_of_each_change_of_state_and_of_nothing_else(nodes, account):
    name, heard = await nodes.add(), []

    class Writer:
        def set_node_state(self, node, state):
            heard.extend([state.state] * (node == name))

        def delete_node_state(self, node):
            heard.append(f"deleted {node}")

    watcher = NodeWatcher(load_kubeconfig([account]), Writer())
    async with running(watcher.run()):
        await watcher.wait_ready()
        assert heard == [State.UNKNOWN]
        for changes in (READY, SHUTDOWN, {"metadata": {"labels": {"rack": "4"}}}):
            await nodes.change(name, changes)
        await nodes.delete(name)
        await eventually(lambda: f"deleted {name}" in heard)
    assert heard == [State.UNKNOWN, State.SHUTTING_DOWN, f"deleted {name}"]
