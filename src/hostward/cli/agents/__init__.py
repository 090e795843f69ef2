"""`hostward agents`, which lists, upgrades and moves the agents themselves."""

from hostward.cli.agents import list_agents, move, upgrade
from hostward.cli.store import group

app = group(
    {
        "list": list_agents.list_agents,
        "upgrade": upgrade.upgrade,
        "move": move.move,
    }
)
