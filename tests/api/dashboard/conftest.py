"""Fixtures for the tests of the dashboard: Chromium, and objects for the pages to show."""

import pytest

from hostward.api.machines import HostwardMachine
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser, HostUserSpec
from tests.support.browser import chromium
from tests.support.networks import attach, define, enrol_wired
from tests.support.simulated_host import State
from tests.support.ssh_keys import Key


@pytest.fixture(scope="package")
def _chromium():
    with chromium() as opened:
        yield opened


@pytest.fixture
def browser(_chromium):
    """One Chromium for all the tests. Each finds it signed out, at a laptop's width."""
    _chromium.driver.execute_cdp_cmd("Network.clearBrowserCookies", {})
    _chromium.resize(1280)
    _chromium.complaints()
    yield _chromium
    _chromium.driver.get("about:blank")


async def _furnish(site, words="it broke", **facts):
    await site.open_for_machines()
    simulated = await enrol_wired(site, hostname=f"{site.team}-host", **facts)
    simulated.install_ends, simulated.output = State.FAILED, words
    await site.machine()
    await site.reaches(HostwardMachine, "m", "InstallFailed")
    await define(site)
    await attach(site)
    await site.client.create(HostUser(metadata=site.meta("dana"), spec=HostUserSpec(login="dana", keys=(Key().line,))))
    upgrade = {"apiVersion": ClusterUpgrade.KIND.api_version, "kind": "ClusterUpgrade", "metadata": {"name": "u"}}
    upgrade["spec"] = {"cluster": "edge", "targetVersion": "1.34.3", "paused": True}
    await site.client.request("POST", ClusterUpgrade.KIND.path(site.team), upgrade)
    await site.reaches(HostUser, "dana", "Confirmed")
    return simulated


@pytest.fixture
def furnish():
    """Gives a team something for every page: a host whose install failed, a network, a user and an upgrade."""
    return _furnish
