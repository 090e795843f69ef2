"""The limits on handshakes, and on the passes of one connection."""

import asyncio
import contextlib
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.base.fair_limiter import FairLimiter
from hostward.base.supervise import cancel, running
from hostward.hub.gateway import handshake_limiter
from hostward.hub.gateway.protocols import AgentRefused
from hostward.hub.gateway.sync_loop import PASSES_A_SECOND, PASSES_IN_A_BURST, SyncLoop
from tests.support.waiting import eventually


@given(st.lists(st.tuples(st.sampled_from("aaaabbcd"), st.booleans()), max_size=60))
def test_slots_are_never_too_many_and_an_address_that_has_none_is_refused_only_if_none_has_two(steps):
    places, inside = FairLimiter(3), []
    for address, comes in steps:
        if comes:
            had = [each for each, _ in inside]
            entry = [address]
            entry.append(lambda entry=entry: inside.remove(entry))
            if places.take(*entry):
                inside.append(entry)
            else:
                assert len(had) == 3
                assert address in had or len(set(had)) == 3
        elif entry := next((each for each in inside if each[0] == address), None):
            inside.remove(entry)
            places.leave(*entry)
            places.leave(*entry)
        assert len(inside) == sum(map(places.held_by, "abcd")) <= 3


@contextlib.asynccontextmanager
async def filled(limiter, addresses):
    async def stay(address):
        async with limiter.entered(address):
            await asyncio.Event().wait()

    stays = [asyncio.create_task(stay(f"address {number % addresses}")) for number in range(handshake_limiter.AT_ONCE)]
    await asyncio.sleep(0)
    try:
        yield stays
    finally:
        await cancel(*stays)


async def test_handshakes_from_all_addresses_are_bounded():
    limiter = handshake_limiter.HandshakeLimiter()
    async with filled(limiter, handshake_limiter.AT_ONCE):
        with pytest.raises(AgentRefused, match="limit of handshakes at once: 512"):
            await limiter.entered("one more").__aenter__()
    async with limiter.entered("one more"):
        pass


async def test_a_few_addresses_cannot_keep_every_slot():
    limiter = handshake_limiter.HandshakeLimiter()
    async with filled(limiter, 8) as stays:
        with pytest.raises(AgentRefused):
            await limiter.entered("address 1").__aenter__()
        async with limiter.entered("a host"):
            (ended,) = await eventually(lambda: [each for each in stays if each.done()])
        assert ended in stays[-8:]
        assert "limit of handshakes at once: 512" in str(ended.exception())


async def test_an_agent_that_always_has_news_gets_a_bounded_number_of_passes():
    session, passes, began = SimpleNamespace(woken=asyncio.Event()), [], time.monotonic()

    async def one_pass():
        passes.append(None)
        session.woken.set()

    async with running(SyncLoop().run(session, one_pass)):
        await eventually(lambda: len(passes) > PASSES_IN_A_BURST + 3)
    assert len(passes) <= PASSES_IN_A_BURST + 2 + PASSES_A_SECOND * (time.monotonic() - began)
