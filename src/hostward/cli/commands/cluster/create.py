"""`hostward cluster create`."""

import contextlib
import re
from pathlib import Path
from typing import Annotated

from typer import Option

from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import (
    ENDPOINT_AT_RISK,
    PROVISIONED,
    VIRTUAL_IP_HELD,
    HostwardCluster,
    HostwardClusterSpec,
    KubeadmCluster,
    PodNetwork,
)
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine, HostwardMachineSpec
from hostward.api.meta import Key, find_condition, ready_message
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError
from hostward.base.supervise import running
from hostward.base.text import counted
from hostward.cli import changes, output
from hostward.cli.arguments import ClusterName
from hostward.cli.commands.cluster.check import run_check
from hostward.cli.options import DryRun, Format, NoPrepare, NoWait, Output, Timeout, checked_name
from hostward.cli.shared.installs import (
    judge_install,
    judge_without_network,
    repeat_failed_checks,
)
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.checks.actions import new_check
from hostward.hub.features.clusters.actions import create as actions
from hostward.hub.features.pools import selection

SMALL = 5
_DEFAULT = KubeadmCluster()


async def create(
    store: Store,
    name: ClusterName,
    hosts: Annotated[str, Option(metavar="A,B,C", help="Its hosts. The first ones become control planes.")],
    control_planes: Annotated[int, Option(metavar="1|3|5", help="Three outlive the loss of one.")] = 1,
    version: Annotated[
        str | None, Option(help="The Kubernetes release. Default: the stable one, or else the newest registered.")
    ] = None,
    endpoint: Annotated[
        str | None,
        Option(metavar="HOST[:PORT]", help="Your load balancer for the API. Default: each node has its own proxy."),
    ] = None,
    virtual_ip: Annotated[
        str | None, Option(metavar="IP", help="A free address that the control planes share, for outside clients.")
    ] = None,
    tunnel: Annotated[bool, Option("--tunnel", help="Reach its API over the hosts' links, as behind NAT.")] = False,
    pod_network: Annotated[str, Option(metavar="default|none|FILE", help="FILE is a manifest to apply.")] = "default",
    pod_subnet: Annotated[str, Option(metavar="CIDR", help="For pods. A node gets a /24.")] = _DEFAULT.pod_subnet,
    service_subnet: Annotated[str, Option(metavar="CIDR", help="For Services.")] = _DEFAULT.service_subnet,
    node_network: Annotated[
        str | None, Option(metavar="CIDR", help="Nodes take their address in it. Default: one that the hosts share.")
    ] = None,
    dedicated: Annotated[
        bool | None,
        Option("--dedicated/--shared", help=f"Keep pods off the control planes. Default: above {SMALL} hosts."),
    ] = None,
    kubeadm_config: Annotated[Path | None, Option(metavar="FILE", help="More of kubeadm's configuration.")] = None,
    kubeadm_patches: Annotated[Path | None, Option(metavar="FOLDER", help="A folder of patches for kubeadm.")] = None,
    pool: Annotated[str, Option(help="The pool that takes the hosts.")] = "default",
    no_prepare: NoPrepare = False,
    protect: Annotated[bool, Option("--protect", help="Keep even `cluster delete` from deleting it.")] = False,
    no_wait: NoWait = False,
    timeout: Timeout = "30m",
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Make a new cluster of enrolled hosts, by kubeadm."""
    seconds = parse_duration(timeout).total_seconds()
    names = [checked_name(host, "host") for host in re.split(r"[\s,]+", hosts.lower()) if host]
    network = {"default": PodNetwork.DEFAULT, "none": PodNetwork.NONE}.get(pod_network.lower(), PodNetwork.MANIFEST)
    manifest = Path(pod_network) if network is PodNetwork.MANIFEST else None
    version = actions.check_version(version)
    settings = actions.read_settings(kubeadm_config, kubeadm_patches, manifest, version)
    if dedicated is None:
        dedicated = len(names) > max(SMALL, control_planes)
    kubeadm = KubeadmCluster(
        pod_network=network,
        pod_subnet=pod_subnet.strip(),
        service_subnet=service_subnet.strip(),
        node_network=None if node_network is None else node_network.strip(),
        dedicated_control_planes=dedicated,
    )
    spec = HostwardClusterSpec(
        kubeadm=kubeadm,
        control_plane_endpoint=actions.parse_endpoint(endpoint),
        virtual_ip=actions.parse_virtual_ip(virtual_ip),
        access="tunnel" if tunnel else "direct",
        protected=protect or None,
    )
    machine_spec = HostwardMachineSpec(pool=pool, version=version, prepare_host=False if no_prepare else None)
    key = Key(store.namespace, checked_name(name, "cluster"))
    new = actions.build(key, spec, machine_spec, names, control_planes, settings)

    await store.find(HostwardCluster, name)  # explains a missing hub or team
    planned = await actions.plan(store.client, new, lambda host: _obstacle_of(host, Key(store.namespace, pool)))
    for warning in planned.warnings:
        output.warn(warning)
    roles = f"{counted(control_planes, 'control plane')} and {counted(len(names) - control_planes, 'worker')}"
    if await changes.previewed(store, new.resources, form, f"make cluster {name}, with {roles}"):
        return
    await actions.create(store.client, planned)

    machines = list(new.machines.values())
    with output.aside_from(form):
        output.say(f"cluster {name} {'is created' if planned.creates_cluster else 'exists'}, with {roles}")
        if not no_wait:
            await _follow(store, new.cluster, [each.name for each in machines], seconds, " ".join(planned.warnings))
    if form is not Format.TEXT:
        output.manifests([await store.find(type(each), each.name) or each for each in (new.cluster, *machines)], form)


def _obstacle_of(host: Host, pool: Key) -> str | None:
    """Say why the pool cannot give the host to a new machine."""
    is_in_pool = host.spec.pool is not None and host.spec.pool.key == pool
    obstacle = selection.idle_obstacle(host) if is_in_pool else selection.obstacle(host)
    return obstacle or selection.findings_obstacle(host, pool.namespace, installs=True)


def _judge_virtual_ip(_: str, found: HostwardCluster | None) -> Verdict:
    if found is None or found.deleting:
        return Failed("It was deleted.")
    held = find_condition(found.status.conditions, VIRTUAL_IP_HELD)
    if held and held.status == "True":
        return Done(held.message)
    if held and held.reason in (ClusterReason.VIRTUAL_IP_NOT_HELD, ClusterReason.VIRTUAL_IP_CONFLICT):
        return Failed(held.message)
    return Waiting(held.message if held else "")


async def _follow(store: Store, cluster: HostwardCluster, machines: list[str], seconds: float, warned: str) -> None:
    """Wait until the cluster works.

    The cluster is watched throughout, since what blocks it leaves its machines waiting.
    """
    assert cluster.spec.kubeadm is not None
    shown_warnings = {warned}
    has_no_pod_network = cluster.spec.kubeadm.pod_network is PodNetwork.NONE
    judge_machine = judge_without_network if has_no_pod_network else judge_install

    def judge_cluster(_: str, found: HostwardCluster | None) -> Verdict:
        if found is None or found.deleting:
            return Failed("It was deleted.")
        risk = find_condition(found.status.conditions, ENDPOINT_AT_RISK)
        if risk and risk.status == "True" and risk.message not in shown_warnings:
            shown_warnings.add(risk.message)
            output.warn(risk.message)
        provisioned = find_condition(found.status.conditions, PROVISIONED)
        if provisioned is None:
            return Waiting()
        if provisioned.status == "True":
            return Done()
        return Waiting(provisioned.message if provisioned.reason == ClusterReason.BLOCKED else "")

    async def watch_cluster() -> None:
        with contextlib.suppress(HostwardError):
            await follow(store, HostwardCluster, [cluster.name], judge_cluster, seconds)

    await repeat_failed_checks(store, machines, seconds)
    async with running(watch_cluster()):
        await follow(store, HostwardMachine, machines[:1], judge_machine, seconds)
        await follow(store, HostwardMachine, machines[1:], judge_machine, seconds)
    await follow(store, HostwardCluster, [cluster.name], judge_cluster, seconds)
    if cluster.spec.virtual_ip:
        await follow(store, HostwardCluster, [cluster.name], _judge_virtual_ip, seconds)
    if has_no_pod_network:  # a machine's own check waits for a pod network, but the kubelets can be tested now
        checked = await run_check(store, new_check(cluster, [], patience="1m"), seconds)
        if checked.has_failed:
            raise HostwardError(f"Cluster {cluster.name} does not work.\n{ready_message(checked.status.conditions)}")
        output.say(ready_message(checked.status.conditions))
    up = await store.find(HostwardCluster, cluster.name)
    if up and up.status.version:
        output.say(f"It runs Kubernetes {up.status.version}.")
    output.say(f"Cluster {cluster.name} is up. Next: {cluster.command('kubeconfig', '--file', f'{cluster.name}.conf')}")
