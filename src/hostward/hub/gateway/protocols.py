"""The interfaces that features implement for the gateway, and the refusals that they share."""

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
    """Raised when a setting must wait. Its source will wake the connection later, so it is not a failure."""


def revoked(host: Host) -> AgentRefused:
    """Make the refusal for a host whose key is revoked."""
    return AgentRefused(pb.Refusal.REVOKED, f"The key of host {host.name} is revoked. Ask the hub's administrator.")


def unknown_key() -> AgentRefused:
    """Make the refusal for a key that no Host has."""
    return AgentRefused(
        pb.Refusal.UNKNOWN_KEY,
        "The hub does not know this host, which may have been retired. Paste a line from: hostward token create",
    )


def unknown_cluster_agent() -> AgentRefused:
    """Make the refusal for a key that no cluster has."""
    return AgentRefused(
        pb.Refusal.UNKNOWN_KEY,
        "The hub does not know this agent: its cluster was deleted, or its key was revoked or replaced. "
        "Apply a new manifest from: hostward capability manifest --cluster NAME",
    )


class Registry(Protocol):
    """Finds the Host of an agent."""

    async def identify(self, proof: pb.Proof) -> Host:
        """Give the Host of a key that has been proved, and enrol it if need be. Raises AgentRefused."""


class ClusterRegistry(Protocol):
    """Finds the cluster of a cluster agent."""

    async def identify(self, proof: pb.Proof) -> HostwardCluster:
        """Give the cluster of a key that has been proved. Raises AgentRefused."""


class Source(Protocol):
    """Something that the gateway sends to agents, and that says when it has changed."""

    def on_change(self, wake: Callable[[str], None]) -> None:
        """Call `wake` with a subject's key when there may be something new for it. Its own changes need no call."""


class TaskSource(Source, Protocol):
    """Gives the gateway each host's tasks."""

    def pending(self, host: Host) -> list[str]:
        """Give the ids of the tasks to offer the host now."""

    async def prepare(self, host: Host, task_id: str) -> pb.Task | None:
        """Give the steps of a task that the host lacks, or None if it must not have them. Raises if it must wait."""


class ReportSink(Protocol):
    """Stores what hosts report of their tasks."""

    async def record(self, host: Host, report: pb.TaskReport) -> None: ...


class SettingChannel(Protocol[Subject]):
    """One setting, on one connection. A method that raises is called again later."""

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        """Take the agent's report. `latest` says that it is about the last document sent, so no other is on its way."""

    def document(self, subject: Subject, /) -> bytes | None:
        """Give the document that the agent should have, or None to send nothing."""

    async def before_sending(self, subject: Subject, /) -> None:
        """Called straight after `document`, if the agent lacks that."""

    async def record(self, subject: Subject, /) -> None:
        """Store the agent's last report, if that is not done yet."""


class SettingSource(Source, Protocol[Subject]):
    """One setting, for all agents. It opens a channel for each connection."""

    name: str

    def open(self, subject: Subject, /) -> SettingChannel[Subject]: ...


class DataChannel(Protocol):
    """Takes what one cluster agent's capabilities collect, on one connection."""

    async def take(self, data: pb.Data) -> None: ...

    def snapshots_wanted(self) -> list[str]:
        """Name the capabilities to ask for a full snapshot now."""

    def close(self) -> None: ...


class DataSink(Protocol):
    """Opens a DataChannel for each connection of a cluster agent."""

    def open(self, cluster: HostwardCluster, wake: Callable[[], None]) -> DataChannel: ...
