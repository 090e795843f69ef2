"""Turn hosts into nodes, and take them back."""

from hostward.api.machines import HostwardMachine
from hostward.cli.commands.machine import adopt, create, delete, listing
from hostward.cli.shared import protection
from hostward.cli.store import group

app = group(
    {
        "create": create.create,
        "list": listing.list_machines,
        "retry": create.retry,
        "adopt": adopt.adopt,
        "delete": delete.delete,
        **protection.commands(HostwardMachine, "machine"),
    }
)
