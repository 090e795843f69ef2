"""Registers the upkeep of a restore's holds, and the conversion of what Hostward 0.1.0 stored for a restore."""

import functools

from hostward.hub.features.restores.controller import HoldReconciler, migrate_restore_mark
from hostward.hub.features.restores.policy import POLICIES
from hostward.hub.manager import Manager
from hostward.kube.controller import Controller


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    holds = HoldReconciler(parts.leader, parts.scope)
    controller = Controller("restore holds", holds.reconcile, workers=2)
    for informer in holds.informers.values():
        controller.watch(informer, holds.keys_of_object)
    controller.watch(holds.records, holds.keys_of_record)
    manager.add_controller(controller)
    manager.add_job(functools.partial(migrate_restore_mark, parts.leader.client))
