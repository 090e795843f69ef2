"""`hostward user`."""

from hostward.cli.store import group
from hostward.cli.user import add, audit, listing, revoke

app = group(
    {
        "add": add.add,
        "list": listing.list_users,
        "revoke": revoke.revoke,
        "audit": audit.audit,
    }
)
