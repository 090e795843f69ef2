"""Keeps `Host.status.link` true for agents that keep no stream open, and show themselves only by their calls.

Any replica may get a host's next call. So a replica that stops hearing a host marks the link as silent, and removes it
only if no other replica takes it over. Nothing is written while the named replica goes on hearing the host.
"""

import logging
import time

from hostward.api.hosts import Host
from hostward.api.links import Link
from hostward.api.meta import Key
from hostward.hub.gateway.links import HOSTS_BY_REPLICA
from hostward.hub.gateway.replicas import Replicas
from hostward.hub.runtime.caches import Context
from hostward.kube.controller import Controller

log = logging.getLogger(__name__)

GRACE = 35.0
"""Seconds of silence after which a host counts as offline. Intel's agent calls every ten."""
_GRACES_AT_START = 4
"""After an outage an agent's wait between two attempts has grown to two minutes."""
_TAKE_OVER = 5.0
"""Seconds that another replica has to take a silent link over."""


class Heartbeats:
    """Remembers when this replica last heard each southbound host, and writes the host's link."""

    def __init__(self, context: Context, replicas: Replicas, grace: float = GRACE) -> None:
        self._client = context.client
        self._hosts = hosts = context.caches.hosts
        self._replicas = replicas
        self._grace = grace
        self._open_since = time.monotonic()
        self._heard_at: dict[str, float] = {}
        self._silent_since: dict[str, float] = {}
        self.controller = Controller("heartbeats", self._reconcile, workers=16)
        self.controller.watch(hosts, lambda host: [host.key] if host.southbound else [])
        hosts.register_index(HOSTS_BY_REPLICA)
        replicas.on_death(self._replica_died)

    def open(self) -> None:
        """Begin to count silence from now, however long the hub took to start."""
        self._open_since = time.monotonic()

    def heard(self, host: Host) -> None:
        """Note that a host has just called."""
        self._heard_at[host.name] = time.monotonic()
        link = host.status.link
        if link is None or link.silent:
            self.controller.enqueue(host.key)

    def _replica_died(self, replica: str) -> None:
        for host in self._hosts.lookup(HOSTS_BY_REPLICA, replica):
            self.controller.enqueue(host.key)

    async def _reconcile(self, key: Key) -> float | None:
        name, now = key.name, time.monotonic()
        host = self._hosts.get(name)
        link = host.status.link if host and host.southbound else None
        if not (link and link.silent):
            self._silent_since.pop(name, None)
        if host is None or not host.southbound or host.spec.revoked:
            self._heard_at.pop(name, None)
            return await self._write(host, None) if host and link else None
        grace_left = self._heard_at[name] + self._grace - now if name in self._heard_at else 0
        replica_is_dead = (
            link is not None and link.replica != self._replicas.own and self._replicas.is_dead(link.replica)
        )
        if grace_left > 0 and (link is None or link.silent or replica_is_dead):
            return await self._write(host, Link(replica=self._replicas.own))
        if link is None:
            return None
        if link.silent:
            wait = self._silent_since.setdefault(name, now) + min(_TAKE_OVER, self._grace) - now
            return wait if wait > 0 else await self._write(host, None)
        if link.replica == self._replicas.own:
            wait = grace_left if name in self._heard_at else self._open_since + _GRACES_AT_START * self._grace - now
            if wait > 0:
                return wait
        elif not replica_is_dead:
            return None
        return await self._write(host, Link(replica=link.replica, silent=True))

    async def _write(self, host: Host, link: Link | None) -> float | None:
        """Store the host's link. The write's watch event brings the next pass."""
        changed = {"replica": link.replica, "silent": link.silent or None} if link else None
        await self._client.patch(host, {"status": {"link": changed}}, status=True)
        if not (link and host.status.link):
            log.info("Host %s is %s", host.name, "online" if link else "offline")
        return None
