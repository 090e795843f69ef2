"""Stands between a program and the store. Requests of the sweep's own go straight through."""

import asyncio
import contextlib
import contextvars

from hostward.kube.transport import Transport

OWNER = contextvars.ContextVar("owner", default=None)
"""The program on whose behalf this task runs. All that it starts inherits it."""

_init, _exchange = Transport.__init__, Transport.exchange


def install():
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
    context = contextvars.copy_context()
    context.run(OWNER.set, owner)
    return asyncio.create_task(job, context=context)


def target_of(request):
    """The plural, the name (if the path has one) and the subresource."""
    parts = request.path.split("/")[3 if request.path.startswith("/api/") else 4 :]
    return (*parts[2 if parts[:1] == ["namespaces"] and parts[2:] else 0 :], "", "", "")[:3]
