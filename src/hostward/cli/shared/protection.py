"""`protect` and `unprotect`, for machines and clusters alike."""

from hostward.api import protection
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.names import ALLOW_DELETION
from hostward.base.errors import InputError
from hostward.cli import output
from hostward.cli.arguments import ClusterName, MachineName
from hostward.cli.options import DryRun
from hostward.cli.store import Body, Store

_PROTECT = {"metadata": {"annotations": {ALLOW_DELETION: None}}, "spec": {"protected": True}}


def commands(cls: type[HostwardCluster] | type[HostwardMachine], noun: str) -> dict[str, Body]:
    async def change(store: Store, name: str, protected: bool, dry_run: bool) -> None:
        found = await store.require(cls, name, noun)
        assert isinstance(found, HostwardCluster | HostwardMachine)
        if protected and found.owner_name:
            raise InputError(f"The {noun} {name} is Cluster API's, which drains nodes before Hostward hears of it.")
        await store.client.patch(found, _PROTECT if protected else protection.lifted(found), checked=False)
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
