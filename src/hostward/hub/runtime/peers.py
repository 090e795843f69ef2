"""Lets one replica call another's HTTPS port."""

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
_TIMEOUT = aiohttp.ClientTimeout(total=3)


class PeerAnswer(enum.Enum):
    """What another replica says of its own contact with the store."""

    HAS_THE_STORE = enum.auto()
    LACKS_THE_STORE = enum.auto()
    CANNOT_SAY = enum.auto()
    NONE = enum.auto()


_MEANINGS: Mapping[int, PeerAnswer] = {
    HTTPStatus.NO_CONTENT: PeerAnswer.HAS_THE_STORE,
    HTTPStatus.SERVICE_UNAVAILABLE: PeerAnswer.LACKS_THE_STORE,
    HTTPStatus.ACCEPTED: PeerAnswer.CANNOT_SAY,
}


class Peers:
    """The credentials by which the replicas of one hub recognise each other."""

    def __init__(self, ca: KeyPair) -> None:
        self.tls: ssl.SSLContext = tls_context(ca.certificate)
        self.headers = {PEER_HEADER: hashlib.sha256(b"hostward replica\0" + ca.key).hexdigest()}
        """Only replicas have the CA's key. The header is sent only to a server that has a certificate of that CA."""

    def is_replica(self, headers: Mapping[str, str]) -> bool:
        """Whether a request with these headers comes from a replica of this hub."""
        shown = headers.get(PEER_HEADER, "").encode(errors="replace")
        return hmac.compare_digest(shown, self.headers[PEER_HEADER].encode())

    async def ask_about_store(self, replica: str, address: str) -> PeerAnswer:
        url = f"https://{address}{CONTACT_PATH}?{urlencode({'replica': replica})}"
        try:
            async with (
                aiohttp.ClientSession(headers=self.headers, timeout=_TIMEOUT) as session,
                session.get(url, ssl=self.tls, server_hostname=SERVER_NAME, allow_redirects=False) as answer,
            ):
                return _MEANINGS.get(answer.status, PeerAnswer.NONE)
        except (aiohttp.ClientError, OSError):  # a time-out is an OSError
            return PeerAnswer.NONE
