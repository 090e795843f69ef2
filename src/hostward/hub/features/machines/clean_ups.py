"""Has each dirty host cleaned once its machine is going or gone, and clears `dirty` when the host's check passed.

The clean-up ends with an examination of the host. If that finds anything, the same write keeps the host for its team.
"""

from typing import Any

from msgspec.structs import replace

from hostward.api.hosts import Host, Kept
from hostward.api.meta import Key
from hostward.api.names import SYSTEM_NAMESPACE, is_paused
from hostward.api.tasks import Action, HostTask, clean_up_key, new_task
from hostward.bootstrap.examination import findings_of
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context, host_of
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.controller import Controller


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


def clean_up_controller(context: Context) -> Controller:
    client, caches = context.client, context.caches

    async def reconcile(key: Key) -> None:
        host = caches.hosts.get(key.name)
        if host is None or is_paused(host) or not tenancy.needs_cleaning(host, caches.machine_named_by(host)):
            return
        wanted = clean_up_key(host)
        task = caches.tasks.get(wanted.name, wanted.namespace)
        if task is None:
            await client.create(new_task(Action.CLEAN_UP, host, host))
        elif task.succeeded and host.status.footprint_claim_id != host.spec.claim_id:
            for other in list(caches.tasks_of_host(host.name)):
                if other.namespace == SYSTEM_NAMESPACE and other.spec.action is Action.CLEAN_UP and other is not task:
                    await client.delete(other)
            host = await client.patch(host, {"spec": after_clean_up(host, task)})
            outcome = "It is kept from other teams for what was found on it." if host.spec.kept else ""
            context.events.normal(host, "Cleaned", f"Its clean-up was checked. {outcome}".strip())

    controller = Controller("clean-ups", reconcile, workers=8)
    controller.watch(caches.hosts, lambda host: [host.key] if host.spec.dirty else [])
    controller.watch(caches.machines, caches.hosts_of_machine)
    controller.watch(caches.tasks, host_of)
    return controller
