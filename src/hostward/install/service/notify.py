"""Telling systemd that the hub is ready, so that `systemctl start` waits for that."""

import contextlib
import socket


def notify_ready(address: str, status: str) -> None:
    """`address` is $NOTIFY_SOCKET. One that was inherited from some other service is no reason to stop."""
    if address:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(f"READY=1\nSTATUS={status}".encode(), f"\0{address[1:]}" if address[0] == "@" else address)
