"""Networks, addresses and what a DHCP host is told, on one hub."""

import asyncio
import csv
import io
import json

import pytest

from hostward.api.core import Secret
from hostward.api.hosts import Host
from hostward.api.machines import HOST_CLAIMED, HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.api.names import NETWORK_PAUSED
from hostward.api.network_bindings import NetworkBindingTable
from hostward.api.network_definitions import (
    AddressLease,
    AddressRange,
    Binding,
    Dhcp,
    NetworkDefinition,
    NetworkDefinitionSpec,
    Reserved,
    lease_name,
)
from hostward.api.networks import Network
from hostward.api.pools import HostPool
from hostward.kube.errors import Invalid
from hostward.wire import link_pb2 as pb
from tests.support.hub_site import message_of, reason_of
from tests.support.networks import (
    TeamMember,
    add_southbound_hosts,
    attach,
    define,
    enrol_wired,
    hosts_in_pool,
    leases,
    leases_become,
    new_mac,
    pool,
    poolname,
)
from tests.support.simulated_host import State
from tests.support.waiting import eventually


async def wired_pool(site, count=1):
    await site.open_for_machines()
    fleet = sorted(await asyncio.gather(*(enrol_wired(site) for _ in range(count))), key=lambda each: each.name)
    await site.change(HostPool, "default", spec={"replicas": count})
    await site.reaches(HostPool, "default", "Full")
    return fleet


async def addresses_of(site, simulated, wanted):
    await site.until(Host, simulated.name, lambda host: [each.address for each in host.status.addresses] == wanted)


def lease_state(lease):
    return lease.holder.host, "released" if lease.free_at else lease.standing


async def offers(server, wanted):
    """Until the DHCP host's document has these addresses, or this relay."""

    def told():
        (network,) = json.loads(server.settings["dhcp"].document)["networks"] if "dhcp" in server.settings else [{}]
        assert network.get("relayTo", [address for _, address in network.get("reservations", [])]) == wanted
        return True

    await eventually(told)


async def test_a_team_attaches_a_pool_and_its_machine_waits_for_the_address_that_its_template_uses(site):
    (simulated,), member = await wired_pool(site), await TeamMember.of(site)
    refused = await member.cli("network", "attach", "lan", "--pool", "default", "--definition", site.team)
    assert (refused.code, f"There is no network {site.team}" in refused.err) == (1, True)
    template = "## template: jinja\n#cloud-config\nruncmd:\n- echo {{ ds.meta_data.networks.lan.address }}/"
    template += "{{ ds.meta_data.networks['lan'].prefix_length }} via {{ ds.meta_data.networks.lan.gateway }}\n"
    await site.change(Secret, "cloud-config", stringData={"value": template})
    await site.machine()
    await site.reaches(HostwardMachine, "m", "NetworkNotBound", HOST_CLAIMED)

    defined = await site.cli(
        "network", "define", site.team, "--cidr", "10.20.0.0/24", "--gateway", "10.20.0.1", "--site", site.team
    )
    assert defined.code == 0, defined
    await site.reaches(HostwardMachine, "m", "WaitingForNode")
    assert b"echo 10.20.0.2/24 via 10.20.0.1" in simulated.got("task")[0].SerializeToString()
    assert f"10.20.0.2/24 on {site.team}, for eth0" in (await member.cli("host", "show", simulated.name)).out
    mac = simulated.facts.nics[0].mac
    assert (await member.cli("network", "export", "lan")).out == f"dhcp-host={mac},10.20.0.2  # {simulated.name}\n"
    (row,) = csv.DictReader(io.StringIO((await site.cli("network", "export", site.team, "-o", "csv")).out))
    assert (row["mac"], row["address"], row["pool"].split(".")[1:]) == (mac, "10.20.0.2", [site.team, "default"])
    assert "dhcp" not in simulated.settings


