"""What the gateway needs from features."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.base.errors import HostwardError
from hostward.wire import link_pb2 as pb

Subject = TypeVar("Subject", contravariant=True)
"""What an agent speaks for: a Host or a HostwardCluster."""


class AgentRefused(HostwardError):
    """Ends a connection, and tells the agent why."""

    def __init__(self, reason: pb.Refusal.Reason, message: str) -> None:
        super().__init__(message)
        self.refusal = pb.Refusal(reason=reason, message=message)


class SettingDeferred(Exception):
    """A setting has to wait for its turn, and its source will wake the connection then. It is no failure."""


def revoked(host: Host) -> AgentRefused:
    return AgentRefused(pb.Refusal.REVOKED, f"The key of host {host.name} is revoked. Ask the hub's administrator.")


def unknown_key() -> AgentRefused:
    return AgentRefused(
        pb.Refusal.UNKNOWN_KEY,
        "The hub does not know this host, which may have been retired. Paste a line from: hostward token create",
    )


def unknown_cluster_agent() -> AgentRefused:
    return AgentRefused(
        pb.Refusal.UNKNOWN_KEY,
        "The hub does not know this agent: its cluster was deleted, or its key was revoked or replaced. "
        "Apply a new manifest from: hostward capability manifest --cluster NAME",
    )


class Registry(Protocol):
    async def identify(self, proof: pb.Proof) -> Host:
        """The Host of a key that has been proved, enrolled now if need be. Raises Refuse."""


class ClusterRegistry(Protocol):
    async def identify(self, proof: pb.Proof) -> HostwardCluster:
        """The same for a cluster's agent."""


class Source(Protocol):
    def on_change(self, wake: Callable[[str], None]) -> None:
        """Call `wake` with a subject's key when there may be something new for it. Its own changes need no call."""


class TaskSource(Source, Protocol):
    def pending(self, host: Host) -> list[str]:
        """The ids of the host's tasks that have not ended."""

    async def prepare(self, host: Host, task_id: str) -> pb.Task | None:
        """The steps of a task that the host does not know, or None if it must not have them. Raising means: later."""


class ReportSink(Protocol):
    async def record(self, host: Host, report: pb.TaskReport) -> None: ...


class SettingChannel(Protocol[Subject]):
    """One setting, on one connection. A method that raises is called again later."""

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        """`latest`: the report is of the last document that the agent was sent, so no other is on its way."""

    def document(self, subject: Subject, /) -> bytes | None:
        """None: there is nothing to send."""

    async def before_sending(self, subject: Subject, /) -> None:
        """Called straight after `document`, if the agent lacks that."""

    async def record(self, subject: Subject, /) -> None:
        """Store what has been heard, if that is not done yet."""


class SettingSource(Source, Protocol[Subject]):
    name: str

    def open(self, subject: Subject, /) -> SettingChannel[Subject]: ...


class DataChannel(Protocol):
    """What one cluster agent's capabilities collect, on one connection."""

    async def take(self, data: pb.Data) -> None: ...

    def snapshots_wanted(self) -> list[str]:
        """The capabilities to ask for one now."""

    def close(self) -> None: ...


class DataSink(Protocol):
    def open(self, cluster: HostwardCluster, wake: Callable[[], None]) -> DataChannel: ...
