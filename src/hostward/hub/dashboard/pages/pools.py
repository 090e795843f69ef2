"""The page that shows pools, quotas and the use of addresses."""

from hostward.api.network_definitions import NetworkDefinition
from hostward.api.networks import Network
from hostward.api.pools import HostGrant, HostPool
from hostward.api.schema import OwnResource
from hostward.hub.dashboard.page import Page, PageContext
from hostward.hub.diagnosis.health import health_of

MAX_ROWS_IN_SIDE_TABLE = 100


async def listing(ctx: PageContext) -> Page:
    """Show the pools, and beside them the grants and networks that the viewer may list."""
    ctx.require(HostPool)

    def most_severe_first(cls: type[OwnResource]) -> list[OwnResource]:
        return sorted(ctx.fleet.all(cls), key=lambda each: (health_of(each).severity.rank, each.key))

    side_tables: dict[str, type[OwnResource]] = {
        "grants": HostGrant,
        "definitions": NetworkDefinition,
        "networks": Network,
    }
    values = {name: most_severe_first(cls) if cls in ctx.kinds else None for name, cls in side_tables.items()}
    return Page(
        "pools",
        "Pools and networks",
        {"paged": ctx.paged(most_severe_first(HostPool)), "max_rows": MAX_ROWS_IN_SIDE_TABLE, **values},
    )
