"""A simulated host that dials again by itself, as an agent does."""

import asyncio
import contextlib
import itertools

from hostward.base.errors import HostwardError
from hostward.link import redial
from hostward.link.connection import connect
from tests.support.simulated_host import SimulatedHost


class ReconnectingHost(SimulatedHost):
    def __init__(self, hubs, token=None, turns=None, **options):
        """It tries the addresses in turn, as if behind a load balancer. `turns` is held during each handshake."""
        super().__init__(hubs[0], token, **options)
        self._hubs = itertools.cycle(hubs)
        self._turns = turns or asyncio.Lock()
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
                    async with self._turns:
                        self.hub = next(self._hubs)
                        dialling = connect(self.hub, self.key, self.introduction)
                        self._connection, admission = await stack.enter_async_context(dialling)
                    attempts.admitted()
                    self.name, self.token = admission.host, None
                    await self._converse()
            except HostwardError as error:
                delay = attempts.failed(error)
            await asyncio.sleep(delay)

    async def _converse(self):
        self.link_changed(True)
        try:
            while True:
                self.heard(message := await self._connection.receive())
                await self._answer(message)
        finally:
            self.link_changed(False)
