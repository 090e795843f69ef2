"""`hostward cluster list`."""

from hostward.api.clusters import HostwardCluster
from hostward.cli import output
from hostward.cli.options import AllTeams, Format, Output
from hostward.cli.store import Store


async def list_clusters(store: Store, all_teams: AllTeams = False, form: Output = Format.TEXT) -> None:
    """List clusters."""

    def row(cluster: HostwardCluster) -> dict[str, object]:
        agent = "offline" if cluster.spec.agent_key else ""
        if cluster.status.link:
            agent = "online"
        return {
            "NAME": cluster.name,
            "VERSION": cluster.status.version,
            "AGENT": agent,
            **output.readiness(cluster.status.conditions),
        }

    if_none = "There are no clusters. Make one by `hostward cluster create`, or add one by `hostward cluster add`."
    await output.list_kind(store, HostwardCluster, form, row, if_none, all_teams)
