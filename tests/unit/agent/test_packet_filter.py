"""The pod network's rules, with the lab's real nft and iptables in a network namespace of the test's own."""

import json
import os
import subprocess
import sys

import pytest

from hostward.lab import rootfs

PROGRAM = """
import json, subprocess, sys
from hostward.agent import programs
from hostward.agent.pod_network import packet_filter
from hostward.wire.pod_network import Member, Network

folder, root, owners_rules = sys.argv[1:]
programs.find = lambda name: programs.shutil.which(name, path=folder)
network = Network("10.244.0.0/16", Member("10.244.0.0/24", "10.0.0.1"), (Member("10.244.1.0/24", "10.0.0.2"),))
def shell(script):
    return subprocess.run(["chroot", root, "sh", "-ec", script], check=True, stdout=subprocess.PIPE, text=True).stdout

shell(owners_rules)
seen = []
keep = lambda: packet_filter.apply(network)
for change in (lambda: None), keep, keep, packet_filter.remove:
    change()
    seen.append(shell("nft --stateless list ruleset | grep -vE '^\\\\s*(table|chain|type .*accept;|}|$)' || :"))
print(json.dumps(seen))
"""
BOTH = ("nft", "iptables", "iptables-restore")
NATIVE = "nft 'table inet own { chain through { type filter hook forward priority 0; %s }; }'"


@pytest.mark.integration
@pytest.mark.parametrize(
    ("tools", "owners_rules", "order"),
    [
        (BOTH, ":", ["masquerade", "ip saddr != { 10.0.0.1, 10.0.0.2 } drop"]),
        (
            BOTH,
            "iptables -P FORWARD DROP; iptables -A FORWARD -s 1.2.3.4 -j DROP",
            ["1.2.3.4", "jump HOSTWARD-FORWARD"],
        ),
        (
            BOTH,
            "iptables -A FORWARD -s 1.2.3.4; iptables -A FORWARD -j REJECT",
            ["1.2.3.4", "jump HOSTWARD-F", "reject"],
        ),
        (("nft",), "iptables -P FORWARD DROP", ["policy drop", "ip saddr 10.244.0.0/16 accept"]),
        (("nft",), NATIVE % "counter reject;", ["ip saddr 10.244.0.0/16 accept", "reject"]),
        (BOTH[1:], "iptables -P FORWARD DROP", ["ip saddr 10.0.0.2 ip daddr 10.0.0.1", "dport 4789 counter drop"]),
    ],
)
def test_rules_are_added_once_and_removed_without_the_owners(tmp_path, tools, owners_rules, order):
    if os.geteuid() != 0 or not rootfs.is_built():
        pytest.skip("it needs root, and `hostward lab prepare`")
    for tool in tools:
        (tmp_path / tool).write_text(f'#!/bin/sh\nexec chroot {rootfs.path()} {tool} "$@"\n')
        (tmp_path / tool).chmod(0o755)
    command = ["unshare", "--net", sys.executable, "-c", PROGRAM, tmp_path, rootfs.path(), owners_rules]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    before, kept, kept_again, removed = json.loads(done.stdout)
    places = [kept.find(words) for words in order]
    assert -1 not in places, kept
    assert places == sorted(places), kept
    assert (kept_again, removed) == (kept, before)
