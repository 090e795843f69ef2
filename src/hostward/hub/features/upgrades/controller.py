"""Takes each cluster's upgrades from their preflight checks to their end.

The controller's key is the cluster's, so the upgrades of one cluster never race.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from msgspec.structs import replace

from hostward.api.cluster_locks import ClusterLock, UpgradeLock
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Key, find_condition
from hostward.api.names import FORCE_DELETE, UPGRADE_FINALIZER, attempt_of, is_paused, pause_of
from hostward.api.operations import OperationState
from hostward.api.upgrade_reasons import UpgradeReason as Reason
from hostward.api.upgrade_runs import UpgradeRun, UpgradeRunSpec, run_id_of, run_name_of
from hostward.api.upgrades import ClusterUpgrade, Finding, UpgradeType
from hostward.api.upgrades import UpgradePhase as Phase
from hostward.base.clock import now
from hostward.base.errors import describe
from hostward.base.supervise import for_each_concurrently
from hostward.base.text import shortened
from hostward.hub.features.upgrades import runs
from hostward.hub.features.upgrades.decide import Decision, Observed, next_step
from hostward.hub.features.upgrades.migration import migrate, save_run
from hostward.hub.features.upgrades.observe import Observer
from hostward.hub.features.upgrades.preflight import all_findings
from hostward.hub.features.upgrades.proxy_revisions import delete_proxy_revisions
from hostward.hub.features.upgrades.reports import status_fields
from hostward.hub.features.upgrades.runs import UpgradeWithRun
from hostward.hub.features.upgrades.survey import patched_components, script_findings, take_survey
from hostward.hub.features.upgrades.verdicts import Verdict
from hostward.hub.features.upgrades.writes import writes_of
from hostward.hub.manager import HubParts
from hostward.hub.operations import writer
from hostward.hub.operations.slots import free_slots, read_lock
from hostward.hub.runtime.ids import with_id
from hostward.hub.runtime.status import condition, save_status
from hostward.kube.cache import Index
from hostward.kube.errors import KubeError
from hostward.kube.finalizers import remove_finalizer

log = logging.getLogger(__name__)

UPGRADES_BY_CLUSTER = Index(ClusterUpgrade, lambda upgrade: [upgrade.cluster_key])

_POLL_WHILE_ACTIVE = 1.0
_POLL_WHILE_WAITING = 5.0
_STATUS_INTERVAL = 3.0
_PREFLIGHT_BACKOFF_FACTOR = 20
"""The preflight checks list every pod, so they are repeated only after this many times the time that they took."""
_LONGEST_PREFLIGHT_BACKOFF = 120.0


class NodeEvent(StrEnum):
    """The reasons of an upgrade's Events about single nodes."""

    STARTED = "NodeStarted"
    SUCCEEDED = "NodeSucceeded"
    FAILED = "NodeFailed"


