"""A host that speaks the real link protocol, and reports on tasks without running them."""

import asyncio
import base64
import contextlib
import functools
import secrets
import time

import grpc
import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from hostward.agent.access import desired
from hostward.agent.tunnel import Tunnel
from hostward.base.errors import HostwardError
from hostward.base.supervise import cancel
from hostward.link.connection import Connection, Refused, connect
from hostward.wire import access, hub_move, protocol
from hostward.wire import link_pb2 as pb
from hostward.wire.token import SERVER_NAME
from tests.support.waiting import eventually

State = pb.TaskReport
_parse_access_document = functools.lru_cache(8)(desired.parse_document)  # a whole fleet gets the same


class SimulatedHost:
    """The host's end of a link. A test sets its attributes to choose how it answers."""

    def __init__(self, hub, token=None, wanted_name="", key=None, **facts):
        self.hub, self.token, self.wanted_name = hub, token, wanted_name
        self.key = key or Ed25519PrivateKey.generate()
        self.instance = secrets.token_hex(8)
        usual = {"hostname": f"h{secrets.token_hex(4)}", "architecture": "amd64", "boot_id": secrets.token_hex(8)}
        self.facts = pb.Facts(**usual | {"findings": pb.Findings(), "features": protocol.FEATURES} | facts)
        self.clock_offset = 0
        self.name = None
        self.journal = {}
        self.settings = {}
        self.accounts = {}
        """The host's SSH accounts by UID, as it reports them."""
        self.is_of_first_release = False
        """Whether it reports its accounts as an agent of 0.1.0 does, which ends no login of an account that stays."""
        self.confirms = True
        """Whether the host reports on a setting that it has received."""
        self.install_ends = self.clean_up_ends = State.SUCCEEDED
        """The state that the host reports for an install or a clean-up. With None, it does not answer."""
        self.output = ""
        """The output that the host reports for its tasks."""
        self.move = hub_move.State()
        """What the host reports about a move to another hub. With None, it does not know that setting."""
        self.tunnel = Tunnel()
        """The agent's real tunnel, which leads to this machine's loopback."""
        self.received = []
        """The messages of the latest connection, starting with the admission."""
        self.ended = None
        """The error that ended the latest connection."""
        self._open = contextlib.AsyncExitStack()

    @property
    def public_key(self):
        return self.key.public_key().public_bytes_raw()

    @property
    def stored_key(self):
        return base64.b64encode(self.public_key).decode()

    def got(self, kind):
        return [getattr(message, kind) for message in self.received if message.HasField(kind)]

    @property
    def logins(self):
        return {held.login for held in self.accounts.values()}

    def report_on(self, name):
        report = pb.SettingReport(name=name, revision=self.settings[name].revision)
        if name == "access":
            document = _parse_access_document(self.settings[name].document)
            accounts, ended = tuple(self.accounts.values()), tuple(document.end_old_logins)
            if self.is_of_first_release:
                accounts, ended = tuple(replace(each, key_lines=(), ends_logins=False) for each in accounts), ()
            report.state = msgspec.json.encode(
                access.State(accounts, problems=document.problems, ended_old_logins=ended)
            )
        elif name == protocol.MOVE_SETTING:
            report.state = msgspec.json.encode(self.move)
            report.error = "" if self.move else protocol.UNKNOWN_SETTING
        return report

    def introduction(self):
        token, held = self.token, list(map(self.report_on, self.settings))
        asked = token and pb.Enrolment(token_name=token.name, token_secret=token.secret, wanted_name=self.wanted_name)
        return pb.Proof(instance=self.instance, enrolment=asked, facts=self._stamped_facts(), settings=held)

    def proof(self, nonce, ca_fingerprint=None):
        proof = self.introduction()
        proof.public_key = self.public_key
        statement = protocol.statement(ca_fingerprint or self.hub.ca_fingerprint, nonce, self.public_key)
        proof.signature = self.key.sign(statement)
        return proof

    async def connect(self):
        """Connect to the hub. Like an agent, try again while the hub is busy."""

        async def attempt():
            try:
                return await self._open.enter_async_context(connect(self.hub, self.key, self.introduction))
            except Refused as refused:
                if refused.reason == pb.Refusal.BUSY:
                    raise AssertionError(refused) from None
                raise

        await self.disconnect()
        self._connection, admission = await eventually(attempt, timeout=60, interval=0.2)
        self.name, self.ended, self.received = admission.host, None, [pb.HubMessage(admission=admission)]
        self._open.callback(self.tunnel.open_on(self._connection).close)
        self._open.push_async_callback(cancel, asyncio.create_task(self._listen()))
        return self

    async def refusal(self):
        try:
            await self.connect()
        except Refused as refused:
            return refused
        raise AssertionError(f"it was admitted as {self.name}")

    async def disconnect(self):
        await self._open.aclose()

    def fall_silent(self):
        """Keep the connection, and send nothing more on it."""
        self._connection.send = lambda message: asyncio.sleep(0)

    async def send(self, **body):
        await self._connection.send(pb.AgentMessage(**body))

    async def send_facts(self):
        await self.send(facts=self._stamped_facts())

    async def report(self, task_id, state, output="", step_number=1):
        code = {State.SUCCEEDED: 0, State.FAILED: 1}.get(state)
        step = pb.StepReport(number=step_number, name="work", state=state, exit_code=code, output=output)
        self.journal[task_id] = pb.TaskReport(id=task_id, state=state, step_count=step_number, steps=[step])
        await self.send(task_report=self.journal[task_id])

    def _stamped_facts(self):
        facts = pb.Facts(unix_time=int(time.time()) + self.clock_offset)
        facts.MergeFrom(self.facts)
        return facts

    async def _listen(self):
        try:
            while True:
                message = await self._connection.receive()
                self.received += [] if message.HasField("frame") else [message]
                await self._answer(message)
        except HostwardError as error:
            self.ended = error

    async def _answer(self, message):
        match message.WhichOneof("body"):
            case "task_offer":
                task_id = message.task_offer.id
                await self.send(task_report=self.journal.get(task_id, pb.TaskReport(id=task_id)))
            case "frame":
                self.tunnel.receive(message.frame)
            case "task":
                cleans = any(step.revert.ends_claim for step in message.task.steps)
                if state := self.clean_up_ends if cleans else self.install_ends:
                    await self.report(message.task.id, state, self.output)
            case "setting" if message.setting.HasField("document"):
                setting = self.settings[message.setting.name] = message.setting
                if setting.name == "access":
                    document = _parse_access_document(setting.document)
                    kept = {uid: held for uid, held in self.accounts.items() if uid in document.keep}
                    self.accounts = kept | {uid: account.observed for uid, account in document.accounts.items()}
                elif setting.name == "tunnel":
                    self.tunnel.take(setting.document)
                if self.confirms:
                    await self.send(setting_report=self.report_on(setting.name))


@contextlib.asynccontextmanager
async def bare_link(hub):
    """Open a stream to the hub on which nothing has been sent yet."""
    options = [
        ("grpc.ssl_target_name_override", SERVER_NAME),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.enable_http_proxy", 0),
    ]
    async with grpc.aio.secure_channel(hub.link, grpc.ssl_channel_credentials(hub.ca.encode()), options) as channel:
        yield Connection(channel, hub)


async def challenge(link, version=protocol.VERSION):
    await link.send(pb.AgentMessage(hello=pb.Hello(protocol=version)))
    return (await link.receive()).challenge.nonce
