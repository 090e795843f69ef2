"""Counts enrolling hosts against their tokens.

Hosts that arrive while a token is being written share its next write.
"""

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
"""The most requests in one write. More would take so long that another replica's write would always come first."""


@dataclass(frozen=True, eq=False)
class EnrolmentRequest:
    """One new agent's request to enrol with a token."""

    key: str
    fingerprint: str
    names: list[str]
    """The names that its Host may have."""
    secret: str = field(repr=False)


_Answer = JoinToken | Host | AgentRefused


@dataclass
class _Queue:
    """The requests at one token. The holder of the lock writes for all, so a caller that leaves delays no other."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    requests: dict[EnrolmentRequest, _Answer | None] = field(default_factory=dict)
    finished: set[str] = field(default_factory=set)
    """Fingerprints whose Host exists."""

    def waiting(self) -> list[EnrolmentRequest]:
        return [each for each, answer in self.requests.items() if answer is None]

    def answer(self, answers: dict[EnrolmentRequest, _Answer]) -> None:
        self.requests |= {each: answer for each, answer in answers.items() if each in self.requests}


class TokenUseCounter:
    """Spends the uses of join tokens, in batches."""

    def __init__(self, client: Client, is_enrolled: Callable[[str], bool]) -> None:
        self._client = client
        self._is_enrolled = is_enrolled
        self._queues: weakref.WeakValueDictionary[str, _Queue] = weakref.WeakValueDictionary()

    async def count(self, token_name: str, request: EnrolmentRequest) -> JoinToken | Host:
        """Count a request against a token.

        Gives the token, or the Host that the key has already. Raises AgentRefused.
        """
        queue = self._queues.setdefault(token_name, _Queue())
        queue.requests[request] = None
        try:
            async with queue.lock:
                while (answer := queue.requests[request]) is None:
                    await retry_on_conflict(lambda: self._write(token_name, queue, request))
        finally:
            del queue.requests[request]
        if isinstance(answer, AgentRefused):
            raise answer
        return answer

    async def end_reservation(self, token_name: str, fingerprint: str) -> None:
        """Remove a key from the token's `reserved`. Until then the token lets it in, even after `host retire`."""
        queue = self._queues.setdefault(token_name, _Queue())
        queue.finished.add(fingerprint)
        try:
            async with queue.lock:
                if fingerprint in queue.finished:
                    with contextlib.suppress(KubeError):  # then the token's controller does it
                        await retry_on_conflict(lambda: self._write(token_name, queue))
        finally:
            queue.finished.discard(fingerprint)

    async def _write(self, token_name: str, queue: _Queue, writer: EnrolmentRequest | None = None) -> None:
        """Check the secrets of the waiting requests, and write one batch of them to the token."""
        waiting, finished = queue.waiting(), set(queue.finished)
        token = await self._client.get(JoinToken, token_name)
        for request in waiting:
            try:
                decide.require_valid_token(token, request.secret)
            except AgentRefused as refusal:
                queue.answer({request: refusal})
        if writer and queue.requests[writer] is not None:  # or its timing could reveal a valid name
            return
        if token:
            unanswered = set(queue.waiting())
            queue.answer(await self._spend(token, [each for each in waiting if each in unanswered][:BATCH], finished))
        queue.finished -= finished

    async def _spend(
        self, token: JoinToken, batch: list[EnrolmentRequest], finished: set[str]
    ) -> dict[EnrolmentRequest, _Answer]:
        answers: dict[EnrolmentRequest, _Answer] = {}

        async def find_host(request: EnrolmentRequest) -> None:
            # Read after the token: a key that has left `reserved` has a Host, even if this cache lacks it.
            for host in await asyncio.gather(*(self._client.get(Host, name) for name in request.names)):
                if host and host.spec.public_key == request.key:
                    answers[request] = host

        await for_each_concurrently(find_host, batch)
        new = [each for each in batch if each not in answers]
        spec = replace(token.spec, reserved=tuple(key for key in token.spec.reserved if key not in finished))
        spec, refusals = decide.spend_on_all(spec, [each.fingerprint for each in new], self._is_enrolled, now())
        if spec != token.spec and (finished or len(refusals) < len(new)):
            token = await self._client.patch(token, {"spec": {"used": spec.used, "reserved": spec.reserved or None}})
        return answers | {each: refusals.get(each.fingerprint, token) for each in new}
