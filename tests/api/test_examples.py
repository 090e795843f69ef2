"""The files in `examples/`, applied as their comments say. The hosts are simulated, so no cluster comes up."""

from pathlib import Path

from hostward.api.capabilities import ClusterCapability
from hostward.api.checks import ClusterCheck
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.networks import Network
from hostward.api.pools import HostPool
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser
from tests.support.networks import enrol_wired

EXAMPLES = Path(__file__).parents[2] / "examples"


async def test_each_example_is_taken_by_the_store_and_acted_on_by_the_hub(site, kubectl):
    for rack in "ab":
        await enrol_wired(site, labels={"site": "leeds", "rack": rack})
    site.team = "shop"
    files = sorted(EXAMPLES.iterdir(), key=lambda path: path.name != "team.yaml")
    for path in files:
        text = path.read_text().replace("${HOSTWARD_IMAGE}", "hostward:test")
        await kubectl("apply", "--validate=strict", "-n", "shop", "-f", "-", given=text)
    await site.reaches(HostPool, "default", "Full")
    await site.until(Network, "leeds", lambda seen: [each.addresses for each in seen.status.bound] == [2])
    await site.until(HostUser, "dana", lambda seen: seen.status.confirmed == 2)
    for name in "tills-1", "tills-2":
        await site.until(HostwardMachine, name, lambda seen: seen.status.host)
    await site.reaches(ClusterCapability, "tills-topology", "NoAgent")
    for cls, name in (ClusterUpgrade, "tills-1-34"), (NodeMaintenance, "new-kernel"), (ClusterCheck, "tills"):
        await site.reaches(cls, name, "ClusterNotReady")
    await kubectl("delete", "--wait=false", "clusterupgrades,nodemaintenances,clusterchecks", "--all", "-n", "shop")
