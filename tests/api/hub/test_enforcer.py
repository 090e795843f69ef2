"""The enforcer's process, with the real nft and a real API server, on a node that is made of network namespaces."""

import asyncio
import dataclasses
import statistics
import time

import pytest

from hostward.agent.pod_network.enforcer_service import fail_closed_script
from hostward.enforcer import ruleset
from hostward.enforcer.tables import TableProbe
from hostward.kube.access import Credentials
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden
from hostward.wire.network_policy import CERTIFICATE_FILE, DENY_ALL_FILE, KEY_FILE, REMOVAL, RULES_FILE, TABLES, Reason
from tests.support import namespaced_node
from tests.support.namespaced_node import NamespacedNode
from tests.support.policy_matrix import pods_with, policy
from tests.support.running_enforcer import MERGE, RunningEnforcer, delivers
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(not namespaced_node.is_possible(), reason="it needs root, and `hostward lab prepare`")
TILL, STRANGER = "10.244.1.2", "10.244.1.3"


@pytest.fixture
async def enforcer(site, tmp_path):
    with NamespacedNode(tmp_path) as node:
        node.add_outside(TILL, STRANGER)
        async with RunningEnforcer(node, site.client, site.hub.data_dir / "pki", tmp_path / "enforcer") as made:
            await made.add_pod("till", TILL, app="till")
            await made.add_pod("stranger", STRANGER)
            await made.apply(policy(made.name, "web", {"app": "web"}, ingress=[{"from": [pods_with(app="till")]}]))
            yield made


async def senders_to(enforcer, pod):
    def look():
        return [each for each in (TILL, STRANGER) if delivers(enforcer.node.outside, each, pod, pod.address)]

    return await asyncio.to_thread(look)


async def comes_to(enforcer, pod, senders):
    async def has_come():
        return await senders_to(enforcer, pod) == senders

    await eventually(has_come)


async def test_rules_follow_the_cluster_and_outlast_the_api_a_restart_and_a_flush(enforcer):
    enforcer.start()
    await eventually(lambda: enforcer.reason == Reason.ENFORCING)
    web = await enforcer.run_pod("web", "10.244.0.2", app="web")
    await comes_to(enforcer, web, [TILL])

    enforcer.cable.plugged = False
    enforcer.cable.cut()
    label = {"metadata": {"labels": {"app": "till"}}}
    await enforcer.client.request(
        "PATCH", f"/api/v1/namespaces/{enforcer.name}/pods/stranger", label, content_type=MERGE
    )
    unknown = await enforcer.run_pod("unknown", "10.244.0.3")
    enforcer.node.load(REMOVAL)
    await comes_to(enforcer, web, [TILL])
    enforcer.stop()
    assert await senders_to(enforcer, web) == [TILL]
    enforcer.node.load(REMOVAL)
    enforcer.start()
    await comes_to(enforcer, web, [TILL])
    assert await senders_to(enforcer, unknown) == []

    enforcer.cable.plugged = True
    await comes_to(enforcer, web, [TILL, STRANGER])
    await comes_to(enforcer, unknown, [TILL, STRANGER])


async def test_at_boot_with_the_api_down_no_pod_has_traffic(enforcer):
    enforcer.cable.plugged = False
    enforcer.start()
    await eventually(lambda: enforcer.reason == Reason.STARTING)
    web = await enforcer.run_pod("web", "10.244.0.2", app="web")
    assert await senders_to(enforcer, web) == []
    enforcer.cable.plugged = True
    await comes_to(enforcer, web, [TILL])


def run_start_script(enforcer):
    """Run what the unit runs before each start of the enforcer."""
    enforcer.node.host.sh(fail_closed_script(enforcer.folder, enforcer.folder))


async def test_pods_have_no_traffic_while_the_enforcer_cannot_start_at_boot(enforcer):
    enforcer.start()
    await eventually(lambda: enforcer.reason == Reason.ENFORCING)
    enforcer.stop()
    enforcer.node.load("flush ruleset")  # a reboot loses the rules, and the files in /run
    (enforcer.folder / RULES_FILE).unlink()
    run_start_script(enforcer)
    web = await enforcer.run_pod("web", "10.244.0.2", app="web")
    assert await senders_to(enforcer, web) == []
    enforcer.start()
    await comes_to(enforcer, web, [TILL])

    enforcer.stop()
    enforcer.node.load("flush ruleset")
    run_start_script(enforcer)
    assert await senders_to(enforcer, web) == [TILL]


async def test_the_start_script_cuts_off_no_pod_when_enforcement_is_switched_on(enforcer):
    (enforcer.folder / DENY_ALL_FILE).write_text(ruleset.render([], namespaced_node.RANGE))
    web = await enforcer.run_pod("web", "10.244.0.2", app="web")
    run_start_script(enforcer)
    assert await senders_to(enforcer, web) == [TILL, STRANGER]


async def test_the_rules_are_back_at_once_after_a_flush_and_replace_a_stale_copy(enforcer):
    enforcer.start()
    web = await enforcer.run_pod("web", "10.244.0.2", app="web")
    await comes_to(enforcer, web, [TILL])
    probe = TableProbe()

    def seconds_without_rules():
        enforcer.node.load("flush ruleset")
        start = time.monotonic()
        while None in enforcer.node.host.call(probe.handles) and time.monotonic() < start + 10:
            time.sleep(0.002)
        return time.monotonic() - start

    gaps = [await asyncio.to_thread(seconds_without_rules) for _ in range(9)]
    print("Seconds without rules:", sorted(gaps))
    assert statistics.median(gaps) < 0.5
    assert await senders_to(enforcer, web) == [TILL]

    enforcer.node.load(REMOVAL + "".join(f"add table {table}\n" for table in TABLES))
    await comes_to(enforcer, web, [TILL])


async def test_the_first_start_among_running_pods_cuts_none_off_while_one_is_not_on_record(enforcer):
    web, uid = enforcer.node.add_pod("10.244.0.2"), await enforcer.add_pod("web", app="web")
    enforcer.start()
    await eventually(lambda: enforcer.reason == Reason.STARTING and enforcer.cable.carried)
    assert await senders_to(enforcer, web) == [TILL, STRANGER]
    assert not (enforcer.folder / RULES_FILE).exists()
    enforcer.node.record(web, enforcer.name, "web", uid)
    await comes_to(enforcer, web, [TILL])


async def test_its_login_only_reads_what_it_needs_and_ends_with_its_node(enforcer):
    certificate, key = ((enforcer.folder / name).read_bytes() for name in (CERTIFICATE_FILE, KEY_FILE))
    access = dataclasses.replace(enforcer.client.access, credentials=Credentials(certificate=certificate, key=key))
    pods = f"/api/v1/namespaces/{enforcer.name}/pods"
    async with Client(access) as own:

        async def may(method, path):
            try:
                return bool(await own.request(method, path))
            except Forbidden:
                return False

        async def is_refused():
            return not await may("GET", pods)

        await eventually(lambda: may("GET", pods))
        others = [("DELETE", f"{pods}/till"), ("GET", f"{pods}/till/log"), ("GET", "/api/v1/secrets")]
        assert [await may(*each) for each in others] == [False] * 3
        await enforcer.client.delete(enforcer.node_object)
        await eventually(is_refused)
