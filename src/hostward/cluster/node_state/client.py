"""A blocking client for the node-state server, light enough for a sidecar or a checkpoint hook."""

import contextlib
import http.client
import logging
import math
import ssl
import time
from urllib.parse import quote, urlsplit

from hostward.base.backoff import Backoff
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.json_text import decode_json
from hostward.cluster.node_state.resolver import Resolver
from hostward.cluster.node_state.state import PORT, NodeState, State

__all__ = ["IN_CLUSTER_URL", "NodeState", "NodeStateClient", "State", "Unavailable"]

log = logging.getLogger(__name__)

IN_CLUSTER_URL = f"http://hostward-node-state.kube-system.svc:{PORT}"
_WAIT_PER_REQUEST = 15.0
"""The seconds that one request waits. A server whose machine has lost power goes unnoticed for about this long."""
_MIN_TIMEOUT = 1.0
_ANSWER_LIMIT = 2**20
_RETRY = Backoff(0.05, 1, jitter=0.5)


class Unavailable(HostwardError):
    """The server cannot be reached, is not ready, or is no node-state server."""


class NodeStateClient:
    """Asks a node-state server. It keeps no connection, so threads may share it, and uses no proxy or redirect."""

    def __init__(self, url: str = IN_CLUSTER_URL, *, timeout: float = 3.0) -> None:
        """`timeout` limits DNS and connecting, and how much longer than its wait an answer may take."""
        text = url.strip()
        try:
            parts = urlsplit(text if "://" in text else f"http://{text}")
            plain = text.isascii() and text.isprintable() and not set(text) & set("@?# ")
            if not (plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
                raise ValueError
        except ValueError:
            raise InputError(f"The node-state server's URL is not one such as http://10.0.0.5:{PORT}.") from None
        self.url = parts.geturl().rstrip("/")
        self._secure = parts.scheme == "https"
        self._address = parts.netloc
        self._host = parts.hostname
        self._resolver = Resolver(parts.hostname, parts.port or (443 if self._secure else 80))
        self._root = parts.path.rstrip("/").removesuffix("/v1")  # as crik's users had to write it
        self._timeout = timeout

    def get(self, node: str) -> NodeState:
        """Ask once. After a SIGTERM use `wait` with a short timeout: the signal can outrun the kubelet's report."""
        return self._ask(node, "", 0, self._timeout)

    def wait(self, node: str, timeout: float | None = None, *, until: State = State.SHUTTING_DOWN) -> NodeState:
        """Give the state once it is `until`, or as it is after `timeout` seconds. It asks again through any failure.

        Raises Unavailable only if the time is up and the last try failed.
        """
        end = math.inf if timeout is None else time.monotonic() + timeout
        failures, last_error = 0, ""
        while True:
            began = time.monotonic()
            wait_seconds = min(max(end - began, 0), _WAIT_PER_REQUEST)
            io_timeout = min(self._timeout, max(end - began - wait_seconds, _MIN_TIMEOUT))
            try:
                state = self._ask(
                    node, f"?wait={math.ceil(wait_seconds * 1000)}ms&until={until}", wait_seconds, io_timeout
                )
            except Unavailable as error:
                if time.monotonic() >= end:
                    raise
                if str(error) != last_error:
                    log.warning("%s Trying again.", error)
                last_error = str(error)
            else:
                last_error = ""
                if state.is_surely(until) or time.monotonic() >= end:
                    return state
            # An answer that came early is from a server that is stopping, is full, or does not know `wait`.
            failures = failures + 1 if time.monotonic() - began < wait_seconds / 2 else 0
            if failures:
                time.sleep(max(0, min(_RETRY.delay(failures), end - time.monotonic())))

    def _connect(self, io_timeout: float) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection(self._address)
        connection.sock = self._resolver.connect(io_timeout)
        connection.sock.settimeout(io_timeout)
        if self._secure:
            connection.sock = ssl.create_default_context().wrap_socket(connection.sock, server_hostname=self._host)
        return connection

    def _ask(self, node: str, query: str, wait_seconds: float, io_timeout: float) -> NodeState:
        if not node.strip("/"):
            raise InputError("The node's name is empty.")
        try:
            with contextlib.closing(self._connect(io_timeout)) as connection:
                connection.request("GET", f"{self._root}/v1/nodes/{quote(node, safe='', errors='replace')}{query}")
                connection.sock.settimeout(wait_seconds + io_timeout)
                with connection.getresponse() as response:
                    status = response.status
                    body = response.read(_ANSWER_LIMIT)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or describe(error)
            raise Unavailable(f"Cannot reach the node-state server at {self.url}: {cause.lower()}.") from None
        except http.client.HTTPException:
            raise Unavailable(f"The answer from {self.url} is not whole HTTP.") from None
        if status == 503:
            raise Unavailable(f"The node-state server at {self.url} is not ready.")
        with contextlib.suppress(ValueError):
            if status in (200, 429):
                return decode_json(body, type=NodeState)
        raise Unavailable(f"The answer from {self.url} (HTTP {status}) is not a node-state server's. Check the URL.")
