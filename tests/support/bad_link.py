"""Drops a lab host's packets with nftables in its own network namespace. Neither end is told."""

import json

_TABLE = "inet bad_link"


class BadLink:
    """Drops one host's packets, at random or by peer. The hub, mirror and cluster are told apart by port."""

    def __init__(self, lab, host):
        self._host = host
        ports = lab.hub.ports
        self._ports = {"hub": ports.link, "mirror": ports.mirror, "cluster": lab.cluster_url.rpartition(":")[2]}
        names = ["loss", *self._ports]
        jumps = "".join(f"jump {name}; " for name in names)
        self._nft(
            f"table {_TABLE} {{",
            *(f"counter {name} {{}}\nchain {name} {{}}" for name in names),
            f"chain incoming {{ type filter hook prerouting priority raw; iif lo accept; {jumps}}}",
            f"chain outgoing {{ type filter hook postrouting priority raw; oif lo accept; {jumps}}}",
            "}",
        )

    def lose(self, percent):
        """Drop this percentage of packets at random, in each direction."""
        self._nft(f"add rule {_TABLE} loss numgen random mod 100 < {percent} counter name loss drop")

    def cut(self, *peers):
        """Drop all packets to and from these peers: "hub", "mirror" or "cluster"."""
        for peer in peers:
            rules = (f"tcp {end} {self._ports[peer]} counter name {peer} drop" for end in ("sport", "dport"))
            self._nft(*(f"add rule {_TABLE} {peer} {rule}" for rule in rules))

    def cut_mirror_after(self, mib):
        rule = f"tcp sport {self._ports['mirror']} quota over {mib} mbytes counter name mirror drop"
        self._nft(f"reset counter {_TABLE} mirror", f"add rule {_TABLE} mirror {rule}")

    def mend(self, *peers):
        """Stop dropping the packets of these peers."""
        self._nft(*(f"flush chain {_TABLE} {peer}" for peer in peers))

    def dropped(self, name):
        """Return how many packets have been dropped so far, for "loss" or for a peer."""
        listed = json.loads(self._host.sh(f"nft --json list counter {_TABLE} {name}"))
        return listed["nftables"][-1]["counter"]["packets"]

    def _nft(self, *lines):
        self._host.run("nft", "--file", "-", stdin="\n".join(lines) + "\n")
