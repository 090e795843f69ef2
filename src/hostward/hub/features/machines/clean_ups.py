"""Cleans each dirty host once its machine is being deleted or is gone, and then clears `spec.dirty`.

The clean-up ends with an examination of the host. If that finds anything, the same write keeps the host for its team.
"""

from typing import Any

from msgspec.structs import replace

from hostward.api.hosts import Host, Kept
from hostward.api.machine_reasons import MachineEvent
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.tasks import Action, HostTask, clean_up_key, new_task
from hostward.bootstrap.examination import findings_of
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context
from hostward.kube.codec import merge_patch, to_json


def after_clean_up(host: Host, task: HostTask) -> dict[str, Any]:
    """Give the changes to the spec of a host whose clean-up has succeeded."""
    findings = findings_of(task)
    pool = host.spec.pool or host.spec.last_pool
    team = pool.namespace if pool else host.kept_for
    if host.spec.owner_unknown or tenancy.is_left_over(host):
        team = ""
    kept = Kept(team=team, findings=findings) if findings else None
    spec = replace(host.spec, dirty=False, last_pool=None, kept=kept, findings_waived=False, wipe=None)
    spec = replace(spec, owner_unknown=False, examined=host.status.facts.findings is None)
    return merge_patch(to_json(host.spec), to_json(spec))


class CleanUpReconciler:
    """Creates a dirty host's clean-up task, and marks the host clean once that has succeeded."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def reconcile(self, host: Host) -> None:
        client, caches = self._context.client, self._context.caches
        if not tenancy.needs_cleaning(host, caches.machine_named_by(host)):
            return
        key = clean_up_key(host)
        task = caches.tasks.get(key.name, key.namespace)
        if task is None:
            await client.create(new_task(Action.CLEAN_UP, host, host))
            return
        if not task.succeeded or host.status.footprint_claim_id == host.spec.claim_id:
            return
        for other in list(caches.tasks_of_host(host.name)):
            if other.namespace == SYSTEM_NAMESPACE and other.spec.action is Action.CLEAN_UP and other is not task:
                await client.delete(other)
        host = await client.patch(host, {"spec": after_clean_up(host, task)})
        outcome = "It is kept from other teams for what was found on it." if host.spec.kept else ""
        self._context.events.normal(host, MachineEvent.CLEANED, f"Its clean-up was checked. {outcome}".strip())
