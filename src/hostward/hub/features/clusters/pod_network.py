"""Builds the `pod-network` setting, which gives each host its own pod range and the routes to the others."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable
from ipaddress import IPv4Address, IPv4Network

import msgspec

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machine_reasons import MachineEvent
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key
from hostward.api.pod_ranges import NodePodRange, NodePodRangeSpec, pod_range_name, pod_range_of
from hostward.base.text import printable, shortened
from hostward.hub.features.clusters.pod_ranges import RANGES_BY_CLUSTER, cached_range_of
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Caches, Context
from hostward.wire import link_pb2 as pb
from hostward.wire import pod_network as wire
from hostward.wire.protocol import POD_NETWORK_SETTING

RANGE_WAIT_SECONDS = 300.0
"""How long a cluster's hosts keep their routes as they are for one joined machine that has no range."""


class Overlay:
    """The nodes on one cluster's default pod network."""

    def __init__(
        self, cluster: HostwardCluster, machines: Iterable[HostwardMachine], ranges: Iterable[NodePodRange]
    ) -> None:
        """`machines` and `ranges` are all those of the cluster."""
        self._cluster = cluster
        self._by_machine: dict[str, wire.Member] = {}
        self.lacking_range: set[str] = set()
        """The machines that have joined and have no range, as when a cache lags or a copy is incomplete."""
        unclaimed = {each.name: each for each in ranges}
        for machine in machines:
            pod_range = pod_range_of(machine, unclaimed.pop(pod_range_name(machine), None))
            if pod_range is None and _must_have_range(machine):
                self.lacking_range.add(machine.name)
            if member := member_of(machine, cluster, pod_range):
                self._by_machine[machine.name] = member
        # An adopted node whose machine has let go of it still runs pods, so the other hosts keep their routes to it.
        in_use = {member.range for member in self._by_machine.values()}
        without_machine = {_valid_member(each.spec, cluster) for each in unclaimed.values() if each.spec.adopted}
        others = [member for member in without_machine if member and member.range not in in_use]
        self._members = sorted([*self._by_machine.values(), *others])

    def network_of(self, machine: HostwardMachine) -> wire.Network | None:
        """Give the network as the machine's host is to have it, or None if the machine is not on it."""
        own, settings = self._by_machine.get(machine.name), self._cluster.spec.kubeadm
        if own is None or settings is None:
            return None
        others = tuple(each for each in self._members if each.range != own.range)
        return wire.Network(str(IPv4Network(settings.pod_subnet)), own, others)


def member_of(
    machine: HostwardMachine, cluster: HostwardCluster, pod_range: NodePodRangeSpec | None
) -> wire.Member | None:
    """Give the machine's place on the pod network, unless it has none or its node is being removed."""
    if pod_range is None or machine.is_node_being_removed:
        return None
    return _valid_member(pod_range, cluster)


def cached_member_of(caches: Caches, machine: HostwardMachine, cluster: HostwardCluster) -> wire.Member | None:
    """Give `member_of` with the range that is in the cache."""
    return member_of(machine, cluster, cached_range_of(caches, machine)) if cluster.has_default_network else None


def document_of(network: wire.Network | None) -> bytes:
    """Encode the setting. A restore compares each host's revision with this document's."""
    return msgspec.json.encode(wire.Document(wire.VERSION, network))


def _valid_member(pod_range: NodePodRangeSpec, cluster: HostwardCluster) -> wire.Member | None:
    """Accept a range only within the cluster's pod subnet, since the team controls the Node that it came from."""
    if cluster.spec.kubeadm is None or not cluster.has_default_network:
        return None
    with contextlib.suppress(ValueError):
        cidr = IPv4Network(pod_range.cidr)
        if cidr.subnet_of(IPv4Network(cluster.spec.kubeadm.pod_subnet)) and cidr.prefixlen < 31:
            return wire.Member(str(cidr), str(IPv4Address(pod_range.node_address)))
    return None


def _must_have_range(machine: HostwardMachine) -> bool:
    return bool(machine.spec.provider_id) and not machine.deleting


