"""Pools, quotas and address use."""

from hostward.api.network_definitions import NetworkDefinition
from hostward.api.networks import Network
from hostward.api.pools import HostGrant, HostPool
from hostward.api.schema import OwnResource
from hostward.hub.dashboard.visit import Page, Visit
from hostward.hub.diagnosis.health import health_of

MOST_BESIDE = 100


async def listing(visit: Visit) -> Page:
    visit.require(HostPool)

    def most_severe_first(cls: type[OwnResource]) -> list[OwnResource]:
        return sorted(visit.fleet.all(cls), key=lambda each: (health_of(each).severity.rank, each.key))

    beside: dict[str, type[OwnResource]] = {"grants": HostGrant, "definitions": NetworkDefinition, "networks": Network}
    values = {name: most_severe_first(cls) if cls in visit.kinds else None for name, cls in beside.items()}
    return Page(
        "pools",
        "Pools and networks",
        {"paged": visit.paged(most_severe_first(HostPool)), "most": MOST_BESIDE, **values},
    )
