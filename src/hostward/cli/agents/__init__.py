"""`hostward agents`."""

from hostward.cli.agents import listing, moving, upgrading
from hostward.cli.store import group

app = group(
    {
        "list": listing.list_agents,
        "upgrade": upgrading.upgrade,
        "move": moving.move,
    }
)
