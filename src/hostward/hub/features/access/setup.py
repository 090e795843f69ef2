"""Registers SSH users: the `access` setting, and the controllers of users and rosters."""

from hostward.api.host_access import rosters_of
from hostward.api.meta import Key
from hostward.api.users import HostUser
from hostward.hub.diagnosis.fleet import AlertSource
from hostward.hub.features.access import selector_groups
from hostward.hub.features.access.controller import HOSTS_BY_OFFERED_ROSTER, UserReconciler
from hostward.hub.features.access.ids import ROSTERS_BY_UID
from hostward.hub.features.access.plans import USERS_BY_SELECTOR_CHANGE
from hostward.hub.features.access.policy import POLICIES
from hostward.hub.features.access.revocation_cache import RevocationCache
from hostward.hub.features.access.rosters import RosterCollector
from hostward.hub.features.access.setting import AccessSource
from hostward.hub.manager import Manager
from hostward.hub.runtime.reconcilers import Reconciler


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    parts, caches = manager.parts, manager.caches
    manager.add_policies(*POLICIES)
    manager.add_indexes(*selector_groups.INDEXES, HOSTS_BY_OFFERED_ROSTER, ROSTERS_BY_UID, USERS_BY_SELECTOR_CHANGE)
    manager.add_host_setting(AccessSource(parts.bulk))

    # A revocation must go ahead while its user is paused, so the reconciler handles its own finalizer.
    users = UserReconciler(parts.leader)
    reconciler = Reconciler(
        users.reconcile, while_paused=users.reconcile_paused, forget=users.forget, scoped_by=lambda _: None
    )
    controller = manager.add_reconciler("users", caches.users, reconciler, workers=8)
    controller.watch(caches.user_ids, lambda record: [record.user])
    users.watch_hosts(controller.enqueue)

    rosters = RosterCollector(parts.leader)
    reconciler_of_rosters = Reconciler(rosters.reconcile, while_paused=rosters.reconcile, forget=rosters.forget)
    controller = manager.add_reconciler("rosters", caches.rosters, reconciler_of_rosters, workers=2)
    controller.watch(
        caches.hosts,
        lambda host: [Key("", name) for name in rosters_of(host.status.access)],
        aspect=lambda host: host.status.access,
    )

    revocations = RevocationCache(caches)
    manager.provide(revocations)
    manager.add_alert_source(AlertSource(HostUser, revocations.alerts))
    manager.add_metrics(revocations.metrics)
