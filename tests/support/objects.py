"""Builds resources as plain values, for tests of pure decisions."""

from datetime import UTC, datetime

from hostward.api.clusters import HostwardCluster, HostwardClusterStatus
from hostward.api.core import Node, NodeSpec, NodeStatus
from hostward.api.hosts import Holder, Host, HostSpec, HostStatus
from hostward.api.links import Link
from hostward.api.machines import HostwardMachine, HostwardMachineSpec, HostwardMachineStatus
from hostward.api.meta import Condition, ObjectMeta
from hostward.api.names import CHOSEN_HOST, CLAIM, ID
from hostward.api.releases import Artifact, KubernetesRelease, KubernetesReleaseSpec
from hostward.api.tasks import Action, HostTask, HostTaskSpec, HostTaskStatus
from hostward.hub.features.machines.decide import Observed
from hostward.hub.runtime.ownership import EffectiveSpec
from hostward.hub.workloads.nodes import Reachability

NOW = datetime(2030, 1, 1, tzinfo=UTC)
POOL = Holder(namespace="team", name="default", id="p1")
MACHINE = Holder(namespace="team", name="m", id="m1")
CLAIMED = {"pool": POOL, "machine": MACHINE, "claim_id": "c1", "dirty": True}


def ready(holds, reason="", message=""):
    status = "True" if holds else "False"
    return (Condition(type="Ready", status=status, reason=reason, message=message, last_transition_time=NOW),)


def host(name="h", *, online=True, labels=None, annotations=None, status=None, **spec):
    return Host(
        metadata=ObjectMeta(name=name, labels=labels or {}, annotations=annotations or {}),
        spec=HostSpec(**{"approved": True, **spec}),
        status=HostStatus(link=Link(replica="r") if online else None, **(status or {})),
    )


def machine(*, claimed=True, deleting=False, annotations=None, status=None, **spec):
    notes = {ID: "m1", **({CHOSEN_HOST: "h", CLAIM: "c1"} if claimed else {}), **(annotations or {})}
    return HostwardMachine(
        metadata=ObjectMeta(
            name="m", namespace="team", annotations=notes, deletion_timestamp=NOW if deleting else None
        ),
        spec=HostwardMachineSpec(**{"cluster": "edge", **spec}),
        status=HostwardMachineStatus(**(status or {})),
    )


def cluster(reachable=True, reason="Unreachable"):
    status = HostwardClusterStatus(version="v1.34.3", conditions=ready(reachable, reason))
    return HostwardCluster(metadata=ObjectMeta(name="edge", namespace="team"), status=status)


def task(phase=None, message="", *, namespace="team", **spec):
    return HostTask(
        metadata=ObjectMeta(name="t", namespace=namespace),
        spec=HostTaskSpec(**{"host": "h", "action": Action.INSTALL, "claim_id": "c1", "machine": "m", **spec}),
        status=HostTaskStatus(phase=phase, conditions=ready(phase == "Succeeded", message=message)),
    )


def release(version, name=None):
    """Return a kubeadm release for amd64. Nothing listens at the URLs of its files."""
    files = tuple(
        Artifact(name=program, arch="amd64", url=f"http://127.0.0.1:1/{program}", sha256="0" * 64)
        for program in ("kubelet", "kubeadm")
    )
    spec = KubernetesReleaseSpec(version=version, artifacts=files)
    return KubernetesRelease(metadata=ObjectMeta(name=name or version), spec=spec)


def node(provider_id="hostward://h/c1", is_ready=True):
    return Node(
        metadata=ObjectMeta(name="h"),
        spec=NodeSpec(provider_id=provider_id),
        status=NodeStatus(conditions=ready(is_ready)),
    )


def observed_machine(wanted, its_host=None, target=None, install=None, joined=None, **more):
    """What the machines controller sees. The cluster is as reachable as its status says."""
    said = target and target.status.conditions[0]
    reach = said and Reachability(said.status == "True", said.reason, said.message)
    return Observed(
        wanted if isinstance(wanted, EffectiveSpec) else EffectiveSpec(wanted),
        its_host,
        target,
        install,
        joined,
        reach,
        **more,
    )
