"""Finds out who is calling the HTTPS port, and asks the store's RBAC what they may do."""

import contextlib
import hashlib
import logging
import ssl
import time
from typing import Any

import msgspec
from aiohttp import web

from hostward.api.core import ConfigMap
from hostward.api.meta import Kind
from hostward.base.errors import describe
from hostward.base.json_text import decode_json
from hostward.base.limiters import TokenBucket
from hostward.kube.client import Client
from hostward.kube.errors import KubeError

log = logging.getLogger(__name__)

REVIEWS_A_SECOND = 50
"""The limit counts only tokens that did not pass last time, so a flood of wrong ones locks no known caller out."""
_REMEMBERED_TOKENS = 4096


class User(msgspec.Struct):
    """A user, as the store's TokenReview describes one."""

    username: str = ""
    uid: str = ""
    groups: list[str] = []
    extra: dict[str, list[str]] = {}


class _ReviewStatus(msgspec.Struct):
    authenticated: bool = False
    allowed: bool = False
    user: User = msgspec.field(default_factory=User)


class _Review(msgspec.Struct):
    status: _ReviewStatus


def refusal(kind: type[web.HTTPError], message: str) -> web.HTTPError:
    return kind(text=msgspec.json.encode({"message": message}).decode(), content_type="application/json")


class Callers:
    """Authenticates callers by the tokens and client certificates that the store accepts."""

    def __init__(self, store: Client) -> None:
        self._store = store
        self._token_reviews = TokenBucket(REVIEWS_A_SECOND, 2 * REVIEWS_A_SECOND)
        self._passed: dict[bytes, None] = {}
        """Digests of tokens, with the one that was last used at the end."""

    async def trust_client_certificates(self, tls: ssl.SSLContext) -> None:
        """Accept the client certificates that the store accepts. It publishes their CA for this purpose."""
        with contextlib.suppress(KubeError, ssl.SSLError):
            published = await self._store.get(ConfigMap, "extension-apiserver-authentication", "kube-system")
            if published and published.data.get("client-ca-file"):
                tls.load_verify_locations(cadata=published.data["client-ca-file"])
                tls.verify_mode = ssl.CERT_OPTIONAL

    async def identify(self, request: web.Request) -> "Caller":
        """Authenticate a request, or raise the HTTP error."""
        return Caller(self, user_of_certificate(request) or await self.user_with(bearer_of(request)))

    async def require(self, request: web.Request, verb: str, kind: Kind, namespace: str) -> None:
        """Raise the HTTP error unless the caller may do this in the store."""
        caller = await self.identify(request)
        if not await caller.may(verb, kind, namespace):
            raise refusal(web.HTTPForbidden, f"{caller.name} may not {verb} {kind.plural} in {namespace}.")

    async def user_with(self, token: str) -> User:
        if token.strip() and token.isascii():
            digest = hashlib.sha256(token.encode()).digest()
            if digest not in self._passed and not self._token_reviews.allow(time.monotonic()):
                raise refusal(web.HTTPTooManyRequests, f"Over the limit of {REVIEWS_A_SECOND} token checks a second.")
            verdict = await self.review("authentication", "tokenreviews", {"token": token.strip()})
            self._passed.pop(digest, None)
            if verdict.authenticated:
                self._passed[digest] = None
                if len(self._passed) > _REMEMBERED_TOKENS:
                    del self._passed[next(iter(self._passed))]
                return verdict.user
        raise refusal(web.HTTPUnauthorized, "Give a token or a client certificate that the hub's store accepts.")

    async def review(self, group: str, plural: str, spec: dict[str, Any]) -> _ReviewStatus:
        try:
            answer = await self._store.request("POST", f"/apis/{group}.k8s.io/v1/{plural}", {"spec": spec})
        except KubeError as error:
            log.warning("Cannot check a caller: %s", describe(error))
            raise refusal(web.HTTPServiceUnavailable, "The hub cannot reach its store to check who you are.") from None
        return decode_json(answer, type=_Review).status


class Caller:
    """An authenticated caller, whose rights can be looked up."""

    def __init__(self, callers: Callers, user: User) -> None:
        self.name, self.groups = user.username, user.groups
        self._callers = callers
        self._who = {"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra}

    async def may(self, verb: str, kind: Kind, namespace: str = "", name: str = "") -> bool:
        action = {"verb": verb, "group": kind.group, "resource": kind.plural, "namespace": namespace, "name": name}
        question = {**self._who, "resourceAttributes": action}
        return (await self._callers.review("authorization", "subjectaccessreviews", question)).allowed


def bearer_of(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def user_of_certificate(request: web.Request) -> User | None:
    """Read a verified client certificate as the API server does."""
    subject = [pair for part in (request.get_extra_info("peercert") or {}).get("subject", ()) for pair in part]
    names = [value for key, value in subject if key == "commonName"]
    groups = [value for key, value in subject if key == "organizationName"]
    return User(username=names[-1], groups=[*groups, "system:authenticated"]) if names and names[-1] else None
