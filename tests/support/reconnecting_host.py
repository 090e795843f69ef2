"""A simulated host that reconnects by itself, as an agent does."""

import asyncio
import contextlib
import itertools

from hostward.base.errors import HostwardError
from hostward.link import redial
from hostward.link.connection import connect
from tests.support.simulated_host import SimulatedHost


class ReconnectingHost(SimulatedHost):
    """A `SimulatedHost` with the agent's own back-off between connections."""

    def __init__(self, hubs, token=None, handshake_limit=None, **options):
        """The host tries `hubs` in turn, as if behind a load balancer. It holds `handshake_limit` in each handshake."""
        super().__init__(hubs[0], token, **options)
        self._hubs = itertools.cycle(hubs)
        self._handshake_limit = handshake_limit or asyncio.Lock()
        self.online = False

    def link_changed(self, online):
        self.online = online

    def heard(self, message):
        self.received.append(message)

    async def run(self):
        attempts = redial.Attempts()
        while True:
            try:
                async with contextlib.AsyncExitStack() as stack:
                    async with self._handshake_limit:
                        self.hub = next(self._hubs)
                        dialling = connect(self.hub, self.key, self.introduction)
                        self._connection, admission = await stack.enter_async_context(dialling)
                    attempts.admitted()
                    self.name, self.token = admission.host, None
                    await self._serve_connection()
            except HostwardError as error:
                delay = attempts.failed(error)
            await asyncio.sleep(delay)

    async def _serve_connection(self):
        self.link_changed(True)
        try:
            while True:
                self.heard(message := await self._connection.receive())
                await self._answer(message)
        finally:
            self.link_changed(False)
