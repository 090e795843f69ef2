"""Sessions and one-time links, both of which work at every replica.

A session is a cookie that only hubs can open. It holds the token, if there was one, so that it ends with that token.
"""

import base64
import contextlib
import hashlib
import hmac
import re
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
_LINK_LABEL = "hostward.dev/dashboard-link"
_CODE = re.compile(r"([0-9a-f]{16})([-_0-9A-Za-z]{43})")


class Session(msgspec.Struct, frozen=True, omit_defaults=True):
    format: int
    ends: float
    token: str = ""
    user: User | None = None
    """For a client certificate, which the browser does not have."""
    team: str = ""


class Cookies:
    def __init__(self, authority: KeyPair) -> None:
        self._cipher = Fernet(base64.urlsafe_b64encode(hmac.digest(authority.key, b"dashboard session 1", "sha256")))
        # Browsers keep cookies by host and not by port, and one host may have several hubs.
        self.name = f"__Host-hostward-{hashlib.sha256(authority.certificate).hexdigest()[:8]}"

    def seal(self, session: Session) -> str:
        sealed = self._cipher.encrypt(zlib.compress(msgspec.json.encode(session))).decode().rstrip("=")
        if len(sealed) > COOKIE_LIMIT:
            raise InputError(
                f"Your credentials are over a cookie's limit of {COOKIE_LIMIT:,} bytes. Use a shorter token."
            )
        return sealed

    def open(self, cookie: str) -> Session | None:
        with contextlib.suppress(InvalidToken, ValueError):
            session = decode_json(
                zlib.decompress(self._cipher.decrypt(cookie + "=" * (-len(cookie) % 4))), type=Session
            )
            return session if session.format == 1 and time.time() < session.ends else None
        return None


class Links:
    """A link's cookie waits in a Secret, under a key that only the link has. Whoever deletes it has used it."""

    def __init__(self, store: Client) -> None:
        self._store = store

    async def make(self, user: str, cookie: str) -> str:
        """A user has one link at a time, which bounds their number."""
        owner, key = hashlib.sha256(user.encode()).hexdigest()[:16], Fernet.generate_key()
        metadata = ObjectMeta(name=_name(owner), namespace=SYSTEM_NAMESPACE, labels={_LINK_LABEL: "1"})
        for old in await self._store.list(Secret, SYSTEM_NAMESPACE, labels=_LINK_LABEL):
            age = now() - (old.metadata.creation_timestamp or now())
            if old.name == metadata.name or age.total_seconds() > LINK_SECONDS:
                await self._store.delete(old)
        try:
            await self._store.create(Secret(metadata=metadata, data={"session": Fernet(key).encrypt(cookie.encode())}))
        except AlreadyExists:
            raise InputError("Another link was made for you just now. Try again.") from None
        return owner + key.decode().rstrip("=")

    async def use(self, code: str) -> str | None:
        found = _CODE.fullmatch(code)
        secret = await self._store.get(Secret, _name(found[1]), SYSTEM_NAMESPACE) if found else None
        if not (found and secret):
            return None
        with contextlib.suppress(InvalidToken, NotFound, Conflict):
            cookie = Fernet(f"{found[2]}=").decrypt(secret.data.get("session", b""), ttl=LINK_SECONDS)
            path = f"{Secret.KIND.path(SYSTEM_NAMESPACE)}/{secret.name}"
            await self._store.request("DELETE", path, {"preconditions": {"uid": secret.metadata.uid}})
            return cookie.decode()
        return None


def _name(owner: str) -> str:
    return f"dashboard-link-{owner}"
