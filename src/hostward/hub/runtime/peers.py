"""How one replica calls another's HTTPS port."""

import enum
import hashlib
import hmac
import ssl
from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import urlencode

import aiohttp

from hostward.base.certs import KeyPair
from hostward.kube.tls import tls_context
from hostward.wire.token import SERVER_NAME

PEER_HEADER = "Hostward-Replica"
CONTACT_PATH = "/v1/replica/contact"
"""Answers 204 if the replica has had the store for a while, 202 if newly, else 503; 421 if `replica` is another."""
_PATIENCE = aiohttp.ClientTimeout(total=3)


class Answer(enum.Enum):
    HAS_THE_STORE = enum.auto()
    LACKS_IT = enum.auto()
    CANNOT_SAY = enum.auto()
    NONE = enum.auto()


_MEANINGS: Mapping[int, Answer] = {
    HTTPStatus.NO_CONTENT: Answer.HAS_THE_STORE,
    HTTPStatus.SERVICE_UNAVAILABLE: Answer.LACKS_IT,
    HTTPStatus.ACCEPTED: Answer.CANNOT_SAY,
    HTTPStatus.NOT_FOUND: Answer.CANNOT_SAY,  # an older release
}


class Peers:
    def __init__(self, ca: KeyPair) -> None:
        self.tls: ssl.SSLContext = tls_context(ca.certificate)
        self.headers = {PEER_HEADER: hashlib.sha256(b"hostward replica\0" + ca.key).hexdigest()}
        """Only replicas have the CA's key, and only they have a certificate of that CA to be told this."""

    def is_one(self, headers: Mapping[str, str]) -> bool:
        shown = headers.get(PEER_HEADER, "").encode(errors="replace")
        return hmac.compare_digest(shown, self.headers[PEER_HEADER].encode())

    async def ask_of_the_store(self, replica: str, address: str) -> Answer:
        url = f"https://{address}{CONTACT_PATH}?{urlencode({'replica': replica})}"
        try:
            async with (
                aiohttp.ClientSession(headers=self.headers, timeout=_PATIENCE) as session,
                session.get(url, ssl=self.tls, server_hostname=SERVER_NAME, allow_redirects=False) as answer,
            ):
                return _MEANINGS.get(answer.status, Answer.NONE)
        except (aiohttp.ClientError, OSError):  # a time-out is one
            return Answer.NONE
