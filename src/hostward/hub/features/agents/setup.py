"""Registers the upgrade of hosts' agents, and their move to a new address of the hub."""

import dataclasses
import functools

from hostward.api.tasks import Action
from hostward.hub.features.agents.bundles import AgentBundles
from hostward.hub.features.agents.moves import MoveSource, move_controller
from hostward.hub.features.agents.owner import AgentUpgradeOwner
from hostward.hub.features.agents.upgrades import AgentUpgrades
from hostward.hub.gateway.task_dispatcher import TaskType
from hostward.hub.manager import Manager


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    parts = manager.parts
    caches = manager.caches
    manager.add_host_setting(MoveSource(parts.bulk, caches.hosts))
    manager.add_cluster_setting(MoveSource(parts.replica, caches.clusters))
    manager.add_controller(move_controller(parts.leader))

    bundles = AgentBundles(parts.replica.client, parts.downloads.build, parts.downloads.bundle)
    manager.add_task_types(TaskType(Action.UPGRADE_AGENT, "The agent's upgrade", bundles.steps))

    owner = AgentUpgradeOwner(parts.lease_client, caches.agent_upgrades, parts.replicas, parts.scope, bundles.build)
    as_owner = dataclasses.replace(parts.leader, client=parts.new_leader_client(owner.check))
    upgrades = AgentUpgrades(as_owner, bundles, owner).controller
    manager.controllers.append(upgrades)
    manager.add_job(functools.partial(owner.run, upgrades.run))
