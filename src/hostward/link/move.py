"""Following the hub to a new address, without ever being left with none that works.

`home` is the address at which the agent was last admitted. The new one takes its place only by admitting the agent.
"""

import asyncio
from collections.abc import Callable, Mapping

import msgspec

from hostward.base.backoff import Backoff
from hostward.base.errors import HostwardError, describe
from hostward.base.json_text import decode_json
from hostward.base.supervise import until_first, wait_for_event
from hostward.link.connection import probe
from hostward.link.proxy import proxy_for
from hostward.wire import hub_move
from hostward.wire.token import HubAddress

_KNOCKS = Backoff(first=1, cap=60, jitter=0.5)
# Trying for admission costs the connection that works, so a hub that has said no is asked seldom.
_AFTER_REFUSAL = Backoff(first=15, cap=900, jitter=0.5)


class HubMove:
    def __init__(self, environ: Mapping[str, str], on_change: Callable[[], None] = lambda: None) -> None:
        self._environ = environ
        self._on_change = on_change
        self._to: hub_move.Destination | None = None
        self._problem = ""
        self._is_next = False
        self._answered = False
        self._refusals = 0
        self._taken = asyncio.Event()

    def take(self, document: bytes) -> None:
        found = decode_json(document, type=hub_move.Document)
        if found.version > hub_move.VERSION:
            raise HostwardError(f"The move has version {found.version}, which this agent is too old for. Upgrade it.")
        to = found.to and msgspec.structs.replace(found.to, host=hub_move.checked_host(found.to.host))
        if to != self._to:
            self._to, self._problem, self._refusals = to, "", 0
            self._taken.set()

    def destination(self, home: HubAddress | None) -> HubAddress | None:
        """Where it has yet to move to."""
        to = self._to
        there = HubAddress(to.host, to.link_port, to.web_port, home.ca) if to and home else None
        return None if there == home else there

    def state(self, home: HubAddress | None) -> bytes:
        arrived = bool(self._to and home and not self.destination(home))
        return msgspec.json.encode(hub_move.State(arrived, "" if arrived else self._problem))

    def next_attempt(self, home: HubAddress | None) -> HubAddress | None:
        """The new address at every other attempt. None: dial as if there were no move."""
        there = self.destination(home) if self._is_next else None
        self._is_next = there is None
        return there

    def failed(self, error: Exception) -> None:
        """An attempt at the new address did not end in admission."""
        self._refusals += self._answered
        self._note(error, replacing=self._answered)
        self._answered = False

    async def until_reachable(self, home: HubAddress) -> None:
        """While connected at `home`: return once a server with the hub's CA answers at the new address."""
        self._answered = self._is_next = False
        while not self._answered:
            self._taken.clear()
            await until_first(self._keep_knocking(home), wait_for_event(self._taken, None))
        self._is_next = True

    async def _keep_knocking(self, home: HubAddress) -> None:
        if not (there := self.destination(home)):
            await asyncio.Event().wait()
        assert there is not None
        failures = 0
        await asyncio.sleep(_AFTER_REFUSAL.delay(self._refusals) if self._refusals else _KNOCKS.delay(1))
        while not self._answered:
            try:
                await probe(there, proxy_for(there.host, self._environ))
                self._answered = True
            except HostwardError as error:
                failures += 1
                self._note(error, replacing=False)
                await asyncio.sleep(_KNOCKS.delay(failures))

    def _note(self, error: Exception, *, replacing: bool) -> None:
        """Each new text costs the hub a write, and the words for one cause vary. So mostly the first stays."""
        if replacing or not self._problem:
            self._problem = describe(error)
            self._on_change()
