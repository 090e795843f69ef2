"""The commands that show which capabilities can be installed, and the state of those that are."""

from typing import Annotated

from typer import Argument

from hostward.api.capabilities import ClusterCapability
from hostward.cli import output
from hostward.cli.commands.capability.arguments import Capability, actions_for
from hostward.cli.hub_port import call_hub
from hostward.cli.options import AllTeams, Format, Output, checked_name
from hostward.cli.shared.nodes import Cluster
from hostward.cli.store import Store
from hostward.hub.features.capabilities.messages import BackendStatus, Details, DetailsList


async def info(
    store: Store,
    capability: Annotated[str | None, Argument(metavar="[CAPABILITY]", help="Default: all.")] = None,
    form: Output = Format.TEXT,
) -> None:
    """Describe the capabilities that the hub can install."""
    if capability:
        found = [await call_hub(store, "GET", _path(capability), Details)]
    else:
        found = list((await call_hub(store, "GET", "/v1/capabilities", DetailsList)).items)
    if form is not Format.TEXT:
        return output.document(found[0] if capability else found, form)
    rows = ((each.name, each.summary, ",".join(each.config_keys)) for each in found)
    return output.table(["NAME", "DOES", "SETTINGS"], rows)


async def backend_status(store: Store, capability: Capability, form: Output = Format.TEXT) -> None:
    """Show the state of the hub's side of a capability."""
    found = await call_hub(store, "GET", f"{_path(capability)}/status", BackendStatus)
    if form is not Format.TEXT:
        return output.document(found, form)
    more = "".join(f"\n{name}: {value}" for name, value in found.metadata.items())
    return output.say(f"{found.state}, in version {found.version} of the hub.{more}")


async def list_installed(store: Store, all_teams: AllTeams = False, form: Output = Format.TEXT) -> None:
    """List the capabilities in the team's clusters."""

    def row(each: ClusterCapability) -> dict[str, object]:
        sync = each.status.sync
        return {
            "CLUSTER": each.spec.cluster,
            "CAPABILITY": each.spec.capability,
            "RUNS": "yes" if sync and sync.enabled else "no",
            "SYNCED": f"{output.age(sync.at)} ago" if sync else "never",
            **output.readiness(each.status.conditions),
        }

    if_none = "No capability is installed. Try: hostward capability install topology --cluster NAME"
    await output.list_kind(store, ClusterCapability, form, row, if_none, all_teams)


async def status(store: Store, capability: Capability, cluster: Cluster = None, form: Output = Format.TEXT) -> None:
    """Show what a cluster's agent last reported about a capability."""
    actions = await actions_for(store, cluster, capability)
    found = await actions.status()
    if form is not Format.TEXT:
        return output.document(found, form)
    if found.last_sync is None:
        output.say("The cluster's agent has not reported on it.")
    else:
        settings = "the present" if found.up_to_date else "earlier"
        runs = f"runs, with {settings} settings" if found.enabled else "does not run"
        output.say(f"The agent's last report, {output.age(found.last_sync)} ago: it {runs}.")
    rows = [(each.type, each.status, each.reason, each.message) for each in found.conditions]
    return output.table(["CONDITION", "STATUS", "REASON", "MESSAGE"], rows) if rows else None


def _path(capability: str) -> str:
    return f"/v1/capabilities/{checked_name(capability.strip().lower(), 'capability')}"
