"""Fixtures for the tests of capabilities: a real cluster agent, and objects for it to collect."""

import pytest

from tests.support.cluster_agent import Objects, agent_for


@pytest.fixture
async def agent(site):
    async with agent_for(site) as made:
        yield await made.start()


@pytest.fixture
def objects(site):
    return Objects(site.client, site.team)
