"""What the agent reads from a real kernel, in a network namespace that holds only what the test puts there."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.integration, pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root")]

REPORT = """
import json
from hostward.agent import nics, used_networks
found = list(nics.gather())
used = {each.cidr: each.use for each in used_networks.gather(found) if each.use != "Resolver"}
print(json.dumps([[each.name for each in found], used]))
"""


def reported(addresses, *routes):
    script = []
    for name, address in addresses.items():
        script.append(f"ip link add {name} up type bridge")
        if address:
            script.append(f"ip address add {address} dev {name}")
    script += [*(f"ip route add {route}" for route in routes), 'exec "$0" -c "$1"']
    command = ["unshare", "--net", "sh", "-ec", "\n".join(script), sys.executable, REPORT]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def test_the_owners_bridges_are_reported_and_those_of_guests_are_not():
    addresses = {"br-lan": "10.1.0.5/24", "tap0": "10.2.0.5/24", "tap7f3": "", "br-0123456789ab": "172.18.0.1/16"}
    assert reported(addresses) == [["br-lan", "tap0"], {"172.18.0.0/16": "Interface"}]


def test_a_route_is_no_interface_although_it_has_no_gateway():
    _, used = reported({"eth0": "10.1.0.5/24"}, "10.96.0.0/12 dev eth0", "10.200.0.0/20 via 10.1.0.1")
    assert used == {"10.96.0.0/12": "Route", "10.200.0.0/20": "Route"}
