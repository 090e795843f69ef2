"""A release mirror on loopback for the tests of commands."""

import hashlib
import itertools

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

_PATCHES = itertools.count()


class Mirror:
    """The official download layout on loopback, with a version that no other test has."""

    def __init__(self):
        self.url = ""
        self.version = f"v1.20.{next(_PATCHES)}"
        self.files = {}

    def path(self, architecture, program):
        return f"/release/{self.version}/bin/linux/{architecture}/{program}"

    def checksum(self, architecture, program):
        return hashlib.sha256(self.path(architecture, program).encode()).hexdigest()

    def publish(self, form=str.encode):
        for file in itertools.product(("amd64", "arm64"), ("kubeadm", "kubelet")):
            self.files[f"{self.path(*file)}.sha256"] = form(self.checksum(*file))
        return self.version

    async def serve(self, request):
        found = self.files.get(request.path, 404)
        return web.Response(status=found) if isinstance(found, int) else web.Response(body=found)


@pytest.fixture
async def mirror():
    served, app = Mirror(), web.Application()
    app.router.add_get("/{path:.*}", served.serve)
    async with TestServer(app, host="127.0.0.1") as server:
        served.url = str(server.make_url("/release"))
        yield served
