"""The enforcer's process, with the real nft and a real API server, on a node that is made of network namespaces."""

import asyncio
import dataclasses

import pytest

from hostward.kube.access import Credentials
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden
from hostward.wire.network_policy import CERTIFICATE_FILE, KEY_FILE, REMOVAL, RULES_FILE, Reason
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
