import pytest

from tests.support.simulated_cluster_api import SimulatedClusterApi


@pytest.fixture
async def owners(site):
    return await SimulatedClusterApi(site).open()
