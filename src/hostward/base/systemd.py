"""Tells systemd how a service is doing. It imports little, because the API proxy uses it."""

import contextlib
import socket


def notify(address: str, message: str) -> None:
    """Send a message such as READY=1 to `address`, which is $NOTIFY_SOCKET.

    Errors are ignored, since the variable may have been inherited from another service.
    """
    if address:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(message.encode(), f"\0{address[1:]}" if address[0] == "@" else address)
