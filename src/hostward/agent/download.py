"""Downloads a file, and puts it in place only once its checksum is right.

This runs as a separate process, with its request on standard input. The agent can therefore end a stalled download at
once, and does not keep an HTTP client in memory between installs.
"""

import errno
import hashlib
import http.client
import json
import os
import socket
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

from hostward.agent.output import WAIT_MARK
from hostward.base.errors import HostwardError, describe
from hostward.base.files import is_disk_full, replacing
from hostward.base.net import public_url
from hostward.base.trust import use_system_authorities
from hostward.link.proxy import address_of, authorization_for, proxy_for

SIZE_LIMIT = 2 * 1024**3
_PAUSES = (1, 3, 9)
_STALL_SECONDS = 30
_GIVE_UP_SECONDS = 300
"""How long a network outage or a full disk is retried, counted from the last new byte."""
_UNREACHABLE = (errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.ENETUNREACH, errno.ENETDOWN)


class _Interrupted(HostwardError):
    """The download broke off, and a retry may get further."""

    def __init__(self, message: str, *, timed_out: bool) -> None:
        super().__init__(message)
        self.timed_out = timed_out


class _Proxies(urllib.request.ProxyHandler):
    """Chooses each request's proxy as the link to the hub does.

    urllib's own handler knows no networks in no_proxy, and sends the proxy's password along with a redirect, even to
    a server that is dialled directly.
    """

    def __init__(self) -> None:
        super().__init__({})

    def http_open(self, request: urllib.request.Request) -> None:
        if proxy := proxy_for(urlsplit(request.full_url).hostname or "", os.environ, request.type):
            if authorization := authorization_for(proxy):
                request.add_unredirected_header("Proxy-Authorization", authorization)
            request.set_proxy(address_of(proxy), "http")

    https_open = http_open


class _RetryPolicy:
    """Decides whether to retry, and tells the agent what the download is waiting for."""

    def __init__(self) -> None:
        self._furthest = 0
        self._failures = 0
        self._since = time.monotonic()
        self._cause = ""

    def note_progress(self, length: int) -> None:
        """Note that the file has reached this length.

        Bytes that arrive a second time are not progress, or a server that always breaks off would be retried for ever.
        """
        if length > self._furthest:
            self._furthest, self._failures, self._since = length, 0, time.monotonic()
        if self._cause:
            self._report_wait("")

    def wait(self, error: Exception, *, long: bool) -> None:
        """Pause before the next try, or raise.

        A server that answers but has never sent a byte gets only a few tries.
        """
        is_late = time.monotonic() - self._since > _GIVE_UP_SECONDS
        if is_late or not (long or self._furthest or self._failures < len(_PAUSES)):
            raise error
        self._report_wait(self._cause or describe(error))  # each new text costs the hub a write
        time.sleep(_PAUSES[min(self._failures, len(_PAUSES) - 1)])
        self._failures += 1
        self._report_wait(self._cause)

    def _report_wait(self, cause: str) -> None:
        self._cause = cause
        print(WAIT_MARK, cause.rstrip("."), flush=True)


def download(url: str, path: str, sha256: str, mode: int) -> None:
    """Download a URL to a path, resuming after interruptions and waiting for disk space."""
    if not url.startswith(("https://", "http://")):
        raise HostwardError("Only http and https URLs can be downloaded.")
    retries = _RetryPolicy()
    while True:
        try:
            with replacing(Path(path), mode) as file:
                if (found := _fetch(url, file, retries)) != sha256:
                    raise HostwardError(f"{public_url(url)} has the sha256 {found}, not {sha256}.")
            return
        except OSError as error:
            if not is_disk_full(error):
                raise
            retries.wait(error, long=True)  # the partial file is gone by now, so it does not keep the disk full


def _fetch(url: str, file: BinaryIO, retries: _RetryPolicy) -> str:
    """Download into `file`, and return the checksum.

    After an interruption it asks for the rest, and starts again if the server sends the whole file.
    """
    found = hashlib.sha256()
    while True:
        try:
            for offset, chunk, to_come in _chunks(url, file.tell()):
                if offset != file.tell():
                    file.seek(0)
                    file.truncate()
                    found = hashlib.sha256()
                if offset + len(chunk) + to_come > SIZE_LIMIT:
                    raise HostwardError(f"{public_url(url)} is larger than the limit of {SIZE_LIMIT >> 30} GiB.")
                if not offset:
                    _require_space(file, len(chunk) + to_come)
                found.update(chunk)
                file.write(chunk)
                retries.note_progress(file.tell())
            return found.hexdigest()
        except _Interrupted as error:
            retries.wait(error, long=error.timed_out)


def _chunks(url: str, start: int) -> Iterator[tuple[int, bytes, int]]:
    """Yield each chunk with its offset and the number of bytes known to follow.

    The server starts at `start` or at 0.
    """
    request = urllib.request.Request(url, headers={"Range": f"bytes={start}-"} if start else {})
    try:
        with urllib.request.build_opener(_Proxies).open(request, timeout=_STALL_SECONDS) as response:
            offset = start if response.status == http.HTTPStatus.PARTIAL_CONTENT else 0
            while chunk := response.read1(256 * 1024):
                yield offset, chunk, response.length or 0
                offset += len(chunk)
            if response.length:
                raise ConnectionError(f"the connection ended {response.length} bytes early")
    except (OSError, http.client.HTTPException) as error:
        code = error.code if isinstance(error, urllib.error.HTTPError) else None
        if start and code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # only the end of the answer was lost
        cause = error.reason if type(error) is urllib.error.URLError and isinstance(error.reason, OSError) else error
        message = f"Could not download {public_url(url)}: {describe(cause).replace(url, public_url(url))}."
        if code and code < 500 and code != 429:
            raise HostwardError(message) from None
        raise _Interrupted(message, timed_out=_is_unreachable(cause)) from None


def _is_unreachable(error: BaseException) -> bool:
    if isinstance(error, socket.gaierror):
        return error.errno == socket.EAI_AGAIN
    return isinstance(error, TimeoutError) or (isinstance(error, OSError) and error.errno in _UNREACHABLE)


def _require_space(file: BinaryIO, size: int) -> None:
    """Raise if the file cannot fit, so that the download does not fill the disk for the host's own programs."""
    disk = os.fstatvfs(file.fileno())
    if disk.f_blocks and disk.f_bfree * disk.f_frsize < size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


if __name__ == "__main__":
    use_system_authorities()
    try:
        download(**json.load(sys.stdin))
    except (HostwardError, OSError) as failure:
        sys.exit(describe(failure))
