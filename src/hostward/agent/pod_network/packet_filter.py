"""Installs the default pod network's packet filter rules, with nft or else with iptables.

They translate the addresses of pods, take VXLAN packets only from the cluster's members, and let the pods' traffic
through a forward chain that would drop it. firewalld and ufw keep their own rules, and the install opens those.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hostward.agent import programs
from hostward.base.errors import HostwardError
from hostward.wire.pod_network import VXLAN_ID, VXLAN_PORT, Network

_TABLE = "ip hostward-pods"
_MARK = "hostward-pods"
"""The comment on our rules in other people's nftables chains."""
_SIDES = "saddr", "daddr"
_NAT_CHAIN, _INPUT_CHAIN, _FORWARD_CHAIN = "HOSTWARD-PODS", "HOSTWARD-VXLAN", "HOSTWARD-FORWARD"
_IPTABLES_CHAINS = (
    ("nat", "POSTROUTING", _NAT_CHAIN),
    ("filter", "INPUT", _INPUT_CHAIN),
    ("filter", "FORWARD", _FORWARD_CHAIN),
)
_ENDS_THE_CHAIN = re.compile(r"-A FORWARD (-m comment --comment (\S+|\".*\") )?-j (DROP|REJECT)\b")


def apply(network: Network) -> None:
    if programs.find("nft"):
        programs.run_with_input("nft", ["-f", "-"], _own_table(network))
        _open_nftables_chains(network.subnet)
    elif programs.find("iptables"):
        _apply_with_iptables(network)
    else:
        raise HostwardError("The host has neither nft nor iptables. Install one.")
    for tool in _iptables_tools():
        _open_iptables_chain(tool, network.subnet)


def remove() -> None:
    if programs.find("nft"):
        programs.try_run("nft", f"delete table {_TABLE}")
        for chain in _forward_chains():
            for rule in _rules_in(chain):
                if rule.get("comment") == _MARK:
                    programs.try_run("nft", f"delete rule {_name_of(chain)} handle {rule['handle']}")
    for tool in _iptables_tools():
        for table, parent, name in _IPTABLES_CHAINS:
            if not programs.try_run(tool, "-w", "-t", table, "-S", name).returncode:
                for words in (f"-D {parent} -j {name}", f"-F {name}", f"-X {name}"):
                    programs.try_run(tool, "-w", "-t", table, *words.split())


def _own_table(network: Network) -> str:
    """Return the nftables table for the pod network.

    Pods keep their addresses among themselves, and are masqueraded towards anything else. A pod's own VXLAN packets
    would then look like its host's, and could carry any source address past the policies, so the table drops them.
    """
    own, members = network.own, ", ".join(sorted({each.address for each in (network.own, *network.others)}))
    is_ours = f"udp dport {VXLAN_PORT} @th,96,24 {VXLAN_ID}"  # other programs may use the port, with other ids
    return f"""\
add table {_TABLE}
flush table {_TABLE}
table {_TABLE} {{
    chain out {{
        type nat hook postrouting priority 101;
        ip saddr {own.range} ip daddr != {network.subnet} masquerade;
    }}
    chain through {{
        type filter hook forward priority -1;
        {is_ours} ip saddr {own.range} ip daddr {{ {members} }} drop;
    }}
    chain in {{
        type filter hook input priority -1;
        {is_ours} ip saddr != {{ {members} }} drop;
        {is_ours} ip daddr != {own.address} drop;
    }}
}}
"""


def _apply_with_iptables(network: Network) -> None:
    own = network.own
    translation = [f"-s {own.range} ! -d {network.subnet} -j MASQUERADE"]
    members = [f"-s {each.address} -d {own.address} -j RETURN" for each in network.others]
    filtering = [*members, f"-p udp --dport {VXLAN_PORT} -j DROP"]
    for table, jump, chain, rules in (
        ("nat", "-A POSTROUTING", _NAT_CHAIN, translation),
        ("filter", "-I INPUT", _INPUT_CHAIN, ["! -p udp -j RETURN", *filtering]),
    ):
        is_there = not programs.try_run("iptables", "-w", "-t", table, "-C", jump.split()[1], "-j", chain).returncode
        _replace_chain("iptables", table, chain, rules, "" if is_there else jump)


