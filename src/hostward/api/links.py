"""The parts of a status that a Host and a cluster share: the agent's connection, and its answer to a move."""

from msgspec import field

from hostward.api.meta import Model


class MoveAnswer(Model):
    """What the condition Moved is about."""

    address: str
    """The address that the agent was sent."""
    trying: bool = False
    """Whether the agent is still making its first try there."""


class Link(Model):
    """The agent's connection. It is removed a grace period after the connection ends."""

    replica: str
    """The hub replica that has it."""
    boot_id: str = field(name="bootID", default="")
    """The host's boot id."""
    instance: str = ""
    """Names the agent's process."""
    contender: str = ""
    """Another process that has shown the same key to another replica, which waits to hear if this one answers."""
    silent: bool = False
    """Whether the replica no longer hears a southbound agent, and waits for another to say that it does."""
