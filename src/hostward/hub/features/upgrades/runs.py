"""Works out whether an upgrade has begun or ended, and which of a cluster's upgrades runs.

One upgrade runs at a time, and the others wait in the order of their creation. Until the hub has migrated an upgrade
of release 0.1.0, and in a backup of that release, the old annotations stand in for the records.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from hostward.api.cluster_locks import ClusterLock, UpgradeLock
from hostward.api.clusters import HostwardCluster
from hostward.api.names import attempt_of, id_of
from hostward.api.operations import RECORDED, RUN_LABEL, NodeOperation
from hostward.api.upgrade_runs import UpgradeRun, UpgradeRunSpec, run_id_of, run_name_of
from hostward.api.upgrades import ClusterUpgrade, UpgradePhase
from hostward.hub.features.upgrades import legacy
from hostward.kube.client import Client


@dataclass(frozen=True)
class UpgradeWithRun:
    """An upgrade together with its stored UpgradeRun, which it has from when it begins."""

    upgrade: ClusterUpgrade
    record: UpgradeRun | None

    @cached_property
    def run(self) -> UpgradeRunSpec:
        return self.record.spec if self.record else legacy.run_on(self.upgrade)

    @property
    def is_marked_as_recorded(self) -> bool:
        return self.upgrade.metadata.annotations.get(RECORDED) == run_id_of(self.upgrade)

    @property
    def is_record_missing(self) -> bool:
        """Whether the upgrade has begun, and nothing says any more how far it came."""
        return self.record is None and self.run.outcome is None and self.is_marked_as_recorded

    def has_lock(self, lock: UpgradeLock | None) -> bool:
        """Whether this upgrade runs in its cluster, or ran there last."""
        return lock is not None and bool(id_of(self.upgrade)) and lock.run == run_id_of(self.upgrade)

    def may_be_retried(self, lock: UpgradeLock | None) -> bool:
        """Whether the upgrade has ended as failed, was not aborted, and no other has begun in its cluster since."""
        return self.run.outcome is UpgradePhase.FAILED and not self.upgrade.is_stopping and self.has_lock(lock)

    def has_ended(self, lock: UpgradeLock | None) -> bool:
        """Whether the upgrade has an outcome that no retry has reopened."""
        is_retried = attempt_of(self.upgrade) > self.run.attempt and self.may_be_retried(lock)
        return self.run.outcome is not None and not is_retried


def in_order(upgrades: Iterable[ClusterUpgrade]) -> list[ClusterUpgrade]:
    """Sort upgrades into the order in which they run."""
    return sorted(upgrades, key=lambda upgrade: (upgrade.metadata.creation_timestamp, upgrade.name))


def running_upgrade(entries: Iterable[UpgradeWithRun], lock: UpgradeLock | None) -> UpgradeWithRun | None:
    """Find the upgrade that has its cluster's lock and has not ended."""
    return next((entry for entry in entries if entry.has_lock(lock) and not entry.has_ended(lock)), None)


def upgrade_lock_of(cluster: HostwardCluster | None, lock: ClusterLock | None) -> UpgradeLock | None:
    """Give the upgrade that runs in a cluster, or that ran there last."""
    if cluster is None:
        return None
    return lock.spec.upgrade if lock and lock.spec.upgrade else legacy.lock_on(cluster)


async def read_run(store: Client, upgrade: ClusterUpgrade) -> UpgradeWithRun:
    """Read an upgrade's UpgradeRun from the store."""
    return UpgradeWithRun(upgrade, await store.get(UpgradeRun, run_name_of(upgrade), upgrade.namespace))


async def read_runs(store: Client, namespace: str) -> list[UpgradeWithRun]:
    """Read all of a team's upgrades, in the order in which they run."""
    upgrades = in_order(await store.list(ClusterUpgrade, namespace))
    records = {record.name: record for record in await store.list(UpgradeRun, namespace)}
    return [UpgradeWithRun(upgrade, records.get(run_name_of(upgrade))) for upgrade in upgrades]


async def read_upgrade_lock(store: Client, cluster: HostwardCluster | None) -> UpgradeLock | None:
    """Read from the store which upgrade runs in a cluster, or ran there last."""
    lock = await store.get(ClusterLock, cluster.name, cluster.namespace) if cluster else None
    return upgrade_lock_of(cluster, lock)


async def read_outcome(store: Client, upgrade: ClusterUpgrade) -> UpgradePhase | None:
    """Read from the store how an upgrade has ended, if it has."""
    return (await read_run(store, upgrade)).run.outcome


async def read_operations(store: Client, upgrade: ClusterUpgrade) -> list[NodeOperation]:
    """Read an upgrade's operations from the store."""
    return await store.list(NodeOperation, upgrade.namespace, labels=f"{RUN_LABEL}={run_id_of(upgrade)}")
