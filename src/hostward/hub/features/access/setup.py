"""Registers SSH users: their controllers, and the `access` setting."""

from hostward.api.users import HostUser
from hostward.hub.diagnosis.fleet import AlertSource
from hostward.hub.features.access.channel import AccessSource
from hostward.hub.features.access.policy import POLICIES
from hostward.hub.features.access.revocation_cache import RevocationCache
from hostward.hub.features.access.rosters import roster_controller
from hostward.hub.features.access.users import Users
from hostward.hub.manager import Manager


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    manager.add_host_setting(AccessSource(parts.bulk))
    manager.add_controller(Users(parts.leader, parts.scope).controller)
    manager.add_controller(roster_controller(parts.leader))

    revocations = RevocationCache(manager.caches)
    manager.provide(revocations)
    manager.add_alert_source(AlertSource(HostUser, revocations.alerts))
    manager.add_metrics(revocations.metrics)
