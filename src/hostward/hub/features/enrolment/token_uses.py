"""Counts hosts against their tokens. Those that come while a token is being written share its next write."""

import asyncio
import contextlib
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from hostward.api.hosts import Host
from hostward.api.tokens import JoinToken
from hostward.base.clock import now
from hostward.base.supervise import for_each_concurrently
from hostward.hub.features.enrolment import decide
from hostward.hub.gateway.protocols import AgentRefused
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.errors import KubeError

BATCH = 32
"""A larger one would take so long between reading the token and writing it that another replica would always win."""


@dataclass(frozen=True, eq=False)
class EnrolmentRequest:
    key: str
    fingerprint: str
    names: list[str]
    """Those that its Host may have."""
    secret: str = field(repr=False)


_Answer = JoinToken | Host | AgentRefused


@dataclass
class _Queue:
    """At one token. Whoever gets the turn writes for all, so one that leaves takes nobody's work with it."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    applicants: dict[EnrolmentRequest, _Answer | None] = field(default_factory=dict)
    finished: set[str] = field(default_factory=set)
    """Fingerprints whose Host exists."""

    def waiting(self) -> list[EnrolmentRequest]:
        return [each for each, answer in self.applicants.items() if answer is None]

    def answer(self, answers: dict[EnrolmentRequest, _Answer]) -> None:
        self.applicants |= {each: answer for each, answer in answers.items() if each in self.applicants}


class TokenUseCounter:
    def __init__(self, client: Client, is_enrolled: Callable[[str], bool]) -> None:
        self._client = client
        self._is_enrolled = is_enrolled
        self._queues: weakref.WeakValueDictionary[str, _Queue] = weakref.WeakValueDictionary()

    async def count(self, token_name: str, applicant: EnrolmentRequest) -> JoinToken | Host:
        """The token that has counted it, or the Host that it has already. Raises Refuse."""
        queue = self._queues.setdefault(token_name, _Queue())
        queue.applicants[applicant] = None
        try:
            async with queue.turn:
                while (answer := queue.applicants[applicant]) is None:
                    await retry_on_conflict(lambda: self._write(token_name, queue, applicant))
        finally:
            del queue.applicants[applicant]
        if isinstance(answer, AgentRefused):
            raise answer
        return answer

    async def end_reservation(self, token_name: str, fingerprint: str) -> None:
        """While a key is reserved the token lets it in, also after its Host has been retired."""
        queue = self._queues.setdefault(token_name, _Queue())
        queue.finished.add(fingerprint)
        try:
            async with queue.turn:
                if fingerprint in queue.finished:
                    with contextlib.suppress(KubeError):  # then the token's controller does it
                        await retry_on_conflict(lambda: self._write(token_name, queue))
        finally:
            queue.finished.discard(fingerprint)

    async def _write(self, token_name: str, queue: _Queue, writer: EnrolmentRequest | None = None) -> None:
        waiting, finished = queue.waiting(), set(queue.finished)
        token = await self._client.get(JoinToken, token_name)
        for applicant in waiting:
            try:
                decide.require_valid_token(token, applicant.secret)
            except AgentRefused as refusal:
                queue.answer({applicant: refusal})
        if writer and queue.applicants[writer] is not None:  # what follows could tell it that the name was right
            return
        if token:
            still = set(queue.waiting())
            queue.answer(await self._spend(token, [each for each in waiting if each in still][:BATCH], finished))
        queue.finished -= finished

    async def _spend(
        self, token: JoinToken, batch: list[EnrolmentRequest], finished: set[str]
    ) -> dict[EnrolmentRequest, _Answer]:
        answers: dict[EnrolmentRequest, _Answer] = {}

        async def look(applicant: EnrolmentRequest) -> None:
            # Read after the token: a key that has left `reserved` has a Host, even if this cache lacks it.
            for host in await asyncio.gather(*(self._client.get(Host, name) for name in applicant.names)):
                if host and host.spec.public_key == applicant.key:
                    answers[applicant] = host

        await for_each_concurrently(look, batch)
        new = [each for each in batch if each not in answers]
        spec = replace(token.spec, reserved=tuple(key for key in token.spec.reserved if key not in finished))
        spec, refusals = decide.spend_on_all(spec, [each.fingerprint for each in new], self._is_enrolled, now())
        if spec != token.spec and (finished or len(refusals) < len(new)):
            token = await self._client.patch(token, {"spec": {"used": spec.used, "reserved": spec.reserved or None}})
        return answers | {each: refusals.get(each.fingerprint, token) for each in new}
