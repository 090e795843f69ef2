"""Takes each cluster's upgrades from their checks to their end. The key is the cluster's, so they never race."""

import logging
import time
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from hostward.api.checks import ClusterCheck
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key, find_condition
from hostward.api.names import FORCE_DELETE, UPGRADE_FINALIZER, attempt_of, is_paused, pause_of
from hostward.api.tasks import HostTask
from hostward.api.upgrade_marks import LOCK, PROGRESS, RUN, Lock, Run, lock_of, mark_of, run_of
from hostward.api.upgrades import ClusterUpgrade, Finding, UpgradeType
from hostward.api.upgrades import UpgradePhase as Phase
from hostward.base.clock import now
from hostward.base.errors import describe
from hostward.base.text import shortened
from hostward.hub.features.upgrades import queue
from hostward.hub.features.upgrades.checks import all_findings
from hostward.hub.features.upgrades.decide import Verdict
from hostward.hub.features.upgrades.fleet import upgrade_above
from hostward.hub.features.upgrades.observing import Observer
from hostward.hub.features.upgrades.proxy_revisions import delete_proxy_revisions
from hostward.hub.features.upgrades.reports import status_fields
from hostward.hub.features.upgrades.rollout import Rollout
from hostward.hub.features.upgrades.survey import patched_components, script_findings, take_survey
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.ids import with_id
from hostward.hub.runtime.ownership import Owners
from hostward.hub.runtime.registrar import Registrar
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.status import condition, save_status
from hostward.hub.workloads.nodes import Workloads
from hostward.kube.controller import Controller
from hostward.kube.errors import KubeError
from hostward.kube.finalizers import remove_finalizer

log = logging.getLogger(__name__)

_IN_A_TURN = 1.0
_OTHERWISE = 5.0
_REPORT_EVERY = 3.0
_REST_FOR_WORK = 20
"""Checks list every pod, so the next ones wait this many times as long as the last took."""
_LONGEST_REST = 120.0