def _replace_chain(tool: str, table: str, chain: str, rules: list[str], jump: str) -> None:
    """Replace a chain's rules. `jump` is the start of the rule that leads to the chain, if that has yet to be added."""
    lines = [f"*{table}", f":{chain} - [0:0]", *(f"-A {chain} {rule}" for rule in rules)]
    lines += [f"{jump} -j {chain}"] if jump else []
    programs.run_with_input(f"{tool}-restore", ["-w", "--noflush"], "\n".join([*lines, "COMMIT", ""]))


def _iptables_tools() -> Iterator[str]:
    """Yield the iptables programs to use. The kernel also obeys the legacy tables, whichever variant `iptables` is."""
    if programs.find("iptables"):
        yield "iptables"
    legacy_tables = Path("/proc/net/ip_tables_names")
    if programs.find("iptables-legacy") and legacy_tables.exists() and "filter" in legacy_tables.read_text():
        yield "iptables-legacy"


def _open_iptables_chain(tool: str, subnet: str) -> None:
    """Accept the pods' traffic just before FORWARD would drop it, so that the rules of kube-proxy still come first."""
    lines = programs.try_run(tool, "-w", "-S", "FORWARD").stdout.splitlines()
    rules = [line for line in lines if line.startswith("-A ")]
    end = next((index for index, rule in enumerate(rules) if _ENDS_THE_CHAIN.match(rule)), len(rules))
    drops = end < len(rules) or "-P FORWARD DROP" in lines
    if drops and f"-A FORWARD -j {_FORWARD_CHAIN}" not in rules[:end]:
        accepted = [f"-s {subnet} -j ACCEPT", f"-d {subnet} -j ACCEPT"]
        _replace_chain(tool, "filter", _FORWARD_CHAIN, accepted, f"-I FORWARD {end + 1}")


def _open_nftables_chains(subnet: str) -> None:
    """Accept the pods' traffic in each forward chain that drops.

    An accept in Hostward's table cannot override a drop.
    """
    for chain in _forward_chains():
        rules = _rules_in(chain)
        drops = chain.get("policy") == "drop" or any(map(_drops_everything, rules))
        if not drops or any(rule.get("comment") == _MARK for rule in rules):
            continue
        accepted = (f'insert rule {_name_of(chain)} ip {side} {subnet} accept comment "{_MARK}"' for side in _SIDES)
        programs.run("nft", "; ".join(accepted))


def _forward_chains() -> list[dict[str, Any]]:
    """Return nftables' forward chains, except firewalld's and the one that the host's iptables manages."""
    chains = [each for each in _listed("chain", "chains") if each.get("hook") == "forward"]
    chains = [each for each in chains if each["family"] in ("ip", "inet") and each["table"] != "firewalld"]
    if programs.find("iptables"):
        return [each for each in chains if _name_of(each) != "ip filter FORWARD"]
    return chains


def _rules_in(chain: dict[str, Any]) -> list[dict[str, Any]]:
    return _listed("rule", f"chain {_name_of(chain)}")


def _name_of(chain: dict[str, Any]) -> str:
    return f"{chain['family']} {chain['table']} {chain['name']}"


def _drops_everything(rule: dict[str, Any]) -> bool:
    statements = {name for statement in rule.get("expr", ()) for name in statement} - {"counter", "log"}
    return statements in ({"drop"}, {"reject"})


def _listed(kind: str, what: str) -> list[dict[str, Any]]:
    done = programs.try_run("nft", "-j", f"list {what}")
    items = json.loads(done.stdout)["nftables"] if done.stdout.startswith("{") and not done.returncode else []
    return [item[kind] for item in items if kind in item]
