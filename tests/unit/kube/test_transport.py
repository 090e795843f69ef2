"""What a real API server cannot be made to do on request, from a scripted server on loopback."""

import asyncio
import contextlib
import gc
import weakref

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from hostward.api.core import Node
from hostward.kube import client as client_module
from hostward.kube.client import Client
from hostward.kube.config import Access
from hostward.kube.errors import ApiError, KubeError, Unreachable


@contextlib.asynccontextmanager
async def serving(answer, timeout=20, **access):
    requests = []

    async def handle(request):
        requests.append(request)
        return answer(request) or await asyncio.Event().wait()

    async with RawTestServer(handle) as server:
        url = f"http://127.0.0.1:{server.port}"
        async with Client(Access(url, **access), timeout=timeout) as client:
            yield client, requests


async def test_a_redirect_is_not_followed():
    async with serving(lambda _: web.Response(status=307, headers={"Location": "/other"})) as (client, requests):
        with pytest.raises(ApiError, match="redirect"):
            await client.request("GET", "/")
    assert len(requests) == 1


async def test_retry_after_is_obeyed_ten_times_and_a_strangers_page_is_not_quoted():
    async with serving(lambda _: web.Response(status=429, headers={"Retry-After": "0"}, text="x")) as (
        client,
        requests,
    ):
        with pytest.raises(ApiError, match=r"^The API server answered HTTP 429\.$"):
            await client.request("GET", "/")
    assert len(requests) == 11


async def test_a_silent_server_times_out():
    async with serving(lambda _: None, timeout=0.1) as (client, _):
        with pytest.raises(Unreachable, match="timed out"):
            await client.request("GET", "/")


async def test_an_expired_page_starts_the_list_again():
    def answer(request):
        if "continue" in request.query:
            return web.json_response({"code": 410}, status=410)
        if "limit" in request.query:
            return web.json_response({"metadata": {"continue": "x"}, "items": [{"metadata": {"name": "old"}}]})
        return web.json_response({"metadata": {}, "items": [{"metadata": {"name": "new"}}]})

    async with serving(answer) as (client, _):
        assert [node.name for node in await client.list(Node)] == ["new"]


async def test_an_untrusted_servers_answers_and_pages_are_bounded(monkeypatch):
    monkeypatch.setattr(client_module, "UNTRUSTED_ANSWER_LIMIT", 2**20)
    monkeypatch.setattr(client_module, "UNTRUSTED_LIST_LIMIT", 2**21)
    async with serving(lambda _: web.Response(body=b" " * 2**21), untrusted=True) as (client, _):
        with pytest.raises(KubeError, match="limit of 1 MiB"):
            await client.request("GET", "/")
        with pytest.raises(KubeError, match="limit of 1 MiB"):
            _ = [event async for event in client.watch(Node.KIND, "1", 5)]
    async with serving(lambda _: web.json_response({"metadata": {"continue": "x"}}), untrusted=True) as (client, _):
        with pytest.raises(KubeError, match="limit of 2 MiB"):
            await client.list(Node)


async def test_only_the_proxy_that_the_access_names_is_used(monkeypatch):
    async with (
        serving(lambda _: web.Response(text="proxy")) as (proxy, _),
        serving(lambda _: web.Response(text="server")) as (direct, _),
        Client(Access(direct.access.server, proxy_url=proxy.access.server)) as proxied,
    ):
        monkeypatch.setenv("http_proxy", proxy.access.server)
        monkeypatch.setenv("no_proxy", "")
        assert (await direct.request("GET", "/"), await proxied.request("GET", "/")) == (b"server", b"proxy")


async def test_a_refusal_keeps_none_of_its_callers_data_until_the_next_collection():
    async def ask(data):
        await client.request("GET", "/")

    async with serving(lambda _: web.Response(status=409)) as (client, _):
        watched = weakref.ref(data := asyncio.Event())
        gc.disable()
        try:
            with contextlib.suppress(ApiError):
                await ask(data)
            del data
            assert watched() is None
        finally:
            gc.enable()


async def test_a_request_that_its_closed_client_cuts_off_says_that_the_server_had_not_answered():
    connected = asyncio.Queue()
    async with await asyncio.start_server(lambda _, writer: connected.put_nowait(writer), "127.0.0.1") as silent:
        client = Client(Access(f"https://127.0.0.1:{silent.sockets[0].getsockname()[1]}"))
        request = asyncio.create_task(client.request("GET", "/version"))
        writer = await connected.get()
        await client.close()
        writer.close()
        with pytest.raises(Unreachable, match=r"it had not answered when the connection was given up\.$"):
            await request
