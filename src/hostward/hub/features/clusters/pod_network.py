"""The `pod-network` setting: for each host on a default pod network, its own range and those of the others."""

import contextlib
from collections.abc import Callable, Iterable
from ipaddress import IPv4Address, IPv4Network

import msgspec

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import POD_RANGE, HostwardMachine, MachinePhase
from hostward.base.text import printable, shortened
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context, cluster_of
from hostward.wire import link_pb2 as pb
from hostward.wire import pod_network as wire
from hostward.wire.protocol import POD_NETWORK_SETTING


def member_of(machine: HostwardMachine, cluster: HostwardCluster) -> wire.Member | None:
    """A team can write the annotation, so it counts only within the cluster's own subnet."""
    if not (cluster.spec.kubeadm and cluster.has_default_network) or _is_going(machine):
        return None
    text, _, address = machine.metadata.annotations.get(POD_RANGE, "").partition(" via ")
    with contextlib.suppress(ValueError):
        if (found := IPv4Network(text)).subnet_of(
            IPv4Network(cluster.spec.kubeadm.pod_subnet)
        ) and found.prefixlen < 31:
            return wire.Member(str(found), str(IPv4Address(address)))
    return None


def members_of(machines: Iterable[HostwardMachine], cluster: HostwardCluster) -> list[wire.Member]:
    """Give the members of a cluster's default pod network, in order."""
    return sorted(filter(None, (member_of(each, cluster) for each in machines)))


def network_for(machine: HostwardMachine, cluster: HostwardCluster, members: list[wire.Member]) -> wire.Network | None:
    """Give the pod network as one machine's host must set it up, or None if the machine is not a member."""
    own = member_of(machine, cluster)
    if not (cluster.spec.kubeadm and own):
        return None
    others = tuple(each for each in members if each.range != own.range)
    return wire.Network(str(IPv4Network(cluster.spec.kubeadm.pod_subnet)), own, others)


def document_of(network: wire.Network | None) -> bytes:
    """Encode the setting. A restore compares each host's revision with this document's."""
    return msgspec.json.encode(wire.Document(wire.VERSION, network))


def _is_going(machine: HostwardMachine) -> bool:
    return machine.deleting and machine.status.phase is MachinePhase.DELETING


class PodNetworkSource:
    name = POD_NETWORK_SETTING

    def __init__(self, context: Context) -> None:
        self.context = context
        self._members: dict[str, list[wire.Member]] = {}

    def on_change(self, wake: Callable[[str], None]) -> None:
        caches = self.context.caches

        def place(machine: HostwardMachine | None) -> object:
            noted = machine.metadata.annotations.get(POD_RANGE) if machine else None
            return (noted, _is_going(machine)) if machine and noted else None

        def changed(old: HostwardMachine | None, new: HostwardMachine | None) -> None:
            if (machine := new or old) and place(old) != place(new):
                (cluster,) = cluster_of(machine)
                self._members.pop(str(cluster), None)
                for each in (machine, *caches.machines_in(cluster)):
                    for host in caches.hosts_of_machine(each):
                        wake(host.name)

        caches.machines.subscribe(changed)

    def open(self, host: Host) -> "_Channel":
        return _Channel(self)

    def network_of(self, machine: HostwardMachine, cluster: HostwardCluster) -> wire.Network | None:
        if not member_of(machine, cluster):
            return None
        if (key := str(cluster.key)) not in self._members:
            self._members[key] = members_of(self.context.caches.machines_in(cluster.key), cluster)
        return network_for(machine, cluster, self._members[key])


class _Channel:
    def __init__(self, source: PodNetworkSource) -> None:
        self._source = source
        self._in_use = False
        self._error = self._told = ""

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._in_use, self._error = True, printable(shortened(report.error, 500))

    def document(self, host: Host) -> bytes | None:
        """A node keeps its network until it is taken off its host, whatever becomes of its resources before."""
        caches = self._source.context.caches
        machine, network = caches.machine_named_by(host), None
        if tenancy.is_left_over(host) or tenancy.is_orphaned(host, machine):
            return None
        if machine and not _is_going(machine):
            cluster = caches.clusters.get(machine.cluster_name, machine.namespace)
            if not (network := self._source.network_of(machine, cluster) if cluster else None):
                return None
        self._in_use = self._in_use or network is not None
        return document_of(network) if self._in_use else None

    async def before_sending(self, host: Host) -> None:
        return None

    async def record(self, host: Host) -> None:
        context = self._source.context
        if self._error not in ("", self._told):
            about = context.caches.machine_named_by(host) or host
            context.events.warning(about, "PodNetworkFailed", f"{host.name} has no pod network: {self._error}")
        self._told = self._error
