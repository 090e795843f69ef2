"""Reads the kernel's tables of addresses and routes over netlink, so that the host needs no `ip` program."""

import socket
import struct
from collections.abc import Iterator

GET_ADDRESS, GET_ROUTE = 22, 26
_DUMP_REQUEST = 0x301
_ERROR, _DONE = 2, 3


def dump(request: int, family: int = socket.AF_UNSPEC) -> Iterator[bytes]:
    """Return the body of each message with which the kernel answers a request for a whole table."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as link:
        link.send(struct.pack("=IHHIIB11x", 28, request, _DUMP_REQUEST, 1, 0, family))
        while True:
            for kind, body in _records(link.recv(65536), "=IH10x"):
                if kind in (_ERROR, _DONE):
                    return
                yield body


def attributes(data: bytes) -> dict[int, bytes]:
    """Split the attributes that follow a message's fixed header, by their type."""
    return dict(_records(data, "=HH"))


def _records(data: bytes, header: str) -> Iterator[tuple[int, bytes]]:
    """Split netlink's (length, type, body) records, which are padded to four bytes."""
    offset = 0
    while offset < len(data):
        length, kind = struct.unpack_from(header, data, offset)
        yield kind, data[offset + struct.calcsize(header) : offset + length]
        offset += (length + 3) & ~3
