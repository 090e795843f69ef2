"""Carries out the decisions about each ClusterCheck.

A check has its finalizer from before its first pod is made until its last is deleted. So whenever the hub stops, the
next one knows that there is something to remove.
"""

import contextlib
from datetime import UTC, datetime, timedelta

from hostward.api.checks import CHECK_FINALIZER, CheckPhase, ClusterCheck
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Key
from hostward.api.names import is_paused, pause_of
from hostward.api.tasks import HostTask
from hostward.base.errors import describe
from hostward.base.supervise import for_each_concurrently
from hostward.hub.features.checks import objects, summary, workload
from hostward.hub.features.checks.decide import Decision, next_step
from hostward.hub.features.checks.objects import Place, Pod, Service
from hostward.hub.features.checks.observed import Observed, Refusal
from hostward.hub.features.checks.observer import AT_ONCE, Observer
from hostward.hub.features.checks.tasks import run_id
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.ownership import Owners
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.status import Cause, condition, save_status
from hostward.hub.workloads.nodes import KUBECONFIG_MISSING, Workload, Workloads
from hostward.kube.controller import Controller
from hostward.kube.errors import AlreadyExists, Conflict, KubeError
from hostward.kube.finalizers import add_finalizer, remove_finalizer

RUNS_IN_A_CLUSTER = 20
"""How many of the hub's own checks run at a time in one cluster. Repeats of failed ones get half of these places."""
CLEAN_UP_LIMIT = timedelta(minutes=10)
"""How long a deleted check waits for a cluster that is out of reach."""
_WHILE_BLOCKED = 2.0
_POLLS_A_SECOND = 40
"""Of all checks together. Pods are polled, since a watch of them would cost every cluster a connection."""


