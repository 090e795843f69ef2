"""Registers SSH users: their controllers, and the `access` setting."""

from hostward.hub.features.access.channel import AccessSource
from hostward.hub.features.access.rosters import roster_controller
from hostward.hub.features.access.users import Users
from hostward.hub.manager import Manager


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    parts = manager.parts
    manager.add_host_setting(AccessSource(parts.bulk))
    manager.add_controller(Users(parts.leader, parts.scope).controller)
    manager.add_controller(roster_controller(parts.leader))
