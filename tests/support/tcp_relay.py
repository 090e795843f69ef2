"""Relays TCP connections on loopback, so that a test can cut or stall them."""

import asyncio
import contextlib
import dataclasses
import threading
from urllib.parse import urlsplit

from hostward.base.supervise import until_first
from hostward.kube.client import Client


class TcpRelay:
    """A TCP relay that can be cut, and that counts the bytes sent towards the server."""

    def __init__(self, port):
        self.leads_to, self.plugged, self.carried = port, True, 0
        self.muted = False
        """While this is true nothing passes, and neither end is told."""
        self._open = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()

    def cut(self):
        for writer in list(self._open):
            writer.transport.abort()

    async def _relay(self, reader, writer):
        async def pump(source, target, counts):
            while data := await source.read(1 << 16):
                while self.muted:
                    await asyncio.sleep(0.05)
                self.carried += len(data) * counts
                target.write(data)
                await target.drain()

        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            if self.plugged:
                self._open.add(writer)  # so that a cut while the far end is dialled takes this one too
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.leads_to)
                self._open.add(far_writer)
                with contextlib.closing(far_writer):
                    await until_first(pump(reader, far_writer, True), pump(far_reader, writer, False))


@contextlib.contextmanager
def relay_in_thread(port):
    """Run a relay in a thread of its own, for a program that is started and stopped outside any event loop."""
    loop, relay = asyncio.new_event_loop(), TcpRelay(port)
    loop.run_until_complete(relay.__aenter__())
    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        yield relay
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        relay.muted = False
        loop.run_until_complete(relay.__aexit__())
        if relays := asyncio.all_tasks(loop):
            loop.run_until_complete(asyncio.wait(relays))
        loop.close()


class ApiServerRelay(TcpRelay):
    """A relay to an API server, with a `client` that uses it. After `cut`, it refuses connections until `mend`."""

    def __init__(self, access):
        super().__init__(urlsplit(access.server).port)
        self._access = access

    async def __aenter__(self):
        await super().__aenter__()
        self.client = Client(dataclasses.replace(self._access, server=f"https://127.0.0.1:{self.port}"))
        return self

    async def __aexit__(self, *_):
        await self.client.close()
        await super().__aexit__()

    def cut(self):
        self.plugged = False
        super().cut()

    def mend(self):
        self.plugged = True
