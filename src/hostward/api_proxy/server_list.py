"""Follows the file that lists the API servers, and keeps a checker running for each of them.

`hostward.wire.api_proxy` writes the file. It has a line `ADDRESS:PORT` for each server, in order of preference. The
word `local` after one marks the server on this host, and a line that begins with `#` is a comment.
"""

import socket

from hostward.api_proxy.checker import Checker, ClusterTrust
from hostward.api_proxy.decide import Server

Address = tuple[str, int]


def parse(text: str) -> dict[Address, bool]:
    """Give each server's address, and whether it is on this host. Raise ValueError unless there is at least one."""
    servers = {}
    for number, line in enumerate(text.splitlines(), 1):
        words = line.partition("#")[0].split()
        if not words:
            continue
        host, _, port = words[0].partition(":")
        if not (_is_ipv4(host) and port.isascii() and port.isdecimal() and 0 < int(port) < 2**16):
            raise ValueError(f"line {number} does not begin with an IPv4 address and a port")
        servers[host, int(port)] = "local" in words
    if not servers:
        raise ValueError("it lists no server")
    return servers


def _is_ipv4(text: str) -> bool:
    try:
        socket.inet_pton(socket.AF_INET, text)
    except (OSError, ValueError):
        return False
    return True


class ServerList:
    """The servers that the file listed when it was last valid."""

    def __init__(self, path: str, trust: ClusterTrust) -> None:
        self._path = path
        self._trust = trust
        self._checkers: dict[Server, Checker] = {}
        self._problem = ""
        self.servers: list[Server] = []
        self.local: Server | None = None

    def reload(self) -> None:
        """Read the file again. A server that stays keeps its state and its connections."""
        try:
            with open(self._path, encoding="utf-8-sig") as file:
                listed = parse(file.read())
        except (OSError, ValueError) as error:
            if str(error) != self._problem:
                print(f"Cannot use {self._path}, so the servers stay as they are: {error}", flush=True)
            self._problem = str(error)
            return
        self._problem = ""
        known = {server.address: server for server in self.servers}
        servers = [known.get(address) or Server(*address) for address in listed]
        if servers != self.servers:
            print("The servers are", ", ".join(map(str, servers)), flush=True)
        self.servers = servers
        self.local = next((server for server in servers if listed[server.address]), None)
        self._update_checkers()

    def _update_checkers(self) -> None:
        """A single server gets every connection whatever its state, so it is not checked."""
        wanted = self.servers if len(self.servers) > 1 else []
        for server in self._checkers.keys() - wanted:
            self._checkers.pop(server).stop()
        for server in wanted - self._checkers.keys():
            self._checkers[server] = Checker(server, self._trust)
            self._checkers[server].start()
