"""Let people log in to hosts by SSH, and see where their keys work."""

from hostward.cli.commands.user import add, audit, listing, revoke
from hostward.cli.store import group

app = group(
    {
        "add": add.add,
        "list": listing.list_users,
        "revoke": revoke.revoke,
        "audit": audit.audit,
    }
)
