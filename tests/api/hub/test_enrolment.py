"""Enrolment with join tokens, the proof of a key, and what the hub stores of a host."""

import asyncio
import dataclasses
import re
import secrets

import msgspec
import pytest

from hostward.api.hosts import Host, HostPhase
from hostward.api.machines import HostwardMachine
from hostward.api.meta import is_condition_true
from hostward.api.schema import DNS_LABEL
from hostward.api.tokens import JoinToken
from hostward.base.certs import new_authority
from hostward.kube.events import Event
from hostward.link.connection import LinkDown, Refused
from hostward.wire import link_pb2 as pb
from hostward.wire.token import parse_token
from tests.support.hub_site import message_of, reason_of
from tests.support.simulated_host import bare_link, challenge
from tests.support.waiting import eventually

Reason = pb.Refusal


async def answer_to(link, proof):
    await link.send(pb.AgentMessage(proof=proof))
    with pytest.raises(Refused) as refused:
        await link.receive()
    with pytest.raises(LinkDown):  # and nothing follows the refusal
        await link.receive()
    return refused.value


async def test_a_token_from_the_command_gives_its_labels_and_approval(site):
    made = await site.cli("token", "create", "--label", "rack=4", "--auto-approve", "-o", "json")
    token = parse_token(made.json()["token"])
    assert token.hub == site.address()
    simulated = await site.simulate(token, hostname=f"{site.team.upper()}_N11.example.org", cpus=8).connect()

    host = await site.reaches(Host, f"{site.team}-n11", "Available")
    assert simulated.got("admission")[0].approved
    assert host.metadata.labels == {"rack": "4", "hostward.dev/name": host.name}
    assert host.status.facts.cpus == 8
    spent = await site.reaches(JoinToken, token.name, "Spent")
    assert token.secret not in repr(spent)


async def test_a_wrong_secret_and_a_wrong_name_get_the_same_refusal(site):
    token = await site.token()
    wrong = [{"secret": "guess"}, {"secret": ""}, *({"name": name} for name in ("nope", "", "../hosts", "é" * 9999))]
    refusals = [await site.simulate(dataclasses.replace(token, **change)).refusal() for change in wrong]
    assert {refusal.reason for refusal in refusals} == {Reason.BAD_TOKEN}
    assert len({str(refusal) for refusal in refusals}) == 1
    assert (await site.get(JoinToken, token.name)).spec.used == 0
    assert await site.hosts() == []


async def test_spent_expired_and_withdrawn_tokens_are_refused(site):
    spent, expired, withdrawn = await site.token(), await site.token(ttl=-1), await site.token()
    first = await site.simulate(spent).connect()
    await site.cli("token", "delete", withdrawn.name)
    for token, reason in (spent, Reason.TOKEN_SPENT), (expired, Reason.TOKEN_EXPIRED), (withdrawn, Reason.BAD_TOKEN):
        refusal = await site.simulate(token).refusal()
        assert refusal.reason == reason
        assert "hostward token create" in str(refusal)
    assert [host.name for host in await site.hosts()] == [first.name]


async def test_a_token_shows_that_it_has_expired_with_no_one_touching_it(site):
    await site.reaches(JoinToken, (await site.token(ttl=2)).name, "Expired")


async def test_a_key_with_no_token_is_refused(site):
    assert (await site.simulate().refusal()).reason == Reason.UNKNOWN_KEY


async def test_a_host_tells_nothing_to_a_hub_with_another_ca(site):
    simulated = site.simulate(token := await site.token())
    simulated.hub = msgspec.structs.replace(simulated.hub, ca=new_authority("hostward").certificate.decode())
    with pytest.raises(LinkDown, match="not the hub that made the token"):
        await simulated.connect()
    assert (await site.get(JoinToken, token.name)).spec.used == 0


async def test_another_protocol_version_is_refused_naming_both(site):
    async with bare_link(site.address()) as link:
        with pytest.raises(Refused, match="protocol 2, and the hub speaks 1") as refused:
            await challenge(link, version=2)
    assert refused.value.reason == Reason.PROTOCOL


@pytest.mark.parametrize("trick", ["another's key", "replayed", "made for another hub", "empty"])
async def test_a_proof_that_is_not_the_keys_own_for_this_connection_is_refused(site, trick):
    victim = await site.enrol()
    async with bare_link(site.address()) as earlier, bare_link(site.address()) as link:
        old_nonce, nonce = await challenge(earlier), await challenge(link)
        borrowed = site.simulate().proof(nonce)
        borrowed.public_key = victim.public_key
        proofs = {
            "another's key": borrowed,
            "replayed": victim.proof(old_nonce),
            "made for another hub": victim.proof(nonce, ca_fingerprint=bytes(32)),
            "empty": pb.Proof(),
        }
        assert (await answer_to(link, proofs[trick])).reason == Reason.BAD_PROOF
    await site.flush(victim)
    assert victim.ended is None


