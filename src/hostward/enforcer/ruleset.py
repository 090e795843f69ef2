"""Turns what the node's pods are allowed into one nftables transaction. It does no I/O.

The bridge table ties each address to the interface of the pod that has it. So a pod that these rules do not know gets
no traffic, even if it has the address of one that they do know.

The ip table judges every packet by its connection: who opened it, and to which address and port after a Service's
translation. So replies need no rule, and a connection ends as soon as no policy allows it. A packet costs a few
look-ups for each group of policies that select the same pods.

A packet that has no connection is dropped if its sender is isolated for egress or its receiver for ingress, because
a reply cannot be told from a request. The exception is a DNS query to the node, which NodeLocal DNSCache keeps out of
connection tracking. It is judged by its own headers.

Only numbers and checked interface names reach the text, never a name or a label from the cluster.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from hostward.enforcer import addresses
from hostward.enforcer.addresses import EVERYWHERE, Addresses, text_of
from hostward.enforcer.decide import Allowance, LocalPod
from hostward.wire.network_policy import BRIDGE, TABLES

_CLIENT, _SERVER = "ct original ip saddr", "ct reply ip saddr"
_PROTOCOL_NUMBERS = {"TCP": 6, "UDP": 17, "SCTP": 132}
_SMALL_SET = 32
"""Sets with up to this many ranges are merged, to save look-ups. Larger ones are shared, to save memory."""
_DNS_PORT = 53


class _Fields(NamedTuple):
    """The expressions for the address at the other end, the protocol and the server's port."""

    peer: str
    protocol: str = "ct protocol"
    port: str = "ct reply proto-src"

    def is_protocol(self, name: str) -> str:
        return f"{self.protocol} {_PROTOCOL_NUMBERS[name]}"

    def port_of(self, protocol: str) -> str:
        return f"{self.is_protocol(protocol)} {self.port}"


_PACKET_HEADERS = _Fields("ip daddr", "meta l4proto", "th dport")


def render(pods: Sequence[LocalPod], own_range: str) -> str:
    """Return the transaction that replaces both tables. With no pods, the rules deny all traffic in the range."""
    lines = []
    for table, body in zip(TABLES, (_ip_table(pods, own_range), _bridge_table(pods, own_range)), strict=True):
        lines += [f"add table {table}", f"delete table {table}", f"table {table} {{", *body, "}"]
    return "\n".join([*lines, ""])


def _bridge_table(pods: Sequence[LocalPod], own_range: str) -> list[str]:
    """Return the bridge table's body.

    The host may have other bridges, so each drop names a pod's interface or range.
    """
    from_pods = [
        # IPv6 link-local traffic and frames with a VLAN tag would pass by the ip table.
        "iifname @known ether type != { ip, arp } drop",
        "iifname . ip saddr @owners accept",
        "iifname @known ether type ip drop",
        f"ip saddr {own_range} drop",
    ]
    to_pods = [
        "oifname @known ether type != { ip, arp } drop",
        "oifname . ip daddr @owners accept",
        "oifname @unisolated accept",  # broadcasts and multicasts
        f"ip daddr {own_range} drop",
        f"ip saddr {own_range} drop",
        "oifname @known ether type ip drop",
    ]
    return [
        *_set("known", "ifname", (f'"{pod.interface}"' for pod in pods)),
        *_set("unisolated", "ifname", (f'"{pod.interface}"' for pod in pods if pod.ingress is None)),
        *_set("owners", "ifname . ipv4_addr", (f'"{pod.interface}" . {text_of(pod.address)}' for pod in pods)),
        *_chain("from-pods", ["type filter hook prerouting priority -300;", *from_pods]),
        *_chain("to-pods", ["type filter hook postrouting priority 0;", *to_pods]),
    ]