class PodNetworkSource:
    """Gives each host its `pod-network` setting. It runs on every replica."""

    name = POD_NETWORK_SETTING

    def __init__(self, context: Context) -> None:
        self.context = context
        self._overlays: dict[Key, Overlay] = {}
        self._range_waits: dict[Key, dict[str, asyncio.TimerHandle | None]] = {}
        """By cluster and machine, the timer that ends the wait for a missing range, or None once it has."""
        self._wake: Callable[[str], None] = lambda _: None

    def on_change(self, wake: Callable[[str], None]) -> None:
        caches = self.context.caches
        self._wake = wake

        def overlay_changed(cluster: Key) -> None:
            self._overlays.pop(cluster, None)
            self._wake_hosts_of(cluster)

        def place_of(machine: HostwardMachine | None) -> object:
            if machine is None:
                return None
            if (pod_range := cached_range_of(caches, machine)) is None:
                cluster = caches.clusters.get(machine.cluster_name, machine.namespace)
                is_awaited = cluster and cluster.has_default_network and _must_have_range(machine)
                return "awaited" if is_awaited else None
            return pod_range.cidr, pod_range.node_address, machine.is_node_being_removed

        def machine_changed(old: HostwardMachine | None, new: HostwardMachine | None) -> None:
            machine = new or old
            if machine and place_of(old) != place_of(new):
                overlay_changed(Key(machine.namespace, machine.cluster_name))
                for host in caches.hosts_of_machine(machine):  # a machine that is gone is no longer in its cluster
                    wake(host.name)

        def range_changed(old: NodePodRange | None, new: NodePodRange | None) -> None:
            if pod_range := new or old:
                overlay_changed(Key(pod_range.namespace, pod_range.spec.cluster))

        def cluster_changed(old: HostwardCluster | None, new: HostwardCluster | None) -> None:
            if old and (new is None or new.metadata.uid != old.metadata.uid):
                self._overlays.pop(old.key, None)
                self._range_waits.pop(old.key, None)

        caches.machines.subscribe(machine_changed)
        caches.of(NodePodRange).subscribe(range_changed)
        caches.clusters.subscribe(cluster_changed)

    def open(self, host: Host) -> "_Channel":
        return _Channel(self)

    def network_of(self, machine: HostwardMachine) -> wire.Network | None:
        """Give the network as the machine's host is to have it, or None to leave the host as it is.

        That is None if the machine is not on a default network, and for a while if another node's range is missing,
        since the host would lose its route to that node.
        """
        caches = self.context.caches
        cluster = caches.clusters.get(machine.cluster_name, machine.namespace)
        if cluster is None or not cluster.has_default_network:
            return None
        if cluster.key not in self._overlays:
            ranges = caches.of(NodePodRange).lookup(RANGES_BY_CLUSTER, cluster.key)
            self._overlays[cluster.key] = Overlay(cluster, caches.machines_in(cluster.key), ranges)
            self._wait_for_ranges(cluster.key, self._overlays[cluster.key].lacking_range)
        if any(self._range_waits[cluster.key].values()):
            return None
        return self._overlays[cluster.key].network_of(machine)

    def _wait_for_ranges(self, cluster: Key, machines: set[str]) -> None:
        """Start one wait for each of these machines that has had none, and forget the cluster's other waits."""
        waits = self._range_waits.setdefault(cluster, {})

        def give_up(machine: str) -> None:
            waits[machine] = None
            self._wake_hosts_of(cluster)

        for machine in waits.keys() - machines:
            if timer := waits.pop(machine):
                timer.cancel()
        for machine in machines - waits.keys():
            waits[machine] = asyncio.get_running_loop().call_later(RANGE_WAIT_SECONDS, give_up, machine)

    def _wake_hosts_of(self, cluster: Key) -> None:
        caches = self.context.caches
        caches.wake_hosts_of(caches.machines_in(cluster), self._wake)


class _Channel:
    """The setting on one host's link."""

    def __init__(self, source: PodNetworkSource) -> None:
        self._source = source
        self._in_use = False
        self._error = self._reported_error = ""

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._in_use = True
        self._error = printable(shortened(report.error, 500))

    def document(self, host: Host) -> bytes | None:
        """Give the setting, or None to leave the host as it is.

        A node keeps its network until it is taken off its host, whatever becomes of its resources before that.
        """
        machine = self._source.context.caches.machine_named_by(host)
        if tenancy.is_left_over(host) or tenancy.is_orphaned(host, machine):
            return None
        if machine is None and host.findings.node:  # such as an adopted node that its machine has let go of
            return None
        network = None
        if machine and not machine.is_node_being_removed:
            network = self._source.network_of(machine)
            if network is None:
                return None
        self._in_use = self._in_use or network is not None
        return document_of(network) if self._in_use else None

    async def before_sending(self, host: Host) -> None:
        return None

    async def record(self, host: Host) -> None:
        context = self._source.context
        if self._error not in ("", self._reported_error):
            about = context.caches.machine_named_by(host) or host
            context.events.warning(
                about, MachineEvent.POD_NETWORK_FAILED, f"{host.name} has no pod network: {self._error}"
            )
        self._reported_error = self._error
