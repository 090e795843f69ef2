"""Asks the kernel over netlink whether the enforcer's nftables tables exist.

A question takes microseconds and starts no program, so the enforcer can ask many times a second. The enforcer does not
subscribe to nftables events: a subscriber makes the kernel build a message for each rule and set element that any
program loads.
"""

import errno
import os
import socket
import struct

from hostward.wire.network_policy import TABLES

_NETLINK_NETFILTER = 12
_GET_TABLE = 10 << 8 | 1  # NFNL_SUBSYS_NFTABLES, NFT_MSG_GETTABLE
_REQUEST, _ERROR = 1, 2
_NAME, _HANDLE = 1, 4
_FAMILIES = {"ip": 2, "bridge": 7}
_HEADER = struct.Struct("=IHHIIB3x")
_ATTRIBUTE = struct.Struct("=HH")

Handles = tuple[bytes | None, ...]
"""The kernel's number for each of `TABLES`, or None for a missing table. A table that is made again gets a new one."""


class TableProbe:
    """A netlink socket that reads the tables' handles. It is opened on first use."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._requests = [_request(*table.split()) for table in TABLES]

    def handles(self) -> Handles:
        if self._socket is None:
            self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER)
        found = []
        for request in self._requests:
            self._socket.send(request)
            found.append(_handle_in(self._socket.recv(8192, socket.MSG_DONTWAIT)))  # the kernel answers within `send`
        return tuple(found)


def _request(family: str, name: str) -> bytes:
    value = name.encode() + b"\0"
    attribute = _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), _NAME) + value + b"\0" * (-len(value) % 4)
    return _HEADER.pack(_HEADER.size + len(attribute), _GET_TABLE, _REQUEST, 0, 0, _FAMILIES[family]) + attribute


def _handle_in(answer: bytes) -> bytes | None:
    if _HEADER.unpack_from(answer)[1] == _ERROR:
        code = -struct.unpack_from("=i", answer, 16)[0]
        if code == errno.ENOENT:
            return None
        raise OSError(code, os.strerror(code))
    offset = _HEADER.size
    while offset < len(answer):
        length, kind = _ATTRIBUTE.unpack_from(answer, offset)
        if kind == _HANDLE:
            return answer[offset + _ATTRIBUTE.size : offset + length]
        offset += (length + 3) & ~3
    return b""  # kernels before 4.16 do not number their tables
