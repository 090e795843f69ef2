"""Carries out the decisions about each ClusterCheck.

A check has its finalizer from before its first pod is made until its last is deleted. So whenever the hub stops, the
next one knows that there is something to remove.
"""

import contextlib
from datetime import UTC, datetime, timedelta

from hostward.api.checks import CHECK_FINALIZER, CheckPhase, CheckReason, ClusterCheck
from hostward.api.cluster_reasons import ClusterEvent, ClusterReason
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
from hostward.hub.features.checks.observer import NODES_PER_PASS, Observer
from hostward.hub.features.checks.tasks import TASKS_BY_CHECK, run_id
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.ownership import Owners
from hostward.hub.runtime.status import Cause, condition, save_status
from hostward.hub.workloads.nodes import Workload, Workloads
from hostward.kube.errors import AlreadyExists, Conflict, KubeError
from hostward.kube.finalizers import add_finalizer, remove_finalizer

RUNS_IN_A_CLUSTER = 20
"""How many of the hub's own checks run at a time in one cluster. Repeats of failed ones get half of these places."""
CLEAN_UP_LIMIT = timedelta(minutes=10)
"""How long a deleted check waits for a cluster that is out of reach."""
_RECHECK_WHILE_BLOCKED = 2.0
_POLLS_A_SECOND = 40
"""Of all checks together. Pods are polled, since a watch of them would cost every cluster a connection."""


