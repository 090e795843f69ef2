"""Provides the southbound service's peers: gRPC clients, a stand-in for Intel's agent, and an OIDC issuer."""

import asyncio
import contextlib
import http.server
import json
import ssl
import threading
import time
import uuid

import grpc
import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from hostward.base.certs import ALWAYS, issue, new_authority
from hostward.kube.tls import load_key_pair
from hostward.wire import southbound_pb2 as pb
from tests.support.hub import free_port

SERVICE = "cluster_orchestrator_southbound_proto.ClusterOrchestratorSouthbound"


def new_guid():
    return str(uuid.uuid4())


class Port:
    """The flags and files for a hub's southbound port on loopback."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.number = free_port()
        self.address = f"127.0.0.1:{self.number}"
        self.ca, self.certificate, self.key = (folder / name for name in ("ca.pem", "cert.pem", "key.pem"))
        self.flags = ["--southbound-port", self.number, "--southbound-cert", self.certificate]
        self.flags += ["--southbound-key", self.key]
        self.renew()

    def renew(self):
        """Replace the certificate with one from a new CA."""
        authority = new_authority("southbound")
        self.pair = issue(authority, "hub", ALWAYS, hosts=["127.0.0.1"])
        self.ca.write_bytes(authority.certificate)
        self.certificate.write_bytes(self.pair.certificate)
        self.key.write_bytes(self.pair.key)

    def channel(self):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        return grpc.aio.secure_channel(self.address, grpc.ssl_channel_credentials(self.ca.read_bytes()), options)


class Caller:
    """A gRPC client with one host's token and GUID."""

    def __init__(self, channel, token, guid):
        self.channel, self.token, self.guid = channel, token, guid

    async def call(self, method, data, timeout=30):
        metadata = [("authorization", f"Bearer {self.token}")] if self.token else []
        return await self.channel.unary_unary(f"/{SERVICE}/{method}")(data, metadata=metadata, timeout=timeout)

    async def _ask(self, method, **fields):
        answer = await self.call(method, getattr(pb, f"{method}Request")(**fields).SerializeToString())
        return getattr(pb, f"{method}Response").FromString(answer)

    async def beat(self, code):
        """Send a heartbeat, and return the name of the action that the hub asks for."""
        answer = await self._ask("UpdateClusterStatus", code=code, node_guid=self.guid)
        return answer.ActionRequest.Name(answer.action_request)

    async def register(self):
        answer = await self._ask("RegisterCluster", node_guid=self.guid)
        assert answer.res == answer.SUCCESS
        return answer.install_cmd.command, answer.uninstall_cmd.command

    async def count(self, template):
        return (await self._ask("GetClusterNumByTemplateIdentifier", templateIdentifier=template)).clusterNum


async def outcome(call):
    """Await a call, and return `CODE: message` if it is refused, or else `OK`."""
    try:
        await call
    except grpc.aio.AioRpcError as error:
        return f"{error.code().name}: {error.details()}"
    return "OK"


class StockAgent:
    """A stand-in for one run of Intel's agent, with its states and its faults, and shorter waits.

    `execute` runs a command as the agent does, and gives whether it exited 0.
    """

    def __init__(self, caller, execute, patience=30.0):
        self.state = "INACTIVE"
        self.ran = []
        self.caller, self._execute, self._patience = caller, execute, patience
        self._install = self._uninstall = ""

    @contextlib.asynccontextmanager
    async def running(self):
        async with asyncio.TaskGroup() as group:
            beating = group.create_task(self._beat())
            yield self
            beating.cancel()

    async def _beat(self):
        work = None
        async with asyncio.TaskGroup() as group:
            while True:
                with contextlib.suppress(grpc.aio.AioRpcError):
                    action = await self.caller.beat(self.state)
                    if work is None or work.done():  # or the action is dropped
                        work = group.create_task(self._act(action))
                await asyncio.sleep(0.2)

    async def _act(self, action):
        if action == "REGISTER" and self.state == "INACTIVE":
            self.state = "REGISTERING"
            await self._fetch()
            self.state = "INSTALL_IN_PROGRESS"
            self.state = "ACTIVE" if await self._run("install", self._install) else "INACTIVE"
        elif action == "DEREGISTER" and self.state in ("ACTIVE", "INACTIVE"):
            self.state = "DEREGISTERING"
            if not self._uninstall:
                await self._fetch()
            self.state = "UNINSTALL_IN_PROGRESS"
            if not await self._run("uninstall", self._uninstall):
                self._uninstall = ""
            self.state = "INACTIVE"

    async def _fetch(self):
        """Fetch the commands. Like Intel's agent, continue with empty commands after the time-out."""
        self._install = self._uninstall = ""
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline:
            with contextlib.suppress(grpc.aio.AioRpcError):
                self._install, self._uninstall = await self.caller.register()
                return
            await asyncio.sleep(0.1)

    async def _run(self, what, command):
        succeeded = await self._execute(command)
        self.ran.append((what, succeeded))
        return succeeded


class OidcIssuer:
    """An OIDC issuer that publishes its keys on loopback as Keycloak does, over TLS if given a key pair."""

    def __init__(self, tls=None):
        self.keys, self.reads, self.down = {}, 0, False
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            load_key_pair(context, tls.certificate, tls.key)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}/realms/master"
        self.add_key("first")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add_key(self, name):
        self.keys[name] = rsa.generate_private_key(65537, 2048)

    def claims(self, *projects, **changes):
        roles = ["offline_access", *(f"{project}_en-agent-rw" for project in projects)]
        claims = {"iss": self.url, "aud": "account", "exp": time.time() + 3600, "realm_access": {"roles": roles}}
        return {name: value for name, value in (claims | changes).items() if value is not None}

    def token(self, *projects, key="first", **changes):
        return jwt.encode(self.claims(*projects, **changes), self.keys[key], "PS512", {"kid": key})

    def _documents(self):
        public = {name: jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), True) for name, key in self.keys.items()}
        keys = [key | {"kid": name, "alg": "PS512", "use": "sig"} for name, key in public.items()]
        return {
            "/realms/master/.well-known/openid-configuration": {"issuer": self.url, "jwks_uri": f"{self.url}/certs"},
            "/realms/master/certs": {"keys": [{"kty": "RSA", "use": "enc", "alg": "RSA-OAEP"}, *keys]},
        }

    def _handler(self):
        issuer = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                issuer.reads += self.path.endswith("/certs")
                document = None if issuer.down else issuer._documents().get(self.path)
                body = json.dumps(document).encode()
                self.send_response(200 if document else 503)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        return Handler
