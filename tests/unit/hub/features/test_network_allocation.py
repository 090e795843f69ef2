"""Tests address allocation, address plans, challenges, the choice of NICs and dnsmasq's configuration."""

import tracemalloc
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hostward.agent.dhcp import config
from hostward.api import ipv4
from hostward.api.address_plan import AddressPlan, validation_error
from hostward.api.host_facts import Facts, Nic
from hostward.api.meta import ObjectMeta
from hostward.api.network_bindings import Bindings
from hostward.api.network_definitions import (
    AddressLease,
    AddressLeaseSpec,
    Dhcp,
    LeaseHolder,
    NetworkDefinition,
    NetworkDefinitionSpec,
    Reserved,
    lease_name,
)
from hostward.hub.features.networks import definition_decide, members
from hostward.hub.features.networks.allocation import Allocation, Allocator, LeaseLookup, duplicates, is_active
from hostward.hub.runtime import signing
from hostward.wire import dhcp, patterns
from hostward.wire.broker import Member, NicChoice, Pool, Refusal, Standing
from tests.support.objects import NOW, POOL, host

A, B = "02:00:00:00:00:0a", "02:00:00:00:00:0b"
RESERVED = (Reserved(address="10.0.0.2"), Reserved(address="10.0.0.3", mac="02:00:00:00:00:00"))
SPEC = NetworkDefinitionSpec(cidr="10.0.0.0/29", gateway="10.0.0.1", reserved=RESERVED)


def lease(address, host_name, mac, pool="hub.team.a", made=NOW):
    spec = AddressLeaseSpec(definition="lan", address=address, mac=mac, holder=LeaseHolder(pool=pool, host=host_name))
    return AddressLease(metadata=ObjectMeta(name=lease_name("lan", address), creation_timestamp=made), spec=spec)


def lookup_of(leases):
    def having(part):
        return lambda value: [each for each in leases.values() if part(each.spec) == value]

    return LeaseLookup(having(lambda spec: spec.holder.host), having(lambda spec: spec.mac), leases.__contains__)


_members = st.builds(
    Member,
    st.sampled_from("pqrstu"),
    st.sampled_from([f"02:00:00:00:00:0{n}" for n in range(6)]),
    st.sampled_from(Standing),
    st.sampled_from(["", *(f"10.0.0.{n}" for n in range(9))]),
)
_requests = st.tuples(
    st.sampled_from("ab"), st.lists(_members, unique_by=lambda each: each.host), st.sampled_from("pqrstu")
)


@given(st.lists(_requests, max_size=12))
def test_no_address_host_or_mac_is_held_twice_and_a_host_keeps_what_it_has(requests):
    leases = {}
    for pool, wanted, leaving in requests:
        before = {each.spec.holder.host: address for address, each in leases.items() if is_active(each)}
        outcomes = Allocator(AddressPlan(SPEC), lookup_of(leases), Pool("hub", "team", pool)).place_all(wanted)
        grants = [each for each in outcomes if isinstance(each, Allocation)]
        assert (len(outcomes), len({each.address for each in grants})) == (len(wanted), len(grants))
        for each in grants:
            member, old = each.member, leases.get(each.address)
            assert old == each.lease
            assert (
                old is None
                or member.host == old.spec.holder.host
                or (member.mac == old.spec.mac and not is_active(old))
            )
            assert before.get(member.host, each.address) == each.address
            assert (
                member.host in before
                or each.address in ("10.0.0.4", "10.0.0.5", "10.0.0.6")
                or member.mac.endswith("00")
            )
            leases[each.address] = lease(each.address, member.host, member.mac, f"hub.team.{pool}")
        assert not leases.keys() & {"10.0.0.0", "10.0.0.1", "10.0.0.2", "10.0.0.7", "10.0.0.8"}
        assert duplicates(leases.values()) == []
        for address, each in leases.items():
            if each.spec.holder.host == leaving:
                leases[address] = replace(each, spec=replace(each.spec, free_at=NOW))


def test_of_two_leases_for_one_host_or_mac_the_younger_goes():
    later = NOW + timedelta(seconds=1)
    younger = [lease("10.0.0.1", "p", B, made=later), lease("10.0.0.2", "q", A, made=later)]
    assert (
        duplicates([*younger, lease("10.0.0.9", "p", A), lease("10.0.0.3", "p", "02:00:00:00:00:0c", "other.team.a")])
        == younger
    )


