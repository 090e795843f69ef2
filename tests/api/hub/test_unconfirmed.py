import pytest

from hostward.api.maintenances import NodeMaintenance, NodeMaintenanceSpec
from hostward.api.meta import ObjectMeta
from hostward.api.names import PAUSED, is_paused
from hostward.hub.runtime.unconfirmed import confirm, unconfirmed


@pytest.mark.parametrize(
    ("wanted", "by_hand", "begins"), [(True, False, True), (False, False, False), (True, True, False)]
)
async def test_it_begins_only_if_still_wanted_and_not_paused_by_a_person(site, wanted, by_hand, begins):
    async def is_wanted():
        return wanted

    metadata, spec = ObjectMeta(name="m", namespace=site.team), NodeMaintenanceSpec(cluster="edge", node="n")
    stored = await site.client.create(unconfirmed(NodeMaintenance(metadata=metadata, spec=spec)))
    if by_hand:
        stored = await site.client.patch(stored, {"metadata": {"annotations": {PAUSED: "true"}}})
    await confirm(site.client, stored, is_wanted)
    assert is_paused(await site.client.get(NodeMaintenance, "m", site.team)) != begins
