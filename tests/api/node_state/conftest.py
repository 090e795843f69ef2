"""Fixtures for the tests of node-state: an API server, node-state servers and Nodes."""

import pytest
import yaml

from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.lab.node_state import EXAMPLE, SERVER
from tests.support.kubectl import kubectl_for
from tests.support.node_state import Nodes, Replica
from tests.support.store import start_store


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("node-state")


@pytest.fixture(scope="package")
def store(home):
    with start_store(home / "store") as running:
        yield running


@pytest.fixture(scope="package")
def kubectl(store, home):
    return kubectl_for(store.kubeconfig, home)


@pytest.fixture(scope="package")
def account(store, kubectl, home):
    """A kubeconfig with the rights that the shipped manifest gives, and no more."""
    kubectl("apply", "-f", SERVER, "-f", EXAMPLE)
    config = yaml.safe_load(store.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": kubectl("create", "token", "-n", "kube-system", "hostward-node-state")}
    (home / "account").write_text(yaml.safe_dump(config))
    return home / "account"


@pytest.fixture(scope="package")
def shared_server(home, account):
    with Replica(home, account) as replica:
        yield replica


@pytest.fixture
async def server(shared_server):
    return await shared_server.ready()


@pytest.fixture
async def client(store):
    async with Client(load_kubeconfig([store.kubeconfig])) as opened:
        yield opened


@pytest.fixture
def nodes(client):
    return Nodes(client)