def test_a_slash_8_is_never_listed():
    tracemalloc.start()
    plan = AddressPlan(NetworkDefinitionSpec(cidr="10.0.0.0/8", gateway="10.0.0.1"))
    found = (
        next(plan.free(lambda _: False)),
        next(plan.free(lambda _: False, from_end=True)),
        plan.count_free(["10.0.0.7"]),
    )
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (found, peak < 100_000) == (("10.0.0.2", "10.255.255.254", 2**24 - 4), True)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, ""),
        ({"cidr": "10.0.0.1/29"}, "The network is 10.0.0.0/29"),
        ({"cidr": "169.254.0.0/16"}, "No host can have"),
        ({"reserved": (Reserved(address="10.0.0.4", mac=A), Reserved(address="10.0.0.5", mac=A.upper()))}, f"have {A}"),
    ],
)
def test_what_the_store_lets_pass_is_still_found(changes, words):
    fault = validation_error(replace(SPEC, **changes))
    assert (words in fault, bool(fault)) == (True, bool(words))


@given(st.lists(st.integers(0, 30), max_size=60))
def test_no_challenge_can_be_spent_twice(serials):
    spent, taken = {}, []
    for serial in serials:
        try:
            spent = signing.spend(spent, "hub.team.a", serial, 0)
        except Refusal:
            assert serial in taken or sum(each > serial for each in taken) >= 8
        else:
            taken.append(serial)
    assert len(set(taken)) == len(taken)


def wired(*nics, **spec):
    return host(status={"facts": Facts(nics=nics)}, **spec)


@pytest.mark.parametrize(
    ("wanted", "current", "chosen"),
    [
        (NicChoice(), "", B),
        (NicChoice(), A, A),
        (NicChoice("eno?"), B, A),
        (NicChoice(mac_prefix="02:00:00:00:00:0A"), "", A),
        (NicChoice("ib*"), "", "NoNic"),
    ],
)
def test_the_binding_picks_the_nic_and_a_moved_route_does_not(wanted, current, chosen):
    odd = (
        Nic(name="ib0", mac="00:" * 19 + "01"),
        Nic(name="sit0", mac="00:00:00:00:00:00"),
        Nic(name="x", mac=f"{A}\nport=1"),
    )
    stored_host = wired(
        *odd,
        Nic(name="eno1", mac=A),
        Nic(name="enp2", mac=B),
        Nic(name="enp2.7", mac=B, lower=("enp2",), default_route=True),
    )
    found = members.choose_mac(stored_host, wanted, current)
    assert getattr(found, "reason", found) == chosen


def test_a_host_whose_facts_a_restore_dropped_keeps_its_address():
    known = {"h": Member("h", A, address="10.0.0.4")}
    changes = members.changes_for([wired(pool=POOL)], known, NicChoice(), lambda _: "", lambda _: True)
    assert changes == members.Changes()


@given(
    st.sampled_from(["network", "interface", "cidr", "gateway", "relayTo", "dns", "reservations"]),
    st.sampled_from("\n, #\r"),
)
def test_no_value_can_add_a_line_or_a_field_to_dnsmasqs_file(name, sign):
    good = {"network": "lan", "interface": "eth0", "cidr": "10.0.0.0/24", "gateway": "10.0.0.1", "relayTo": "10.1.0.1"}
    msgspec.convert(good | {"leaseSeconds": 120}, dhcp.Served)
    bad = {key: value + sign for key, value in good.items()} | {
        "dns": [f"10.0.0.1{sign}"],
        "reservations": [[A + sign, "10.0.0.4"]],
    }
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(good | {"leaseSeconds": 120, name: bad[name]}, dhcp.Served)


def test_dnsmasq_is_never_started_with_no_interface_named():
    relay = dhcp.Served("lan", "eth0", "10.0.0.0/24", 120, relay_to="10.1.0.1")
    assert config.text_of([relay], {"eth0": ["192.0.2.1/24"]}) == ""
    assert config.text_of([relay], {"eth0": ["fd00::1/64", "10.0.0.2/24"]}).endswith(
        "interface=eth0\ndhcp-relay=10.0.0.2,10.1.0.1\n"
    )


def test_resources_and_documents_agree_on_what_an_address_is():
    assert ipv4.ADDRESS == patterns.IPV4


@pytest.mark.parametrize("lowered", [Dhcp(host="gw", interface="eth0", lease_time="2m"), None])
def test_a_released_address_is_kept_for_as_long_as_a_lease_from_before_the_time_was_lowered(lowered):
    began = datetime(2026, 1, 1, tzinfo=UTC)
    spec = NetworkDefinitionSpec(cidr="10.0.0.0/24", dhcp=lowered)
    definition = NetworkDefinition(metadata=ObjectMeta(name="lan"), spec=spec)
    hourly = Bindings(lease_seconds=3600)
    assert definition_decide.reusable_at(definition, hourly, began) == began + timedelta(hours=1)
    noted = definition_decide.with_lease_time(hourly, definition, began)
    assert definition_decide.reusable_at(definition, noted, began + timedelta(minutes=30)) == began + timedelta(hours=1)
    later = began + timedelta(hours=2)
    assert definition_decide.reusable_at(definition, noted, later) == later + timedelta(minutes=2 if lowered else 0)
