"""Fixtures for the tests of kube/: a real API server with no hub, and clients for it."""

import secrets

import pytest

from hostward.api.core import Namespace
from hostward.api.meta import ObjectMeta
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.errors import NotFound
from tests.api.kube.parts import CRD, WIDGETS, Widget
from tests.support.store import start_store
from tests.support.tcp_relay import ApiServerRelay
from tests.support.waiting import eventually


@pytest.fixture(scope="package")
def store(tmp_path_factory):
    """A store of these tests' own, because they restart it."""
    with start_store(tmp_path_factory.mktemp("kube")) as running:
        yield running


@pytest.fixture
def access(store):
    return load_kubeconfig([store.kubeconfig])


@pytest.fixture
async def client(access):
    async with Client(access) as opened:
        yield opened


@pytest.fixture
async def ns(client):
    """A new namespace, in which Widgets can be made."""

    async def served():
        try:
            return await client.snapshot(Widget.KIND, "default")
        except NotFound:
            await client.apply(WIDGETS, CRD)

    await eventually(served)
    return (await client.create(Namespace(metadata=ObjectMeta(name=f"t-{secrets.token_hex(4)}")))).name


@pytest.fixture
async def relay(access):
    async with ApiServerRelay(access) as opened:
        yield opened
