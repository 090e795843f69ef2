"""Keeps each ClusterCapability's status up to date, and carries out uninstalls."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from hostward.api.capabilities import ClusterCapability, Uninstall, UninstallState, UninstallStatus, in_force
from hostward.api.meta import Key
from hostward.api.names import CAPABILITY_FINALIZER, FORCE_DELETE, is_moving
from hostward.base.errors import describe
from hostward.hub.features.capabilities import decide, uninstall
from hostward.hub.features.capabilities.checkpoints import Checkpoints
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import save_status
from hostward.kube.errors import KubeError
from hostward.kube.finalizers import add_finalizer, remove_finalizer
from hostward.wire.capabilities import Description

_RETRY_SECONDS = 5.0


class CapabilityReconciler:
    """Reconciles ClusterCapabilities. A deletion is an uninstall, so this handles its own finalizer."""

    def __init__(self, context: Context, known: Sequence[Description]) -> None:
        self._client = context.client
        self._caches = context.caches
        self._checkpoints = Checkpoints(context.client)
        self._known = known

    def keys_in(self, cluster: Key) -> list[Key]:
        """Give the keys of a cluster's capabilities."""
        return [each.key for each in self._caches.capabilities_of(cluster)]

    async def reconcile(self, capability: ClusterCapability) -> float | None:
        effective = in_force(self._caches.capabilities_of(capability.cluster_key), capability.spec.capability)
        rival = None if effective is capability or capability.uninstalled else effective
        if capability.deleting and (rival or is_moving(capability)):
            await remove_finalizer(self._client, capability, CAPABILITY_FINALIZER)
            return None
        if not capability.deleting:
            capability = await add_finalizer(self._client, capability, CAPABILITY_FINALIZER)
        cluster = self._caches.clusters.get(capability.spec.cluster, capability.namespace)
        observed = decide.Observed(capability, cluster, self._known, rival)
        record = capability.status.uninstall
        if rival or capability.wanted:
            await self._save(observed, record if rival else uninstall.withdrawn(record, _now()))
            return None
        request = capability.spec.uninstall or Uninstall()
        if request.requested_at is None:  # in the spec, so that the delay outlives a restore
            await self._client.patch(capability, {"spec": {"uninstall": {"requestedAt": _now()}}})
            return None
        if effective is not capability:  # it has been uninstalled, and the stored data now belongs to another resource
            request = replace(request, delete_stored_data=False)
        return await self._uninstall(observed, uninstall.advance(record, request, observed.agent, _now()))

    async def _uninstall(self, observed: decide.Observed, record: UninstallStatus) -> float | None:
        # This write and a cancel are changes to one object, so only one of them can come first.
        observed = await self._save(observed, record)
        if uninstall.is_removing(record):
            record = await self._remove(observed.capability, record)
            observed = await self._save(observed, record)
        if record.state is UninstallState.COMPLETED and observed.capability.deleting:
            await remove_finalizer(self._client, observed.capability, CAPABILITY_FINALIZER)
        if record.committed:
            return _RETRY_SECONDS if uninstall.is_removing(record) else None
        until_due = (record.due_at - _now()).total_seconds()
        if until_due > 0:
            return until_due
        return 0 if record.stopped else None

    async def _remove(self, capability: ClusterCapability, record: UninstallStatus) -> UninstallStatus:
        try:
            if record.delete_stored_data:
                await self._checkpoints.erase(capability.cluster_key, capability.spec.capability)
        except KubeError as error:
            if FORCE_DELETE in capability.metadata.annotations:
                return uninstall.completed(record, _now(), describe(error))
            return uninstall.failed(record, f"Its stored data cannot be deleted: {describe(error)}", _now())
        return uninstall.completed(record, _now())

    async def _save(self, observed: decide.Observed, record: UninstallStatus | None) -> decide.Observed:
        saved = await save_status(
            self._client, observed.capability, [decide.readiness(observed, record)], uninstall=record
        )
        return decide.Observed(saved, observed.cluster, observed.known, observed.rival)


def _now() -> datetime:
    """Give the time with its fraction of a second, so that two uninstalls in one second are told apart."""
    return datetime.now(UTC)
