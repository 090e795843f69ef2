"""`hostward machine list`."""

from hostward.api.machines import (
    HostwardMachine,
)
from hostward.cli import output
from hostward.cli.options import AllTeams, Format, Output
from hostward.cli.store import Store


async def list_machines(store: Store, all_teams: AllTeams = False, form: Output = Format.TEXT) -> None:
    """List machines."""

    def row(machine: HostwardMachine) -> dict[str, object]:
        status = machine.status
        cells = {
            "NAME": machine.name,
            "CLUSTER": machine.cluster_name,
            "HOST": status.host,
            "PHASE": status.phase or "",
        }
        return cells | {"AGE": output.age(machine.metadata.creation_timestamp), **output.readiness(status.conditions)}

    if_none = "There are no machines. Make one: hostward machine create --cluster NAME"
    await output.list_kind(store, HostwardMachine, form, row, if_none, all_teams)
