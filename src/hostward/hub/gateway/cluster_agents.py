"""Serves the connection of a cluster's agent: settings go down it, and what capabilities collect comes up."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from hostward.api.clusters import HostwardCluster
from hostward.hub.gateway.presence import ClusterPresence
from hostward.hub.gateway.protocols import ClusterRegistry, DataChannel, DataSink, SettingSource
from hostward.hub.gateway.session import ClusterSession, Send
from hostward.hub.gateway.settings import deliver_settings, raise_first
from hostward.wire import link_pb2 as pb


@dataclass(frozen=True)
class ClusterAgents:
    """The parts that serve the agents of all clusters."""

    registry: ClusterRegistry
    presence: ClusterPresence
    settings: Sequence[SettingSource[HostwardCluster]]
    sink: DataSink

    def __post_init__(self) -> None:
        for source in self.settings:
            source.on_change(self.presence.wake)

    async def admit(self, proof: pb.Proof, address: str, send: Send) -> ClusterSession:
        """Find the cluster of a proved key, and make its session."""
        cluster = await self.registry.identify(proof)
        return ClusterSession(cluster, proof, address, send, {source.name for source in self.settings})

    @contextlib.contextmanager
    def serving(self, session: ClusterSession) -> Iterator["ClusterAgentConnection"]:
        """Keep the session's data channel open."""
        with contextlib.closing(self.sink.open(session.subject, session.woken.set)) as channel:
            yield ClusterAgentConnection(self, session, channel)


@dataclass(frozen=True)
class ClusterAgentConnection:
    """Receives from one cluster agent, and brings it up to date."""

    agents: ClusterAgents
    session: ClusterSession
    channel: DataChannel

    async def listen(self, receive: Callable[[], Awaitable[pb.AgentMessage]]) -> None:
        while True:
            message = await receive()
            if message.HasField("data"):
                await self.channel.take(message.data)
            else:
                self.session.receive(message)

    async def bring_up_to_date(self) -> None:
        session = self.session
        await self.agents.presence.record(session)
        await session.admit(pb.Admission(host=str(session.subject.key), approved=True))
        failures = await deliver_settings(session, self.agents.settings)
        for capability in self.channel.snapshots_wanted():
            await session.send(pb.HubMessage(resync=pb.Resync(capability=capability)))
        raise_first(failures)
