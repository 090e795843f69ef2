"""Registers the upgrade of hosts' agents, and their move to a new address of the hub."""

import dataclasses
import functools

from hostward.api.agents import MOVE_NAME
from hostward.api.meta import Key
from hostward.api.names import is_paused
from hostward.api.tasks import Action
from hostward.hub.features.agents.bundles import AgentBundles
from hostward.hub.features.agents.move_progress import Subject
from hostward.hub.features.agents.moves import MoveSource, reconcile_move
from hostward.hub.features.agents.owner import AgentUpgradeOwner
from hostward.hub.features.agents.policy import POLICIES
from hostward.hub.features.agents.upgrades import ALL_UPGRADES, UNSENT_TASKS, AgentUpgradeReconciler
from hostward.hub.gateway.task_types import TaskType
from hostward.hub.manager import Manager
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.reconcilers import Reconciler
from hostward.kube.controller import Controller


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    _setup_moves(manager)
    _setup_upgrades(manager)


def _setup_moves(manager: Manager) -> None:
    parts, caches = manager.parts, manager.caches
    manager.add_host_setting(MoveSource(parts.bulk, caches.hosts))
    manager.add_cluster_setting(MoveSource(parts.replica, caches.clusters))

    def aspect(subject: Subject) -> object:
        return subject.spec, subject.status.conditions, subject.status.move

    reconciler = Reconciler(functools.partial(reconcile_move, parts.leader))
    controller = manager.add_reconciler("agent move", caches.agent_moves, reconciler, workers=1, rest=0.5)
    controller.watch(caches.hosts, lambda _: [Key("", MOVE_NAME)], aspect=aspect)
    controller.watch(caches.clusters, lambda _: [Key("", MOVE_NAME)], aspect=aspect)


def _setup_upgrades(manager: Manager) -> None:
    parts, caches = manager.parts, manager.caches
    bundles = AgentBundles(parts.replica.client, parts.downloads.build, parts.downloads.bundle)
    manager.add_indexes(UNSENT_TASKS)
    manager.add_task_types(
        TaskType(
            Action.UPGRADE_AGENT, "The agent's upgrade", bundles.steps, may_deliver=tenancy.is_hub_task, exclusive=True
        )
    )

    owner = AgentUpgradeOwner(parts.lease_client, caches.agent_upgrades, parts.replicas, parts.scope, bundles.build)
    as_owner = dataclasses.replace(parts.leader, client=parts.new_leader_client(owner.check))
    reconciler = AgentUpgradeReconciler(as_owner, bundles, owner, manager.tasks.types)
    controller = Controller("agent upgrades", reconciler.reconcile, workers=1, rest=0.5)
    controller.watch(caches.agent_upgrades, lambda _: [ALL_UPGRADES])
    controller.watch(caches.hosts, lambda _: [ALL_UPGRADES], aspect=reconciler.host_aspect)
    controller.watch(caches.tasks, reconciler.keys_for_task, aspect=lambda task: (task.status.phase, is_paused(task)))
    # It runs only while this hub also holds the lease of agent upgrades, so the owner starts it.
    manager.controllers.append(controller)
    manager.add_job(functools.partial(owner.run, controller.run))