def _ip_table(pods: Sequence[LocalPod], own_range: str) -> list[str]:
    shared = _SharedObjects()
    egress = shared.verdicts({pod.address: pod.egress for pod in pods}, _Fields(_SERVER))
    ingress = shared.verdicts({pod.address: pod.ingress for pod in pods}, _Fields(_CLIENT))
    dns = shared.verdicts({pod.address: _for_dns(pod.egress) for pod in pods if pod.egress}, _PACKET_HEADERS)
    ((first, _),) = addresses.block(own_range)
    egress |= dict.fromkeys((first, first + 1), "accept")  # the node's own addresses, on the overlay and the bridge
    ingress |= dict.fromkeys((first, first + 1), "accept")
    egress_isolated = {pod.address for pod in pods if pod.egress is not None}
    ingress_isolated = {pod.address for pod in pods if pod.ingress is not None}
    isolated = sorted(egress_isolated | ingress_isolated)
    to_itself = f"{_CLIENT} . {_SERVER} @itself accept"  # through a Service
    untracked_egress = "ct state invalid,untracked ip saddr @egress-isolated drop"
    untracked_ingress = "ct state invalid,untracked ip daddr @ingress-isolated drop"
    is_query = f"ct state untracked meta l4proto {{ 6, 17 }} th dport {_DNS_PORT}"
    untracked_dns = [f"{is_query} ip saddr {_verdict_map(dns)}"] if dns else []
    # This comes before NAT, which gives a pod's reply the address that the client dialled, such as a Service's.
    forged = ["type filter hook prerouting priority -300;", f'iifname "{BRIDGE}" ip saddr != {own_range} drop']
    from_node = "fib saddr type local accept"  # such as the kubelet's probes
    # Egress and ingress have base chains of their own, because a packet that one accepts still meets the other.
    # IPVS takes a Service's packets out of `input` at priority 99, and sends them on through `output`.
    hooks = [
        ("egress", "forward", -5, [untracked_egress]),
        ("egress", "input", 110, [*untracked_dns, untracked_egress]),
        ("egress", "output", -5, []),
        ("ingress", "forward", -4, [untracked_ingress]),
        ("ingress", "output", -4, [from_node, untracked_ingress]),
    ]
    lines = [
        *shared.lines,
        *_set("itself", "ipv4_addr . ipv4_addr", (f"{text_of(each)} . {text_of(each)}" for each in isolated)),
        *_set("egress-isolated", "ipv4_addr", map(text_of, sorted(egress_isolated))),
        *_set("ingress-isolated", "ipv4_addr", map(text_of, sorted(ingress_isolated))),
        *_chain("forged-sources", forged),
    ]
    for name, own_end, verdicts in ("egress", _CLIENT, egress), ("ingress", _SERVER, ingress):
        lines += _chain(name, [to_itself, f"{own_end} {_verdict_map(verdicts)}", "drop"])
    for name, hook, priority, first_rules in hooks:
        own_end = _CLIENT if name == "egress" else _SERVER
        rules = [f"type filter hook {hook} priority {priority};", *first_rules, f"{own_end} {own_range} goto {name}"]
        lines += _chain(f"{name}-{hook}", rules)
    return lines


def _for_dns(allowances: Sequence[Allowance]) -> list[Allowance]:
    return [each for each in allowances if each.first_port <= _DNS_PORT <= each.last_port]


