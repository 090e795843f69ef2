"""Keeps each JoinToken's status true, and deletes those that the hub made once they have expired."""

import time

from hostward.api.meta import Key
from hostward.api.names import is_paused
from hostward.base.clock import now
from hostward.hub.caches import Context
from hostward.hub.features.enrolment.decide import token_condition
from hostward.hub.features.enrolment.registry import Fingerprints
from hostward.hub.status import save_status
from hostward.kube.controller import Controller

_SETTLE = 2.0


def token_controller(context: Context) -> Controller:
    tokens, fingerprints = context.caches.tokens, Fingerprints(context.caches)
    seen: dict[Key, tuple[str, float]] = {}

    async def reconcile(key: Key) -> float | None:
        token = tokens.get(key.name)
        if token is None or is_paused(token):
            seen.pop(key, None)
            return None
        if token.spec.cluster and now() >= token.spec.expires_at:
            await context.client.delete(token)
            return None
        # While hosts are enrolling, a write from here would only make theirs conflict.
        if token.spec.reserved or 0 < token.spec.used < token.spec.uses:
            if key not in seen or seen[key][0] != token.metadata.resource_version:
                seen[key] = token.metadata.resource_version, time.monotonic()
            if (left := seen[key][1] + _SETTLE - time.monotonic()) > 0:
                return left
        waiting = tuple(entry for entry in token.spec.reserved if not fingerprints.has_used(token, entry))
        if waiting != token.spec.reserved:  # or a host that is retired later could come back on a spent token
            token = await context.client.patch(token, {"spec": {"reserved": waiting or None}})
        ready = token_condition(token.spec, now())
        await save_status(context.client, token, [ready])
        if waiting:
            return 30
        return (token.spec.expires_at - now()).total_seconds() if ready.status == "True" or token.spec.cluster else None

    controller = Controller("tokens", reconcile, workers=1)
    controller.watch(tokens)
    return controller
