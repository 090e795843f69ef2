"""Keeps each ClusterCapability's status true, and carries uninstalls out."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from hostward.api.capabilities import ClusterCapability, Uninstall, UninstallState, UninstallStatus, in_force
from hostward.api.meta import Key
from hostward.api.names import CAPABILITY_FINALIZER, FORCE_DELETE, is_moving, is_paused
from hostward.base.errors import describe
from hostward.hub.features.capabilities import decide, uninstall
from hostward.hub.features.capabilities.checkpoints import Checkpoints
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.status import save_status
from hostward.kube.controller import Controller
from hostward.kube.errors import KubeError
from hostward.kube.finalizers import add_finalizer, remove_finalizer
from hostward.wire.capabilities import Description

_RETRY_SECONDS = 5.0


class Lifecycle:
    def __init__(self, context: Context, known: Sequence[Description], scope: Scope) -> None:
        self._client = context.client
        self._caches = caches = context.caches
        self._checkpoints = Checkpoints(context.client)
        self._known = known
        self._scope = scope
        self.controller = Controller("capabilities", self._reconcile)
        self.controller.watch(caches.capabilities, lambda each: [each.key, *self._keys(each.cluster_key)])
        self.controller.watch(
            caches.clusters, lambda each: self._keys(each.key), aspect=lambda each: decide.absence(each.key, each)
        )

    def _keys(self, cluster: Key) -> list[Key]:
        return [each.key for each in self._caches.capabilities_of(cluster)]

    async def _reconcile(self, key: Key) -> float | None:
        capability = self._caches.capabilities.get(key.name, key.namespace)
        if capability is None or is_paused(capability) or not self._scope.covers_team(key.namespace):
            return None
        counts = in_force(self._caches.capabilities_of(capability.cluster_key), capability.spec.capability)
        rival = None if counts is capability or capability.uninstalled else counts
        if capability.deleting and (rival or is_moving(capability)):
            await remove_finalizer(self._client, capability, CAPABILITY_FINALIZER)
            return None
        if not capability.deleting:
            capability = await add_finalizer(self._client, capability, CAPABILITY_FINALIZER)
        cluster = self._caches.clusters.get(capability.spec.cluster, key.namespace)
        seen, record = decide.Seen(capability, cluster, self._known, rival), capability.status.uninstall
        if rival or capability.wanted:
            await self._save(seen, record if rival else uninstall.withdrawn(record, _now()))
            return None
        asked = capability.spec.uninstall or Uninstall()
        if asked.requested_at is None:  # in the spec, so that the delay outlives a restore
            await self._client.patch(capability, {"spec": {"uninstall": {"requestedAt": _now()}}})
            return None
        if counts is not capability:  # it has been uninstalled, and the stored data is now another's
            asked = replace(asked, delete_stored_data=False)
        return await self._uninstall(seen, uninstall.advance(record, asked, seen.agent, _now()))

    async def _uninstall(self, seen: decide.Seen, record: UninstallStatus) -> float | None:
        # This write and a cancel are changes to one object, so only one of them can come first.
        seen = await self._save(seen, record)
        if uninstall.is_removing(record):
            record = await self._remove(seen.capability, record)
            seen = await self._save(seen, record)
        if record.state is UninstallState.COMPLETED and seen.capability.deleting:
            await remove_finalizer(self._client, seen.capability, CAPABILITY_FINALIZER)
        if record.committed:
            return _RETRY_SECONDS if uninstall.is_removing(record) else None
        return max((record.due_at - _now()).total_seconds(), 0) or (0 if record.stopped else None)

    async def _remove(self, capability: ClusterCapability, record: UninstallStatus) -> UninstallStatus:
        try:
            if record.delete_stored_data:
                await self._checkpoints.erase(capability.cluster_key, capability.spec.capability)
        except KubeError as error:
            if FORCE_DELETE in capability.metadata.annotations:
                return uninstall.completed(record, _now(), describe(error))
            return uninstall.failed(record, f"Its stored data cannot be deleted: {describe(error)}", _now())
        return uninstall.completed(record, _now())

    async def _save(self, seen: decide.Seen, record: UninstallStatus | None) -> decide.Seen:
        saved = await save_status(self._client, seen.capability, [decide.readiness(seen, record)], uninstall=record)
        return decide.Seen(saved, seen.cluster, seen.known, seen.rival)


def _now() -> datetime:
    """With its fraction, so that two uninstalls in one second are told apart."""
    return datetime.now(UTC)
