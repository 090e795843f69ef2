"""The checks of an upgrade by kubeadm, on pods and ConfigMaps in a real API server."""

import asyncio
import contextlib

import pytest
import yaml

from hostward.api.core import ConfigMap
from hostward.api.upgrades import ClusterUpgrade
from hostward.hub.features.upgrades.proxy_revisions import ControllerRevision, delete_proxy_revisions
from hostward.hub.workloads.pods import Pod
from tests.support.hub_site import message_of
from tests.support.objects import release
from tests.support.simulated_fleet import SimulatedFleet
from tests.support.static_pods import CONFIG, FLAG, written_by

SYSTEM = "kube-system"


@pytest.fixture
async def create(site):
    """Create an object that all tests share, for this test alone."""
    async with contextlib.AsyncExitStack() as stack:

        async def make(model, name, manifest):
            await site.client.request("POST", model.KIND.path(SYSTEM), manifest)
            made = await site.client.get(model, name, SYSTEM)
            stack.push_async_callback(site.client.delete, made)
            return made

        yield make


async def mirror_pod(site, create, node, text):
    pod = yaml.safe_load(text)
    pod["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "x"}
    pod["spec"] |= {"nodeName": node, "terminationGracePeriodSeconds": 0}
    made = await create(Pod, pod["metadata"]["name"], pod)
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    await site.client.patch(made, {"status": status}, status=True, checked=False)


async def test_an_applied_upgrade_waits_until_etcds_route_is_safe_and_an_edit_is_in_the_configuration(site, create):
    fleet = await SimulatedFleet(site).start(1)
    (host,), manifests = fleet.hosts, await asyncio.to_thread(written_by, "v1.33.4")
    await site.client.create(release("v1.34.3"))
    await mirror_pod(site, create, host.name, manifests["etcd"])
    await mirror_pod(site, create, host.name, manifests["kube-apiserver"].replace(FLAG, f"{FLAG}    - --v=4\n"))
    data = {"ClusterConfiguration": yaml.safe_dump(CONFIG)}
    stored = await create(ConfigMap, "kubeadm-config", {"metadata": {"name": "kubeadm-config"}, "data": data})

    plan = await site.cli("upgrade", "plan", "1.34.3", "-l", site.selector, "--allow-downtime")
    assert (plan.code, "2 things would stop" in plan.err) == (1, True), plan.out
    assert f"kube-apiserver {host.name} removes --v=4" in " ".join(plan.out.split())
    await fleet.apply(type="kubernetes", script=None, targetVersion="1.34.3", allowDowntime=True)
    message = message_of(await site.reaches(ClusterUpgrade, "u", "EtcdRoute"))
    assert ("etcd 3.5.21 runs" in message, "it removes --v=4" in message, host.got("task")) == (True, True, [])

    flags = [*CONFIG["apiServer"]["extraArgs"], {"name": "v", "value": "4"}]
    mended = CONFIG | {"apiServer": CONFIG["apiServer"] | {"extraArgs": flags}}
    mended["etcd"] = {"local": {"imageTag": "3.5.26-0"}}
    await site.client.patch(stored, {"data": {"ClusterConfiguration": yaml.safe_dump(mended)}})
    await site.change(ClusterUpgrade, "u", spec={"maxFailed": 1})  # a change has it checked again at once
    steps = {step.name: step.run.script for step in (await fleet.task_of(host)).steps}
    assert all("imageTag: " in steps[name] for name in ("compare the static pods", "fetch the images"))


async def test_only_earlier_revisions_of_kube_proxy_that_hold_a_proxy_are_deleted(site, create):
    for number, variable in enumerate(("NODE_NAME", "HTTPS_PROXY", "no_proxy"), 1):
        metadata = {"name": f"kube-proxy-{number}", "labels": {"k8s-app": "kube-proxy"}}
        manifest = {"metadata": metadata, "revision": number, "data": {"env": [{"name": variable, "value": "a"}]}}
        await create(ControllerRevision, metadata["name"], manifest)
    await delete_proxy_revisions(site.client)
    assert [each.revision for each in await site.client.list(ControllerRevision, SYSTEM)] == [1, 3]
