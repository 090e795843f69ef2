"""Asks the hub for its build of the agent, and sums up how many agents have that build."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from hostward.cli.hub_port import call_hub
from hostward.cli.store import Store
from hostward.hub.features.agents.upgrade_state import AgentState, ObservedAgent


class HubBuild(msgspec.Struct, frozen=True):
    """The agent that the hub gives to hosts."""

    version: str
    build: str


async def hub_build(store: Store) -> HubBuild:
    """Ask the hub's HTTPS port for its build."""
    return await call_hub(store, "GET", "/agent/build", HubBuild)


def format_counts(agents: Iterable[ObservedAgent]) -> str:
    """Count the agents in each state, as in `3 current, 1 failed`."""
    counts = Counter(agent.state for agent in agents)
    return ", ".join(f"{counts[state]:,} {state.lower()}" for state in AgentState if counts[state])
