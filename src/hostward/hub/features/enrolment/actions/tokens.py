"""Makes and deletes join tokens."""

import secrets
from datetime import timedelta
from typing import NamedTuple

from hostward.api.hub_address import PublishedAddress
from hostward.api.meta import ObjectMeta
from hostward.api.tokens import JoinToken, JoinTokenSpec
from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.kube.client import Client
from hostward.wire.token import HubAddress, Token, secret_hash


class NewToken(NamedTuple):
    """A join token that has just been made."""

    resource: JoinToken
    token: Token
    """What a host is given. It has the secret, which is stored nowhere."""


async def create_token(
    client: Client, hub: PublishedAddress, *, uses: int, lifetime: timedelta, labels: dict[str, str], auto_approve: bool
) -> NewToken:
    """Make a token by which `uses` hosts can enrol with the hub at this address."""
    if lifetime.total_seconds() < 1:
        raise InputError("--ttl must be at least 1s.")
    name, secret = secrets.token_hex(4), secrets.token_urlsafe(24)
    spec = JoinTokenSpec(
        secret_hash=secret_hash(secret),
        expires_at=(now() + lifetime).replace(microsecond=0),
        uses=uses,
        labels=labels,
        auto_approve=auto_approve,
    )
    resource = JoinToken(metadata=ObjectMeta(name=name), spec=spec)
    await client.create(resource)
    return NewToken(resource, Token(HubAddress(hub.host, hub.link_port, hub.web_port, hub.ca), name, secret))


async def delete_token(client: Client, token: JoinToken) -> None:
    """Withdraw a token. The hosts that enrolled with it stay."""
    await client.delete(token)
