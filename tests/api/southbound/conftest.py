"""A hub with a southbound port and an OIDC issuer, shared by the tests of this package."""

import contextlib

import pytest

from tests.support.hub import Hub
from tests.support.southbound import OidcIssuer, Port
from tests.support.southbound_site import project_on


@pytest.fixture(scope="package")
def issuer():
    with OidcIssuer() as running:
        yield running


@pytest.fixture(scope="package")
def port(tmp_path_factory):
    return Port(tmp_path_factory.mktemp("southbound"))


@pytest.fixture(scope="package")
def hub(tmp_path_factory, port, issuer):
    with Hub(tmp_path_factory.mktemp("hub")) as shared:
        yield shared.start(*port.flags, "--southbound-oidc-issuer", issuer.url)
        assert "Traceback" not in shared.log
        assert "hws1_" not in shared.log


@pytest.fixture
async def new_project(hub, port):
    async with contextlib.AsyncExitStack() as stack:
        yield lambda: stack.enter_async_context(project_on(hub, port))


@pytest.fixture
async def site(hub, new_project):
    before = len(hub.log)
    yield await new_project()
    print(hub.log[before:][-3000:])