async def test_a_pool_that_follows_its_machines_installs_only_on_a_host_with_an_address(site):
    await site.open_for_machines()
    await define(
        site, range=AddressRange(start="10.20.0.9", end="10.20.0.9"), reserved=(Reserved(address="10.20.0.9"),)
    )
    simulated, _ = await enrol_wired(site), await attach(site)
    await site.machine()
    await site.reaches(Network, "lan", "Exhausted")
    await site.until(
        HostwardMachine,
        "m",
        lambda m: reason_of(m) == "WaitingForAddress" and m.status.host and "exhausted" in message_of(m),
    )
    assert simulated.got("task") == []
    assert (await site.cli("network", "free", site.team, "10.20.0.9")).code == 0
    await site.reaches(HostwardMachine, "m", "WaitingForNode")
    await site.client.delete(await site.get(HostwardMachine, "m"))
    await leases_become(site, [])
    await addresses_of(site, simulated, [])


async def test_drift_is_repaired_with_the_same_addresses_unless_the_network_is_paused(site):
    first, second = await wired_pool(site, 2)
    await asyncio.gather(define(site), attach(site))
    await addresses_of(site, second, ["10.20.0.2"])
    await addresses_of(site, first, ["10.20.0.1"])
    await site.reaches(Network, "lan", "Bound")
    await site.change(Network, "lan", metadata={"annotations": {NETWORK_PAUSED: ""}})
    await site.flush(first)
    await site.client.delete(await site.get(NetworkBindingTable, site.team))
    for address in ("10.20.0.1", "10.20.0.2"):
        await site.client.delete(await site.get(AddressLease, lease_name(site.team, address)))
    await site.change(NetworkDefinition, site.team, spec={"reserved": [{"address": "10.20.0.1"}]})
    await site.until(NetworkDefinition, site.team, lambda each: (each.status.pools, each.status.free) == ((), 253))
    assert await leases(site) == []

    await site.change(Network, "lan", metadata={"annotations": {NETWORK_PAUSED: None}})
    await leases_become(site, [(first.name, "10.20.0.3"), (second.name, "10.20.0.2")])


async def test_on_unbinding_an_address_is_released_or_kept_for_as_long_as_its_host_may_use_it(site):
    server = await other_host(site)
    fleet = await wired_pool(site, 3)
    await define(site, dhcp=Dhcp(host=server.name, interface="eth0"))
    await attach(site)
    await offers(server, ["10.20.0.1", "10.20.0.3", "10.20.0.4"])  # the second is the server's own
    idle, running, dead = fleet
    for name, simulated in (("running", running), ("dead", dead)):
        await site.install_on(simulated, name)
    await dead.disconnect()
    assert (await site.cli("machine", "delete", "dead", "--force")).code == 0
    assert dead.name not in await hosts_in_pool(site)

    assert (await site.cli("network", "delete", "lan")).code == 0
    kept = [(idle.name, "released"), (running.name, "Detached"), (dead.name, "Quarantined")]
    await leases_become(site, kept, lease_state)
    await offers(server, ["10.20.0.4"])
    assert "2 leases" in (await site.cli("network", "undefine", site.team)).err

    await site.client.delete(await site.get(HostwardMachine, "running"))
    await dead.connect()
    await site.gone(NetworkDefinition, site.team)
    assert ([task.steps[1].HasField("revert") for task in dead.got("task")], await leases(site)) == ([True], [])
    await addresses_of(site, dead, [])
    await eventually(lambda: json.loads(server.settings["dhcp"].document) == {"version": 1})


async def other_host(site):
    nic = pb.Nic(name="eth0", mac=new_mac(), addresses=["10.20.0.2/24"])
    return await site.enrol(labels={"site": f"{site.team}-infra"}, nics=[nic])


