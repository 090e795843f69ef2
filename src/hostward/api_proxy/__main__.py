"""The proxy's process. Its arguments are its port, the list of servers, the cluster's CA, and keepalived's file."""

import contextlib
import os
import selectors
import socket
import sys
import time

from hostward.api_proxy import decide
from hostward.api_proxy.checker import ClusterTrust
from hostward.api_proxy.relay import Relay
from hostward.api_proxy.server_list import ServerList
from hostward.base.systemd import notify

MOST_CONNECTIONS = 4096
_TICK_SECONDS = 0.1
_RELOAD_SECONDS = 1.0


class Proxy:
    """Takes connections, and closes those whose server is ejected."""

    def __init__(self, listener: socket.socket, servers: ServerList, ejection_file: str) -> None:
        self._listener = listener
        self._list = servers
        self._ejection_file = ejection_file
        self._is_local_ejected: bool | None = None
        self._relays: list[Relay] = []
        self._selector = selectors.DefaultSelector()
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ)

    def run(self) -> None:
        next_tick = next_reload = 0.0
        while True:
            now = time.monotonic()
            if now >= next_tick:
                self._leave_failed_servers(now)
                self._tell_keepalived(now)
                next_tick = now + _TICK_SECONDS
            if now >= next_reload:
                self._list.reload()
                notify(os.environ.get("NOTIFY_SOCKET", ""), "READY=1\nWATCHDOG=1")
                next_reload = now + _RELOAD_SECONDS
            for key, events in self._selector.select(next_tick - now):
                if key.fileobj is self._listener:
                    self._accept()
                else:
                    key.data.handle(key.fileobj, events, time.monotonic())

    def _accept(self) -> None:
        with contextlib.suppress(OSError):  # the client has gone already
            client, _ = self._listener.accept()
            relay = Relay(self._selector, client, decide.best_first(self._list.servers))
            if len(self._relays) >= MOST_CONNECTIONS:
                relay.reset()
            else:
                self._relays.append(relay)
                relay.try_next_server(time.monotonic())

    def _leave_failed_servers(self, now: float) -> None:
        for relay in self._relays:
            if relay.server and decide.is_ejected(relay.server, self._list.servers, now):
                print(f"A connection leaves {relay.server}.", flush=True)
                relay.leave_server(now)
            elif relay.server:
                relay.give_up_slow_server(now)
        self._relays = [relay for relay in self._relays if relay.server]

    def _tell_keepalived(self, now: float) -> None:
        """Write 1 while the server on this host is ejected, so that the host gives up the virtual IP, and else 0."""
        local = self._list.local
        is_ejected = local is not None and decide.is_ejected(local, self._list.servers, now)
        if is_ejected != self._is_local_ejected:
            with contextlib.suppress(OSError):  # forwarding goes on with /run full
                with open(f"{self._ejection_file}.new", "w") as draft:
                    draft.write(f"{is_ejected:d}\n")
                os.replace(draft.name, self._ejection_file)
                self._is_local_ejected = is_ejected


def main() -> None:
    port, servers_file, authority_file, ejection_file = sys.argv[1:]
    servers = ServerList(servers_file, ClusterTrust(authority_file))
    servers.reload()
    if not servers.servers:
        sys.exit(1)
    Proxy(socket.create_server(("127.0.0.1", int(port)), backlog=1024), servers, ejection_file).run()


if __name__ == "__main__":
    main()
