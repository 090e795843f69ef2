"""Implements sessions and one-time sign-in links, both of which work at every replica.

A session is a cookie that only a hub can decrypt. It holds the viewer's token, if there was one, so that it ends with
that token. It is valid only while its record is in the store, so signing out ends every copy of the cookie. The store
lists open sessions and not ended ones, so that a restore or a lost record signs people out, and never back in.
"""

import base64
import contextlib
import hashlib
import hmac
import re
import secrets
import time
import zlib

import msgspec
from cryptography.fernet import Fernet, InvalidToken

from hostward.api.core import Secret
from hostward.api.dashboard_links import LINK_SECONDS
from hostward.api.meta import ObjectMeta
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.base.certs import KeyPair
from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.base.json_text import decode_json
from hostward.hub.web.callers import User
from hostward.kube.client import Client
from hostward.kube.errors import AlreadyExists, Conflict, NotFound

SESSION_SECONDS = 8 * 3600
COOKIE_LIMIT = 4000
MAX_SESSIONS_PER_USER = 20
_SESSION_LABEL = "hostward.dev/dashboard-session"
_LINK_LABEL = "hostward.dev/dashboard-link"
_CODE = re.compile(r"([0-9a-f]{16})([-_0-9A-Za-z]{43})")


class Session(msgspec.Struct, frozen=True, omit_defaults=True):
    """The content of a session cookie."""

    format: int
    ends: float
    token: str = ""
    user: User | None = None
    """The user of a client certificate. It is stored, because the browser does not have the certificate."""
    team: str = ""
    id: str = ""
    """Names the session's record. It is empty for a request with its own credentials, which has no session to end."""


def new_session_id(user: str) -> str:
    """Make a session's id. Its first part is the same for all sessions of one user."""
    return f"{_digest_of(user)}-{secrets.token_hex(16)}"


class Cookies:
    """Encrypts sessions into cookies, with a key that is derived from the hub's CA."""

    def __init__(self, authority: KeyPair) -> None:
        self._cipher = Fernet(base64.urlsafe_b64encode(hmac.digest(authority.key, b"dashboard session 1", "sha256")))
        # Browsers keep cookies by host and not by port, and one host may have several hubs.
        self.name = f"__Host-hostward-{hashlib.sha256(authority.certificate).hexdigest()[:8]}"

    def seal(self, session: Session) -> str:
        """Give the cookie for a session. Raises InputError if a browser would not take it."""
        sealed = self._cipher.encrypt(zlib.compress(msgspec.json.encode(session))).decode().rstrip("=")
        if len(sealed) > COOKIE_LIMIT:
            raise InputError(
                f"Your credentials are over a cookie's limit of {COOKIE_LIMIT:,} bytes. Use a shorter token."
            )
        return sealed

    def open(self, cookie: str) -> Session | None:
        """Give the session in a cookie, or None if the cookie is not this hub's or has expired."""
        with contextlib.suppress(InvalidToken, ValueError):
            session = decode_json(
                zlib.decompress(self._cipher.decrypt(cookie + "=" * (-len(cookie) % 4))), type=Session
            )
            return session if session.format == 1 and session.id and time.time() < session.ends else None
        return None


class SessionRecords:
    """Keeps one empty Secret for each open session. Each method raises KubeError if the store does not answer."""

    def __init__(self, store: Client) -> None:
        self._store = store

    async def begin(self, session: Session) -> None:
        """Record the session. Then delete the records that have expired, and the user's oldest beyond the limit."""
        record = _record_of(session)
        await self._store.create(record)
        records = await self._store.list(Secret, SYSTEM_NAMESPACE, labels=_SESSION_LABEL)
        own = [each for each in records if each.metadata.labels[_SESSION_LABEL] == _owner_of(session)]
        own.sort(key=lambda each: int(each.metadata.resource_version))
        expired = [each for each in records if _age_of(each) > SESSION_SECONDS]
        for old in [*own[:-MAX_SESSIONS_PER_USER], *expired]:
            await self._store.delete(old)

    async def is_open(self, session: Session) -> bool:
        """Whether the session's record exists. This reads the store, since a cache could miss a recent sign-out."""
        return await self._store.get(Secret, _record_of(session).name, SYSTEM_NAMESPACE) is not None

    async def end(self, session: Session) -> None:
        """Delete the session's record, which signs out every copy of its cookie."""
        await self._store.delete(_record_of(session))


class Links:
    """Makes and redeems one-time sign-in links.

    A link's cookie waits in a Secret, encrypted with a key that only the link has. The request that deletes the Secret
    is the one that has used the link.
    """

    def __init__(self, store: Client) -> None:
        self._store = store

    async def make(self, user: str, cookie: str) -> str:
        """Store a cookie and give the code of its link.

        This replaces the user's earlier link, which bounds their number.
        """
        owner, key = _digest_of(user), Fernet.generate_key()
        metadata = ObjectMeta(name=_link_secret_name(owner), namespace=SYSTEM_NAMESPACE, labels={_LINK_LABEL: "1"})
        for old in await self._store.list(Secret, SYSTEM_NAMESPACE, labels=_LINK_LABEL):
            if old.name == metadata.name or _age_of(old) > LINK_SECONDS:
                await self._store.delete(old)
        try:
            await self._store.create(Secret(metadata=metadata, data={"session": Fernet(key).encrypt(cookie.encode())}))
        except AlreadyExists:
            raise InputError("Another link was made for you just now. Try again.") from None
        return owner + key.decode().rstrip("=")

    async def use(self, code: str) -> str | None:
        """Give the cookie that a code stands for, or None if the link has been used or has expired."""
        found = _CODE.fullmatch(code)
        secret = await self._store.get(Secret, _link_secret_name(found[1]), SYSTEM_NAMESPACE) if found else None
        if not (found and secret):
            return None
        with contextlib.suppress(InvalidToken, NotFound, Conflict):
            cookie = Fernet(f"{found[2]}=").decrypt(secret.data.get("session", b""), ttl=LINK_SECONDS)
            path = f"{Secret.KIND.path(SYSTEM_NAMESPACE)}/{secret.name}"
            await self._store.request("DELETE", path, {"preconditions": {"uid": secret.metadata.uid}})
            return cookie.decode()
        return None


def _link_secret_name(owner: str) -> str:
    return f"dashboard-link-{owner}"


def _digest_of(user: str) -> str:
    return hashlib.sha256(user.encode()).hexdigest()[:16]


def _owner_of(session: Session) -> str:
    return session.id.partition("-")[0]


def _record_of(session: Session) -> Secret:
    name, labels = f"dashboard-session-{session.id}", {_SESSION_LABEL: _owner_of(session)}
    return Secret(metadata=ObjectMeta(name=name, namespace=SYSTEM_NAMESPACE, labels=labels))


def _age_of(secret: Secret) -> float:
    return (now() - (secret.metadata.creation_timestamp or now())).total_seconds()
