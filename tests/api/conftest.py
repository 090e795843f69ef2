"""Fixtures for tests against a real API server: a shared hub, team namespaces and kubectl."""

import asyncio
import functools

import pytest

from hostward.api.agents import AgentMove, AgentUpgrade
from hostward.api.releases import KubernetesRelease
from tests.support.hub import Hub
from tests.support.hub_site import site_on
from tests.support.kubectl import kubectl_for


@pytest.fixture(scope="package")
def hub(tmp_path_factory):
    """One embedded hub for every test that leaves it running."""
    with Hub(tmp_path_factory.mktemp("hub")) as shared:
        yield shared.start()
        assert "Traceback" not in shared.log


async def _delete_what_all_teams_share(client):
    """Hosts, grants, tokens and networks carry their test's team. These kinds cannot, and would steer the next test."""
    for found in await asyncio.gather(*map(client.list, (KubernetesRelease, AgentUpgrade, AgentMove))):
        await asyncio.gather(*map(client.delete, found))


@pytest.fixture
async def site(hub):
    before = len(hub.log)
    async with site_on(hub) as opened:
        yield opened
        await _delete_what_all_teams_share(opened.client)
    print(hub.log[before:][-3000:])


@pytest.fixture
async def other_site(hub):
    async with site_on(hub) as opened:
        yield opened


@pytest.fixture
def kubectl(hub):
    return functools.partial(asyncio.to_thread, kubectl_for(hub.kubeconfig, hub.home))
