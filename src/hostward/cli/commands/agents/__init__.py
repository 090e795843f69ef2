"""Upgrade the hosts' agents, or move them to the hub's new address."""

from hostward.cli.commands.agents import list_agents, move, upgrade
from hostward.cli.store import group

app = group(
    {
        "list": list_agents.list_agents,
        "upgrade": upgrade.upgrade,
        "move": move.move,
    }
)
