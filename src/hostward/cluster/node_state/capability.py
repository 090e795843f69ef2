"""The node-state server as a capability of the cluster agent."""

import asyncio
from typing import Annotated

import msgspec
from msgspec import Meta

from hostward.api.capability_reasons import ClusterCapabilityReason
from hostward.base.net import host_port
from hostward.base.supervise import running
from hostward.cluster.capability import Capability, CapabilityContext
from hostward.cluster.node_state.configuration import signal_from_flag
from hostward.cluster.node_state.server import Server
from hostward.cluster.node_state.signals import Meaning, Signal
from hostward.cluster.node_state.state import MAX_WAITING, PORT
from hostward.cluster.node_state.watcher import NodeWatcher
from hostward.wire.capabilities import CURRENT, Description, ReportedCondition


class Config(msgspec.Struct, frozen=True, rename="camel"):
    """The settings of the node-state capability."""

    port: Annotated[int, Meta(ge=1, le=65535)] = PORT
    going: tuple[str, ...] = ()
    advisory: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    max_waiting: Annotated[int, Meta(ge=1, le=100_000)] = MAX_WAITING

    def __post_init__(self) -> None:
        self.signals()

    def signals(self) -> list[Signal]:
        lists = {Meaning.IGNORE: self.ignore, Meaning.ADVISORY: self.advisory, Meaning.GOING: self.going}
        return [signal_from_flag(text, means, means) for means, texts in lists.items() for text in texts]


async def _run(config: Config, context: CapabilityContext) -> None:
    server = Server(max_waiting=config.max_waiting)
    watcher = NodeWatcher(context.access, server, signals=config.signals())
    server.follow(watcher)
    async with server.listening(context.bind, config.port) as port, running(watcher.run()):
        note = "" if port == PORT else f" The Service of the agent's manifest leads to port {PORT}, and not there."
        serving = ReportedCondition(
            "Serving",
            True,
            ClusterCapabilityReason.LISTENING,
            f"It answers on {host_port(context.bind or '*', port)}.{note}",
        )
        while True:
            reason = ClusterCapabilityReason.WATCHING
            if watcher.problem:
                reason = ClusterCapabilityReason.NOT_WATCHING if watcher.has_tried else ClusterCapabilityReason.STARTING
            context.report([serving, ReportedCondition(CURRENT, not watcher.problem, reason, watcher.problem)])
            await asyncio.sleep(1 if watcher.has_tried else 0.05)


NODE_STATE = Capability(
    Description(
        name="node-state",
        summary="Tells workloads that their node is going away.",
        config=Config,
        reads=(("", "nodes"),),
        ports=(PORT,),
    ),
    _run,
)
