"""Opens a stream to a cluster's API through whichever of its control planes answers, on this replica or another."""

import asyncio
import time
from collections.abc import Mapping

from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.base.errors import HostwardError
from hostward.hub.gateway.replicas import Replicas
from hostward.hub.gateway.session import HostSession
from hostward.hub.runtime.caches import Caches
from hostward.hub.runtime.peers import Peers
from hostward.hub.tunnels import entry_hosts
from hostward.hub.tunnels.websockets import open_pipe, path_of
from hostward.link.streams import MOST_STREAMS, Pipe

MOST_FOR_PEOPLE = MOST_STREAMS // 2
"""The rest of a link's streams are kept for the hub."""
_DIAL_SECONDS = 3.0
"""The time that a host gets when there is another to try. The last host gets twice that."""


class Tunnels:
    """Dials tunnels, and remembers which hosts have failed so that it tries those last."""

    def __init__(self, caches: Caches, sessions: Mapping[str, HostSession], replicas: Replicas, peers: Peers) -> None:
        self._caches = caches
        self._sessions = sessions
        self._replicas = replicas
        self._peers = peers
        self._failed_at: dict[str, float] = {}
        self._last_used: dict[Key, str] = {}

    def prefer_other_hosts(self, cluster: Key) -> None:
        """Try the other hosts first from now on, because the API behind the last one answers badly."""
        if host := self._last_used.pop(cluster, None):
            self._failed_at[host] = time.monotonic()

    async def dial(self, key: Key, *, for_person: bool = False) -> Pipe:
        cluster = self._caches.clusters.get(key.name, key.namespace)
        if cluster is None or cluster.spec.access != "tunnel":
            raise HostwardError(f"There is no cluster {key.name} with access: tunnel.")
        entries = entry_hosts.entry_hosts_of(cluster, self._caches)
        entries.sort(key=lambda entry: (entry[0].deleting, not entry[0].spec.provider_id, self._rank(entry[1])))
        online = [host for _, host in entries if host.status.link]
        causes = []
        for host in online:
            try:
                async with asyncio.timeout(_DIAL_SECONDS * (2 if host is online[-1] else 1)):
                    pipe = await self._through(key, host, for_person)
            except TimeoutError:
                causes.append(f"{host.name} does not answer.")
                session = self._sessions.get(host.name)
                if session and len(online) > 1:
                    session.streams.close_all("The host does not answer.")  # so that its watches move as well
            except HostwardError as error:
                causes.append(f"{host.name}: {error}")
            else:
                self._last_used[key] = host.name
                return pipe
            self._failed_at[host.name] = time.monotonic()
        no_host = "Its control-plane hosts are offline." if entries else "It has no control-plane machine with a host."
        raise HostwardError(" ".join(sorted(causes)[:3]) or no_host)

    async def dial_here(self, key: Key, name: str, for_person: bool) -> Pipe:
        """Open a stream through a host that is connected to this replica."""
        host, session = self._caches.hosts.get(name), self._sessions.get(name)
        cluster = entry_hosts.cluster_behind(host, self._caches) if host else None
        if cluster is None or cluster.key != key:
            raise HostwardError(f"It is not a control plane of cluster {key.name}.")
        if session is None:
            raise HostwardError("It is not connected.")
        if for_person and len(session.streams.open) >= MOST_FOR_PEOPLE:
            raise HostwardError(f"It is at the limit of {MOST_FOR_PEOPLE} connections.")
        stream = session.streams.begin(cluster.spec.tunnel_port)
        try:
            await stream.accepted()
        except BaseException:
            stream.close()
            raise
        return stream

    async def _through(self, key: Key, host: Host, for_person: bool) -> Pipe:
        replica = host.status.link.replica if host.status.link else ""
        if host.name in self._sessions or replica == self._replicas.own:
            return await self.dial_here(key, host.name, for_person)
        if not (address := self._replicas.address_of(replica)):
            raise HostwardError("The hub replica that it is connected to has published no address.")
        url = f"https://{address}{path_of(key)}/{host.name}{'?person' if for_person else ''}"
        return await open_pipe(url, self._peers.tls, self._peers.headers)

    def _rank(self, host: Host) -> tuple[float, bool, str]:
        return self._failed_at.get(host.name, 0), host.name not in self._sessions, host.name
