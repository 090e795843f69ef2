"""Multiplexes byte streams over the link, without delaying its tasks and settings.

The streams take turns to send one frame at a time. Each may have one window of data in flight, so a stream that nobody
reads blocks only itself.
"""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable
from typing import Protocol

from hostward.base.errors import HostwardError
from hostward.base.supervise import until_first, wait_for_event
from hostward.wire import link_pb2 as pb

PIECE = 64 * 1024
WINDOW = 4 * PIECE
MOST_STREAMS = 128


class StreamClosed(HostwardError):
    """The stream has ended, or could not be opened."""


class Pipe(Protocol):
    """A two-way stream of bytes."""

    async def read(self) -> bytes:
        """Return the next bytes, or b"" at the end."""

    async def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...


class Socket:
    """A `Pipe` over an asyncio connection."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def read(self) -> bytes:
        return await self._reader.read(PIECE)

    async def write(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        self._writer.write(data)
        await self._writer.drain()

    def close(self) -> None:
        self._writer.close()


async def splice(one: Pipe, other: Pipe) -> None:
    """Copy both ways until either ends, and close both."""

    async def copy(source: Pipe, target: Pipe) -> None:
        with contextlib.suppress(OSError, StreamClosed):
            while data := await source.read():
                await target.write(data)
            return
        # The target's last bytes may still be on their way back.
        await asyncio.sleep(1)

    with contextlib.closing(one), contextlib.closing(other):
        await until_first(copy(one, other), copy(other, one))


class Stream:
    """A `Pipe` over the link, with credit-based flow control."""

    def __init__(self, streams: "Streams", number: int, credit: int) -> None:
        self.number = number
        self.ended: str | None = None
        """None while the stream is open. After that, the reason why it closed, which may be empty."""
        self._streams = streams
        self._credit = credit
        self._credited = asyncio.Event()
        self._arrived = asyncio.Event()
        self._unread = bytearray()
        self._credit_owed = 0
        """The bytes that have been read and not yet returned to the sender as credit."""

    async def accepted(self) -> None:
        """Wait until the other side has given credit. Raise if the stream closes first."""
        while self.ended is None and not self._credit:
            await wait_for_event(self._credited, None)
        if not self._credit:
            raise StreamClosed(self.ended or "It was closed.")

    def accept(self) -> None:
        self._streams.put(pb.Frame(stream=self.number, credit=WINDOW))

    async def read(self) -> bytes:
        while not self._unread and self.ended is None:
            await wait_for_event(self._arrived, None)
        data = bytes(self._unread[:PIECE])
        del self._unread[:PIECE]
        self._credit_owed += len(data)
        if self._credit_owed >= WINDOW // 2 and self.ended is None:
            self._streams.put(pb.Frame(stream=self.number, credit=self._credit_owed))
            self._credit_owed = 0
        return data

    async def write(self, data: bytes) -> None:
        start = 0
        while start < len(data):
            await self.accepted()
            if self.ended is not None:
                raise StreamClosed(self.ended)
            piece = data[start : start + min(PIECE, self._credit)]
            start, self._credit = start + len(piece), self._credit - len(piece)
            await self._streams.send_and_wait(pb.Frame(stream=self.number, data=piece))

    def close(self, why: str = "") -> None:
        if self.ended is None:
            self._streams.put(pb.Frame(stream=self.number, close=why))
            self.end(why)

    def end(self, why: str) -> None:
        """Mark the stream as closed, without telling the other side."""
        self.ended = why
        self._streams.open.pop(self.number, None)
        self._arrived.set()
        self._credited.set()

    def receive(self, frame: pb.Frame) -> None:
        match frame.WhichOneof("body"):
            case "data" if len(self._unread) + self._credit_owed + len(frame.data) > WINDOW:
                self.close("More was sent than there was credit for.")
            case "data":
                self._unread += frame.data
                self._arrived.set()
            case "credit":
                self._credit = min(WINDOW, self._credit + frame.credit)
                self._credited.set()
            case "close":
                self.end(frame.close[:200])


class Streams:
    """The streams of one connection.

    A separate task sends their frames, because gRPC does not survive a cancelled write.
    """

    def __init__(self, send: Callable[[pb.Frame], Awaitable[None]]) -> None:
        self.open: dict[int, Stream] = {}
        self._send = send
        self._numbers = itertools.count(1)
        self._waiting: list[tuple[pb.Frame, asyncio.Event | None]] = []
        self._pumping: asyncio.Task[None] | None = None
        self._down = False

    def begin(self, port: int) -> Stream:
        """Open a stream to a port, from the hub's side. It is usable once the agent has accepted it."""
        stream = self._add(next(self._numbers), 0)
        self.put(pb.Frame(stream=stream.number, open=port))
        return stream

    def answer(self, number: int) -> Stream:
        """Add the stream that the hub has opened, on the agent's side."""
        return self._add(number, WINDOW)

    def receive(self, frame: pb.Frame) -> None:
        if stream := self.open.get(frame.stream):
            stream.receive(frame)

    def put(self, frame: pb.Frame, sent: asyncio.Event | None = None) -> None:
        """Queue a frame. `sent` is set when the frame leaves the queue."""
        self._waiting.append((frame, sent))
        if self._down:
            self._pop_frame()
        elif self._pumping is None or self._pumping.done():
            self._pumping = asyncio.create_task(self._pump())

    async def send_and_wait(self, frame: pb.Frame) -> None:
        self.put(frame, sent := asyncio.Event())
        await sent.wait()

    def close_all(self, why: str) -> None:
        for stream in list(self.open.values()):
            stream.close(why)

    def close(self) -> None:
        """End all streams, because the connection has ended."""
        self._down = True
        while self._waiting:
            self._pop_frame()
        self.close_all("The host's link went down.")

    def _pop_frame(self) -> pb.Frame:
        frame, sent = self._waiting.pop(0)
        if sent:
            sent.set()
        return frame

    async def _pump(self) -> None:
        try:
            while self._waiting:
                await self._send(self._pop_frame())
        except ConnectionError:
            self.close()

    def _add(self, number: int, credit: int) -> Stream:
        if self._down or len(self._waiting) > 8 * MOST_STREAMS:
            raise StreamClosed("The host's link is down.")
        if len(self.open) >= MOST_STREAMS or number in self.open:
            raise StreamClosed(f"The host's link is at its limit of {MOST_STREAMS} streams.")
        stream = self.open[number] = Stream(self, number, credit)
        return stream
