"""Reads from /proc about processes that a test has started."""

import contextlib
import socket
from pathlib import Path


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def child_pids(pid):
    """Return the children of all threads of a process."""
    children = set()
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # the thread has ended
            children.update(map(int, listing.read_text().split()))
    return children


def listening_addresses(pid):
    own = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            own.add(descriptor.readlink().name)
    for table, family in ("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6):
        path = Path("/proc/net", table)
        for row in map(str.split, path.read_text().splitlines()[1:] if path.exists() else ()):
            if row[3] == "0A" and f"socket:[{row[9]}]" in own:
                address, port = row[1].split(":")
                packed = b"".join(bytes.fromhex(address[n : n + 8])[::-1] for n in range(0, len(address), 8))
                yield socket.inet_ntop(family, packed).removeprefix("::ffff:"), int(port, 16)
