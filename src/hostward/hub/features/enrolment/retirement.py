"""Stops the install of a host that is being retired, while the hub can still reach it."""

from hostward.api.hosts import Host
from hostward.api.tasks import Action, HostTask, new_task, stop_key
from hostward.bootstrap import tasks
from hostward.hub.runtime.caches import Context
from hostward.wire import link_pb2 as pb


async def reconcile_retirement(context: Context, host: Host) -> None:
    """Make the task that stops the install, once `host retire` has begun."""
    if not (host.spec.retiring and host.trusted and host.spec.claim_id):
        return
    wanted = stop_key(host)
    if context.caches.tasks.get(wanted.name, wanted.namespace) is None:
        await context.client.create(new_task(Action.STOP, host, host))


async def stop_steps(task: HostTask, host: Host) -> pb.Task | None:
    """Give the steps that stop an install, or None if the host is no longer being retired."""
    return tasks.stop() if host.spec.retiring else None
