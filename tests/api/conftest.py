import asyncio
import functools

import pytest

from tests.support.hub import Hub
from tests.support.hub_site import site_on
from tests.support.kubectl import kubectl_for


@pytest.fixture(scope="package")
def hub(tmp_path_factory):
    """One embedded hub for every test that leaves it running."""
    with Hub(tmp_path_factory.mktemp("hub")) as shared:
        yield shared.start()
        assert "Traceback" not in shared.log


@pytest.fixture
async def site(hub):
    before = len(hub.log)
    async with site_on(hub) as opened:
        yield opened
    print(hub.log[before:][-3000:])


@pytest.fixture
async def other_site(hub):
    async with site_on(hub) as opened:
        yield opened


@pytest.fixture
def kubectl(hub):
    return functools.partial(asyncio.to_thread, kubectl_for(hub.kubeconfig, hub.home))
