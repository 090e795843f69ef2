"""Decides what a join token allows, and what a new host is called."""

import hmac
import re
from collections.abc import Callable, Sequence
from datetime import datetime

from msgspec.structs import replace

from hostward.api.meta import Condition
from hostward.api.tokens import JoinToken, JoinTokenSpec, TokenReason
from hostward.base.text import counted
from hostward.hub.gateway.protocols import AgentRefused
from hostward.hub.runtime.status import condition
from hostward.wire import link_pb2 as pb
from hostward.wire.token import secret_hash


def require_valid_token(token: JoinToken | None, secret: str, *, for_cluster: bool = False) -> JoinToken:
    """Give the token if the secret is right, or raise AgentRefused.

    A wrong name and a wrong secret get the same answer, so that the answer gives neither away.
    """
    if token is None or token.deleting or not hmac.compare_digest(token.spec.secret_hash, secret_hash(secret)):
        raise AgentRefused(
            pb.Refusal.BAD_TOKEN, f"The hub does not know this join token. {_new_token_advice(for_cluster)}"
        )
    if for_cluster != (token.spec.cluster is not None):
        whose = "hosts" if for_cluster else "a cluster's agent"
        raise AgentRefused(pb.Refusal.BAD_TOKEN, f"This join token is for {whose}. {_new_token_advice(for_cluster)}")
    return token


def _new_token_advice(for_cluster: bool) -> str:
    return f"Make a new one with: hostward {'capability manifest --cluster NAME' if for_cluster else 'token create'}"


def spend(spec: JoinTokenSpec, fingerprint: str, now: datetime) -> JoinTokenSpec:
    """Count one key, once. A key stays in `reserved` from when it is counted until its Host exists."""
    if fingerprint in spec.reserved:
        return spec
    advice = _new_token_advice(spec.cluster is not None)
    whom = counted(spec.uses, "agent" if spec.cluster else "host")
    if now >= spec.expires_at:
        raise AgentRefused(pb.Refusal.TOKEN_EXPIRED, f"This join token expired at {spec.expires_at:%F %T %Z}. {advice}")
    if spec.used >= spec.uses:
        raise AgentRefused(pb.Refusal.TOKEN_SPENT, f"This join token was for {whom} and is spent. {advice}")
    return replace(spec, used=spec.used + 1, reserved=(*spec.reserved, fingerprint))


def spend_on_all(
    spec: JoinTokenSpec, fingerprints: Sequence[str], is_enrolled: Callable[[str], bool], now: datetime
) -> tuple[JoinTokenSpec, dict[str, AgentRefused]]:
    """Count keys in order, and give the refusals. Enrolled keys leave `reserved`, unless they would count twice."""
    asking = set(fingerprints)
    refusals = {}
    spec = replace(spec, reserved=tuple(key for key in spec.reserved if key in asking or not is_enrolled(key)))
    for fingerprint in fingerprints:
        try:
            spec = spend(spec, fingerprint, now)
        except AgentRefused as refusal:
            refusals[fingerprint] = refusal
    return spec, refusals


def token_condition(spec: JoinTokenSpec, now: datetime) -> Condition:
    """Make a token's Ready condition."""
    if spec.used >= spec.uses:
        return condition("Ready", False, TokenReason.SPENT, "As many agents have enrolled as it allows.")
    if now >= spec.expires_at:
        return condition("Ready", False, TokenReason.EXPIRED, "Its time has passed.")
    return condition(
        "Ready", True, TokenReason.USABLE, f"{'One cluster agent' if spec.cluster else 'Hosts'} can enrol with it."
    )


def candidate_names(wanted: str, hostname: str, fingerprint: str) -> list[str]:
    """Give names for a new host, best first. None is random, so a second attempt finds the first one's Host."""
    base = re.sub(r"[^a-z0-9]+", "-", (wanted or hostname.partition(".")[0])[:255].lower()).strip("-")
    plain = [base] if 0 < len(base) <= 63 and base != "localhost" else []
    stem = base if base and base != "localhost" else "host"
    return [*plain, *(f"{stem[: 62 - size].rstrip('-')}-{fingerprint[:size]}" for size in (6, 32))]
