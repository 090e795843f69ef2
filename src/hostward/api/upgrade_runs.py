"""UpgradeRun: the hub's record that an upgrade has begun, and of how it ended.

The record is a separate object so that neither `kubectl replace` nor a restore that drops every status can make an
ended upgrade run again. It has no owner reference, because a foreground deletion of the upgrade would delete it while
nodes are still out of service. The upgrade's finalizer deletes it.
"""

import hashlib

from hostward.api.meta import Model, Time
from hostward.api.names import id_of
from hostward.api.schema import Column, OwnResource, Writer, own_kind
from hostward.api.upgrades import ClusterUpgrade, UpgradePhase


class UpgradeRunSpec(Model):
    """When an upgrade began, and how it ended."""

    upgrade: str
    """The ClusterUpgrade."""
    started_at: Time | None = None
    """When its checks had passed."""
    ended_at: Time | None = None
    """When it ended."""
    outcome: UpgradePhase | None = None
    """Succeeded or Failed. Left out until it has ended."""
    reason: str = ""
    """Why it ended, in one word for programs."""
    message: str = ""
    """Why it ended, for a person."""
    attempt: int = 0
    """The upgrade's hostward.dev/attempt when it ended. A higher one retries a failed upgrade."""


class UpgradeRun(OwnResource):
    """The record that a ClusterUpgrade has begun, and of how it ended. Only the hub writes these."""

    KIND = own_kind("UpgradeRun", namespaced=True)
    WRITER = Writer.HUB
    COLUMNS = (
        Column("Upgrade", ".spec.upgrade"),
        Column("Outcome", ".spec.outcome"),
        Column("Reason", ".spec.reason"),
        Column("Ended", ".spec.endedAt", "date"),
    )
    spec: UpgradeRunSpec


def run_id_of(upgrade: ClusterUpgrade) -> str:
    """Give the id that names an upgrade's operations, tasks and files. A copy under another name gets another id."""
    return hashlib.sha256(f"{upgrade.name}/{id_of(upgrade)}".encode()).hexdigest()[:10]


def run_name_of(upgrade: ClusterUpgrade) -> str:
    """Give the name of an upgrade's UpgradeRun."""
    return f"{upgrade.name[:240].rstrip('.-')}-{run_id_of(upgrade)}"
