"""A fixture for the Cluster API objects that own Hostward's objects."""

import pytest

from tests.support.simulated_cluster_api import SimulatedClusterApi


@pytest.fixture
async def owners(site):
    return await SimulatedClusterApi(site).open()
