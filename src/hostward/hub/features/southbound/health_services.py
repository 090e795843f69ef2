"""Serves gRPC's health and reflection services. They need no token, so their calls are limited in number and time."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from hostward.hub.gateway.handshake_limiter import HandshakeLimiter, address_of
from hostward.hub.gateway.protocols import AgentRefused

CALL_LIMIT = 60.0
"""Seconds."""


async def health_services(service: str) -> list[grpc.GenericRpcHandler]:
    """Make the handlers of both services."""
    limiter = HandshakeLimiter("calls without a token")
    health_servicer: Any = health.aio.HealthServicer()
    await health_servicer.set(service, health_pb2.HealthCheckResponse.SERVING)
    reflection_servicer: Any = reflection.aio.ReflectionServicer(
        [service, health.SERVICE_NAME, reflection.SERVICE_NAME]
    )

    async def check(requests: Any, context: Any) -> None:
        async for request in requests:
            await context.write(await health_servicer.Check(request, context))
            break

    async def watch(requests: Any, context: Any) -> None:
        async for request in requests:
            await health_servicer.Watch(request, context)

    async def reflect(requests: Any, context: Any) -> None:
        async for answer in reflection_servicer.ServerReflectionInfo(requests, context):
            await context.write(answer)

    def bounded(serve: Callable[[Any, Any], Awaitable[None]], request_type: Any) -> Any:
        # As a stream, which is the same on the wire, a call is counted before its request has come.
        async def handler(requests: Any, context: Any) -> None:
            try:
                async with limiter.entered(address_of(context.peer())), asyncio.timeout(CALL_LIMIT):
                    await serve(requests, context)
            except AgentRefused as busy:
                await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, str(busy))
            except TimeoutError:
                await context.abort(grpc.StatusCode.UNAVAILABLE, f"The limit of a call is {CALL_LIMIT:.0f}s.")

        return grpc.stream_stream_rpc_method_handler(handler, request_type.FromString, lambda m: m.SerializeToString())

    checks = {"Check": check, "Watch": watch}
    methods = {
        health.SERVICE_NAME: {name: bounded(serve, health_pb2.HealthCheckRequest) for name, serve in checks.items()},
        reflection.SERVICE_NAME: {"ServerReflectionInfo": bounded(reflect, reflection_pb2.ServerReflectionRequest)},
    }
    return [grpc.method_handlers_generic_handler(name, handlers) for name, handlers in methods.items()]