class UpgradeReconciler:
    """Reconciles all upgrades of one cluster in each pass."""

    def __init__(self, parts: HubParts) -> None:
        self._parts = parts
        self._store, self._events, self._caches = parts.leader.client, parts.leader.events, parts.leader.caches
        self._observer = Observer(parts.leader, parts.workloads)
        self._active_nodes: dict[Key, set[str]] = {}
        self._status_saved_at: dict[Key, float] = {}
        self._preflight_due_at: dict[Key, dict[tuple[str, int], float]] = {}

    def is_active_node(self, cluster: Key, node: str) -> bool:
        """Whether a change of this Node should start a pass. The other Nodes, and all hosts, are polled."""
        return node in self._active_nodes.get(cluster, ())

    async def reconcile(self, key: Key) -> float | None:
        cached = self._caches.clusters.get(key.name, key.namespace)
        scope = self._parts.scope
        is_in_scope = scope.covers(cached) if cached else scope.covers_team(key.namespace)
        upgrades = runs.in_order(self._caches.upgrades.lookup(UPGRADES_BY_CLUSTER, key))
        again = await self._reconcile_upgrades(key, upgrades) if upgrades and is_in_scope else None
        if again is None:
            self._observer.forget(key)
            self._active_nodes.pop(key, None)
            self._preflight_due_at.pop(key, None)
            self._status_saved_at.pop(key, None)
        return again

    async def _reconcile_upgrades(self, key: Key, upgrades: Sequence[ClusterUpgrade]) -> float | None:
        cluster = await self._store.get(HostwardCluster, key.name, key.namespace)
        lock = await read_lock(self._store, cluster) if cluster else None
        upgrade_lock = runs.upgrade_lock_of(cluster, lock)
        entries = [entry for cached in upgrades if (entry := await self._read(cached, lock, upgrade_lock))]
        if not self._pause_of(cluster) and await migrate(self._parts.leader, entries, cluster, lock):
            return 0

        running, again = runs.running_upgrade(entries, upgrade_lock), None
        for entry in entries:
            upgrade = entry.upgrade
            if is_paused(upgrade):
                continue
            if entry.has_ended(upgrade_lock) or _may_go_at_once(entry, cluster):
                await self._clean_up(entry, lock)
            elif entry is not running and upgrade.is_stopping:
                await self._end(entry, Verdict(Phase.FAILED, Reason.ABORTED, "It was aborted."))
            elif blocker := self._outside_blocker(entry, cluster):
                again = again or _POLL_WHILE_WAITING
                await self._save_status(entry, blocker)
            elif cluster and lock and entry is running:
                again = await self._run(entry, cluster, lock)
            elif upgrade_lock and entry.run.started_at:
                message = f"Upgrade {upgrade_lock.name} took its place."
                await self._end(entry, Verdict(Phase.FAILED, Reason.SUPERSEDED, message))
            elif running:
                again = again or _POLL_WHILE_WAITING
                message = f"It waits for upgrade {running.upgrade.name}."
                await self._save_status(
                    entry, Verdict(Phase.PENDING, Reason.QUEUED, message), queued_behind=running.upgrade.name
                )
            elif cluster and lock and await self._take_lock(entry, cluster, lock):
                return 0
            else:
                again = _POLL_WHILE_WAITING
        return again

    async def _read(
        self, cached: ClusterUpgrade, lock: ClusterLock | None, upgrade_lock: UpgradeLock | None
    ) -> UpgradeWithRun | None:
        """Read an upgrade live, and give it its id and finalizer.

        The caches will do for one that has ended and has no slot or child to lose. They may not show a retry yet.
        """
        entry = UpgradeWithRun(cached, self._caches.of(UpgradeRun).get(run_name_of(cached), cached.namespace))
        has_nodes = bool(lock and lock.slot_of(cached)) or bool(self._observer.owned_by(cached))
        if entry.record and entry.has_ended(upgrade_lock) and not (cached.deleting or has_nodes):
            return entry
        upgrade, record = await asyncio.gather(
            self._store.get(ClusterUpgrade, cached.name, cached.namespace),
            self._store.get(UpgradeRun, run_name_of(cached), cached.namespace),
        )
        if upgrade is None:
            return None
        if not (upgrade.deleting or is_paused(upgrade)):
            upgrade = await with_id(self._store, upgrade, UPGRADE_FINALIZER)
        if run_name_of(upgrade) != run_name_of(cached):
            return await runs.read_run(self._store, upgrade)
        return UpgradeWithRun(upgrade, record)

    def _pause_of(self, cluster: HostwardCluster | None) -> str:
        return pause_of(cluster, self._parts.owners.cluster(cluster.owner_name, cluster.namespace)) if cluster else ""

    def _outside_blocker(self, entry: UpgradeWithRun, cluster: HostwardCluster | None) -> Verdict | None:
        upgrade, name = entry.upgrade, entry.upgrade.spec.cluster
        phase = Phase.RUNNING if entry.run.started_at else Phase.PENDING
        if cluster is None:
            return Verdict(phase, Reason.CLUSTER_MISSING, f"There is no cluster {name}.")
        if why := self._pause_of(cluster):
            return Verdict(phase, Reason.CLUSTER_PAUSED, f"Nothing is done while cluster {name} is paused. {why}")
        if entry.is_record_missing:
            message = (
                f"It has run before, and its UpgradeRun {run_name_of(upgrade)} is missing, so nothing is done. Restore "
                f"that and its NodeOperations.\nOr: {upgrade.command('delete')}"
            )
            return Verdict(Phase.HALTED, Reason.RECORD_MISSING, message)
        return None

    async def _take_lock(self, entry: UpgradeWithRun, cluster: HostwardCluster, lock: ClusterLock) -> bool:
        """Begin an upgrade if its checks pass. A paused or stopped one takes no lock, and so delays no other."""
        upgrade = entry.upgrade
        if upgrade.spec.paused:
            message = f"To begin: {upgrade.command('resume')}"
            await self._save_status(entry, Verdict(Phase.PENDING, Reason.PAUSED, message))
            return False
        due_at = self._preflight_due_at.setdefault(cluster.key, {})
        version = (upgrade.metadata.uid, upgrade.metadata.generation)
        began = time.monotonic()
        if began < due_at.get(version, 0) and upgrade.status.findings and upgrade.is_observed:
            return False
        try:
            findings, fields = await self._run_preflight(upgrade, cluster, lock)
        except KubeError as error:
            await self._save_status(entry, Verdict(Phase.PENDING, Reason.CLUSTER_NOT_READY, describe(error)))
            return False
        if stops := [finding for finding in findings if finding.stops]:
            backoff = _PREFLIGHT_BACKOFF_FACTOR * (time.monotonic() - began)
            due_at[version] = began + min(_LONGEST_PREFLIGHT_BACKOFF, backoff)
            verdict = Verdict(Phase.PENDING, stops[0].reason, "\n".join(finding.message for finding in stops))
            await self._save_status(entry, verdict, findings=tuple(findings), **fields)
            return False
        taken = lock.with_upgrade(UpgradeLock(name=upgrade.name, run=run_id_of(upgrade)))
        await writer.save_lock(self._store, lock, taken)
        for finding in findings:
            self._events.warning(upgrade, finding.reason, finding.message)
        return True

    async def _run_preflight(
        self, upgrade: ClusterUpgrade, cluster: HostwardCluster, lock: ClusterLock
    ) -> tuple[Sequence[Finding], dict[str, Any]]:
        """Give the findings of the checks, and the fields for the upgrade's status."""
        version = upgrade.spec.target_version if upgrade.spec.type is UpgradeType.KUBERNETES else None
        why_unregistered = await self._parts.registrar.ensure_release(version) if version else ""
        observed = await self._observer.observe(upgrade, cluster, lock)
        workload = self._parts.workloads.get(cluster.key)
        if observed.unreachable_message or workload is None:
            raise KubeError(observed.unreachable_message)
        patched = await patched_components(self._store, upgrade, cluster)
        survey = await take_survey(workload.client, await script_findings(self._store, upgrade), patched)
        findings = all_findings(upgrade, observed.members, observed.api_version, observed.releases, survey, now())
        for place, finding in enumerate(findings):
            if finding.reason == Reason.RELEASE_MISSING:
                findings[place] = replace(finding, message=f"{finding.message}\n{why_unregistered}".strip())
        return findings, status_fields(observed, now())

    async def _run(self, entry: UpgradeWithRun, cluster: HostwardCluster, lock: ClusterLock) -> float:
        if entry.run.outcome or not entry.run.started_at:  # it begins, or a retry has reopened it
            run = UpgradeRunSpec(upgrade=entry.upgrade.name, started_at=entry.run.started_at or now())
            entry = await save_run(self._store, entry, run)
        upgrade = entry.upgrade
        observed = await self._observer.observe(upgrade, cluster, lock)
        self._active_nodes[cluster.key] = {member.name for member in observed.members if member.is_active}
        decision = next_step(observed, now())
        await writer.send(self._store, writes_of(observed, decision))
        self._record_node_events(observed, decision)
        if decision.changes and not self._is_status_due(upgrade, cluster.key):
            return _POLL_WHILE_ACTIVE  # the writes bring the next pass, which has more to say

        self._status_saved_at[cluster.key] = time.monotonic()
        fields, verdict = status_fields(observed, now()), decision.verdict
        if not observed.reachable_since and upgrade.status.total:  # with no Nodes to look at, the counts would be wrong
            fields = {name: fields[name] for name in ("nodes", "active", "failed")}
        if verdict.phase is Phase.SUCCEEDED and upgrade.spec.type is UpgradeType.KUBERNETES:
            await self._delete_proxy_revisions(cluster)
        if verdict.phase in (Phase.SUCCEEDED, Phase.FAILED):
            await self._end(entry, verdict, **fields)
            return _POLL_WHILE_ACTIVE
        await self._save_status(entry, verdict, **fields)
        is_busy = any(member.is_active and not member.failed for member in observed.members)
        return _POLL_WHILE_ACTIVE if is_busy else _POLL_WHILE_WAITING

    def _record_node_events(self, observed: Observed, decision: Decision) -> None:
        upgrade = observed.upgrade
        for member in observed.members:
            if (change := decision.changes.get(member.name)) is None:
                continue
            if change.failed and not member.progress.failed:
                self._events.warning(upgrade, NodeEvent.FAILED, f"{member.name}: {change.message}")
            elif change.state is OperationState.CHECKING:
                self._events.normal(upgrade, NodeEvent.STARTED, f"The upgrade of {member.name} has begun.")
            elif change.state is OperationState.SUCCEEDED:
                self._events.normal(upgrade, NodeEvent.SUCCEEDED, f"{member.name} is upgraded, and back in service.")

    async def _delete_proxy_revisions(self, cluster: HostwardCluster) -> None:
        """A failure here does not delay the end of the upgrade, since its nodes are done."""
        workload = self._parts.workloads.get(cluster.key)
        try:
            if workload:
                await delete_proxy_revisions(workload.client)
        except KubeError as error:
            log.info("The history of kube-proxy in cluster %s was left as it is: %s", cluster.key, describe(error))

    def _is_status_due(self, upgrade: ClusterUpgrade, cluster: Key) -> bool:
        """In a large cluster every pass changes something. Only a pass that changes nothing may lift a halt."""
        stays_halted = upgrade.status.phase is Phase.HALTED and upgrade.is_observed
        return not stays_halted and time.monotonic() - self._status_saved_at.get(cluster, 0) > _STATUS_INTERVAL

    async def _end(self, entry: UpgradeWithRun, verdict: Verdict, **fields: Any) -> None:
        """Save the counts first, because they are never worked out again once the run has an outcome."""
        if fields:
            entry = UpgradeWithRun(await save_status(self._store, entry.upgrade, [], **fields), entry.record)
        run = replace(
            entry.run,
            ended_at=now(),
            attempt=attempt_of(entry.upgrade),
            outcome=verdict.phase,
            reason=verdict.reason,
            message=verdict.message,
        )
        await self._save_status(await save_run(self._store, entry, run), verdict)

    async def _clean_up(self, entry: UpgradeWithRun, lock: ClusterLock | None) -> None:
        """Return the nodes of an upgrade that has ended or may go, and keep its status true."""
        upgrade, run = entry.upgrade, entry.run
        unwanted = [each for each in self._observer.owned_by(upgrade) if not each.deleting]
        await for_each_concurrently(self._store.delete, unwanted)
        if lock:
            await free_slots(self._store, lock, upgrade)
        if upgrade.deleting:
            await self._delete_records(entry)
            await remove_finalizer(self._store, upgrade, UPGRADE_FINALIZER)
        elif run.outcome:
            await self._save_status(entry, Verdict(run.outcome, run.reason, run.message))

    async def _delete_records(self, entry: UpgradeWithRun) -> None:
        """Delete the UpgradeRun first. An upgrade that had it and no operations would start its nodes again."""
        if entry.record:
            await self._store.delete(entry.record)
        await for_each_concurrently(self._store.delete, await runs.read_operations(self._store, entry.upgrade))

    async def _save_status(self, entry: UpgradeWithRun, verdict: Verdict, **fields: Any) -> None:
        upgrade = entry.upgrade
        ready = condition("Ready", verdict.phase is Phase.SUCCEEDED, verdict.reason, shortened(verdict.message, 16_000))
        fields = {
            "started_at": entry.run.started_at,
            "ended_at": entry.run.ended_at,
            "findings": (),
            "queued_behind": "",
        } | fields
        await save_status(self._store, upgrade, [ready], phase=verdict.phase, attempt=attempt_of(upgrade), **fields)

        before = find_condition(upgrade.status.conditions, "Ready")
        has_new_reason = before is not None and verdict.reason not in (before.reason, Reason.PROGRESSING)
        if verdict.phase != upgrade.status.phase or has_new_reason:
            log.info("Upgrade %s is %s: %s", upgrade.key, verdict.phase, verdict.reason)
            record = self._events.warning if verdict.phase in (Phase.HALTED, Phase.FAILED) else self._events.normal
            record(upgrade, verdict.reason, verdict.message)


def _may_go_at_once(entry: UpgradeWithRun, cluster: HostwardCluster | None) -> bool:
    """Whether a deleted upgrade goes without waiting for its nodes."""
    is_forced = FORCE_DELETE in entry.upgrade.metadata.annotations
    return entry.upgrade.deleting and (cluster is None or is_forced or entry.is_record_missing)
