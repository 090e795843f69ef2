"""The agent's end of the tunnel. It connects only to the one loopback port that the `tunnel` setting names."""

import asyncio
import os

from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json
from hostward.link.connection import Connection
from hostward.link.streams import Socket, Stream, StreamClosed, Streams, splice
from hostward.wire import link_pb2 as pb
from hostward.wire import tunnel


class Tunnel:
    """The `SettingApplier` for the tunnel, which also relays the hub's streams."""

    def __init__(self) -> None:
        self._port = 0
        self._streams: Streams | None = None
        self._relays: set[asyncio.Task[None]] = set()

    def take(self, document: bytes) -> None:
        found = decode_json(document, type=tunnel.Document)
        if found.version > tunnel.VERSION:
            raise HostwardError(f"The tunnel's setting has version {found.version}. Install the agent from this hub.")
        if self._streams and found.port != self._port:
            self._streams.close_all("The host no longer leads to that port.")
        self._port = found.port

    async def apply(self, unsaved: str) -> None:
        return None

    def is_due(self) -> bool:
        return False

    def open_on(self, connection: Connection) -> Streams:
        """Start serving streams on a new connection. The caller closes the result when the connection ends."""
        self._streams = Streams(lambda frame: connection.send(pb.AgentMessage(frame=frame)))
        return self._streams

    def receive(self, frame: pb.Frame) -> None:
        assert self._streams is not None
        if not frame.HasField("open"):
            return self._streams.receive(frame)
        try:
            if not self._port or frame.open != self._port:
                raise StreamClosed(f"The host refuses a tunnel to port {frame.open}.")
            relay = asyncio.create_task(_relay(self._streams.answer(frame.stream), self._port))
        except StreamClosed as refusal:
            return self._streams.put(pb.Frame(stream=frame.stream, close=str(refusal)))
        self._relays.add(relay)
        return relay.add_done_callback(self._relays.discard)


async def _relay(stream: Stream, port: int) -> None:
    try:
        server = Socket(*await asyncio.wait_for(asyncio.open_connection("127.0.0.1", port), 10))
    except OSError as error:
        stream.close(f"Nothing answers on its port {port}: {os.strerror(error.errno or 110).lower()}.")
    else:
        stream.accept()
        await splice(stream, server)
