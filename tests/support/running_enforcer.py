"""Runs the real enforcer on a `NamespacedNode`, with its own credentials for a real API server."""

import asyncio
import contextlib
import secrets
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import msgspec
from cryptography.hazmat.primitives import serialization

from hostward.api.core import Namespace, Node, Secret, ServiceAccount
from hostward.api.meta import ObjectMeta
from hostward.api.network_policy import NETWORK_POLICIES
from hostward.base import certs
from hostward.base.clock import now
from hostward.base.files import read_or_empty
from hostward.hub.features.checks.objects import Pod
from hostward.hub.features.clusters import policy_login
from hostward.kube.errors import AlreadyExists
from hostward.wire.network_policy import CERTIFICATE_FILE, KEY_FILE, STATUS_FILE, Status
from tests.support.namespaced_node import RANGE
from tests.support.tcp_relay import TcpRelay

MERGE = "application/merge-patch+json"
_UDP = socket.AF_INET, socket.SOCK_DGRAM


class _RelayFromNode(TcpRelay):
    def __init__(self, node, port):
        super().__init__(port)
        self._listener = node.host.socket()

    async def __aenter__(self):
        self._listener.bind(("127.0.0.1", 0))
        self._server = await asyncio.start_server(self._relay, sock=self._listener)
        self.port = self._listener.getsockname()[1]
        return self


class RunningEnforcer(contextlib.AsyncExitStack):
    """An enforcer process. `client` is an administrator of the store whose keys are in the folder `pki`."""

    def __init__(self, node, client, pki, folder):
        super().__init__()
        self.node, self.client, self.folder, self._pki = node, client, folder, pki
        self.name = f"n{secrets.token_hex(4)}"
        """The name of the enforcer's Node, of its user, and of a namespace."""
        self.process = None

    async def __aenter__(self):
        port = urlsplit(self.client.access.server).port
        self.cable = await self.enter_async_context(_RelayFromNode(self.node, port))
        (self.folder / "pki").mkdir(parents=True)
        (self.folder / "pki/ca.crt").write_bytes((self._pki / "ca.crt").read_bytes())
        (self.folder / "kubelet.conf").write_text(f"- cluster:\n    server: https://127.0.0.1:{self.cable.port}\n")
        key, authority = certs.new_key(), (self._pki / "ca.pem").read_bytes()
        public = key.public_key().public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        keys = Secret(metadata=ObjectMeta(name="ca"), data={"tls.crt": authority, "tls.key": authority})
        (self.folder / KEY_FILE).write_bytes(certs.key_pem(key))
        (self.folder / CERTIFICATE_FILE).write_text(policy_login.sign(keys, public.decode(), self.name, now()))
        self.node_object = await self.client.create(Node(metadata=ObjectMeta(name=self.name)))
        self.push_async_callback(self.client.delete, self.node_object)
        await self.client.apply(policy_login.ROLE, policy_login.ROLE_KIND)
        await self.client.apply(policy_login.binding_of(self.node_object, self.name), policy_login.BINDING_KIND)
        self.push_async_callback(self.client.delete, await self.add_namespace(self.name))
        for kind in Pod.KIND, NETWORK_POLICIES:  # at once, since a namespace takes seconds to go
            self.push_async_callback(self.client.request, "DELETE", kind.path(self.name))
        self.callback(self.stop)
        return self

    def start(self, python=sys.executable):
        folders = (f"--{flag}={self.folder}" for flag in ("login", "runtime", "kubernetes"))
        command = [python, "-I", "-m", "hostward.enforcer", RANGE, *folders, f"--cni-results={self.node.results}"]
        self.process = subprocess.Popen([*self.node.host.enter, *command])

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        (self.folder / STATUS_FILE).unlink(missing_ok=True)

    @property
    def reason(self):
        text = read_or_empty(self.folder / STATUS_FILE)
        return msgspec.json.decode(text, type=Status).reason if text else None

    async def add_namespace(self, name, **labels):
        made = await self.client.create(Namespace(metadata=ObjectMeta(name=name, labels=labels)))
        with contextlib.suppress(AlreadyExists):
            await self.client.create(ServiceAccount(metadata=ObjectMeta(name="default", namespace=name)))
        return made

    async def add_pod(self, name, address="", namespace="", **labels):
        """Store a Pod, with the address as its kubelet would report it. Return its UID."""
        path = f"/api/v1/namespaces/{namespace or self.name}/pods"
        spec = {"containers": [{"name": "main", "image": "none", "ports": [{"name": "web", "containerPort": 80}]}]}
        made = await self.client.request("POST", path, {"metadata": {"name": name, "labels": labels}, "spec": spec})
        if address:
            status = {"status": {"podIP": address, "podIPs": [{"ip": address}]}}
            await self.client.request("PATCH", f"{path}/{name}/status", status, content_type=MERGE)
        return msgspec.json.decode(made)["metadata"]["uid"]

    async def run_pod(self, name, address, **labels):
        """Store a Pod and attach it to the node, as its runtime would, before the API shows its address."""
        uid, attached = await self.add_pod(name, **labels), self.node.add_pod(address)
        self.node.record(attached, self.name, name, uid)
        return attached

    async def apply(self, policy):
        await self.client.apply(policy, NETWORK_POLICIES)


def delivers(sender, source, receiver, destination, wait=0.1):
    """Return whether a datagram from an address in one namespace arrives at an address in another."""
    with receiver.socket(*_UDP) as server, sender.socket(*_UDP) as client:
        server.bind((destination, 80))
        server.settimeout(wait)
        client.bind((source, 0))
        client.sendto(b"x", (destination, 80))
        with contextlib.suppress(TimeoutError):
            return server.recv(1) == b"x"
    return False
