"""Keeps each JoinToken's status true, and deletes those that the hub made once they have expired."""

import time

from hostward.api.meta import Key
from hostward.api.tokens import JoinToken
from hostward.base.clock import now
from hostward.hub.features.enrolment.decide import token_condition
from hostward.hub.features.enrolment.registry import Fingerprints
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import save_status

_SETTLE = 2.0


class TokenReconciler:
    """Reconciles JoinTokens."""

    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._fingerprints = Fingerprints(context.caches)
        self._last_change: dict[Key, tuple[str, float]] = {}

    def forget(self, key: Key) -> None:
        self._last_change.pop(key, None)

    async def reconcile(self, token: JoinToken) -> float | None:
        if token.spec.cluster and now() >= token.spec.expires_at:
            await self._client.delete(token)
            return None
        if (wait := self._seconds_until_settled(token)) > 0:
            return wait
        waiting = tuple(entry for entry in token.spec.reserved if not self._fingerprints.has_used(token, entry))
        if waiting != token.spec.reserved:  # or a host that is retired later could come back on a spent token
            token = await self._client.patch(token, {"spec": {"reserved": waiting or None}})
        ready = token_condition(token.spec, now())
        await save_status(self._client, token, [ready])
        if waiting:
            return 30
        if ready.status == "True" or token.spec.cluster:
            return (token.spec.expires_at - now()).total_seconds()
        return None

    def _seconds_until_settled(self, token: JoinToken) -> float:
        """Say how long to leave a token alone. While hosts enrol, a write from here would make theirs conflict."""
        if not (token.spec.reserved or 0 < token.spec.used < token.spec.uses):
            return 0
        version, since = self._last_change.get(token.key, ("", 0.0))
        if version != token.metadata.resource_version:
            since = time.monotonic()
            self._last_change[token.key] = token.metadata.resource_version, since
        return since + _SETTLE - time.monotonic()
