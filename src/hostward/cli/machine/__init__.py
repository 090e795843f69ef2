"""`hostward machine`."""

from hostward.api.machines import HostwardMachine
from hostward.cli.machine import adoption, creation, deletion, listing
from hostward.cli.shared import protecting
from hostward.cli.store import group

app = group(
    {
        "create": creation.create,
        "list": listing.list_machines,
        "retry": creation.retry,
        "adopt": adoption.adopt,
        "delete": deletion.delete,
        **protecting.commands(HostwardMachine, "machine"),
    }
)
