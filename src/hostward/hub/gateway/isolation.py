"""A replica that alone has lost the store sends its agents away.

It could give them no task and no revocation, and the other replicas would soon call them offline. When the store is
gone for all, agents stay: they have nowhere better, and each that moved would be a write afterwards.
"""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from hostward.hub.gateway.links import LinkTracker
from hostward.hub.gateway.replicas import INTERVAL, Replicas
from hostward.hub.runtime.peers import PeerAnswer

log = logging.getLogger(__name__)

CHECK_SECONDS = INTERVAL / 2
_BREAK = 4
"""Looks in a row with no renewal that are more than chance."""
_PATIENCE = 9
"""Looks. That leaves the agents half of the time after which the other replicas take this one for dead."""
_UNANSWERED = 2
"""Rounds of asking in a row. One alone may have met a busy replica."""


@dataclass(frozen=True)
class StoreContact:
    """With the store. It is counted in looks, so a process that was frozen does not wake to think itself cut off."""

    silent_for: int = 0
    unbroken_for: int = 0

    def after_look(self, *, heard: bool) -> "StoreContact":
        silent_for = 0 if heard else self.silent_for + 1
        return StoreContact(silent_for, 0 if silent_for >= _BREAK else self.unbroken_for + 1)

    @property
    def is_lost(self) -> bool:
        return self.silent_for >= _PATIENCE

    @property
    def is_broken(self) -> bool:
        return self.silent_for >= _BREAK

    @property
    def is_steady(self) -> bool:
        """Not at once after an outage, from which the others need as long to recover."""
        return self.unbroken_for >= _PATIENCE


@dataclass(frozen=True)
class IsolationState:
    """Of a replica that has lost the store, among the others."""

    is_alone: bool = False
    unanswered: int = 0

    def after_asking(self, answers: Collection[PeerAnswer]) -> "IsolationState":
        """Silence counts even where the rest lack the store too: they may be on this side of the same cut."""
        if PeerAnswer.HAS_THE_STORE in answers:
            return IsolationState(is_alone=True)
        if PeerAnswer.NONE in answers:
            return IsolationState(self.is_alone or self.unanswered + 1 >= _UNANSWERED, self.unanswered + 1)
        return IsolationState(self.is_alone and PeerAnswer.CANNOT_SAY in answers)


class Isolation:
    def __init__(
        self,
        replicas: Replicas,
        links: Sequence[LinkTracker[Any, Any]],
        ask: Callable[[str, str], Awaitable[PeerAnswer]],
    ) -> None:
        """`ask` is given a replica's name and address."""
        self.own = replicas.own
        self._replicas = replicas
        self._links = links
        self._ask = ask
        self.contact = StoreContact()
        self.problem = ""

    async def run(self) -> None:
        standing = IsolationState()
        while True:
            renewals = self._replicas.renewals
            standing = standing.after_asking(await self._ask_the_others()) if self.contact.is_lost else IsolationState()
            if self.problem and not standing.is_alone:
                self._take_agents_again()
            elif not self.problem and standing.is_alone and self._replicas.renewals == renewals:
                self._send_agents_away()
            await asyncio.sleep(CHECK_SECONDS)
            self.contact = self.contact.after_look(heard=self._replicas.renewals != renewals)

    async def _ask_the_others(self) -> list[PeerAnswer]:
        others = self._replicas.others_alive()
        answers = await asyncio.gather(*itertools.starmap(self._ask, others.items()))
        return [
            answer
            for other, answer in zip(others, answers, strict=True)
            if answer is not PeerAnswer.NONE or other in self._replicas.seen_to_renew
        ]

    def _send_agents_away(self) -> None:
        self.problem = "This replica has lost the store, and leaves its agents to the others."
        log.warning("%s", self.problem)
        for each in self._links:
            each.close()

    def _take_agents_again(self) -> None:
        self.problem = ""
        log.info("This replica admits agents again.")
        for each in self._links:
            each.open()
