"""Gives each node its `api-proxy` setting, and records what its host reports of it."""

import contextlib
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from hostward.api.api_servers import ApiServerSet
from hostward.api.hosts import Host
from hostward.api.machines import ApiProxyStatus, HostwardMachine
from hostward.base.json_text import decode_json
from hostward.base.text import printable, shortened
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.api_proxy import proxy_document
from hostward.hub.runtime.caches import Context
from hostward.wire import api_proxy as wire
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import API_PROXY_SETTING

_NO_SERVERS = msgspec.json.encode(wire.Document(wire.VERSION))
"""The setting of a host that has no node any more. It stops keepalived, and replaces the old cluster's servers."""


class ApiProxySource:
    """The source of the `api-proxy` setting. It runs on every replica."""

    name = API_PROXY_SETTING

    def __init__(self, context: Context) -> None:
        self._context = context

    def on_change(self, wake: Callable[[str], None]) -> None:
        caches = self._context.caches

        def servers_changed(old: ApiServerSet | None, new: ApiServerSet | None) -> None:
            if new:
                caches.wake_hosts_of(caches.machines_in(new.key), wake)

        def machine_changed(old: HostwardMachine | None, new: HostwardMachine | None) -> None:
            if new and (old is None or _inputs_of(old) != _inputs_of(new)):
                caches.wake_hosts_of([new], wake)

        caches.of(ApiServerSet).subscribe(servers_changed)
        caches.machines.subscribe(machine_changed)

    def open(self, host: Host) -> "_Channel":
        return _Channel(self._context)


def _inputs_of(machine: HostwardMachine) -> object:
    return tenancy.is_releasing_host(machine), machine.status.api_proxy


class _Channel:
    """The setting on one host's link."""

    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._caches = context.caches
        self._in_use = False
        self._error: str | None = None
        """None until the agent has reported."""
        self._servers: tuple[str, ...] = ()

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._in_use = True
        self._error = " ".join(printable(shortened(report.error, 500)).split())
        with contextlib.suppress(ValueError):  # a report of an error has no state
            servers = decode_json(report.state, type=wire.State).servers
            self._servers = tuple(sorted(server.partition(":")[0] for server in servers))

    def document(self, host: Host) -> bytes | None:
        """Give the setting, or None to leave the host as it is. A host that has never had a proxy is sent nothing."""
        machine = self._caches.machine_named_by(host)
        if tenancy.is_left_over(host) or tenancy.is_orphaned(host, machine):
            return None
        if machine and not tenancy.is_releasing_host(machine):
            cluster = self._caches.clusters.get(machine.cluster_name, machine.namespace)
            document = cluster and proxy_document(cluster, self._caches.api_servers_of(cluster), machine)
            if document:
                self._in_use = True
                return msgspec.json.encode(document)
        # While a machine's servers are unknown, a node that runs keeps its setting, with its virtual IP.
        has_node = machine is not None and machine.spec.provider_id and not tenancy.is_releasing_host(machine)
        return _NO_SERVERS if self._in_use and not has_node else None

    async def before_sending(self, host: Host) -> None:
        return None

    async def record(self, host: Host) -> None:
        machine = self._caches.machine_named_by(host)
        if machine is None or self._error is None or not tenancy.has_claimed(machine, host):
            return
        status = ApiProxyStatus(servers=self._servers or machine.status.api_proxy.servers, error=self._error)
        if status != machine.status.api_proxy:
            await self._client.replace_status(machine, replace(machine.status, api_proxy=status), checked=False)