class _SharedObjects:
    """Makes the sets and chains behind each pod's verdict. Those with the same content are made once."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._sets: dict[Addresses, str] = {}
        self._chains: dict[tuple[str, ...], str] = {}

    def verdicts(self, allowed: Mapping[int, Sequence[Allowance] | None], fields: _Fields) -> dict[int, str]:
        """Return each pod's verdict, by its address.

        Allowances that the same pods have share one chain. So the text grows with the policies, and not with the
        policies times the pods.
        """
        pods_with: defaultdict[Allowance, list[int]] = defaultdict(list)
        for address, allowances in allowed.items():
            for each in allowances or ():
                pods_with[each].append(address)
        groups: defaultdict[frozenset[int], list[Allowance]] = defaultdict(list)
        for each, pods in pods_with.items():
            groups[frozenset(pods)].append(each)
        jumps = {pods: f"jump {self._chain_of(self._rules(group, fields))}" for pods, group in groups.items()}
        verdicts = dict.fromkeys(allowed, "accept")
        for address in (address for address, allowances in allowed.items() if allowances is not None):
            own_jumps = [jump for pods, jump in jumps.items() if address in pods]
            verdicts[address] = f"goto {self._chain_of([*own_jumps, 'drop'])}"
        return verdicts

    def _rules(self, allowances: Sequence[Allowance], fields: _Fields) -> list[str]:
        """Single ports are looked up in a map. Ranges may overlap, so each has a rule of its own."""
        by_ports: defaultdict[tuple[str, int, int], list[Addresses]] = defaultdict(list)
        for each in allowances:
            by_ports[each.protocol, each.first_port, each.last_port].append(each.peers)
        maps: defaultdict[str, list[str]] = defaultdict(list)
        others: defaultdict[str, list[str]] = defaultdict(list)
        for (protocol, first, last), sets in sorted(by_ports.items()):
            accepts = self._accept_rules(sets, fields.peer)
            if not protocol:
                others[protocol] += accepts
            elif first == last:
                maps[protocol].append(f"{first} : jump {self._chain_of(accepts)}")
            else:
                others[protocol] += (f"{fields.port_of(protocol)} {first}-{last} {rule}" for rule in accepts)
        rules = others.pop("", [])
        rules += (f"{fields.port_of(protocol)} vmap {{ {', '.join(ports)} }}" for protocol, ports in maps.items())
        rules += (f"{fields.is_protocol(name)} jump {self._chain_of(others[name])}" for name in others)
        return rules

    def _accept_rules(self, sets: Sequence[Addresses], peer: str) -> list[str]:
        if EVERYWHERE in sets:
            return ["accept"]
        small = addresses.merged(each for ranges in sets if len(ranges) <= _SMALL_SET for each in ranges)
        large = (ranges for ranges in sets if len(ranges) > _SMALL_SET)
        return [f"{peer} @{self._set_of(ranges)} accept" for ranges in (small, *large) if ranges]

    def _set_of(self, ranges: Addresses) -> str:
        """A set of single addresses is a hash, which is cheaper to load and to search than a set of ranges."""
        if ranges not in self._sets:
            name = self._sets[ranges] = f"peers-{len(self._sets)}"
            if sum(last - first + 1 for first, last in ranges) <= 3 * len(ranges):
                singles = (number for first, last in ranges for number in range(first, last + 1))
                self.lines += _set(name, "ipv4_addr", map(text_of, singles))
            else:
                spans = (text_of(low) if low == high else f"{text_of(low)}-{text_of(high)}" for low, high in ranges)
                self.lines += _set(name, "ipv4_addr; flags interval", spans)
        return self._sets[ranges]

    def _chain_of(self, rules: list[str]) -> str:
        key = tuple(rules)
        if key not in self._chains:
            self._chains[key] = f"allow-{len(self._chains)}"
            self.lines += _chain(self._chains[key], rules)
        return self._chains[key]


def _verdict_map(verdicts: Mapping[int, str]) -> str:
    by_pod = ", ".join(f"{text_of(address)} : {verdict}" for address, verdict in verdicts.items())
    return f"vmap {{ {by_pod} }}"


def _set(name: str, type_: str, elements: Iterable[str]) -> list[str]:
    listed = ", ".join(elements)
    return [f"  set {name} {{", f"    type {type_};", *([f"    elements = {{ {listed} }}"] if listed else []), "  }"]


def _chain(name: str, rules: Iterable[str]) -> list[str]:
    return [f"  chain {name} {{", *(f"    {rule}" for rule in rules), "  }"]
