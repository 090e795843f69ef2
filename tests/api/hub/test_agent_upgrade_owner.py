"""Two hubs of different scopes and builds share a store. One of them runs the agents' upgrades."""

import sys

import pytest

from hostward.api.agents import AgentUpgrade, AgentUpgradeSpec
from hostward.api.meta import ObjectMeta
from hostward.api.selectors import parse_selector
from hostward.install.bundle import agent_build, agent_bundle
from tests.support.hub import Hub
from tests.support.hub_site import site_on
from tests.support.simulated_host import State
from tests.support.store import CACHE
from tests.support.waiting import eventually

OTHER_BUILD = "0123456789abcdef"
WITH_OTHER_BUILD = f"""
import os
os.environ.update(GRPC_ENABLE_FORK_SUPPORT="0", GRPC_VERBOSITY="NONE")
from hostward.cli.main import main
from hostward.hub.web import downloads
downloads.agent_build = lambda: "{OTHER_BUILD}"
main()
"""


@pytest.mark.slow
async def test_the_hub_with_the_wanted_build_runs_an_upgrade_and_the_other_leaves_it_alone(tmp_path):
    await agent_bundle(CACHE, "amd64")
    with Hub(tmp_path / "first") as first, Hub(tmp_path / "second", first.kubeconfig, confined=False) as second:
        first.start("--watch-filter", "blue")
        second.program = [sys.executable, "-c", WITH_OTHER_BUILD]
        second.start("--watch-filter", "green")
        async with site_on(first) as site:
            simulated = await site.enrol(agent_version="0.1.0")
            simulated.install_ends = State.RUNNING

            async def ask_for(name, build, selector):
                spec = AgentUpgradeSpec(build=build, selector=parse_selector(selector))
                await site.client.create(AgentUpgrade(metadata=ObjectMeta(name=name), spec=spec))

            await ask_for("a", OTHER_BUILD, "site=none")
            await site.reaches(AgentUpgrade, "a", "Upgraded")
            await ask_for("b", agent_build(), site.selector)
            await eventually(lambda: simulated.got("task"), 60)
            upgrading = await site.reaches(AgentUpgrade, "b", "Upgrading")
            passes = second.metric("hostward_reconciles_total", controller="agent upgrades")
            await site.flush(simulated)
            assert second.metric("hostward_reconciles_total", controller="agent upgrades") == passes > 0
            assert (await site.get(AgentUpgrade, "b")).status.phase == upgrading.status.phase == "Running"
