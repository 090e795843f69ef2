"""An agent's way to whichever hub is in service, as through a load balancer."""

import asyncio
import contextlib

from hostward.base.supervise import until_first


class Relay:
    def __init__(self, world):
        self._world = world
        self._open = []
        self.swallows = False
        """Whether what the agent says is lost."""

    async def listen(self, listener):
        self._server = await asyncio.start_server(self._carry, sock=listener)

    def cut(self):
        self.swallows = False
        for near, _ in self._open:
            near.transport.abort()

    def close(self):
        self._server.close()
        self.cut()

    async def _carry(self, reader, writer):
        async def pour(source, target, upwards):
            with contextlib.suppress(OSError, RuntimeError):  # the second is how uvloop says that it is closed
                while data := await source.read(1 << 16):
                    if not (upwards and self.swallows):
                        await hub.awake.wait()
                        target.write(data)

        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            while not (hub := self._world.hub).ready.is_set() or hub.dead or not hub.awake.is_set():
                await asyncio.sleep(0.02)
            far_reader, far_writer = await asyncio.open_connection(*hub.link)
            self._open.append((writer, far_writer))
            with contextlib.closing(far_writer):
                await until_first(pour(reader, far_writer, True), pour(far_reader, writer, False))
                await hub.awake.wait()  # a paused hub does not hear that its agent has left
