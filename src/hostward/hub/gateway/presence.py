"""The link trackers of hosts and of clusters: what each stores of a connection, and when it refuses one."""

from collections.abc import Callable
from datetime import timedelta

from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Clone, Host, HostStatus
from hostward.api.links import Link
from hostward.api.meta import Model
from hostward.base.clock import now
from hostward.hub.gateway.links import CLUSTERS_BY_REPLICA, HOSTS_BY_REPLICA, LinkTracker
from hostward.hub.gateway.protocols import AgentRefused, revoked, unknown_cluster_agent, unknown_key
from hostward.hub.gateway.replicas import Replicas
from hostward.hub.gateway.session import ClusterSession, HostSession
from hostward.hub.runtime.caches import Context
from hostward.wire import link_pb2 as pb


class HostPresence(LinkTracker[Host, HostSession]):
    """Stores each host's link, facts and installed files, and refuses revoked keys and clones."""

    def __init__(self, context: Context, replicas: Replicas, first_status: Callable[[Host], HostStatus]) -> None:
        """`first_status` may add to the first write of a Host that has no phase."""
        super().__init__("links", context.client, context.caches.hosts, HOSTS_BY_REPLICA, replicas)
        self._first_status = first_status

    def _status_with(self, subject: Host, session: HostSession) -> Model:
        status = super()._status_with(subject, session)
        return status if subject.status.phase else self._first_status(replace(subject, status=status))

    def _refusal_for(self, session: HostSession, subject: Host, *, gone: bool) -> AgentRefused | None:
        if subject.spec.revoked:
            return revoked(subject)
        return unknown_key() if gone else None

    def _is_withdrawn(self, subject: Host) -> bool:
        return bool(subject.spec.revoked)

    def _link_of(self, subject: Host) -> Link | None:
        return None if subject.southbound else subject.status.link

    def _reported_fields(self, session: HostSession) -> dict[str, object]:
        if session.facts == session.subject.status.facts:
            session.facts = session.subject.status.facts  # share one copy in memory
        footprint = {"footprint": session.footprint, "footprint_claim_id": session.footprint_claim_id}
        return {"facts": session.facts, "clock_skew_seconds": session.skew, **footprint}

    async def _refuse_clone(self, session: HostSession) -> AgentRefused:
        host, seen = session.subject, session.subject.status.clone
        if not seen or now() - seen.seen_at > timedelta(minutes=1):
            clone = Clone(seen_at=now(), address=session.address)
            await self._client.patch(host, {"status": {"clone": clone}}, status=True, checked=False)
        return AgentRefused(
            pb.Refusal.CLONE,
            f"Host {host.name} is connected already with this key, so this is a copy of its disk. "
            "Run `hostward agent uninstall --force` here, and enrol it as a host of its own.",
        )


class ClusterPresence(LinkTracker[HostwardCluster, ClusterSession]):
    """Stores each cluster agent's link and version, and refuses a key that was replaced."""

    def __init__(self, context: Context, replicas: Replicas) -> None:
        super().__init__("cluster links", context.client, context.caches.clusters, CLUSTERS_BY_REPLICA, replicas)

    def _refusal_for(self, session: ClusterSession, subject: HostwardCluster, *, gone: bool) -> AgentRefused | None:
        return unknown_cluster_agent() if gone or subject.spec.agent_key != session.key else None

    def _is_withdrawn(self, subject: HostwardCluster) -> bool:
        return not subject.spec.agent_key

    def _reported_fields(self, session: ClusterSession) -> dict[str, object]:
        return {"agent_version": session.version}

    async def _refuse_clone(self, session: ClusterSession) -> AgentRefused:
        message = f"Cluster {session.subject.key} has an agent with this key connected already. Run only one."
        return AgentRefused(pb.Refusal.CLONE, message)
