"""`protect` and `unprotect`, for machines and clusters alike."""

from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.cli import output
from hostward.cli.arguments import ClusterName, MachineName
from hostward.cli.options import DryRun
from hostward.cli.store import Body, Store
from hostward.hub.features.clusters.actions import change as cluster_actions
from hostward.hub.features.machines.actions import delete as machine_actions


def commands(cls: type[HostwardCluster] | type[HostwardMachine], noun: str) -> dict[str, Body]:
    """Make the two commands for one kind."""

    async def change(store: Store, name: str, protected: bool, dry_run: bool) -> None:
        found = await store.require(cls, name, noun)
        if isinstance(found, HostwardCluster):
            await cluster_actions.set_protected(store.client, found, protected)
        elif isinstance(found, HostwardMachine):
            await machine_actions.set_protected(store.client, found, protected)
        state = f"{'would be' if dry_run else 'is'} {'protected' if protected else 'unprotected'}"
        goes_on = " It has been deleted already, and that now goes on." if found.deleting and not protected else ""
        output.say(f"The {noun} {name} {state}.{goes_on}")

    async def protect(store: Store, name: str, dry_run: DryRun = False) -> None:
        await change(store, name, True, dry_run)

    async def unprotect(store: Store, name: str, dry_run: DryRun = False) -> None:
        """Let it be deleted, also by kubectl or a GitOps prune."""
        await change(store, name, False, dry_run)

    its = " and its machines" if cls is HostwardCluster else ""
    protect.__doc__ = f"Keep a {noun}{its} from being deleted, by any command or a GitOps prune."
    for body in protect, unprotect:
        body.__annotations__["name"] = ClusterName if cls is HostwardCluster else MachineName
    return {"protect": protect, "unprotect": unprotect}
