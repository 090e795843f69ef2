"""Follows the hub to a new address, without ever losing the address that works.

`current` is the address at which the agent was last admitted. The new address replaces it only by admitting the agent.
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

_PROBES = Backoff(first=1, cap=60, jitter=0.5)
# Trying for admission ends the working connection, so an address that has refused the agent is seldom retried.
_AFTER_REFUSAL = Backoff(first=15, cap=900, jitter=0.5)


class HubMove:
    """One agent's progress in moving to the address in the `hub-move` setting."""

    def __init__(self, environ: Mapping[str, str], on_change: Callable[[], None] = lambda: None) -> None:
        self._environ = environ
        self._on_change = on_change
        self._to: hub_move.Destination | None = None
        self._problem = ""
        self._try_new_next = False
        self._answered = False
        self._refusals = 0
        self._changed = asyncio.Event()

    def take(self, document: bytes) -> None:
        """Parse a `hub-move` document and follow it from now on. If it is invalid, raise and keep the previous one."""
        found = decode_json(document, type=hub_move.Document)
        if found.version > hub_move.VERSION:
            raise HostwardError(f"The move has version {found.version}, which this agent is too old for. Upgrade it.")
        to = found.to and msgspec.structs.replace(found.to, host=hub_move.checked_host(found.to.host))
        if to != self._to:
            self._to, self._problem, self._refusals = to, "", 0
            self._changed.set()

    def destination(self, current: HubAddress | None) -> HubAddress | None:
        """Return the address that the agent has yet to move to, or None."""
        to = self._to
        new_address = HubAddress(to.host, to.link_port, to.web_port, current.ca) if to and current else None
        return None if new_address == current else new_address

    def state(self, current: HubAddress | None) -> bytes:
        """Return the move's state, encoded for the setting's report."""
        arrived = bool(self._to and current and not self.destination(current))
        return msgspec.json.encode(hub_move.State(arrived, "" if arrived else self._problem))

    def next_attempt(self, current: HubAddress | None) -> HubAddress | None:
        """Return the new address for every other attempt, and otherwise None, which means to dial as usual."""
        new_address = self.destination(current) if self._try_new_next else None
        self._try_new_next = new_address is None
        return new_address

    def failed(self, error: Exception) -> None:
        """Record that an attempt at the new address did not end in admission."""
        self._refusals += self._answered
        self._record_problem(error, replacing=self._answered)
        self._answered = False

    async def until_reachable(self, current: HubAddress) -> None:
        """Return once a server with the hub's CA answers at the new address. Call this while connected at `current`."""
        self._answered = self._try_new_next = False
        while not self._answered:
            self._changed.clear()
            await until_first(self._probe_until_answered(current), wait_for_event(self._changed, None))
        self._try_new_next = True

    async def _probe_until_answered(self, current: HubAddress) -> None:
        if not (new_address := self.destination(current)):
            await asyncio.Event().wait()
        assert new_address is not None
        failures = 0
        await asyncio.sleep(_AFTER_REFUSAL.delay(self._refusals) if self._refusals else _PROBES.delay(1))
        while not self._answered:
            try:
                await probe(new_address, proxy_for(new_address.host, self._environ))
                self._answered = True
            except HostwardError as error:
                failures += 1
                self._record_problem(error, replacing=False)
                await asyncio.sleep(_PROBES.delay(failures))

    def _record_problem(self, error: Exception, *, replacing: bool) -> None:
        """Record why the new address does not work.

        The first message usually stays, because the wording of one cause varies and each new message costs the hub a
        write.
        """
        if replacing or not self._problem:
            self._problem = describe(error)
            self._on_change()
