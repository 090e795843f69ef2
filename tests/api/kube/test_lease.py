"""Tests leader election and heartbeats with Leases on a real API server."""

import asyncio
import signal
import sys
from datetime import UTC, datetime

import pytest

from hostward.api.meta import ObjectMeta
from hostward.base.supervise import cancel, running
from hostward.kube.errors import LeadershipLost
from hostward.kube.lease import Election, Lease, LeaseSpec, keep_alive
from tests.support.waiting import eventually

SHORT = {"duration": 3, "renew_deadline": 2.5, "retry": 0.1}
LONG = {"duration": 600, "renew_deadline": 500, "retry": 0.05}


async def forever():
    await asyncio.Event().wait()


async def renewals(client, ns, count=3):
    seen = set()

    async def enough():
        if lease := await client.get(Lease, "hub", ns):
            seen.add(lease.spec.renew_time)
        return len(seen) > count

    await eventually(enough)


async def test_one_of_two_leads_and_hands_over_only_after_its_job_has_ended(client, ns):
    story, wind_down = [], asyncio.Event()
    elections = {name: Election(client, ns, "hub", name, **LONG) for name in "ab"}

    async def job(name):
        story.append(f"{name} starts")
        try:
            await forever()
        finally:
            await wind_down.wait()
            story.append(f"{name} ends")

    tasks = {name: asyncio.create_task(each.lead(lambda name=name: job(name))) for name, each in elections.items()}
    try:
        await renewals(client, ns)
        first, second = sorted(elections, key=lambda name: not elections[name].leading)
        with pytest.raises(LeadershipLost):
            elections[second].check()
        tasks[first].cancel()
        await renewals(client, ns)
        assert story == [f"{first} starts"]
        wind_down.set()
        await eventually(lambda: story == [f"{first} starts", f"{first} ends", f"{second} starts"])
        assert not elections[first].leading
        assert (await client.get(Lease, "hub", ns)).spec.lease_transitions == 1
    finally:
        wind_down.set()
        await cancel(*tasks.values())


async def test_a_job_that_fails_gives_up_the_lease(client, ns):
    async def job():
        raise ValueError("broken")

    with pytest.raises(ValueError, match="broken"):
        await Election(client, ns, "hub", "a", **LONG).lead(job)
    assert (await client.get(Lease, "hub", ns)).spec.holder_identity == ""


async def test_a_leader_that_is_cut_off_stops_before_the_next_starts(client, relay, ns):
    old, new = Election(relay.client, ns, "hub", "old", **SHORT), Election(client, ns, "hub", "new", **SHORT)
    leading = asyncio.create_task(old.lead(forever))
    await eventually(lambda: old.leading)
    relay.cut()

    async def job():
        assert not old.leading

    await new.lead(job)
    with pytest.raises(LeadershipLost, match=r"not renewed .* (Cannot reach|timed out)"):
        await leading


async def test_the_lease_of_one_known_to_be_dead_is_taken_at_once_and_its_holder_learns_of_it(client, ns):
    old, new = (Election(client, ns, "hub", name, **LONG) for name in ("old", "new"))
    leading = asyncio.create_task(old.lead(forever))
    await eventually(lambda: old.leading)
    async with running(new.lead(forever, is_dead="old".__eq__)), asyncio.timeout(20):
        with pytest.raises(LeadershipLost, match="new has it now"):
            await leading


@pytest.mark.parametrize("year", [1999, 2999])
async def test_expiry_goes_by_the_local_clock_whatever_the_record_says(client, ns, year):
    written = datetime(year, 1, 1, microsecond=1, tzinfo=UTC)
    spec = LeaseSpec(holder_identity="other", lease_duration_seconds=1, renew_time=written)
    await client.create(Lease(metadata=ObjectMeta(name="hub", namespace=ns), spec=spec))
    now = asyncio.get_running_loop().time
    started = now()
    async with asyncio.timeout(20):
        await Election(client, ns, "hub", "a", **LONG).lead(lambda: asyncio.sleep(0))
    assert now() - started >= 1


LEADER = f"""
import asyncio, os, signal, sys
from pathlib import Path
from hostward.api.meta import ObjectMeta
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.lease import Election, Lease

async def main():
    access = load_kubeconfig([Path(sys.argv[1])])
    async with Client(access) as client:
        election = Election(client, sys.argv[2], "hub", "paused", **{SHORT})
        async with Client(access, before_write=election.check) as writer:
            async def job():
                print("leading", flush=True)
                os.kill(os.getpid(), signal.SIGSTOP)
                await writer.create(Lease(metadata=ObjectMeta(name="late", namespace=sys.argv[2])))
            await election.lead(job)

asyncio.run(main())
"""


async def test_a_paused_leader_is_replaced_and_writes_nothing_when_it_wakes(store, client, ns):
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", LEADER, store.kubeconfig, ns, **pipes)
    try:
        assert await process.stdout.readline() == b"leading\n"
        election = Election(client, ns, "hub", "next", **LONG)
        async with running(election.lead(forever)):
            await eventually(lambda: election.leading)
            process.send_signal(signal.SIGCONT)
            assert b"LeadershipLost" in (await process.communicate())[1]
            assert [(lease.name, lease.spec.holder_identity) for lease in await client.list(Lease, ns)] == [
                ("hub", "next")
            ]
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()


async def test_a_heartbeat_goes_on_through_an_outage_and_a_delete(client, relay, ns, caplog):
    relay.cut()
    async with running(keep_alive(relay.client, ns, "hub", {"role": "replica"}, 0.05)):
        await eventually(lambda: "Cannot renew" in caplog.text)
        relay.mend()
        await renewals(client, ns)
        (lease,) = await client.list(Lease, ns, labels="role=replica")
        await client.delete(lease)
        await renewals(client, ns)
