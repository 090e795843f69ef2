"""A node's state as the server reports it, and the interface of whatever is told of changes to it."""

from datetime import datetime
from enum import StrEnum
from typing import Protocol

import msgspec

PORT = 9376
MAX_WAITING = 5000


class State(StrEnum):
    """Whether a node is going away."""

    UNKNOWN = "unknown"
    """Nothing says that the node is going. That is no promise that it stays."""
    SHUTTING_DOWN = "shutting-down"


class Cause(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    """What one signal on the Node says."""

    reason: str
    source: str
    since: datetime
    deadline: datetime | None = None
    will_return: bool | None = None


class NodeState(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    """The server's answer."""

    name: str
    state: State
    reason: str = ""
    source: str = ""
    since: datetime | None = None
    deadline: datetime | None = None
    """When pods begin to be stopped, at the earliest that any cause says. None if one of them does not say."""
    will_return: bool | None = None
    causes: tuple[Cause, ...] = ()
    """Every reason why the node is going, the most pressing first."""
    advisories: tuple[Cause, ...] = ()
    """Signs that it may go. They never make it `shutting-down`."""
    stale: bool = False
    """The server cannot see the cluster, and this is the last that it knew."""

    @property
    def shutting_down(self) -> bool:
        return self.state is State.SHUTTING_DOWN

    def is_surely(self, state: State) -> bool:
        """Say whether the node is in this state.

        A stale `unknown` does not count: that server may have missed a notice.
        """
        return self.state == state and (self.shutting_down or not self.stale)


class NodeStateWriter(Protocol):
    """What a `NodeWatcher` feeds. It is called on the watcher's event loop, and must not block."""

    def set_node_state(self, name: str, state: NodeState) -> None:
        """A Node was seen for the first time, or its state has changed."""

    def delete_node_state(self, name: str) -> None:
        """The Node was deleted."""


class NopNodeStateWriter:
    """A writer that does nothing, for a watcher that is wanted only for its Events."""

    def set_node_state(self, name: str, state: NodeState) -> None:
        pass

    def delete_node_state(self, name: str) -> None:
        pass
