"""Sets of IPv4 addresses, as sorted ranges of integers that neither overlap nor touch."""

import bisect
import socket
from collections.abc import Iterable
from ipaddress import IPv4Network, ip_network

Addresses = tuple[tuple[int, int], ...]
"""Each range has its first and its last address."""

EVERYWHERE: Addresses = ((0, 2**32 - 1),)


def number_of(address: str) -> int | None:
    """Return an IPv4 address as an integer, or None for any other text."""
    try:
        return int.from_bytes(socket.inet_pton(socket.AF_INET, address))
    except (OSError, ValueError):
        return None


def text_of(number: int) -> str:
    return socket.inet_ntoa(number.to_bytes(4))


def merged(ranges: Iterable[tuple[int, int]]) -> Addresses:
    """Sort the ranges, and join those that overlap or touch."""
    found: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if found and first <= found[-1][1] + 1:
            found[-1] = found[-1][0], max(last, found[-1][1])
        else:
            found.append((first, last))
    return tuple(found)


def contains(ranges: Addresses, number: int) -> bool:
    after = bisect.bisect_right(ranges, (number, 2**32))
    return after > 0 and number <= ranges[after - 1][1]


def block(cidr: str, excepted: Iterable[str] = ()) -> Addresses:
    """Return the addresses of an `ipBlock`. It has none if it is IPv6, or if any part is invalid."""
    try:
        (first, last), holes = _range_of(cidr), merged(map(_range_of, excepted))
    except ValueError:
        return ()
    found = []
    for hole_first, hole_last in holes:
        found.append((first, min(last, hole_first - 1)))
        first = max(first, hole_last + 1)
    found.append((first, last))
    return tuple((low, high) for low, high in found if low <= high)


def _range_of(cidr: str) -> tuple[int, int]:
    """Return a CIDR's first and last address. As in Kubernetes, `010.0.0.1/8` means `10.0.0.0/8`."""
    address, _, length = cidr.partition("/")
    decimal = ".".join(str(int(part)) for part in address.split("."))
    network = ip_network(f"{decimal}/{int(length)}", strict=False)
    if not isinstance(network, IPv4Network):
        raise ValueError(cidr)
    return int(network.network_address), int(network.broadcast_address)
