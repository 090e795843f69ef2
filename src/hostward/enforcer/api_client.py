"""Lists and watches at the API server that this node's kubelet uses, with the enforcer's own login.

It is built on the standard library, because the hub's client needs libraries that the agent's bundle does not carry.
"""

import contextlib
import http.client
import re
import socket
import ssl
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import msgspec

from hostward import __version__
from hostward.base.errors import HostwardError, describe
from hostward.base.json_text import decode_json
from hostward.wire.network_policy import CERTIFICATE_FILE, KEY_FILE, Reason

_PAGE_SIZE = 200
_TIMEOUT = 30
_DEAD_PEER = {socket.TCP_KEEPIDLE: 5, socket.TCP_KEEPINTVL: 2, socket.TCP_KEEPCNT: 3}
"""A watch whose server has lost its power ends after 11 s."""


class ApiFailure(HostwardError):
    """A request has failed, for a reason that the enforcer reports."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(name="continue", default="")


class Page(msgspec.Struct):
    """One page of a list."""

    metadata: _ListMetadata
    items: list[msgspec.Raw] | None = None


class Event(msgspec.Struct):
    """One event of a watch."""

    type: str
    object: msgspec.Raw


class ApiClient:
    """A client for one round of lists and watches. Several threads may use it at once."""

    def __init__(self, login_folder: Path, kubernetes_folder: Path) -> None:
        """Load the enforcer's login.

        From the kubelet's files it takes only the server's address and the cluster's CA.
        """
        if not (login_folder / CERTIFICATE_FILE).exists():
            raise ApiFailure(Reason.STARTING, "The enforcer waits for the hub to sign its login.")
        found = re.search(
            r"^\s*server:\s*\"?(https://[^\s\"]+)", (kubernetes_folder / "kubelet.conf").read_text(), re.M
        )
        if not found:
            raise ApiFailure(Reason.API_UNREACHABLE, f"{kubernetes_folder}/kubelet.conf names no API server.")
        self.server = found[1]
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._context.load_verify_locations(kubernetes_folder / "pki/ca.crt")
        self._context.load_cert_chain(login_folder / CERTIFICATE_FILE, login_folder / KEY_FILE)
        self._sockets: set[socket.socket] = set()
        self._closed = False

    def pages(self, path: str) -> Iterator[Page]:
        token = ""
        while True:
            with self._get(path, {"limit": _PAGE_SIZE, "continue": token}, _TIMEOUT) as response:
                page = decode_json(response.read(), type=Page)
            yield page
            if not (token := page.metadata.next_page):
                return

    def watch(self, path: str, version: str, seconds: int) -> Iterator[Event]:
        query = {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": version, "timeoutSeconds": seconds}
        with self._get(path, query, seconds + _TIMEOUT) as response:
            for line in response:
                yield decode_json(line, type=Event)

    def close(self) -> None:
        """End every request, also those that other threads are reading."""
        self._closed = True
        for each in list(self._sockets):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)  # below TLS, whose state is the reading thread's

    @contextlib.contextmanager
    def _get(self, path: str, query: dict[str, object], timeout: float) -> Iterator[http.client.HTTPResponse]:
        url = urlsplit(self.server)
        connection = http.client.HTTPSConnection(url.hostname or "", url.port, timeout=5, context=self._context)
        try:
            with contextlib.ExitStack() as stack:
                stack.callback(connection.close)
                connection.connect()
                self._sockets.add(connection.sock)
                stack.callback(self._sockets.discard, connection.sock)
                if self._closed:
                    raise ConnectionAbortedError
                connection.sock.settimeout(timeout)
                connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                for option, value in _DEAD_PEER.items():
                    connection.sock.setsockopt(socket.IPPROTO_TCP, option, value)
                headers = {"Accept": "application/json", "User-Agent": f"hostward-network-policy/{__version__}"}
                connection.request("GET", f"{path}?{urlencode(query)}", headers=headers)
                response = stack.enter_context(connection.getresponse())
                self._check(response.status, path)
                yield response
        except (OSError, http.client.HTTPException, msgspec.DecodeError) as error:
            cause = describe(error).rstrip(".")
            raise ApiFailure(Reason.API_UNREACHABLE, f"The enforcer cannot reach {self.server}: {cause}.") from None

    def _check(self, code: int, path: str) -> None:
        if code in (401, 403):
            what = path.rpartition("/")[2]
            raise ApiFailure(
                Reason.LOGIN_REFUSED, f"{self.server} does not let the enforcer read {what} (HTTP {code})."
            )
        if code != 200:
            raise ApiFailure(Reason.API_UNREACHABLE, f"{self.server} answers the enforcer with HTTP {code}.")
