"""Asks one API server for `/readyz` again and again, and tells a dead host from a server that is only slow.

A live host's kernel acknowledges a request at once, however busy its processors are. So a request that is not
acknowledged gets about a second, and one that is acknowledged gets much longer for its answer.
"""

import contextlib
import errno
import os
import select
import socket
import ssl
import struct
import threading
import time

from hostward.api_proxy.decide import Server, State

ANSWER_SECONDS = 5.0
_CONNECT_SECONDS = 2.5
"""Long enough for the kernel to send a lost SYN again."""
_INTERVAL_IN_USE = 0.5
_INTERVAL_UNUSED = 2.0
_RETRANSMISSION_TIMEOUTS = 3
"""How long to wait for an acknowledgement after the first retransmission. The unit is the kernel's for this path, which
is 0.2 s more than the round trip. On a LAN the request is then sent four times in one second."""
_SERVER_NAME = b"kubernetes"
"""A name that the certificate of every API server has. As text, it would need the IDNA codec and its tables."""
_REQUEST = b"GET /readyz HTTP/1.1\r\nHost: kubernetes\r\nUser-Agent: hostward-api-proxy\r\n\r\n"
_MOST_HEADERS = 100
_LONGEST_ANSWER = 8192
_NO_WAY_THERE = (errno.ETIMEDOUT, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EHOSTDOWN, errno.ENETDOWN)


class ClusterTrust:
    """The TLS context for checks, which follows the file with the cluster's CA."""

    def __init__(self, authority_file: str) -> None:
        self._file = authority_file
        self._lock = threading.Lock()
        self._version: int | None = None
        self._context: ssl.SSLContext | None = None

    def context(self) -> ssl.SSLContext:
        """Give the context for a new connection. While the file cannot be used, that is the last one."""
        with self._lock:
            with contextlib.suppress(OSError):
                version = os.stat(self._file).st_mtime_ns
                if version != self._version:
                    context = _new_context()
                    context.load_verify_locations(self._file)
                    self._context, self._version = context, version
            if self._context is None:
                # A node gets the file while it joins, which is through the proxy. A check sends nothing secret.
                self._context = _new_context()
                self._context.check_hostname = False
                self._context.verify_mode = ssl.CERT_NONE
            return self._context


def _new_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ecdh_curve("prime256v1")  # every server has it, and OpenSSL's other key exchanges cost memory
    return context


class Checker:
    """Checks one server in a thread of its own, over a connection that it keeps open."""

    def __init__(self, server: Server, trust: ClusterTrust) -> None:
        self._server = server
        self._trust = trust
        self._connection: ssl.SSLSocket | None = None
        self._stopped = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        server = self._server
        while not self._stopped.is_set():
            state, cause = self.check()
            if state is not server.state:
                print(f"{server} is {state.name}. {cause}".strip(), flush=True)
                server.record(state, time.monotonic())
            self._stopped.wait(_INTERVAL_IN_USE)
            if not server.connections:
                self._stopped.wait(_INTERVAL_UNUSED - _INTERVAL_IN_USE)
        self._close()

    def check(self) -> tuple[State, str]:
        """Check the server once. Give its state, and the cause if it is not ready."""
        if self._connection and self._connection.context is not self._trust.context():
            self._close()
        was_open = self._connection is not None
        try:
            status = self._ask()
        except OSError as error:
            self._close()
            state = _state_after(error)
            if was_open and state is State.REFUSING:  # a server may close an idle connection at any time
                return self.check()
            return state, str(error)
        if status.startswith(b"200"):
            return State.READY, ""
        return State.NOT_READY, f"/readyz answers {status[:40]!r}"

    def _ask(self) -> bytes:
        """Send the request, and give the answer's status. The connection is kept if all of the answer has been read."""
        connection = self._connection = self._connection or self._connect()
        _limit_wait_for_acknowledgement(connection)
        connection.sendall(_REQUEST)
        _wait_for_answer(connection)
        with connection.makefile("rb") as answer:
            status_line = answer.readline(_LONGEST_ANSWER)
            if not status_line:
                raise ConnectionResetError(errno.ECONNRESET, "It closed the connection")
            length = None
            for _ in range(_MOST_HEADERS):
                name, colon, value = answer.readline(_LONGEST_ANSWER).partition(b":")
                if not colon:
                    break
                if name.lower() == b"content-length" and value.strip().isdigit():
                    length = int(value[:20])
            is_whole = length is not None and len(answer.read(min(length, _LONGEST_ANSWER))) == length
        if not is_whole:
            self._close()
        return status_line.partition(b" ")[2].strip()

    def _connect(self) -> ssl.SSLSocket:
        with socket.socket() as plain:
            plain.settimeout(_CONNECT_SECONDS)
            try:
                plain.connect(self._server.address)
            except TimeoutError:
                raise OSError(errno.ETIMEDOUT, "Its host does not answer") from None
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            _limit_wait_for_acknowledgement(plain)
            plain.settimeout(ANSWER_SECONDS)
            return self._trust.context().wrap_socket(plain, server_hostname=_SERVER_NAME)

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _limit_wait_for_acknowledgement(connection: socket.socket) -> None:
    """Have the kernel end the connection with ETIMEDOUT if several attempts to send all go unacknowledged."""
    (microseconds,) = struct.unpack("8xI", connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 12))  # tcpi_rto
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _RETRANSMISSION_TIMEOUTS * microseconds // 1000)


def _wait_for_answer(connection: socket.socket) -> None:
    """Raise the kernel's own error. Before Python 3.13, a read through `ssl` gives that as the end of the stream."""
    waiting = select.poll()
    waiting.register(connection, select.POLLIN)
    if not waiting.poll(ANSWER_SECONDS * 1000):
        raise TimeoutError(f"It has not answered in {ANSWER_SECONDS:.0f} s")
    code = connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
    if code:
        raise OSError(code, "Its host did not acknowledge the request" if code in _NO_WAY_THERE else os.strerror(code))


def _state_after(error: OSError) -> State:
    if isinstance(error, ssl.SSLCertVerificationError):
        return State.UNTRUSTED
    if isinstance(error, ssl.SSLError):  # its errno is OpenSSL's
        return State.REFUSING
    if error.errno in _NO_WAY_THERE:
        return State.UNREACHABLE
    return State.HUNG if isinstance(error, TimeoutError) else State.REFUSING
