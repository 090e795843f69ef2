"""Intercepts the requests that a hub or agent makes to the store. The sweep's own requests pass straight through."""

import asyncio
import contextlib
import contextvars

from hostward.kube.transport import Transport

OWNER = contextvars.ContextVar("owner", default=None)
"""The hub or agent that the current task belongs to. Tasks that it starts inherit the value."""

_init, _exchange = Transport.__init__, Transport.exchange


def install():
    """Patch `Transport`, so that each request goes to the `exchange` method of its owner."""

    def init(transport, *arguments):
        _init(transport, *arguments)
        transport.owner = OWNER.get()

    def exchange(transport, request):
        owner = getattr(transport, "owner", None)
        return owner.exchange(transport, request) if owner else _exchange(transport, request)

    Transport.__init__, Transport.exchange = init, exchange


def pieces(transport, request):
    return contextlib.aclosing(_exchange(transport, request))


async def send(transport, request):
    async with pieces(transport, request) as answer:
        return b"".join([piece async for piece in answer])


def start_as(owner, job):
    """Start a task whose requests belong to `owner`."""
    context = contextvars.copy_context()
    context.run(OWNER.set, owner)
    return asyncio.create_task(job, context=context)


def target_of(request):
    """Return a request's plural, its name and its subresource. Each is empty if the path has none."""
    parts = request.path.split("/")[3 if request.path.startswith("/api/") else 4 :]
    return (*parts[2 if parts[:1] == ["namespaces"] and parts[2:] else 0 :], "", "", "")[:3]