class Checks:
    def __init__(self, context: Context, workloads: Workloads, owners: Owners, scope: Scope) -> None:
        self._store, self._events = context.client, context.events
        self._caches = caches = context.caches
        self._workloads, self._owners, self._scope = workloads, owners, scope
        self._running: dict[Key, tuple[Key, Observer]] = {}
        """By check: its cluster, and the observer of its run."""
        caches.tasks.add_index("check", lambda task: map(str, _check_above(task)))
        self.controller = Controller("checks", self._reconcile, workers=32, timeout=120)
        self.controller.watch(caches.checks, aspect=_what_is_asked)
        self.controller.watch(caches.tasks, _check_above, aspect=lambda task: task.ended)

    async def _reconcile(self, key: Key) -> float | None:
        try:
            again = await self._step(key)
        except BaseException as error:
            if not isinstance(error, Conflict):  # any other interrupts the run, whose time limits begin anew
                self._running.pop(key, None)
            raise
        if again is None:
            self._running.pop(key, None)
        return again

    async def _step(self, key: Key) -> float | None:
        known = self._caches.checks.get(key.name, key.namespace)
        cluster = self._caches.clusters.get(known.spec.cluster, key.namespace) if known else None
        if known is None or not (self._scope.covers(cluster) if cluster else self._scope.covers_team(key.namespace)):
            return None
        if self._is_queued(known):
            return _WHILE_BLOCKED
        # The cache may not show yet that the check has ended, and pods that were made then would stay.
        check = await self._store.get(ClusterCheck, key.name, key.namespace)
        if check is None or is_paused(check):
            return None
        if _is_due(check):
            check, again = await self._run(check, cluster)
            if again is not None:
                return again
        self._running.pop(key, None)
        return await self._rest(check, cluster)

    def _is_queued(self, check: ClusterCheck) -> bool:
        """A check that a person asked for has no owner, and never waits."""
        if check.key in self._running or not (check.metadata.owner_references and _is_due(check)):
            return False
        busy = sum(cluster == (check.namespace, check.spec.cluster) for cluster, _ in self._running.values())
        return busy >= (RUNS_IN_A_CLUSTER // 2 if check.has_ended else RUNS_IN_A_CLUSTER)

    def _connection(self, check: ClusterCheck, cluster: HostwardCluster | None) -> Workload | Cause:
        name = check.spec.cluster
        if cluster is None:
            return Cause("ClusterMissing", f"There is no cluster {name}.")
        if why := pause_of(cluster, self._owners.cluster(cluster.owner_name, cluster.namespace)):
            return Cause("ClusterPaused", f"Nothing is done while cluster {name} is paused. {why}")
        reach, target = self._workloads.reachability(cluster), self._workloads.get(cluster.key)
        if reach and not reach.ok:
            return Cause("ClusterNotReady", f"Cluster {name} cannot be reached. {reach.message}")
        if reach and target and target.nodes.synced:
            return target
        return Cause("Running", f"The Nodes of cluster {name} are being listed.")

    async def _run(self, check: ClusterCheck, cluster: HostwardCluster | None) -> tuple[ClusterCheck, float | None]:
        """Take one step of a run. Also gives the seconds until the next, or None once the run has ended."""
        target = self._connection(check, cluster)
        if isinstance(target, Cause):
            return await self._wait(check, target)
        assert cluster is not None
        if check.key not in self._running or self._running[check.key][1].run != run_id(check):
            self._running[check.key] = cluster.key, Observer(self._caches, check, _now())
        observer = self._running[check.key][1]
        try:
            seen = await observer.observe(check, cluster, target, _now())
            decision = next_step(seen, _now())
            if decision.wants_clues:
                await observer.read_clues(check, target, _now())
        except KubeError as error:
            why = Cause("ClusterNotReady", f"Cluster {cluster.name} does not answer. {describe(error)}")
            return await self._wait(check, why)
        if decision.ended:
            return await self._end(check, decision), None
        if decision.makes_anything:
            check = await add_finalizer(self._store, check, CHECK_FINALIZER)
            await self._make(seen, decision, target, observer)
        message = summary.progress(decision.results, seen.clues.starting if seen.clues else "")
        check = await self._report(check, CheckPhase.RUNNING, Cause("Running", message))
        return check, max(0.1, len(self._running) / _POLLS_A_SECOND, len(seen.nodes) / 200)

    async def _make(self, seen: Observed, decision: Decision, target: Workload, observer: Observer) -> None:
        async def make_task(task: HostTask) -> None:
            with contextlib.suppress(AlreadyExists):
                await self._store.create(task)

        async def make_pod(place: Place) -> None:
            node, is_backend = seen.nodes[place.node].node, place in seen.plan.backends
            if node:
                manifest = objects.pod_manifest(seen.check, place, node, decision.pods[place], is_backend=is_backend)
                refusals.append(await workload.create(target.client, Pod.KIND, manifest))

        if seen.enforces_policies and (seen.pods or decision.pods) and not observer.has_made_policy:
            manifest = objects.policy_manifest(seen.check)
            observer.policy_refusal = await workload.create(target.client, objects.NetworkPolicy.KIND, manifest)
            observer.has_made_policy = observer.policy_refusal is None
        refusals: list[Refusal | None] = []
        await for_each_concurrently(make_task, decision.tasks[: 10 * AT_ONCE])
        await for_each_concurrently(make_pod, sorted(decision.pods)[: 10 * AT_ONCE])
        if refusals:
            observer.pod_refusal = next(filter(None, refusals), None)
        if decision.makes_service and not (observer.pod_refusal and observer.pod_refusal.lasting):
            manifest = objects.service_manifest(seen.check)
            observer.service_refusal = await workload.create(target.client, Service.KIND, manifest)

    async def _wait(self, check: ClusterCheck, why: Cause) -> tuple[ClusterCheck, float]:
        self._running.pop(check.key, None)
        return await self._report(check, CheckPhase.PENDING, why), 0.5 if why.reason == "Running" else _WHILE_BLOCKED

    async def _report(self, check: ClusterCheck, phase: CheckPhase, why: Cause) -> ClusterCheck:
        """A check that is being repeated keeps its last result until it has the next."""
        if check.has_ended:
            return check
        return await save_status(self._store, check, [condition("Ready", False, why.reason, why.message)], phase=phase)

    async def _end(self, check: ClusterCheck, decision: Decision) -> ClusterCheck:
        results = decision.results
        return await save_status(
            self._store,
            check,
            [summary.verdict(results)],
            phase=summary.phase_of(results),
            runs=check.status.runs + 1,
            ended_at=_now().replace(microsecond=0),
            tests=summary.tallies(results),
            results=summary.shown(results),
        )

    async def _rest(self, check: ClusterCheck, cluster: HostwardCluster | None) -> float | None:
        """Remove all that was made for a check that has ended or was deleted, and say when it is next due."""
        await for_each_concurrently(self._store.delete, list(self._caches.tasks.by_index("check", str(check.key))))
        if CHECK_FINALIZER in check.metadata.finalizers:
            if not await self._clean_cluster(check, cluster):
                return _WHILE_BLOCKED
            await remove_finalizer(self._store, check, CHECK_FINALIZER)
        expires_at = summary.expires_at(check)
        if expires_at and expires_at <= _now():
            await self._store.delete(check)
            return None
        next_time = summary.next_run_at(check) or expires_at
        return max((next_time - _now()).total_seconds(), 0) if next_time and not check.deleting else None

    async def _clean_cluster(self, check: ClusterCheck, cluster: HostwardCluster | None) -> bool:
        """Whether there is no more to wait for."""
        if cluster is None or cluster.is_ending:
            return True
        target = self._connection(check, cluster)
        if isinstance(target, Cause):
            trouble = target.message
        else:
            try:
                await workload.remove_objects(target.client, check, _now(), with_policy=cluster.has_default_network)
            except KubeError as error:
                trouble = describe(error)
            else:
                return True
        reach, deleted_at = self._workloads.reachability(cluster), check.metadata.deletion_timestamp
        is_hopeless = reach is not None and reach.reason == KUBECONFIG_MISSING
        if not (deleted_at and (is_hopeless or _now() - deleted_at > CLEAN_UP_LIMIT)):
            return False
        message = f"The pods of check {check.name} stay until a later check removes them. {trouble}"
        self._events.warning(cluster, "CheckPodsLeft", message)
        return True


def _now() -> datetime:
    return datetime.now(UTC)


def _is_due(check: ClusterCheck) -> bool:
    """Whether it has a run to begin or to go on with."""
    next_run_at = summary.next_run_at(check)
    return not check.deleting and (not check.has_ended or (next_run_at is not None and next_run_at <= _now()))


def _check_above(task: HostTask) -> list[Key]:
    return [Key(task.namespace, task.spec.check)] if task.spec.check else []


def _what_is_asked(check: ClusterCheck) -> object:
    """All that others may change. A pass that writes the status or the finalizer says itself when to look again."""
    return check.metadata.uid, check.metadata.annotations, check.deleting, check.has_ended
