"""Downloads through a proxy with a password. All servers are on loopback."""

import asyncio
import hashlib
import os
import ssl

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from hostward.agent.download import download
from hostward.base import certs
from tests.support.proxy import connect_proxy

BODY = b"program"
SHA256 = hashlib.sha256(BODY).hexdigest()


@pytest.fixture(autouse=True)
def _no_proxy_of_the_machine(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def recording(headers):
    async def serve(request):
        headers.append(request.headers)
        return web.Response(body=BODY)

    return serve


async def test_an_https_download_signs_in_to_the_proxy_and_not_to_the_server(tmp_path, monkeypatch):
    authority, seen = certs.new_authority("site"), []
    pair = certs.issue(authority, "mirror", certs.ALWAYS, hosts=["127.0.0.1"])
    (tmp_path / "ca.pem").write_bytes(authority.certificate)
    (tmp_path / "server.pem").write_bytes(pair.certificate + pair.key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")
    server = RawTestServer(recording(seen))
    await server.start_server(ssl=context)
    target = f"127.0.0.1:{server.port}"
    async with server:
        with connect_proxy("127.0.0.1", {target}, "dana:hush@/") as (proxy, reached):
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
            monkeypatch.setenv("ALL_PROXY", proxy.replace("//", "//dana:hush%40%2F@"))
            await asyncio.to_thread(download, f"https://{target}/file", str(tmp_path / "file"), SHA256, 0o644)
    assert (reached, (tmp_path / "file").read_bytes()) == ([target], BODY)
    assert [(headers["Host"], "Proxy-Authorization" in headers) for headers in seen] == [(target, False)]


async def test_a_redirect_to_a_network_in_no_proxy_goes_there_directly_and_without_the_password(tmp_path, monkeypatch):
    at_proxy, at_mirror = [], []

    async def redirect(request):
        at_proxy.append(request.headers)
        return web.Response(status=302, headers={"Location": f"http://127.0.0.1:{mirror.port}/file"})

    async with RawTestServer(recording(at_mirror)) as mirror, RawTestServer(redirect) as proxy:
        monkeypatch.setenv("http_proxy", f"http://dana:hush@127.0.0.1:{proxy.port}")
        monkeypatch.setenv("no_proxy", "127.0.0.0/8")
        await asyncio.to_thread(download, f"http://localhost:{mirror.port}/file", str(tmp_path / "file"), SHA256, 0o644)
    assert ["Proxy-Authorization" in headers for headers in (*at_proxy, *at_mirror)] == [True, False]
