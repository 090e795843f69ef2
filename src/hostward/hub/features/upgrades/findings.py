"""Builds the two sorts of preflight finding: those that stop an upgrade, and warnings."""

from hostward.api.upgrade_reasons import UpgradeReason, WarningReason
from hostward.api.upgrades import Finding


def stop(reason: UpgradeReason, message: str) -> Finding:
    """Make a finding that keeps the upgrade from going on."""
    return Finding(reason=reason, message=message, stops=True)


def warn(reason: UpgradeReason | WarningReason, message: str) -> Finding:
    """Make a finding that is only shown."""
    return Finding(reason=reason, message=message, stops=False)
