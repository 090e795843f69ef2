"""Runs a link server that admits any caller unchecked and keeps the stream open: fleet_baseline.py PORT CERT KEY

Each line of input is a list of users, which it sends to all. It ends with its input.
"""

import asyncio
import gc
import resource
import sys
from pathlib import Path

import grpc
import uvloop

from hostward.hub.gateway.server import SERVER_OPTIONS
from hostward.wire import link_pb2 as pb
from hostward.wire import protocol


async def main(port, certificate, key):
    streams = set()

    async def serve(_, stream):
        await stream.read()
        await stream.write(pb.HubMessage(challenge=pb.Challenge(nonce=bytes(32))))
        await stream.read()
        await stream.write(pb.HubMessage(admission=pb.Admission(host="any", approved=True)))
        streams.add(stream)
        try:
            while await stream.read() is not grpc.aio.EOF:
                pass
        finally:
            streams.discard(stream)

    handler = grpc.stream_stream_rpc_method_handler(serve, pb.AgentMessage.FromString, pb.HubMessage.SerializeToString)
    service = grpc.method_handlers_generic_handler(protocol.SERVICE, {protocol.METHOD: handler})
    server = grpc.aio.server(handlers=[service], options=SERVER_OPTIONS)
    credentials = grpc.ssl_server_credentials([(Path(key).read_bytes(), Path(certificate).read_bytes())])
    server.add_secure_port(f"127.0.0.1:{port}", credentials)
    await server.start()
    print("ready", flush=True)
    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        message = pb.HubMessage(setting=pb.Setting(name=protocol.ACCESS_SETTING, revision="0" * 16, document=line))
        await asyncio.gather(*(stream.write(message) for stream in streams))
    await server.stop(None)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    gc.set_threshold(10_000)  # as in the hub
    uvloop.run(main(*sys.argv[1:]))