async def test_a_quarantined_host_keeps_its_address_from_the_next_team_until_it_is_clean(site, other_site):
    (simulated,), (theirs,) = await wired_pool(site), await wired_pool(other_site)
    await define(site, other_site, range=AddressRange(start="10.20.0.7", end="10.20.0.7"))
    await attach(site)
    await addresses_of(site, simulated, ["10.20.0.7"])
    simulated.clean_up_ends = State.FAILED
    await site.client.delete(await site.get(HostPool, "default"))
    await site.reaches(Host, simulated.name, "CleanUpFailed")
    await attach(other_site, site.team)
    await other_site.reaches(Network, "lan", "Exhausted")
    await leases_become(site, [(simulated.name, "Quarantined")], lease_state)

    simulated.clean_up_ends = State.SUCCEEDED
    assert (await site.cli("host", "retry", simulated.name)).code == 0
    await addresses_of(other_site, theirs, ["10.20.0.7"])
    assert "network free" in (await other_site.cli("host", "retire", theirs.name)).out
    await leases_become(site, [(theirs.name, "Quarantined")], lease_state)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (
            {"reserved": (Reserved(address="10.20.0.9", name="a"), Reserved(address="10.20.0.9"))},
            'Duplicate.*"10.20.0.9"',
        ),
        ({"gateway": "10.20.0.1", "reserved": (Reserved(address="10.20.0.1"),)}, "10.20.0.1 is the gateway"),
        ({"reserved": (Reserved(address="10.20.1.9"),)}, "10.20.1.9 is outside the range"),
        (
            {"range": AddressRange(start="10.20.0.10", end="10.20.0.99"), "reserved": (Reserved(address="10.20.0.9"),)},
            "10.20.0.9 is outside the range",
        ),
        ({"range": AddressRange(start="10.20.0.10", end="10.20.0.9")}, "start must not come after end"),
        ({"gateway": "10.21.0.1"}, "gateway is outside cidr"),
        ({"cidr": "2001:db8::/64"}, "IPv6 is not supported"),
        ({"dns": ("10.20.0.1\ndhcp-script=/bin/sh",)}, "write an IPv4 address"),
        ({"dhcp": Dhcp(host="h", interface="eth0\nport=53")}, "dhcp.interface"),
        ({"dhcp": Dhcp(host="h", interface="eth0", lease_time="1s")}, "from 2m to 720h"),
    ],
)
async def test_the_store_refuses_a_definition_and_names_the_conflict(site, spec, words):
    with pytest.raises(Invalid, match=words):
        await define(site, **spec)


async def test_ranges_may_overlap_only_between_sites(site):
    await define(site)
    second = ("network", "define", f"{site.team}-b", "--cidr", "10.20.0.0/23")
    assert f"of the network {site.team}" in (await site.cli(*second, "--site", site.team)).error(2)
    assert (await site.cli(*second, "--site", f"{site.team}-shop")).code == 0
    assert "IPv6 is not supported" in (await site.cli("network", "define", "six", "--cidr", "fd00::/64")).error(2)

    spec = NetworkDefinitionSpec(
        cidr="10.20.0.128/25", site=site.team, users=(await site.get(NetworkDefinition, site.team)).spec.users
    )
    late = await site.client.create(NetworkDefinition(metadata=ObjectMeta(name=f"{site.team}-c"), spec=spec))
    await site.reaches(NetworkDefinition, late.name, "Overlap")
    await asyncio.gather(pool(site, 0), attach(site, late.name))
    assert "overlaps" in message_of(await site.reaches(Network, "lan", "BrokerRefused"))


async def test_a_reserved_virtual_address_goes_to_no_host_and_a_pinned_one_to_its_nic(site):
    await define(site, cidr="10.20.0.0/29")
    pinned = await enrol_wired(site, "02:ab:00:00:00:01")
    reserve = ("network", "reserve", site.team)
    for _ in range(2):
        assert (await site.cli(*reserve, "--for", "api", "-o", "json")).json()["address"] == "10.20.0.6"
    assert "already reserved for api" in (await site.cli(*reserve, "10.20.0.6", "--for", "ingress")).error(2)
    assert "outside the range" in (await site.cli(*reserve, "10.20.0.7")).error(2)
    assert (await site.cli(*reserve, "10.20.0.3", "--mac", "02-AB-00-00-00-01")).code == 0
    await asyncio.gather(site.grant(), add_southbound_hosts(site, 5), pool(site, 6), attach(site))
    await leases_become(site, [f"10.20.0.{last}" for last in range(1, 6)], lambda each: each.address)
    await addresses_of(site, pinned, ["10.20.0.3"])
    await site.reaches(Network, "lan", "Exhausted")
    assert "is lent to host" in (await site.cli(*reserve, "10.20.0.1")).error(2)


