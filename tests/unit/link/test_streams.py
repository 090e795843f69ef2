"""Tests the multiplexing and flow control of streams over one link."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hostward.link.streams import MOST_STREAMS, PIECE, WINDOW, StreamClosed, Streams
from hostward.wire import link_pb2 as pb


def pair():
    """The hub's side, and the streams that the agent's side has accepted."""
    accepted = []

    async def down(frame):
        await asyncio.sleep(0)
        if frame.HasField("open"):
            accepted.append(agent.answer(frame.stream))
            accepted[-1].accept()
        else:
            agent.receive(frame)

    async def up(frame):
        await asyncio.sleep(0)
        hub.receive(frame)

    hub, agent = Streams(down), Streams(up)
    return hub, accepted


async def read_all(stream):
    pieces = []
    while piece := await stream.read():
        pieces.append(piece)
    return b"".join(pieces)


@settings(max_examples=30)
@given(st.lists(st.lists(st.integers(1, 2 * WINDOW), max_size=4), min_size=1, max_size=4))
def test_every_stream_arrives_whole_and_in_order_beside_one_that_is_never_read(sizes):
    async def carry(hub, accepted, number, lengths):
        stream = hub.begin(1)
        await stream.accepted()
        far = next(each for each in accepted if each.number == stream.number)
        pieces = [bytes([number, place]) * length for place, length in enumerate(lengths)]
        reading = asyncio.create_task(read_all(stream))
        for piece in pieces:
            await far.write(piece)
        far.close()
        assert await reading == b"".join(pieces)

    async def main():
        hub, accepted = pair()
        await hub.begin(1).accepted()
        stuck = asyncio.create_task(accepted[0].write(bytes(WINDOW + 1)))
        await asyncio.gather(*(carry(hub, accepted, *each) for each in enumerate(sizes)))
        assert (stuck.done(), len(hub.open)) == (False, 1)

    asyncio.run(main())


async def test_a_sender_that_ignores_its_credit_loses_the_stream_and_fills_no_memory():
    hub, _ = pair()
    stream = hub.begin(1)
    for _ in range(10):
        hub.receive(pb.Frame(stream=stream.number, data=bytes(PIECE)))
    assert (len(await read_all(stream)), stream.ended) == (WINDOW, "More was sent than there was credit for.")


async def test_streams_are_bounded_and_all_end_with_the_link():
    hub = Streams(lambda frame: asyncio.Event().wait())
    streams = [hub.begin(1) for _ in range(MOST_STREAMS)]
    with pytest.raises(StreamClosed, match="limit of 128"):
        hub.begin(1)
    streams[0].receive(pb.Frame(credit=5))
    waiting = asyncio.gather(streams[0].write(b"0123456789"), streams[1].accepted(), return_exceptions=True)
    await asyncio.sleep(0)
    hub.close()
    assert [str(error) for error in await waiting] == ["The host's link went down."] * 2
