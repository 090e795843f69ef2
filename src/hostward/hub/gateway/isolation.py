"""A replica that alone has lost the store sends its agents away.

It could give them no task and no revocation, and the other replicas would soon call them offline. When the store is
gone for all, agents stay: they have nowhere better, and each that moved would be a write afterwards.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hostward.hub.gateway.links import Links
from hostward.hub.gateway.replicas import INTERVAL, Replicas

log = logging.getLogger(__name__)

LOOK_SECONDS = INTERVAL / 2
_BREAK = 4
"""Looks in a row with no renewal that are more than chance."""
_PATIENCE = 9
"""Looks. That leaves the agents half of the time after which the other replicas take this one for dead."""


@dataclass(frozen=True)
class Contact:
    """With the store. It is counted in looks, so a process that was frozen does not wake to think itself cut off."""

    silent_for: int = 0
    unbroken_for: int = 0

    def after_look(self, *, heard: bool) -> "Contact":
        silent_for = 0 if heard else self.silent_for + 1
        return Contact(silent_for, 0 if silent_for >= _BREAK else self.unbroken_for + 1)

    @property
    def is_lost(self) -> bool:
        return self.silent_for >= _PATIENCE

    @property
    def is_steady(self) -> bool:
        """Not at once after an outage, from which the others need as long to recover."""
        return self.unbroken_for >= _PATIENCE


class Isolation:
    def __init__(
        self, replicas: Replicas, links: Sequence[Links[Any, Any]], is_no_better_off: Callable[[str], Awaitable[bool]]
    ) -> None:
        """`is_no_better_off` asks the replica at an address. No answer is a no: the cut may be at this end."""
        self._replicas = replicas
        self._links = links
        self._is_no_better_off = is_no_better_off
        self.contact = Contact()
        self.problem = ""

    async def run(self) -> None:
        while True:
            renewals = self._replicas.renewals
            if self.problem and not self.contact.is_lost:
                self._take_agents_again()
            elif not self.problem and self.contact.is_lost and await self._is_alone():
                self._send_agents_away()
            await asyncio.sleep(LOOK_SECONDS)
            self.contact = self.contact.after_look(heard=self._replicas.renewals != renewals)

    async def _is_alone(self) -> bool:
        renewals, addresses = self._replicas.renewals, map(self._replicas.address_of, self._replicas.others_alive())
        answers = await asyncio.gather(*map(self._is_no_better_off, filter(None, addresses)))
        return not all(answers) and self._replicas.renewals == renewals

    def _send_agents_away(self) -> None:
        self.problem = "This replica has lost the store, and leaves its agents to the others."
        log.warning("%s", self.problem)
        for each in self._links:
            each.close()

    def _take_agents_again(self) -> None:
        self.problem = ""
        log.info("This replica has the store again, and admits agents.")
        for each in self._links:
            each.open()
