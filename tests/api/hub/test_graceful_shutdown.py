"""A node's graceful shutdown, and the warning when logind limits it."""

import pytest
import yaml

from hostward.api.clusters import HostwardCluster
from hostward.api.core import ConfigMap
from hostward.api.hosts import SHUTDOWN_LIMITED, Host
from hostward.api.machines import SHUTDOWN_SECONDS, HostwardMachine, HostwardMachineSpec
from hostward.api.meta import ObjectMeta
from hostward.kube.errors import KubeError
from hostward.kube.events import Event
from hostward.wire import link_pb2 as pb
from tests.support.hub_site import message_of, reason_of
from tests.support.objects import release
from tests.support.waiting import eventually

CAP = "/usr/lib/systemd/logind.conf.d/unattended.conf"


def logind(seconds, *holders):
    return pb.Logind(max_delay_seconds=seconds, files=[pb.DelayFile(path=CAP, seconds=seconds)], delayed_by=holders)


@pytest.fixture
async def kubeadm_cluster(site):
    """The store passes for a cluster of kubeadm's, whose kubelets take 45 s to shut down."""
    await site.open_for_machines()
    version = (await site.until(HostwardCluster, "edge", lambda cluster: cluster.status.version)).status.version
    info = yaml.safe_dump({"clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}]})
    wanted = [
        ConfigMap(metadata=ObjectMeta(name="cluster-info", namespace="kube-public"), data={"kubeconfig": info}),
        ConfigMap(
            metadata=ObjectMeta(name="kubelet-config", namespace="kube-system"),
            data={"kubelet": "shutdownGracePeriod: 45s"},
        ),
        release(version, site.team),
    ]
    made = [await site.client.create(each) for each in wanted]
    yield
    for each in made:
        await site.client.delete(each)


@pytest.mark.usefixtures("kubeadm_cluster")
async def test_the_clusters_own_period_is_kept_and_the_host_warns_until_all_is_mended(site):
    simulated = await site.enrol(logind=logind(30))
    await site.client.create(HostwardMachine(metadata=site.meta("m"), spec=HostwardMachineSpec(cluster="edge")))
    assert (await site.register_node()).metadata.annotations[SHUTDOWN_SECONDS] == "45"
    assert "config-dir" not in str(simulated.got("task"))

    warning = message_of(await site.reaches(Host, simulated.name, "Off", SHUTDOWN_LIMITED), SHUTDOWN_LIMITED)
    assert f"wants 45s, and {CAP} limits logind to 30s" in warning
    assert warning in (await site.cli("host", "show", simulated.name)).out

    async def events():
        found = await site.client.list(Event, fields=f"reason={SHUTDOWN_LIMITED},involvedObject.name={simulated.name}")
        return [(event.type, event.message) for event in found]

    assert await eventually(events) == [("Warning", warning)]

    simulated.facts.logind.CopyFrom(logind(45))
    await simulated.send_facts()
    host = await site.until(
        Host, simulated.name, lambda host: "Restart the kubelet" in message_of(host, SHUTDOWN_LIMITED)
    )
    assert reason_of(host, SHUTDOWN_LIMITED) == "Off"
    simulated.facts.logind.CopyFrom(logind(45, "kubelet"))
    await simulated.send_facts()
    await site.reaches(Host, simulated.name, "NotSeen", SHUTDOWN_LIMITED)

    # A kubelet that restarts is for a moment without its lock.
    simulated.facts.logind.CopyFrom(logind(45))
    await site.flush(simulated)
    assert reason_of(await site.get(Host, simulated.name), SHUTDOWN_LIMITED) == "NotSeen"

    simulated.facts.logind.CopyFrom(pb.Logind(missing=True))
    await simulated.send_facts()
    await site.reaches(Host, simulated.name, "NoLogind", SHUTDOWN_LIMITED)
    simulated.facts.ClearField("logind")  # as an older agent
    await simulated.send_facts()
    assert (await site.reaches(Host, simulated.name, "NotSeen", SHUTDOWN_LIMITED)).status.facts.logind is None


async def test_a_period_that_could_not_take_effect_is_refused(site):
    with pytest.raises(KubeError, match="for the built-in join"):
        await site.machine(shutdown_grace_period="1m")
    spec = HostwardMachineSpec(cluster="edge", shutdown_grace_period="25h")
    with pytest.raises(KubeError, match="at most 24h"):
        await site.client.create(HostwardMachine(metadata=site.meta("m"), spec=spec))
    refused = await site.cli("machine", "create", "--cluster", "edge", "--shutdown-grace-period", "100ms")
    assert (refused.code, "from 1s to 24h" in refused.err) == (2, True)
