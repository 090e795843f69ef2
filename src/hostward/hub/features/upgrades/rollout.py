"""Carries out one decision about a running upgrade. The hub may die between any two of these writes."""

import asyncio
import contextlib
import functools
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Resource
from hostward.api.names import attempt_of
from hostward.api.upgrade_marks import LOCK, OUT_OF_SERVICE, PROGRESS, Progress, lock_of, progress_of
from hostward.api.upgrades import ClusterUpgrade, NodeState, UpgradeType
from hostward.hub.features.upgrades.decide import Decision, Seen, next_step
from hostward.hub.features.upgrades.errands import check_for, maintenance_for, maintenance_name, task_for
from hostward.hub.features.upgrades.fleet import Member, upgrade_above
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.unconfirmed import confirm, unconfirmed
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.errors import AlreadyExists


class Rollout:
    def __init__(self, context: Context) -> None:
        self._store, self._caches, self._events = context.client, context.caches, context.events

    async def step(self, seen: Seen, cluster: HostwardCluster, now: datetime) -> Decision:
        decision, lock = next_step(seen, now), lock_of(cluster)
        assert lock is not None
        slots, attempt = tuple(sorted(decision.slots)), attempt_of(seen.upgrade)
        if (marked := replace(lock, slots=slots, in_doubt=decision.in_doubt, attempt=attempt)) != lock:
            await self._store.patch(cluster, {"metadata": {"annotations": {LOCK: marked.encode()}}})
        busy = [m for m in seen.members if m.chosen and (m.name in decision.changes or m.name in seen.work)]
        await _all(*(self._tend(seen, member, decision.changes.get(member.name)) for member in busy))
        wanted = {
            maintenance_name(member.host, member.progress)
            for member in busy
            if member.host and decision.changes.get(member.name, member.progress).state in OUT_OF_SERVICE
        }
        # The node of a deleted machine stays cordoned, and keeps its slot, for as long as its task runs.
        for member in seen.members:
            work = seen.work.get(member.name)
            if work and work.maintenance and work.task and work.task.is_upgrading_node and not member.chosen:
                wanted.add(work.maintenance.name)
        for member in busy:
            progress = decision.changes.get(member.name, member.progress)
            check = check_for(seen.upgrade, member.host, member.name, progress) if member.host else None
            if check:
                wanted.add(check.name)
        await self.delete_owned(seen.upgrade, but=wanted)
        return decision

    async def delete_owned(self, upgrade: ClusterUpgrade, but: set[str]) -> None:
        """Delete the upgrade's maintenances and checks, but for those of these names."""
        every: list[Resource] = [*self._caches.maintenances.all(), *self._caches.checks.all()]
        ours = [each for each in every if each.namespace == upgrade.namespace and each.name not in but]
        ours = [each for each in ours if upgrade_above(each) == upgrade.name]
        await _all(*(self._store.delete(each) for each in ours if not each.deleting))

    async def _tend(self, seen: Seen, member: Member, change: Progress | None) -> None:
        upgrade, machine, host, progress = seen.upgrade, member.machine, member.host, change or member.progress
        if machine and change:
            await self._store.patch(machine, _patch_for(upgrade, machine, change))
            self._announce(upgrade, member, change)
        if not (machine and host):
            return
        is_current = functools.partial(self._is_current, machine, progress)
        if progress.state in OUT_OF_SERVICE:
            name = maintenance_name(host, progress)
            found = self._caches.maintenances.get(name, upgrade.namespace)
            alone = found.spec.keep_pods if found else len(seen.members) == 1 and upgrade.spec.allow_downtime
            wanted = maintenance_for(upgrade, name, found.spec.node if found else member.name, alone=alone)
            if found is None and (change or await is_current()):
                found = await self._store.create(unconfirmed(wanted))
            elif found and progress.state is NodeState.DRAINING and found.spec != wanted.spec:
                found = await self._store.patch(found, {"spec": merge_patch(to_json(found.spec), to_json(wanted.spec))})
            if found:
                await confirm(self._store, found, is_current)
        task = task_for(upgrade, host, progress)
        if task and not self._caches.tasks.get(task.name, task.namespace) and (change or await is_current()):
            await self._store.create(task)
        check = check_for(upgrade, host, member.name, progress)
        if check and not self._caches.checks.get(check.name, check.namespace) and (change or await is_current()):
            with contextlib.suppress(AlreadyExists):
                await self._store.create(check)

    async def _is_current(self, machine: HostwardMachine, progress: Progress) -> bool:
        live = await self._store.get(HostwardMachine, machine.name, machine.namespace)
        return live is not None and progress_of(live, progress.id) == progress

    def _announce(self, upgrade: ClusterUpgrade, member: Member, change: Progress) -> None:
        if change.failed and not member.progress.failed:
            self._events.warning(upgrade, "NodeFailed", f"{member.name}: {change.message}")
        elif change.state is NodeState.CHECKING:
            self._events.normal(upgrade, "NodeStarted", f"It is the turn of {member.name}.")
        elif change.state is NodeState.SUCCEEDED:
            self._events.normal(upgrade, "NodeSucceeded", f"{member.name} is upgraded, and back in service.")


def _patch_for(upgrade: ClusterUpgrade, machine: HostwardMachine, progress: Progress) -> dict[str, Any]:
    patch: dict[str, Any] = {"metadata": {"annotations": {PROGRESS: progress.encode()}}}
    if progress.state is NodeState.SUCCEEDED and upgrade.spec.type is UpgradeType.KUBERNETES and machine.spec.version:
        patch["spec"] = {"version": upgrade.spec.target_version}
    return patch


async def _all(*writes: Any) -> None:
    """None is left running when one fails, or it could land in the next pass."""
    for result in await asyncio.gather(*writes, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
