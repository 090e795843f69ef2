"""The node-state server shares its connections and waiting requests fairly among addresses."""

from aiohttp import web

from hostward.cluster.node_state.listening import listening
from hostward.cluster.node_state.server import Server
from hostward.cluster.node_state.state import NodeState, State
from tests.support.raw_clients import RawClients, sources
from tests.support.waiting import eventually

REQUEST = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"


async def test_one_address_that_holds_every_connection_does_not_keep_another_out(caplog):
    async def answer(_):
        return web.Response()

    async def asks(address):
        caller = (await strangers.call(port, address)).say(REQUEST)
        await eventually(lambda: caller.heard or caller.ended.is_set())
        return caller

    greedy, other = sources(2)
    async with listening(answer, "127.0.0.1", 0, limit=4) as port:
        with RawClients() as strangers:
            crowd = [await asks(greedy) for _ in range(5)]
            assert [bool(each.heard) for each in crowd] == [True] * 4 + [False]
            assert b" 200 " in (await asks(other)).heard
            await eventually(crowd[3].ended.is_set)
            assert not any(each.ended.is_set() for each in crowd[:3])

            strangers.hang_up(crowd[0])

            async def has_its_place_back():
                return (await asks(greedy)).heard

            await eventually(has_its_place_back)
    assert caplog.text == ""


async def test_one_address_that_has_every_waiting_request_does_not_keep_another_out():
    def waits(caller):
        return caller.say(b"GET /n?wait=1m HTTP/1.1\r\nHost: a\r\n\r\n")

    (greedy, other), server = sources(2), Server(max_waiting=4)
    async with server.listening(port=0) as port:
        with RawClients() as strangers:
            crowd = await strangers.crowd(5, port, [greedy], then=waits)
            await eventually(lambda: any(b" 429 " in each.heard for each in crowd))
            late_caller = waits(await strangers.call(port, other))
            await eventually(lambda: sum(bool(each.heard) for each in crowd) == 2)
            assert not late_caller.heard
            server.set_node_state("n", NodeState(name="n", state=State.SHUTTING_DOWN))
            await eventually(lambda: b"shutting-down" in late_caller.heard)
