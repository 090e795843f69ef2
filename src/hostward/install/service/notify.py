"""Tells systemd that the hub is ready, so that `systemctl start` waits for that."""

import contextlib
import socket


def notify_ready(address: str, status: str) -> None:
    """Send READY=1 to `address`, which is $NOTIFY_SOCKET.

    Errors are ignored, since the variable may have been inherited from another service.
    """
    if address:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(f"READY=1\nSTATUS={status}".encode(), f"\0{address[1:]}" if address[0] == "@" else address)
