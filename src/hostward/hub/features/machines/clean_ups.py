"""Has each dirty host cleaned once its machine is going or gone, and clears `dirty` when the host's check passed."""

from hostward.api.meta import Key
from hostward.api.names import SYSTEM_NAMESPACE, is_paused
from hostward.api.tasks import Action, clean_up_key, new_task
from hostward.hub import tenancy
from hostward.hub.caches import Context, host_of
from hostward.kube.controller import Controller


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
            await client.patch(host, {"spec": {"dirty": False, "lastPool": None}})
            context.events.normal(host, "Cleaned", "Its clean-up was checked.")

    controller = Controller("clean-ups", reconcile, workers=8)
    controller.watch(caches.hosts, lambda host: [host.key] if host.spec.dirty else [])
    controller.watch(caches.machines, caches.hosts_of_machine)
    controller.watch(caches.tasks, host_of)
    return controller
