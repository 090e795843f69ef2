"""Relays an agent's connection to whichever hub is in service, as a load balancer would."""

import asyncio
import contextlib

from hostward.base.supervise import until_first


class Relay:
    """One agent's relay, which can be cut."""

    def __init__(self, world):
        self._world = world
        self._open = []
        self.drops_upstream = False
        """Whether the bytes that the agent sends are dropped."""

    async def listen(self, listener):
        self._server = await asyncio.start_server(self._carry, sock=listener)

    def cut(self):
        self.drops_upstream = False
        for near, _ in self._open:
            near.transport.abort()

    def close(self):
        self._server.close()
        self.cut()

    async def _carry(self, reader, writer):
        async def pump(source, target, upwards):
            with contextlib.suppress(OSError, RuntimeError):  # the second is how uvloop says that it is closed
                while data := await source.read(1 << 16):
                    if not (upwards and self.drops_upstream):
                        await hub.awake.wait()
                        target.write(data)

        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            while not (hub := self._world.hub).ready.is_set() or hub.dead or not hub.awake.is_set():
                await asyncio.sleep(0.02)
            far_reader, far_writer = await asyncio.open_connection(*hub.link)
            self._open.append((writer, far_writer))
            with contextlib.closing(far_writer):
                await until_first(pump(reader, far_writer, True), pump(far_reader, writer, False))
                await hub.awake.wait()  # a paused hub does not hear that its agent has left
