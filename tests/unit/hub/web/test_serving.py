"""What a caller of the HTTP ports can hold, and for how long."""

import asyncio
import contextlib
import zlib
from types import SimpleNamespace

import msgspec
import pytest
from aiohttp import web

from hostward.hub.monitoring import health
from hostward.hub.web import downloads, server
from tests.support.hub import free_port
from tests.support.raw_clients import RawClients, sources
from tests.support.waiting import eventually

GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"


def post(body, length=None, more=""):
    return f"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: {length or len(body)}\r\n{more}\r\n".encode() + body


async def count(request):
    return web.Response(text=f"{len(await request.read())} bytes")


@pytest.fixture
def strangers():
    with RawClients() as made:
        yield made


@contextlib.asynccontextmanager
async def port_with(*routes):
    async with server.serving([*routes] or [web.route("*", "/", count)], "127.0.0.1", port := free_port(), "--port"):
        yield port


async def answer_to(stranger, request):
    stranger.heard.clear()
    stranger.say(request)
    await eventually(lambda: stranger.heard or stranger.ended.is_set(), interval=0.005)
    return bytes(stranger.heard)


async def test_one_address_cannot_keep_every_connection(strangers, monkeypatch):
    monkeypatch.setattr(server, "CONNECTION_LIMIT", 4)
    monkeypatch.setattr(server, "IDLE_LIMIT", 600)
    async with port_with() as port:
        crowd = await strangers.crowd(5, port, sources(1))
        assert not await answer_to(crowd[4], GET)
        assert b"200 OK" in await answer_to(await strangers.call(port, "127.0.0.1"), GET)
        await eventually(crowd[3].ended.is_set)
        assert b"200 OK" in await answer_to(crowd[2], GET)


async def test_a_connection_that_has_ended_holds_no_place(strangers, monkeypatch):
    monkeypatch.setattr(server, "CONNECTION_LIMIT", 2)
    monkeypatch.setattr(server, "IDLE_LIMIT", 600)

    async def served():
        return b"200 OK" in await answer_to(await strangers.call(port), GET)

    async with port_with() as port:
        await strangers.crowd(2, port, sources(1), then=strangers.hang_up)
        await eventually(served)


@pytest.mark.parametrize("before", [b"", GET])
async def test_a_body_that_never_ends_is_cut_off_and_not_logged(strangers, monkeypatch, caplog, before):
    monkeypatch.setattr(server, "IDLE_LIMIT", 0.2)
    async with port_with() as port:
        await eventually((await strangers.call(port)).say(before + post(b"a", 2)).ended.is_set)
    assert not caplog.records


async def test_an_answer_may_take_longer_than_a_request(strangers, monkeypatch):
    async def slowly(request):
        await asyncio.sleep(1.2)
        return await count(request)

    monkeypatch.setattr(server, "IDLE_LIMIT", 1)
    async with port_with(web.post("/", slowly)) as port:
        assert b"200 OK" in await answer_to(await strangers.call(port), post(b"a"))


@pytest.mark.parametrize(("encoding", "wbits"), [("gzip", 31), ("deflate", 15), ("Deflate", -15)])
async def test_a_compressed_body_is_unpacked_only_when_asked_for_and_up_to_the_limit(strangers, encoding, wbits):
    async def unpack(request):
        return web.Response(text=f"{len(await request.read())} became {len(await server.read_body(request))}.")

    async with port_with(web.post("/", unpack)) as port:
        for size, answer in (2**20, b"%d became 1048576."), (2**20 + 1, b" 413 "):
            packed = zlib.compress(bytes(size), wbits=wbits)
            stranger = (await strangers.call(port)).say(post(packed, more=f"Content-Encoding: {encoding}\r\n"))
            wanted = answer.replace(b"%d", b"%d" % len(packed))
            await eventually(lambda stranger=stranger, wanted=wanted: wanted in stranger.heard)


@pytest.mark.parametrize("damage", [lambda data: data[:10], lambda data: data[:-1], lambda data: data + b"x"])
async def test_a_compressed_body_that_is_not_whole_is_refused(strangers, damage):
    async def unpack(request):
        try:
            return web.Response(body=await server.read_body(request))
        except msgspec.DecodeError as error:
            return web.Response(status=400, reason=str(error))

    async with port_with(web.post("/", unpack)) as port:
        request = post(damage(zlib.compress(b"{}", wbits=31)), more="Content-Encoding: gzip\r\n")
        assert b"400 it is not one whole piece of gzip" in await answer_to(await strangers.call(port), request)


async def test_one_address_cannot_keep_every_download(strangers, tmp_path):
    served, large = downloads.Downloads(tmp_path), tmp_path / "bundle"
    served._bundles["amd64"] = SimpleNamespace(path=large, sha256="")
    with large.open("wb") as file:
        file.truncate(2**30)

    async def status_for(address):
        stranger = (await strangers.call(port, address)).say(b"GET /agent/amd64.tar.gz HTTP/1.1\r\nHost: a\r\n\r\n")
        stranger.read_once()
        return int((await eventually(lambda: stranger.heard, interval=0.002)).split()[1])

    async with port_with(*served.routes()) as port:
        with strangers:
            assert [await status_for("127.0.0.10") for _ in range(33)] == [200] * 32 + [503]
            assert await status_for("127.0.0.1") == 200


async def test_those_who_ask_for_metrics_together_share_a_page_that_is_newer_than_their_question(monkeypatch):
    pages, port = iter(range(100)), health.HealthPort()
    monkeypatch.setattr(health, "generate_latest", lambda _: b"%d" % next(pages))
    answers = await asyncio.gather(*(port._serve_metrics(None) for _ in range(50)))
    assert {answer.body for answer in answers} == {b"0"}
    assert (await port._serve_metrics(None)).body == b"1"