async def test_asking_for_anothers_name_gives_a_name_of_its_own(site):
    first = await site.enrol()
    second = await site.enrol(wanted_name=first.name)
    assert second.name.startswith(f"{first.name}-")
    assert (await site.get(Host, first.name)).spec.public_key == first.stored_key


async def test_a_host_gets_nothing_until_it_is_approved(site):
    await site.open_for_machines()
    simulated = await site.enrol(approve=False)
    await site.machine()
    await site.until(HostwardMachine, "m", lambda m: reason_of(m) == "NoFreeHost" and "1 not approved" in message_of(m))
    host = await site.reaches(Host, simulated.name, "NotApproved")
    assert host.status.phase is HostPhase.PENDING
    assert simulated.received == [pb.HubMessage(admission=pb.Admission(host=simulated.name))]

    assert (await site.cli("host", "approve", simulated.name)).code == 0
    await eventually(lambda: simulated.got("task"))
    assert simulated.received[1].admission.approved


async def test_revoking_cuts_the_connection_until_the_key_is_trusted_again(site):
    simulated = await site.enrol()
    assert (await site.cli("host", "revoke", simulated.name)).code == 0
    assert (await eventually(lambda: simulated.ended)).reason == Reason.REVOKED
    await site.reaches(Host, simulated.name, "Offline", "Connected", timeout=10)
    simulated.token = await site.token()
    assert (await simulated.refusal()).reason == Reason.REVOKED

    assert "--unrevoke" in (await site.cli("host", "approve", simulated.name)).error(2)
    assert (await site.cli("host", "approve", simulated.name, "--unrevoke")).code == 0
    await site.until(
        Host, simulated.name, lambda host: "Revoked" not in {each.reason for each in host.status.conditions}
    )
    assert (await simulated.connect()).got("admission")[0].approved


async def test_a_host_retired_at_once_cannot_come_back_on_its_spent_token(site):
    simulated = await site.simulate(await site.token()).connect()
    assert (await site.cli("host", "retire", simulated.name)).code == 0
    await eventually(lambda: simulated.ended)

    async def refused_as_new():
        return (await simulated.refusal()).reason == Reason.TOKEN_SPENT

    await eventually(refused_as_new)
    assert await site.hosts() == []
    simulated.token = await site.token()
    await simulated.connect()


@pytest.mark.parametrize("filler", ["x", "<", "\U0001f600"])
async def test_oversized_facts_are_cut_to_what_the_store_takes(site, filler):
    long = filler * 300
    simulated = await site.enrol(
        hostname=long,
        os=filler * 100_000,
        memory_bytes=2**64 - 1,
        cpus=2**32 - 1,
        disks=[pb.Disk(name=long, model=long, size_bytes=2**64 - 1)] * 130,
        nics=[pb.Nic(name=long, mac=long, addresses=[long[:70]] * 20)] * 130,
        footprint=[long] * 200,
    )
    host = await site.reaches(Host, simulated.name, "LeftOver")
    assert len(await site.client.request("GET", f"{Host.KIND.path()}/{host.name}")) < 640 * 1024
    assert (await site.cli("host", "show", simulated.name)).code == 0
    await site.client.delete(host)


async def test_a_message_over_the_limit_ends_the_connection(site):
    async with bare_link(site.address()) as link:
        simulated = site.simulate(await site.token(), os="x" * 5 * 2**20)
        await link.send(pb.AgentMessage(proof=simulated.proof(await challenge(link))))
        with pytest.raises(LinkDown):
            await link.receive()
    assert await site.hosts() == []


async def test_control_characters_in_facts_reach_no_terminal(site):
    nasty = "a\x1b[2J\x00\r\nb\x07\u202e\x9bc"
    simulated = await site.enrol(os=nasty, boot_id=nasty, footprint=[nasty], nics=[pb.Nic(addresses=[nasty])])
    host = await site.reaches(Host, simulated.name, "LeftOver")
    assert {host.status.facts.os, host.status.link.boot_id, *host.status.footprint} == {"a bc"}
    assert host.status.facts.nics[0].addresses == ("a bc",)


