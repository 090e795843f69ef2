"""Stops the install of a host that is being retired, while the hub can still reach it."""

from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.tasks import Action, HostTask, new_task, stop_key
from hostward.bootstrap import tasks
from hostward.hub.runtime.caches import Context
from hostward.kube.controller import Controller
from hostward.wire import link_pb2 as pb


def retirement_controller(context: Context) -> Controller:
    caches = context.caches

    async def reconcile(key: Key) -> None:
        host = caches.hosts.get(key.name)
        if host is None or not (host.spec.retiring and host.trusted and host.spec.claim_id):
            return
        wanted = stop_key(host)
        if caches.tasks.get(wanted.name, wanted.namespace) is None:
            await context.client.create(new_task(Action.STOP, host, host))

    controller = Controller("retirements", reconcile, workers=1)
    controller.watch(caches.hosts, lambda host: [host.key] if host.spec.retiring else [])
    return controller


async def stop_steps(task: HostTask, host: Host) -> pb.Task | None:
    return tasks.stop() if host.spec.retiring else None