class Upgrades:
    def __init__(
        self, context: Context, workloads: Workloads, owners: Owners, scope: Scope, registrar: Registrar
    ) -> None:
        self._registrar = registrar
        self._store, self._events, self._caches = context.client, context.events, context.caches
        self._workloads, self._owners, self._scope = workloads, owners, scope
        self._observer, self._rollout = Observer(context, workloads), Rollout(context)
        self._in_turn: dict[Key, set[str]] = {}
        self._reported: dict[Key, float] = {}
        self._checks_due: dict[Key, dict[tuple[str, int], float]] = {}
        caches = context.caches
        caches.upgrades.add_index("cluster", lambda upgrade: [str(_cluster_of(upgrade))])
        self.controller = Controller("upgrades", self._reconcile, workers=8, timeout=300)
        self.controller.watch(caches.upgrades, lambda upgrade: [_cluster_of(upgrade)], aspect=_what_is_asked)
        self.controller.watch(caches.machines, _cluster_above, aspect=lambda m: m.metadata.annotations.get(PROGRESS))
        self.controller.watch(caches.maintenances, lambda each: [Key(each.namespace, each.spec.cluster)])
        self.controller.watch(caches.checks, _cluster_of_check, aspect=lambda check: check.status.phase)
        self.controller.watch(caches.tasks, self._cluster_of_task)
        workloads.subscribe(lambda key, node: self._wake(key, node.name))

    def _wake(self, cluster: Key, node: str) -> None:
        """All other nodes, and all hosts, are looked at every few seconds: thousands of them change all the time."""
        if node in self._in_turn.get(cluster, ()):
            self.controller.enqueue(cluster)

    def _cluster_of_task(self, task: HostTask) -> list[Key]:
        upgrade = self._caches.upgrades.get(task.spec.upgrade, task.namespace) if task.spec.upgrade else None
        return [_cluster_of(upgrade)] if upgrade else []

    async def _reconcile(self, key: Key) -> float | None:
        known, upgrades = self._caches.clusters.get(key.name, key.namespace), []
        if self._scope.covers(known) if known else self._scope.covers_team(key.namespace):
            upgrades = queue.in_order(self._caches.upgrades.by_index("cluster", str(key)))
        cluster = await self._store.get(HostwardCluster, key.name, key.namespace) if upgrades else None
        lock = lock_of(cluster) if cluster else None
        upgrades = [each for known_one in upgrades if (each := await self._current(known_one, lock))]
        running, again = queue.holder(upgrades, lock), None
        for upgrade in upgrades:
            if is_paused(upgrade):
                continue
            if queue.has_ended(upgrade, lock) or (upgrade.deleting and _may_go(upgrade, cluster)):
                await self._rest(upgrade)
            elif upgrade is not running and upgrade.is_stopping:
                await self._end(upgrade, Verdict(Phase.FAILED, "Aborted", "It was aborted."))
            elif wait := self._outside_obstacle(upgrade, cluster):
                again = again or _OTHERWISE
                await self._save(upgrade, wait)
            elif cluster and upgrade is running:
                again = await self._run(upgrade, cluster)
            elif lock and run_of(upgrade).started_at:
                await self._end(upgrade, Verdict(Phase.FAILED, "Superseded", f"Upgrade {lock.upgrade} took its place."))
            elif running:
                again = again or _OTHERWISE
                await self._save(upgrade, Verdict(Phase.PENDING, "Queued", f"It waits for upgrade {running.name}."))
            elif cluster and await self._begin(upgrade, cluster):
                return 0
            else:
                again = _OTHERWISE
        if again is None:
            self._observer.forget(key)
            self._in_turn.pop(key, None)
            self._checks_due.pop(key, None)
            self._reported.pop(key, None)
        return again

    async def _current(self, known: ClusterUpgrade, lock: Lock | None) -> ClusterUpgrade | None:
        """Read live if anything may be done for it, and with its id and finalizer."""
        if queue.has_ended(known, lock) and not known.deleting:
            return known
        upgrade = await self._store.get(ClusterUpgrade, known.name, known.namespace)
        if upgrade is None or upgrade.deleting or is_paused(upgrade):
            return upgrade
        return await with_id(self._store, upgrade, UPGRADE_FINALIZER)

    def _outside_obstacle(self, upgrade: ClusterUpgrade, cluster: HostwardCluster | None) -> Verdict | None:
        phase, name = Phase.RUNNING if run_of(upgrade).started_at else Phase.PENDING, upgrade.spec.cluster
        if cluster is None:
            return Verdict(phase, "ClusterMissing", f"There is no cluster {name}.")
        why = pause_of(cluster, self._owners.cluster(cluster.owner_name, cluster.namespace))
        return (
            Verdict(phase, "ClusterPaused", f"Nothing is done while cluster {name} is paused. {why}") if why else None
        )

    async def _begin(self, upgrade: ClusterUpgrade, cluster: HostwardCluster) -> bool:
        """One that is paused, or that its checks stop, takes no lock, and so holds up no other."""
        if upgrade.spec.paused:
            await self._save(upgrade, Verdict(Phase.PENDING, "Paused", f"To begin: {upgrade.command('resume')}"))
            return False
        due, asked = self._checks_due.setdefault(cluster.key, {}), (upgrade.metadata.uid, upgrade.metadata.generation)
        began = time.monotonic()
        if began < due.get(asked, 0) and upgrade.status.findings and upgrade.is_observed:
            return False
        try:
            findings, fields = await self._check(upgrade, cluster)
        except KubeError as error:
            await self._save(upgrade, Verdict(Phase.PENDING, "ClusterNotReady", describe(error)))
            return False
        if stops := [finding for finding in findings if finding.stops]:
            due[asked] = began + min(_LONGEST_REST, _REST_FOR_WORK * (time.monotonic() - began))
            verdict = Verdict(Phase.PENDING, stops[0].reason, "\n".join(finding.message for finding in stops))
            await self._save(upgrade, verdict, findings=tuple(findings), **fields)
            return False
        lock = Lock(format=1, upgrade=upgrade.name, id=mark_of(upgrade))
        await self._store.patch(cluster, {"metadata": {"annotations": {LOCK: lock.encode()}}})
        for finding in findings:
            self._events.warning(upgrade, finding.reason, finding.message)
        return True

    async def _check(
        self, upgrade: ClusterUpgrade, cluster: HostwardCluster
    ) -> tuple[Sequence[Finding], dict[str, Any]]:
        version = upgrade.spec.target_version if upgrade.spec.type is UpgradeType.KUBERNETES else None
        unregistered = await self._registrar.ensure_release(version) if version else ""
        seen, workload = await self._observer.observe(upgrade, cluster), self._workloads.get(cluster.key)
        if seen.trouble or workload is None:
            raise KubeError(seen.trouble)
        patched = await patched_components(self._store, upgrade, cluster)
        survey = await take_survey(workload.client, await script_findings(self._store, upgrade), patched)
        findings = [
            replace(each, message=f"{each.message}\n{unregistered}".strip())
            if each.reason == "ReleaseMissing"
            else each
            for each in all_findings(upgrade, seen.members, seen.api, seen.releases, survey, now())
        ]
        return findings, status_fields(seen, now())

    async def _run(self, upgrade: ClusterUpgrade, cluster: HostwardCluster) -> float:
        if (run := run_of(upgrade)).phase or not run.started_at:
            upgrade = await self._mark(upgrade, Run(format=1, started_at=run.started_at or now()))
        seen = await self._observer.observe(upgrade, cluster)
        self._in_turn[cluster.key] = {member.name for member in seen.members if member.in_turn}
        decision = await self._rollout.step(seen, cluster, now())
        if decision.changes and not self._is_status_due(upgrade, cluster.key):
            return _IN_A_TURN  # their events bring the next pass, which has more to say
        self._reported[cluster.key] = time.monotonic()
        fields = status_fields(seen, now())
        if not seen.seen_since and upgrade.status.total:  # with no Nodes to look at, the counts would be wrong
            fields = {name: fields[name] for name in ("nodes", "active", "failed")}
        if decision.verdict.phase is Phase.SUCCEEDED and upgrade.spec.type is UpgradeType.KUBERNETES:
            await self._delete_proxy_revisions(cluster)
        if decision.verdict.phase in (Phase.SUCCEEDED, Phase.FAILED):
            await self._end(upgrade, decision.verdict, **fields)
            return _IN_A_TURN
        await self._save(upgrade, decision.verdict, **fields)
        return _IN_A_TURN if any(m.in_turn and not m.failed for m in seen.members) else _OTHERWISE

    async def _delete_proxy_revisions(self, cluster: HostwardCluster) -> None:
        """A failure does not hold the upgrade back, since its nodes are done."""
        workload = self._workloads.get(cluster.key)
        try:
            if workload:
                await delete_proxy_revisions(workload.client)
        except KubeError as error:
            log.info("The history of kube-proxy in cluster %s was left as it is: %s", cluster.key, describe(error))

    def _is_status_due(self, upgrade: ClusterUpgrade, cluster: Key) -> bool:
        """In a large cluster every pass changes something. A halt is lifted only by a pass that does not."""
        stays_halted = upgrade.status.phase is Phase.HALTED and upgrade.is_observed
        return not stays_halted and time.monotonic() - self._reported.get(cluster, 0) > _REPORT_EVERY

    async def _end(self, upgrade: ClusterUpgrade, verdict: Verdict, **fields: Any) -> None:
        """The counts first: once it is marked as ended, they are never worked out again."""
        if fields:
            upgrade = await save_status(self._store, upgrade, [], **fields)
        ending = {"phase": verdict.phase, "reason": verdict.reason, "message": verdict.message}
        run = replace(run_of(upgrade), ended_at=now(), attempt=attempt_of(upgrade), **ending)
        await self._save(await self._mark(upgrade, run), verdict)

    async def _rest(self, upgrade: ClusterUpgrade) -> None:
        run = run_of(upgrade)
        await self._rollout.delete_owned(upgrade, but=set())
        if upgrade.deleting:
            await remove_finalizer(self._store, upgrade, UPGRADE_FINALIZER)
        elif run.phase:
            await self._save(upgrade, Verdict(run.phase, run.reason, run.message))

    async def _mark(self, upgrade: ClusterUpgrade, run: Run) -> ClusterUpgrade:
        return await self._store.patch(upgrade, {"metadata": {"annotations": {RUN: run.encode()}}})

    async def _save(self, upgrade: ClusterUpgrade, verdict: Verdict, **fields: Any) -> None:
        run, before = run_of(upgrade), find_condition(upgrade.status.conditions, "Ready")
        ready = condition("Ready", verdict.phase is Phase.SUCCEEDED, verdict.reason, shortened(verdict.message, 16_000))
        times = {"started_at": run.started_at, "ended_at": run.ended_at, "findings": ()}
        await save_status(
            self._store, upgrade, [ready], phase=verdict.phase, attempt=attempt_of(upgrade), **times | fields
        )
        if verdict.phase != upgrade.status.phase or (before and before.reason != verdict.reason != "Progressing"):
            log.info("Upgrade %s is %s: %s", upgrade.key, verdict.phase, verdict.reason)
            announce = self._events.warning if verdict.phase in (Phase.HALTED, Phase.FAILED) else self._events.normal
            announce(upgrade, verdict.reason, verdict.message)


def _may_go(upgrade: ClusterUpgrade, cluster: HostwardCluster | None) -> bool:
    return cluster is None or FORCE_DELETE in upgrade.metadata.annotations


def _cluster_of(upgrade: ClusterUpgrade) -> Key:
    return Key(upgrade.namespace, upgrade.spec.cluster)


def _cluster_of_check(check: ClusterCheck) -> list[Key]:
    return [Key(check.namespace, check.spec.cluster)] if upgrade_above(check) else []


def _cluster_above(machine: HostwardMachine) -> list[Key]:
    return [Key(machine.namespace, machine.cluster_name)] if PROGRESS in machine.metadata.annotations else []


def _what_is_asked(upgrade: ClusterUpgrade) -> object:
    metadata = upgrade.metadata
    return metadata.uid, metadata.generation, metadata.annotations, upgrade.deleting