async def test_a_repeated_mac_is_refused_unless_it_is_a_bonds(site):
    await site.grant()
    await asyncio.gather(define(site, bindings=(Binding(name="default", interface="e*"),)), pool(site, 4), attach(site))
    first, bond, twice = await enrol_wired(site), new_mac(), new_mac()
    await addresses_of(site, first, ["10.20.0.1"])
    slaves = [pb.Nic(name=name, mac=bond) for name in ("eth0", "eth1")]
    bonded = await site.enrol(
        nics=[pb.Nic(name="wlan0", mac=new_mac()), *slaves, pb.Nic(name="bond0", mac=bond, lower=["eth0", "eth1"])]
    )
    copy = await enrol_wired(site, first.facts.nics[0].mac.upper())
    await site.enrol(nics=[pb.Nic(name=name, mac=twice) for name in ("eth0", "eth1")])

    network = await site.until(Network, "lan", lambda each: "No address for 2 hosts" in message_of(each))
    assert f"{copy.name}: Its MAC {first.facts.nics[0].mac} is also that of {first.name}." in message_of(network)
    assert f"eth0 and eth1 both have the MAC {twice}" in message_of(network)
    await leases_become(
        site, [(first.name, first.facts.nics[0].mac), (bonded.name, bond)], lambda each: (each.holder.host, each.mac)
    )


async def test_only_a_team_that_is_alone_on_a_network_gets_a_relay_and_none_gets_the_dhcp_host(site, other_site):
    server = await other_host(site)
    await asyncio.gather(wired_pool(site), wired_pool(other_site))
    await define(site, other_site, dhcp=Dhcp(host=server.name, interface="eth0"))
    await asyncio.gather(attach(site), attach(other_site, site.team))
    await offers(server, ["10.20.0.1", "10.20.0.3"])
    relay = ("network", "attach", "lan", "--dhcp-server")
    assert "Another team is on this network" in (await site.cli(*relay, "10.30.0.5")).err
    assert (await other_site.cli("network", "detach", "lan", "--pool", "default")).code == 0
    await offers(server, "10.30.0.5")
    assert "relayed to another team's" in (await other_site.cli("network", "attach", "lan", "--pool", "default")).err
    assert "cannot be a DHCP server's" in (await site.cli(*relay, "127.0.0.1")).err
    assert (await site.cli(*relay, "none")).code == 0
    await offers(server, ["10.20.0.1", "10.20.0.3"])

    await site.cli("grant", "create", f"{site.team}-b", "-l", f"site={site.team}-infra")
    assert "1 kept for DHCP" in (await site.cli("pool", "scale", "default", "2")).err


async def test_a_second_network_for_the_same_definition_is_a_duplicate(site):
    (simulated,) = await wired_pool(site)
    await asyncio.gather(define(site), attach(site))
    await addresses_of(site, simulated, ["10.20.0.1"])
    twin = await attach(site, pools=(), name="a-twin")
    await site.reaches(Network, "a-twin", "Duplicate")
    await site.client.delete(twin)
    await site.flush(simulated)
    assert len(await leases(site)) == 1


async def test_a_paused_network_releases_the_address_of_a_host_that_its_team_has_given_back(site):
    first, second = await wired_pool(site, 2)
    await asyncio.gather(define(site), attach(site))
    await site.reaches(Network, "lan", "Bound")
    await site.change(Network, "lan", metadata={"annotations": {NETWORK_PAUSED: ""}})
    await site.flush(first)
    await site.change(HostPool, "default", spec={"replicas": 1})
    await leases_become(site, [(first.name, "10.20.0.1")])
    await addresses_of(site, second, [])


async def test_an_unbind_that_the_pools_hub_did_not_make_frees_no_address(site):
    (host,) = await wired_pool(site, 1)
    await asyncio.gather(define(site), attach(site))
    await addresses_of(site, host, ["10.20.0.1"])
    await site.change(Network, "lan", metadata={"annotations": {NETWORK_PAUSED: ""}})
    await site.flush(host)
    member = await TeamMember.of(site)
    assert (await member.call("DELETE", f"networks/{site.team}/pools/{await poolname(site)}"))[0] == 200
    assert [(each.standing, each.free_at) for each in await leases(site)] == [("Detached", None)]
    assert (await site.cli("network", "export", site.team, "--team", site.team)).out == ""
    await site.change(Network, "lan", metadata={"annotations": {NETWORK_PAUSED: None}})
    await leases_become(site, [("10.20.0.1", "Bound")], lambda each: (each.address, each.standing))
    exported = [await site.cli("network", "export", site.team, "--team", team) for team in (site.team, "other")]
    assert ["10.20.0.1" in each.out for each in exported] == [True, False]
