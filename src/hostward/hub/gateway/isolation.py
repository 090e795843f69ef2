"""Disconnects the agents of a replica that alone has lost the store.

The replica could give them no task and no revocation, and the other replicas would soon mark them offline. When every
replica has lost the store, agents stay: they have nowhere better, and each that moved would cost a write afterwards.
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
_BROKEN_AFTER = 4
"""This many checks in a row with no renewal of the replica's Lease are more than chance."""
_LOST_AFTER = 9
"""In checks. It leaves the agents half of the time after which the other replicas take this one for dead."""
_ALONE_AFTER = 2
"""In rounds of asking that got no answer. A single round may have met a busy replica."""


@dataclass(frozen=True)
class StoreContact:
    """This replica's recent contact with the store.

    It is counted in checks and not in seconds, so a process that was frozen does not wake to think itself cut off.
    """

    silent_for: int = 0
    unbroken_for: int = 0

    def after_check(self, *, heard: bool) -> "StoreContact":
        silent_for = 0 if heard else self.silent_for + 1
        return StoreContact(silent_for, 0 if silent_for >= _BROKEN_AFTER else self.unbroken_for + 1)

    @property
    def is_lost(self) -> bool:
        return self.silent_for >= _LOST_AFTER

    @property
    def is_broken(self) -> bool:
        return self.silent_for >= _BROKEN_AFTER

    @property
    def is_steady(self) -> bool:
        """Whether contact has been unbroken for long. After an outage the other replicas need as long to recover."""
        return self.unbroken_for >= _LOST_AFTER


@dataclass(frozen=True)
class IsolationState:
    """Whether a replica that has lost the store is the only one that has."""

    is_alone: bool = False
    unanswered: int = 0

    def after_asking(self, answers: Collection[PeerAnswer]) -> "IsolationState":
        """Take in the peers' answers.

        A peer's silence counts even where the other peers lack the store too, since those may be on this side of the
        same network cut.
        """
        if PeerAnswer.HAS_THE_STORE in answers:
            return IsolationState(is_alone=True)
        if PeerAnswer.NONE in answers:
            return IsolationState(self.is_alone or self.unanswered + 1 >= _ALONE_AFTER, self.unanswered + 1)
        return IsolationState(self.is_alone and PeerAnswer.CANNOT_SAY in answers)


class Isolation:
    """Watches this replica's contact with the store, and closes and opens its link trackers."""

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
        state = IsolationState()
        while True:
            renewals = self._replicas.renewals
            state = state.after_asking(await self._ask_peers()) if self.contact.is_lost else IsolationState()
            if self.problem and not state.is_alone:
                self._admit_agents()
            elif not self.problem and state.is_alone and self._replicas.renewals == renewals:
                self._disconnect_agents()
            await asyncio.sleep(CHECK_SECONDS)
            self.contact = self.contact.after_check(heard=self._replicas.renewals != renewals)

    async def _ask_peers(self) -> list[PeerAnswer]:
        others = self._replicas.others_alive()
        answers = await asyncio.gather(*itertools.starmap(self._ask, others.items()))
        return [
            answer
            for other, answer in zip(others, answers, strict=True)
            if answer is not PeerAnswer.NONE or other in self._replicas.seen_to_renew
        ]

    def _disconnect_agents(self) -> None:
        self.problem = "This replica has lost the store, and leaves its agents to the others."
        log.warning("%s", self.problem)
        for each in self._links:
            each.close()

    def _admit_agents(self) -> None:
        self.problem = ""
        log.info("This replica admits agents again.")
        for each in self._links:
            each.open()
