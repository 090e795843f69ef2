from aiohttp import web

from hostward.cluster.node_state.listening import listening
from tests.support.strangers import Strangers, sources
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
        with Strangers() as strangers:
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
