"""One server of the southbound benchmark: PORT CERT KEY [KUBECONFIG ISSUER]. With no store, its handler does nothing.

With a store it is what a replica runs for these agents, and no controller. It answers each line of input with its CPU
time so far and the number of its hosts that are online, and ends with its input.
"""

import asyncio
import contextlib
import sys
import time
from pathlib import Path

import grpc
import uvloop

from hostward.base.supervise import running
from hostward.hub.features.southbound.certificate import Certificate
from hostward.hub.features.southbound.oidc import Issuer
from hostward.hub.features.southbound.server import SERVICE, SouthboundOptions, SouthboundServer
from hostward.hub.gateway.heartbeats import Heartbeats
from hostward.hub.gateway.links import HOSTS_BY_REPLICA
from hostward.hub.gateway.replicas import Replicas
from hostward.hub.gateway.task_dispatcher import TaskDispatcher
from hostward.hub.runtime.caches import Caches, Context
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.events import Recorder
from hostward.kube.tls import tls_context
from hostward.wire import southbound_pb2 as pb

GRACE = 3600
"""No host may go offline while another server has its turn."""


@contextlib.asynccontextmanager
async def nothing(port, certificate, key):
    async def answer(request, context):
        return pb.UpdateClusterStatusResponse()

    handler = grpc.unary_unary_rpc_method_handler(
        answer, pb.UpdateClusterStatusRequest.FromString, pb.UpdateClusterStatusResponse.SerializeToString
    )
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler(SERVICE, {"UpdateClusterStatus": handler})])
    server.add_secure_port(
        f"127.0.0.1:{port}", grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())])
    )
    await server.start()
    yield ()
    await server.stop(None)


@contextlib.asynccontextmanager
async def service(port, certificate, key, kubeconfig, issuer):
    async with Client(load_kubeconfig([Path(kubeconfig)])) as client:
        context, replicas = Context(client, Caches(client), Recorder(client, "bench"), str), Replicas(client, "bench")
        heartbeats, informers = Heartbeats(context, replicas, GRACE), context.caches.informers
        listener = SouthboundOptions(port, Certificate(certificate, key), Issuer(issuer, tls_context(b"")))
        southbound = SouthboundServer(context, TaskDispatcher(context), heartbeats, listener)
        async with running(replicas.run(), heartbeats.controller.run(), *(each.run() for each in informers)):
            await asyncio.gather(*(each.wait_synced() for each in informers))
            async with southbound.listening("127.0.0.1"):
                yield context.caches.hosts.lookup(HOSTS_BY_REPLICA, "bench")


async def main(port, certificate, key, *store_and_issuer):
    serving = service if store_and_issuer else nothing
    async with serving(int(port), Path(certificate), Path(key), *store_and_issuer) as online:
        print("ready", flush=True)
        while await asyncio.to_thread(sys.stdin.readline):
            print(time.process_time(), len(online), flush=True)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
