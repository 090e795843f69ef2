"""Connects to a test's own hub with raw sockets, as a client that misbehaves would.

Each client comes from a loopback address that the test chooses. gRPC's client cannot choose its address and always
reads, so the few HTTP/2 frames that are needed are written out here.
"""

import asyncio
import contextlib
import struct

from hostward.kube.tls import tls_context
from hostward.wire import link_pb2 as pb
from hostward.wire import protocol
from hostward.wire.token import SERVER_NAME

HELLO = pb.AgentMessage(hello=pb.Hello(protocol=protocol.VERSION))
WRONG_PROOF = pb.AgentMessage(proof=pb.Proof(instance="a", public_key=bytes(32), signature=bytes(64)))
_DATA, _HEADERS, _RESET, _SETTINGS = 0, 1, 3, 4


def sources(count, first=10):
    """Return distinct loopback addresses other than 127.0.0.1, which the simulated hosts use."""
    return [f"127.0.0.{first + number}" for number in range(count)]


class RawClient(asyncio.Protocol):
    """One connection. `heard` holds the bytes received, and `say` sends bytes."""

    def __init__(self):
        self.heard = bytearray()
        self.ended = asyncio.Event()
        self._pauses = False

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.heard += data
        if self._pauses:
            self._pauses = False
            self.transport.pause_reading()

    def connection_lost(self, _):
        self.ended.set()

    def say(self, data):
        if not self.transport.is_closing():
            self.transport.write(data)
        return self

    def open_stream(self, *messages, encoding="identity"):
        headers = {":method": "POST", ":scheme": "https", ":path": f"/{protocol.SERVICE}/{protocol.METHOD}"}
        headers |= {":authority": SERVER_NAME, "content-type": "application/grpc", "te": "trailers"}
        headers["grpc-encoding"] = encoding
        block = b"".join(b"\0" + _counted(name) + _counted(value) for name, value in headers.items())
        bodies = (each.SerializeToString() for each in messages)
        data = b"".join(_frame(_DATA, 0, 1, struct.pack(">BI", 0, len(body)) + body) for body in bodies)
        return self.greet().say(_frame(_HEADERS, 4, 1, block) + data)

    def send_packed(self, message):
        data = struct.pack(">BI", 1, len(message)) + message
        return self.say(b"".join(_frame(_DATA, 0, 1, data[at : at + 2**14]) for at in range(0, len(data), 2**14)))

    def has_message(self):
        return any(kind == _DATA for kind, _ in self._frames())

    def stream_has_ended(self):
        return any(kind == _RESET or (kind == _HEADERS and flags & 1) for kind, flags in self._frames())

    def _frames(self):
        at = 0
        while (end := at + 9 + int.from_bytes(self.heard[at : at + 3])) <= len(self.heard):
            yield self.heard[at + 3], self.heard[at + 4]
            at = end

    def read_once(self):
        """Stop reading after what comes next."""
        self._pauses = True
        return self

    def greet(self):
        return self.say(
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + _frame(_SETTINGS, 0, 0, b"") + _frame(_SETTINGS, 1, 0, b"")
        )


class RawClients:
    """Opens raw connections, and closes all of them at the end of its block."""

    def __init__(self, ca=""):
        self._all = set()
        if ca:
            self._tls = {"web": tls_context(ca.encode()), "link": tls_context(ca.encode())}
            self._tls["link"].set_alpn_protocols(["h2"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for raw_client in list(self._all):
            self.hang_up(raw_client)

    def hang_up(self, raw_client):
        self._all.discard(raw_client)
        raw_client.transport.abort()

    async def call(self, port, source="127.0.0.10", tls=None):
        """Open a connection, with `tls` as "web" or "link". Raises OSError if the hub hangs up in the handshake."""
        secure = {"ssl": self._tls[tls], "server_hostname": SERVER_NAME} if tls else {}
        dial = asyncio.get_running_loop().create_connection
        _, raw_client = await dial(RawClient, "127.0.0.1", port, local_addr=(source, 0), **secure)
        self._all.add(raw_client)
        return raw_client

    async def crowd(self, count, port, addresses, tls=None, then=lambda raw_client: None):
        """Open `count` connections, spread evenly over the addresses, and return those that succeeded."""
        found = []
        for number in range(count):
            with contextlib.suppress(OSError):
                found.append(await self.call(port, addresses[number % len(addresses)], tls))
                then(found[-1])
        return found


def _frame(kind, flags, stream, body):
    return struct.pack(">I", len(body))[1:] + struct.pack(">BBI", kind, flags, stream) + body


def _counted(text):
    return bytes([len(text)]) + text.encode()
