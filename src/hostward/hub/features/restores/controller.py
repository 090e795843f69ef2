"""Keeps each hold's RestoreHold, and the summary in the held object's status, in step with the hold's marker.

No hold waits for this controller, because the marker on an object holds that object by itself.
"""

import asyncio
import logging
from typing import Any

from hostward.api import crds
from hostward.api.holds import has_json_hold, hold_details, hold_of, summary_of
from hostward.api.meta import Key
from hostward.api.names import SYSTEM_NAMESPACE, is_moving, is_paused_on_request
from hostward.api.restores import RestoreHold, hold_key
from hostward.api.schema import OwnResource
from hostward.base.errors import describe
from hostward.hub.backup.restore import convert_json_mark
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.holds import save_hold, save_summary
from hostward.hub.runtime.scope import Scope
from hostward.kube.client import Client
from hostward.kube.errors import KubeError
from hostward.kube.informer import Informer

log = logging.getLogger(__name__)

_RETRY_SECONDS = 60


class HoldReconciler:
    """Reconciles the hold of one object. A key is the object's namespace, and its kind and name."""

    def __init__(self, context: Context, scope: Scope) -> None:
        self._client = context.client
        self._scope = scope
        self.records = context.caches.of(RestoreHold)
        self.informers: dict[str, Informer[Any]] = {
            kind.KIND.name: context.caches.of(kind) for kind in crds.KINDS if kind.CACHED and kind is not RestoreHold
        }

    def keys_of_object(self, obj: OwnResource) -> list[Key]:
        """Give the key of an object that has a hold, or still has the summary of one."""
        if hold_of(obj) is None and obj.hold_summary is None:
            return []
        return [Key(obj.namespace, f"{obj.KIND.name}/{obj.name}")]

    def keys_of_record(self, record: RestoreHold) -> list[Key]:
        """Give the key of the object that a RestoreHold is about."""
        informer = self.informers.get(record.spec.kind)
        if informer is None:
            return []
        namespace = record.namespace if informer.cls.KIND.namespaced else ""
        return [Key(namespace, f"{record.spec.kind}/{record.spec.name}")]

    async def reconcile(self, key: Key) -> None:
        """Convert a hold of Hostward 0.1.0, put a lost summary back, or remove what an ended hold has left."""
        if key.namespace not in ("", SYSTEM_NAMESPACE) and not self._scope.covers_team(key.namespace):
            return
        kind, _, name = key.name.partition("/")
        informer = self.informers[kind]
        obj = informer.get(name, key.namespace)
        if obj is not None and (is_moving(obj) or is_paused_on_request(obj)):
            return  # `clusterctl move` may be copying the object, and would miss a new RestoreHold
        record_key = hold_key(kind, Key(key.namespace, name))
        record = self.records.get(record_key.name, record_key.namespace)

        if obj is None or hold_of(obj) is None:
            await self._remove_remains(informer.cls, Key(key.namespace, name), record)
        elif has_json_hold(obj):
            await save_hold(self._client, obj, hold_details(obj, None))
        elif record and obj.hold_summary is None:  # another tool's backup, or a move, has dropped the status
            hold = hold_details(obj, record.spec.hold)
            await save_summary(self._client, obj, summary_of(obj, hold) if hold else None)

    async def _remove_remains(self, cls: type[OwnResource], key: Key, record: RestoreHold | None) -> None:
        obj = await self._client.get(cls, key.name, key.namespace)  # the cache may not show a new object yet
        if obj is not None and hold_of(obj):
            return
        if record:
            await self._client.delete(record, checked=True)
        if obj is not None:
            await save_summary(self._client, obj, None)


async def migrate_restore_mark(client: Client) -> None:
    """Convert the record of a restore that Hostward 0.1.0 made, and then wait to be cancelled."""
    while True:
        try:
            await convert_json_mark(client)
            break
        except KubeError as error:
            log.warning("Cannot convert the record of an earlier restore: %s", describe(error))
            await asyncio.sleep(_RETRY_SECONDS)
    await asyncio.Event().wait()