async def test_two_boards_with_one_identity_are_two_hosts_and_a_warning(site):
    same = {"machine_id": secrets.token_hex(16), "hostname": site.team}
    board = pb.Smbios(uuid=secrets.token_hex(16), serial=secrets.token_hex(4))
    first = await site.enrol(smbios=board, **same)
    await site.reaches(Host, first.name, "Available")
    second = await site.enrol(smbios=board, **same)

    assert len(await site.hosts()) == 2
    for simulated in first, second:
        host = await site.reaches(Host, simulated.name, "DuplicateHardware", "DuplicateHardware")
        assert {first.name, second.name} <= set(message_of(host, "DuplicateHardware").split())
    about = f"involvedObject.name={first.name},reason=DuplicateHardware,type=Warning"
    await eventually(lambda: site.client.list(Event, fields=about))

    await site.cli("host", "retire", second.name)
    await site.reaches(Host, first.name, "NotSeen", "DuplicateHardware")
    await site.flush(first)
    assert first.ended is None


@pytest.mark.extended
async def test_a_hundred_hosts_with_one_long_name_get_distinct_lasting_valid_names(site):
    token, board = await site.token(uses=100), pb.Smbios(uuid=secrets.token_hex(16))
    fleet = [site.simulate(token, hostname="Rack_" * 40, smbios=board if n % 2 else None) for n in range(100)]
    names = [simulated.name for simulated in await asyncio.gather(*(simulated.connect() for simulated in fleet))]
    assert len(set(names)) == 100
    assert all(len(name) <= 63 and re.fullmatch(DNS_LABEL, name) for name in names)

    for simulated in fleet:
        simulated.token, simulated.facts.hostname = None, "renamed"
    assert [
        simulated.name for simulated in await asyncio.gather(*(simulated.connect() for simulated in fleet))
    ] == names

    async def only_the_boards_with_a_uuid_are_twins():
        twins = {
            host.name for host in await site.hosts() if is_condition_true(host.status.conditions, "DuplicateHardware")
        }
        return twins == set(names[1::2])

    await eventually(only_the_boards_with_a_uuid_are_twins, 60, 0.3)
    await site.client.request("DELETE", Host.KIND.path(), params={"labelSelector": site.selector})


async def test_fifty_hosts_at_once_and_a_lost_reply_use_a_token_fifty_times(site):
    token = await site.token(uses=51)
    unlucky, *others = [site.simulate(token) for _ in range(50)]
    async with bare_link(site.address()) as link:  # its admission is never read
        await link.send(pb.AgentMessage(proof=unlucky.proof(await challenge(link))))
        await asyncio.gather(*(simulated.connect() for simulated in others))
        await eventually(lambda: site.get(Host, unlucky.facts.hostname))
    await unlucky.connect()

    assert sorted(host.spec.public_key for host in await site.hosts()) == sorted(p.stored_key for p in site.simulated)
    assert (await site.get(JoinToken, token.name)).spec.used == 50
    await site.client.request("DELETE", Host.KIND.path(), params={"labelSelector": site.selector})


async def test_a_copy_is_refused_while_the_original_answers(site):
    original = await site.enrol()
    refusal = await site.simulate(key=original.key, hostname="copy").refusal()
    assert refusal.reason == Reason.CLONE
    host = await site.reaches(Host, original.name, "Cloned", "Cloned")
    assert "127.0.0.1" in message_of(host, "Cloned")
    assert (host.status.link.instance, host.status.facts.hostname) == (original.instance, original.name)
    await site.flush(original)
    assert original.ended is None


async def test_a_second_connection_replaces_one_that_no_longer_answers(site):
    before = await site.enrol()
    before.fall_silent()
    after = await site.simulate(key=before.key).connect()
    host = await site.get(Host, before.name)
    assert (host.status.link.instance, host.status.clone) == (after.instance, None)
    await eventually(lambda: before.ended)


@pytest.mark.parametrize(("offset", "words"), [(5 * 365 * 86400, "ahead of"), (-1_700_000_000, "behind")])
async def test_a_wrong_clock_is_reported_and_cleared(site, offset, words):
    simulated = site.simulate(await site.token())
    simulated.clock_offset = offset
    await simulated.connect()
    assert simulated.got("admission")[0].clock_skew_seconds == pytest.approx(offset, abs=60)
    assert words in message_of(await site.reaches(Host, simulated.name, "ClockSkew"))

    simulated.clock_offset = 0
    await simulated.send_facts()
    await site.reaches(Host, simulated.name, "Available")
    await eventually(lambda: simulated.got("admission")[-1].clock_skew_seconds == 0)
