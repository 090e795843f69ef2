"""Checks OIDC tokens against their issuer's keys, and remembers those that passed."""

import asyncio
import contextlib
import logging
import math
import re
import ssl
import time
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import jwt
import msgspec
from grpc import StatusCode

from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.json_text import decode_json
from hostward.base.net import public_url
from hostward.base.text import shortened
from hostward.hub.features.southbound.refusal import Refusal

log = logging.getLogger(__name__)

REMEMBERED_TOKENS = 65_536
REFRESH = 300.0
SOONEST_REFRESH = 5.0
"""A token that names an unknown key has the keys read again, but no more often than this."""
_DOCUMENT_LIMIT = 2**20
_CLOCK_LEEWAY = 60
_ALGORITHMS = {
    "RSA": ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    "EC": ("ES256", "ES384", "ES512"),
    "OKP": ("EdDSA",),
}
_ROLE = re.compile(r"([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})_en-agent-rw")


@dataclass(frozen=True)
class Issuer:
    """The OIDC issuer whose tokens the port accepts."""

    url: str
    trust: ssl.SSLContext
    audience: str | None = None

    def __post_init__(self) -> None:
        _check_url(self.url)


@dataclass(frozen=True)
class _Key:
    id: object
    algorithms: tuple[str, ...]
    public: Any


class _Discovery(msgspec.Struct):
    issuer: str
    jwks_uri: str


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


def project_of(claims: dict[str, Any]) -> str:
    """Give the one project whose agent role the token has. Raises Refusal."""
    access = claims.get("realm_access")
    roles = access.get("roles") if isinstance(access, dict) else None
    matches = (_ROLE.fullmatch(role) for role in roles if isinstance(role, str)) if isinstance(roles, list) else ()
    projects = {match[1].lower() for match in matches if match and match[1].strip("0-")}
    if len(projects) != 1:
        needed = "A token needs the role <project UUID>_en-agent-rw for exactly one project"
        raise Refusal(StatusCode.UNAUTHENTICATED, f"{needed}, and this has it for {len(projects)}.")
    return projects.pop()


class Verifier:
    """Verifies the tokens of one issuer."""

    def __init__(self, issuer: Issuer, remembered: int = REMEMBERED_TOKENS) -> None:
        self._issuer = issuer
        self._limit = remembered
        self._passed: OrderedDict[str, tuple[str, float]] = OrderedDict()
        self._published: list[dict[str, Any]] = []
        self._keys: list[_Key] = []
        self._name = ""
        self._read_error = ""
        self._reading = asyncio.Lock()
        self._read_at = -math.inf

    async def run(self) -> None:
        """Keep the keys current, so that one that is withdrawn stops working. In an outage the last ones stay."""
        while True:
            await self._refresh()
            await asyncio.sleep(6 * SOONEST_REFRESH if self._read_error else REFRESH)

    def remembered(self, digest: str) -> str | None:
        """Give the project of a token that has passed before and has not expired."""
        found = self._passed.get(digest)
        return found[0] if found and time.time() < found[1] else None

    async def verify(self, token: str, digest: str) -> str:
        """Check a token, and give its project. Raises Refusal."""
        try:
            claims = await self._claims(token)
            expires = float(claims["exp"])
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            raise Refusal(
                StatusCode.UNAUTHENTICATED, f"The token is not valid: {shortened(describe(error), 200)}"
            ) from None
        if not time.time() < expires:
            raise Refusal(StatusCode.UNAUTHENTICATED, "The token has expired.")
        project = project_of(claims)
        self._passed[digest] = (project, expires)
        if len(self._passed) > self._limit:
            self._passed.popitem(last=False)
        return project

    async def _claims(self, token: str) -> dict[str, Any]:
        header = jwt.get_unverified_header(token)
        if not self._key_for(header):
            await self._refresh()
        if not (key := self._key_for(header)):
            if self._read_error:
                raise Refusal(StatusCode.UNAVAILABLE, "The hub cannot read the OIDC issuer's keys just now.")
            raise jwt.InvalidKeyError("it is signed with no key of the issuer's")
        audience = self._issuer.audience
        return jwt.decode(
            token,
            key.public,
            key.algorithms,
            {"require": ["exp"], "verify_aud": bool(audience)},
            audience=audience,
            issuer=[self._name],
            leeway=_CLOCK_LEEWAY,
        )

    def _key_for(self, header: dict[str, Any]) -> _Key | None:
        fitting = (key for key in self._keys if header.get("alg") in key.algorithms)
        return next((key for key in fitting if header.get("kid", key.id) == key.id), None)

    async def _refresh(self) -> None:
        async with self._reading:
            if time.monotonic() - self._read_at < SOONEST_REFRESH:
                return
            self._read_at = time.monotonic()
            try:
                name, published = await self._read()
            except (aiohttp.ClientError, TimeoutError, ValueError, msgspec.MsgspecError, HostwardError) as error:
                if describe(error) != self._read_error:
                    log.warning("Cannot read the keys of %s: %s", public_url(self._issuer.url), describe(error))
                self._read_error = describe(error)
                return
            if any(old not in published for old in self._published):
                self._passed.clear()
            self._name, self._published, self._read_error = name, published, ""
            self._keys = list(filter(None, map(_signing_key, published)))

    async def _read(self) -> tuple[str, list[dict[str, Any]]]:
        """Fetch the issuer's own name and its keys.

        The name may differ from the URL by which the hub reaches the issuer.
        """
        url = self._issuer.url.rstrip("/")
        async with asyncio.timeout(4), aiohttp.ClientSession(trust_env=not _is_local(url)) as session:
            found = decode_json(await self._get(session, f"{url}/.well-known/openid-configuration"), type=_Discovery)
            _check_url(found.jwks_uri, may_be_plain=url.startswith("http:"))
            return found.issuer, decode_json(await self._get(session, found.jwks_uri), type=_KeySet).keys

    async def _get(self, session: aiohttp.ClientSession, url: str) -> bytes:
        async with session.get(url, ssl=self._issuer.trust, allow_redirects=False) as response:
            if response.status != 200:
                raise HostwardError(f"{public_url(url)} answered {response.status}.")
            body = b""
            async for piece in response.content.iter_any():
                body += piece
                if len(body) > _DOCUMENT_LIMIT:
                    raise HostwardError(f"{public_url(url)} is larger than the limit of 1 MiB.")
            return body


def _signing_key(published: dict[str, Any]) -> _Key | None:
    """Convert a published key. The key, never a token, says which algorithms it is for. No shared secret counts."""
    with contextlib.suppress(jwt.PyJWTError, KeyError, TypeError, ValueError):
        algorithms = tuple(name for name in _ALGORITHMS[published["kty"]] if published.get("alg", name) == name)
        if algorithms and published.get("use", "sig") == "sig":
            return _Key(published.get("kid"), algorithms, jwt.PyJWK(published).key)
    return None


def _is_local(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")


def _check_url(url: str, *, may_be_plain: bool = True) -> None:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and (parts.scheme == "https" or (parts.scheme == "http" and may_be_plain and _is_local(url))):
            return
    raise InputError("An OIDC issuer and its keys need https:// URLs. Only on loopback will http:// do.")
