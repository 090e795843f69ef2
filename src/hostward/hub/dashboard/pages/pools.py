"""Pools, quotas and address use."""

from hostward.api.meta import Resource
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.networks import Network
from hostward.api.pools import HostGrant, HostPool
from hostward.hub.dashboard.visit import Page, Visit
from hostward.hub.diagnosis.health import health_of

MOST_BESIDE = 100


async def listing(visit: Visit) -> Page:
    visit.require(HostPool)

    def gravest_first(cls: type[Resource]) -> list[Resource]:
        return sorted(visit.fleet.all(cls), key=lambda each: (health_of(each).level.rank, each.key))

    beside: dict[str, type[Resource]] = {"grants": HostGrant, "definitions": NetworkDefinition, "networks": Network}
    values = {name: gravest_first(cls) if cls in visit.kinds else None for name, cls in beside.items()}
    return Page(
        "pools", "Pools and networks", {"paged": visit.paged(gravest_first(HostPool)), "most": MOST_BESIDE, **values}
    )
