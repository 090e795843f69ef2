"""Gives the credentials for each request. Files rotate and plugins' answers expire, so they can change."""

import asyncio
import base64
import ssl
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from hostward.base.errors import InputError
from hostward.base.files import read_input
from hostward.kube.access import Access, ExecPlugin
from hostward.kube.errors import KubeError
from hostward.kube.exec_plugin import IssuedCredential, run_plugin
from hostward.kube.tls import tls_context


@dataclass(frozen=True, repr=False)
class Identity:
    """The credentials of one request."""

    certificate: bytes
    key: bytes
    headers: dict[str, str]
    context: ssl.SSLContext = field(compare=False)
    """Each certificate has its own, so that no connection made with an old certificate is used again."""


class IdentitySource:
    """Gives the current credentials of an `Access`."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._last: Identity | None = None
        self._issued: IssuedCredential | None = None
        self._plugin_lock = asyncio.Lock()

    async def current(self) -> Identity:
        credentials = self._access.credentials
        try:
            if credentials.plugin:
                issued = await self._from_plugin(credentials.plugin)
                parts = (issued.client_certificate_data, issued.client_key_data, issued.token)
                self._last = self._identity(*(part.encode() for part in parts))
            else:
                self._last = self._identity(*map(_read, (credentials.certificate, credentials.key, credentials.token)))
        except InputError as error:
            # Files are missing, empty or out of step for a moment while they are rotated.
            if self._last is None or credentials.plugin:
                self._issued = None
                raise KubeError(str(error)) from None
        return self._last

    async def renewed(self, refused: Identity) -> bool:
        """Note that the server refused an identity, and say whether there is another to try."""
        if refused == self._last:
            self._issued = None
        return await self.current() != refused

    async def _from_plugin(self, plugin: ExecPlugin) -> IssuedCredential:
        async with self._plugin_lock:
            expiry = self._issued and self._issued.expiration_timestamp
            if self._issued is None or (expiry and expiry <= datetime.now(UTC)):
                self._issued = await run_plugin(plugin)
            return self._issued

    def _identity(self, certificate: bytes, key: bytes, token: bytes) -> Identity:
        headers = {}
        if token := token.strip():
            if not (token.isascii() and token.decode().isprintable()):
                raise InputError("The token holds characters that no token has. Check the kubeconfig.")
            headers["Authorization"] = f"Bearer {token.decode()}"
        elif basic := self._access.credentials.basic:
            headers["Authorization"] = f"Basic {base64.b64encode(basic.encode()).decode()}"
        if self._last and (self._last.certificate, self._last.key) == (certificate, key):
            context = self._last.context
        else:
            context = tls_context(self._access.authority, certificate, key, insecure=self._access.insecure)
        return Identity(certificate, key, headers, context)


def _read(source: bytes | Path) -> bytes:
    if isinstance(source, bytes):
        return source
    data = read_input(source, 2**20)
    if not data.strip():
        raise InputError(f"{source} is empty.")
    return data
