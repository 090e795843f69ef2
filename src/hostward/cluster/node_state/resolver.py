"""Connects to a host name within a time limit. A cluster's DNS may itself be on the node that is going."""

import socket
import threading
import time
from concurrent.futures import Future

_TIMEOUT_WITH_CACHED_ADDRESS = 0.2


class Resolver:
    """Looks one name up in a thread, and remembers the last answer."""

    def __init__(self, host: str, port: int) -> None:
        self._host, self._port = host, port
        self._lock = threading.Lock()
        self._lookup: Future[list[str]] | None = None
        self._cached: list[str] = []

    def connect(self, timeout: float) -> socket.socket:
        """Connect to the first address that answers. The addresses share the time limit."""
        end = time.monotonic() + timeout
        addresses = self._addresses(timeout)
        failure: OSError = TimeoutError("timed out")
        for done, address in enumerate(addresses):
            share = max(end - time.monotonic(), 0.01) / (len(addresses) - done)
            try:
                return socket.create_connection((address, self._port), share)
            except OSError as error:
                failure = error
        raise failure

    def _addresses(self, timeout: float) -> list[str]:
        """Look the name up. The last answer is used if this look-up fails or is slow."""
        with self._lock:
            if self._lookup is None or self._lookup.done():
                self._lookup = Future()
                threading.Thread(target=self._look_up, args=(self._lookup,), daemon=True).start()
            lookup = self._lookup
        try:
            return lookup.result(min(timeout, _TIMEOUT_WITH_CACHED_ADDRESS) if self._cached else timeout)
        except OSError:
            if self._cached:
                return self._cached
            if lookup.done():
                raise
            raise TimeoutError("DNS did not answer in time") from None

    def _look_up(self, answer: Future[list[str]]) -> None:
        try:
            found = socket.getaddrinfo(self._host, self._port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            answer.set_exception(error)
        else:
            self._cached = [str(each[4][0]) for each in found]
            answer.set_result(self._cached)
