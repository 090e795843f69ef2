"""Decides through which hosts a cluster's API is reached, and sends those hosts the `tunnel` setting.

It goes by the hosts' claims, which only the hub writes.
"""

from collections.abc import Callable

import msgspec

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Caches
from hostward.wire import link_pb2 as pb
from hostward.wire import tunnel
from hostward.wire.protocol import TUNNEL_SETTING


def cluster_behind(host: Host, caches: Caches) -> HostwardCluster | None:
    """Find the cluster whose API may be reached through a host."""
    machine = caches.machine_named_by(host)
    if machine is None or not machine.is_control_plane or not tenancy.has_claimed(machine, host):
        return None
    if host.southbound or not host.trusted:
        return None
    cluster = caches.clusters.get(machine.cluster_name, machine.namespace)
    return cluster if cluster and cluster.spec.access == "tunnel" else None


def entry_hosts_of(cluster: HostwardCluster, caches: Caches) -> list[tuple[HostwardMachine, Host]]:
    """List the control planes through which a cluster's API may be reached."""
    planes = (machine for machine in caches.machines_in(cluster.key) if machine.is_control_plane)
    held = ((machine, caches.host_held_by(machine)) for machine in planes)
    return [(machine, host) for machine, host in held if host and cluster_behind(host, caches)]


class TunnelSource:
    """The source of the `tunnel` setting, which tells an agent the one port that it may connect to."""

    name = TUNNEL_SETTING

    def __init__(self, caches: Caches) -> None:
        self._caches = caches

    def on_change(self, wake: Callable[[str], None]) -> None:
        caches = self._caches

        def machine_changed(*versions: HostwardMachine | None) -> None:
            for machine in filter(None, versions):
                if machine.is_control_plane:
                    for host in caches.hosts_of_machine(machine):
                        wake(host.name)

        def cluster_changed(old: HostwardCluster | None, new: HostwardCluster | None) -> None:
            if (cluster := new or old) and not (old and new and old.spec == new.spec):
                machine_changed(*caches.machines_in(cluster.key))

        caches.machines.subscribe(machine_changed)
        caches.clusters.subscribe(cluster_changed)

    def open(self, host: Host) -> "_Channel":
        return _Channel(self._caches)


class _Channel:
    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        self._in_use = False

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._in_use = True

    def document(self, host: Host) -> bytes | None:
        """Give the setting's document. A host that has never carried a tunnel is sent nothing."""
        cluster = cluster_behind(host, self._caches)
        self._in_use = self._in_use or cluster is not None
        port = cluster.spec.tunnel_port if cluster else 0
        return msgspec.json.encode(tunnel.Document(tunnel.VERSION, port)) if self._in_use else None

    async def before_sending(self, host: Host) -> None:
        return None

    async def record(self, host: Host) -> None:
        return None