class CheckReconciler:
    """Runs each check's tests, and removes what the check made in its cluster."""

    def __init__(self, context: Context, workloads: Workloads, owners: Owners) -> None:
        self._store = context.client
        self._events = context.events
        self._caches = context.caches
        self._workloads = workloads
        self._owners = owners
        self._running: dict[Key, tuple[Key, Observer]] = {}
        """By check: its cluster, and the observer of its run."""

    def forget(self, key: Key) -> None:
        self._running.pop(key, None)

    def cluster_of(self, check: ClusterCheck) -> HostwardCluster | None:
        return self._caches.clusters.get(check.spec.cluster, check.namespace)

    async def reconcile(self, check: ClusterCheck) -> float | None:
        try:
            again = await self._step(check)
        except BaseException as error:
            if not isinstance(error, Conflict):  # any other interrupts the run, whose time limits begin anew
                self.forget(check.key)
            raise
        if again is None:
            self.forget(check.key)
        return again

    async def _step(self, cached: ClusterCheck) -> float | None:
        key = cached.key
        cluster = self.cluster_of(cached)
        if self._is_queued(cached):
            return _RECHECK_WHILE_BLOCKED
        # The cache may not show yet that the check has ended, and pods that were made then would stay.
        check = await self._store.get(ClusterCheck, key.name, key.namespace)
        if check is None or is_paused(check):
            return None
        if _is_due(check):
            check, again = await self._run(check, cluster)
            if again is not None:
                return again
        self._running.pop(key, None)
        return await self._clean_up(check, cluster)

    def _is_queued(self, check: ClusterCheck) -> bool:
        """Tell whether the cluster has too many runs for this check to begin.

        A person's check has no owner, and never waits.
        """
        if check.key in self._running or not (check.metadata.owner_references and _is_due(check)):
            return False
        busy = sum(cluster == (check.namespace, check.spec.cluster) for cluster, _ in self._running.values())
        return busy >= (RUNS_IN_A_CLUSTER // 2 if check.has_ended else RUNS_IN_A_CLUSTER)

    def _connection(self, check: ClusterCheck, cluster: HostwardCluster | None) -> Workload | Cause:
        name = check.spec.cluster
        if cluster is None:
            return Cause(CheckReason.CLUSTER_MISSING, f"There is no cluster {name}.")
        if cause := pause_of(cluster, self._owners.cluster(cluster.owner_name, cluster.namespace)):
            return Cause(CheckReason.CLUSTER_PAUSED, f"Nothing is done while cluster {name} is paused. {cause}")
        reachability = self._workloads.reachability(cluster)
        target = self._workloads.get(cluster.key)
        if reachability and not reachability.ok:
            return Cause(CheckReason.CLUSTER_NOT_READY, f"Cluster {name} cannot be reached: {reachability.message}")
        if reachability and target and target.nodes.synced:
            return target
        return Cause(CheckReason.RUNNING, f"The Nodes of cluster {name} are being listed.")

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
            observed = await observer.observe(check, cluster, target, _now())
            decision = next_step(observed, _now())
            if decision.wants_clues:
                await observer.read_clues(check, target, _now())
        except KubeError as error:
            cause = Cause(CheckReason.CLUSTER_NOT_READY, f"Cluster {cluster.name} does not answer: {describe(error)}")
            return await self._wait(check, cause)
        if decision.ended:
            return await self._end(check, decision), None
        if decision.makes_anything:
            check = await add_finalizer(self._store, check, CHECK_FINALIZER)
            await self._create_objects(observed, decision, target, observer)
        message = summary.progress(decision.results, observed.clues.starting if observed.clues else "")
        check = await self._report(check, CheckPhase.RUNNING, Cause(CheckReason.RUNNING, message))
        return check, max(0.1, len(self._running) / _POLLS_A_SECOND, len(observed.nodes) / 200)

    async def _create_objects(
        self, observed: Observed, decision: Decision, target: Workload, observer: Observer
    ) -> None:
        async def make_task(task: HostTask) -> None:
            with contextlib.suppress(AlreadyExists):
                await self._store.create(task)

        async def make_pod(place: Place) -> None:
            node, is_backend = observed.nodes[place.node].node, place in observed.plan.backends
            if node:
                manifest = objects.pod_manifest(
                    observed.check, place, node, decision.pods[place], is_backend=is_backend
                )
                refusals.append(await workload.create(target.client, Pod.KIND, manifest))

        if observed.enforces_policies and (observed.pods or decision.pods) and not observer.has_made_policy:
            manifest = objects.policy_manifest(observed.check)
            observer.policy_refusal = await workload.create(target.client, objects.NetworkPolicy.KIND, manifest)
            observer.has_made_policy = observer.policy_refusal is None
        refusals: list[Refusal | None] = []
        await for_each_concurrently(make_task, decision.tasks[: 10 * NODES_PER_PASS])
        await for_each_concurrently(make_pod, sorted(decision.pods)[: 10 * NODES_PER_PASS])
        if refusals:
            observer.pod_refusal = next(filter(None, refusals), None)
        if decision.makes_service and not (observer.pod_refusal and observer.pod_refusal.lasting):
            manifest = objects.service_manifest(observed.check)
            observer.service_refusal = await workload.create(target.client, Service.KIND, manifest)

    async def _wait(self, check: ClusterCheck, cause: Cause) -> tuple[ClusterCheck, float]:
        self._running.pop(check.key, None)
        return await self._report(
            check, CheckPhase.PENDING, cause
        ), 0.5 if cause.reason == CheckReason.RUNNING else _RECHECK_WHILE_BLOCKED

    async def _report(self, check: ClusterCheck, phase: CheckPhase, cause: Cause) -> ClusterCheck:
        """Save a run's progress. A check that is being repeated keeps its last result until it has the next."""
        if check.has_ended:
            return check
        return await save_status(
            self._store, check, [condition("Ready", False, cause.reason, cause.message)], phase=phase
        )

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

    async def _clean_up(self, check: ClusterCheck, cluster: HostwardCluster | None) -> float | None:
        """Remove all that was made for a check that has ended or was deleted, and say when it is next due."""
        await for_each_concurrently(self._store.delete, list(self._caches.tasks.lookup(TASKS_BY_CHECK, check.key)))
        if CHECK_FINALIZER in check.metadata.finalizers:
            if not await self._clean_cluster(check, cluster):
                return _RECHECK_WHILE_BLOCKED
            await remove_finalizer(self._store, check, CHECK_FINALIZER)
        expires_at = summary.expires_at(check)
        if expires_at and expires_at <= _now():
            await self._store.delete(check)
            return None
        next_time = summary.next_run_at(check) or expires_at
        return max((next_time - _now()).total_seconds(), 0) if next_time and not check.deleting else None

    async def _clean_cluster(self, check: ClusterCheck, cluster: HostwardCluster | None) -> bool:
        """Delete the check's objects in its cluster. Give whether the check's finalizer may go."""
        if cluster is None or cluster.is_ending:
            return True
        target = self._connection(check, cluster)
        if isinstance(target, Cause):
            problem = target.message
        else:
            try:
                await workload.remove_objects(target.client, check, _now(), with_policy=cluster.has_default_network)
            except KubeError as error:
                problem = describe(error)
            else:
                return True
        reachability = self._workloads.reachability(cluster)
        deleted_at = check.metadata.deletion_timestamp
        has_no_kubeconfig = reachability is not None and reachability.reason == ClusterReason.KUBECONFIG_MISSING
        if not (deleted_at and (has_no_kubeconfig or _now() - deleted_at > CLEAN_UP_LIMIT)):
            return False
        message = f"The pods of check {check.name} stay until a later check removes them. {problem}"
        self._events.warning(cluster, ClusterEvent.CHECK_PODS_LEFT, message)
        return True


def _now() -> datetime:
    return datetime.now(UTC)


def _is_due(check: ClusterCheck) -> bool:
    """Tell whether the check has a run to begin or to go on with."""
    next_run_at = summary.next_run_at(check)
    return not check.deleting and (not check.has_ended or (next_run_at is not None and next_run_at <= _now()))
