"""How one replica calls another's HTTPS port."""

import hashlib
import hmac
import ssl
from collections.abc import Mapping
from http import HTTPStatus

import aiohttp

from hostward.base.certs import KeyPair
from hostward.kube.tls import tls_context
from hostward.wire.token import SERVER_NAME

PEER_HEADER = "Hostward-Replica"
CONTACT_PATH = "/v1/replica/contact"
"""Answers 503 unless the replica has been in touch with the store for a while."""
_PATIENCE = aiohttp.ClientTimeout(total=3)


class Peers:
    def __init__(self, ca: KeyPair) -> None:
        self.tls: ssl.SSLContext = tls_context(ca.certificate)
        self.headers = {PEER_HEADER: hashlib.sha256(b"hostward replica\0" + ca.key).hexdigest()}
        """Only replicas have the CA's key, and only they have a certificate of that CA to be told this."""

    def is_one(self, headers: Mapping[str, str]) -> bool:
        shown = headers.get(PEER_HEADER, "").encode(errors="replace")
        return hmac.compare_digest(shown, self.headers[PEER_HEADER].encode())

    async def says_it_lacks_the_store(self, address: str) -> bool:
        url = f"https://{address}{CONTACT_PATH}"
        try:
            async with (
                aiohttp.ClientSession(headers=self.headers, timeout=_PATIENCE) as session,
                session.get(url, ssl=self.tls, server_hostname=SERVER_NAME, allow_redirects=False) as answer,
            ):
                return answer.status == HTTPStatus.SERVICE_UNAVAILABLE
        except (aiohttp.ClientError, OSError):  # a time-out is one
            return False
