"""The `NodeStateWriter` that answers over HTTP, on crik's routes."""

import asyncio
import contextlib
import re
from collections import Counter
from collections.abc import AsyncIterator
from typing import Protocol

import msgspec
from aiohttp import web
from msgspec.structs import replace
from prometheus_client import CONTENT_TYPE_LATEST

from hostward.base.clock import format_duration, parse_duration
from hostward.base.errors import InputError
from hostward.base.supervise import running
from hostward.cluster.node_state.listening import listening
from hostward.cluster.node_state.metrics import Figures
from hostward.cluster.node_state.state import MOST_WAITING, PORT, NodeState, State
from hostward.cluster.node_state.waiters import NoPlace, Waiters

LONGEST_WAIT = 600
STALE_HEADER = "Hostward-Stale"
_OTHER_CONNECTIONS = 2048
"""Room beside those that wait, so that a full house still answers questions and probes."""
_STALE_HOLD_SECONDS = 0.25
_ROUTE = re.compile(r"/*(?:(?:v1/+)?nodes(?:/|\Z))?")
_HEALTH = frozenset(("healthz", "readyz", "metrics"))
_HEADERS = {"Content-Type": "application/json", "Cache-Control": "no-store"}
_encode = msgspec.json.Encoder().encode


class Feed(Protocol):
    """How far to trust what the server has been told. A `NodeWatcher` is one."""

    @property
    def ready(self) -> bool: ...
    @property
    def problem(self) -> str: ...
    @property
    def malformed_notices(self) -> int: ...


class _AlwaysCurrent:
    ready, problem, malformed_notices = True, "", 0


class Server:
    """Use it from one event loop."""

    def __init__(self, *, most_waiting: int = MOST_WAITING) -> None:
        self._states: dict[str, NodeState] = {}
        self._feed: Feed = _AlwaysCurrent()
        self._waiters = Waiters(most_waiting)
        self._most_waiting = most_waiting
        self._answers = Counter(dict.fromkeys((200, 400, 405, 429, 503), 0))

    def follow(self, feed: Feed) -> None:
        """Be ready only once `feed` is, and flag answers as stale while it has a problem."""
        self._feed = feed

    def set_node_state(self, name: str, state: NodeState) -> None:
        state = _named(state, _key(name))
        self._states[state.name] = state
        self._waiters.tell(state)

    def delete_node_state(self, name: str) -> None:
        self._states.pop(key := _key(name), None)
        self._waiters.tell(self.get_node_state(key))

    def get_node_state(self, name: str) -> NodeState:
        state = self._states.get(name) or self._states.get(_key(name))
        return _named(state, name) if state else NodeState(name=name, state=State.UNKNOWN)

    @contextlib.asynccontextmanager
    async def listening(self, host: str = "127.0.0.1", port: int = PORT) -> AsyncIterator[int]:
        """Serve for the length of a block, and give the port. At its end, held requests get what is known."""
        async with listening(self._handle, host, port, self._most_waiting + _OTHER_CONNECTIONS) as bound:
            try:
                async with running(self._let_go_while_stale()):
                    yield bound
            finally:
                self._waiters.release_all()

    def listening_for_health(self, host: str, port: int) -> contextlib.AbstractAsyncContextManager[int]:
        """A further port, with only /healthz, /readyz and /metrics."""
        return listening(self._health, host, port, _OTHER_CONNECTIONS)

    async def _let_go_while_stale(self) -> None:
        """A replica that can hear of no change must not keep a client from one that can."""
        while True:
            await asyncio.sleep(_STALE_HOLD_SECONDS)
            if self._feed.ready and self._feed.problem:
                self._waiters.release_all()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        path = request.path.strip("/")
        if path in _HEALTH:
            return await self._health(request)
        if not (name := node_name(path)):
            return self._refusal(400, "node query parameter is missing")
        if request.method != "GET":
            return self._refusal(405, "method not allowed", {"Allow": "GET"})
        state = self.get_node_state(name)
        if not request.rel_url.raw_query_string:
            return self._answer(state)
        try:
            seconds, wanted = _wish(request.query.get("wait") or "0", request.query.get("until") or State.SHUTTING_DOWN)
        except InputError as error:
            return self._refusal(400, str(error))
        if seconds and state.state is not wanted:
            try:
                told = await self._waiters.wait(_key(name), wanted, seconds, request.remote or "")
            except NoPlace:
                return self._answer(state, 429, {"Hostward-Limit": f"{self._most_waiting} waiting clients"})
            state = _named(told or self.get_node_state(name), name)
        return self._answer(state)

    def _answer(self, state: NodeState, status: int = 200, more: dict[str, str] | None = None) -> web.Response:
        """Even a refusal has the JSON, because crik reads it whatever the status and gives up on anything else."""
        headers = _HEADERS | more if more else _HEADERS
        if not self._feed.ready:
            status = 503
        if status == 503 or self._feed.problem:
            state, headers = replace(state, stale=True), headers | {STALE_HEADER: "true"}
        if status != 200:
            headers = headers | {"Retry-After": "1"}
        self._answers[status] += 1
        return web.Response(body=_encode(state) + b"\n", status=status, headers=headers)

    def _refusal(self, status: int, text: str, headers: dict[str, str] | None = None) -> web.Response:
        self._answers[status] += 1
        return web.Response(text=f"{text}\n", status=status, headers=headers)

    async def _health(self, request: web.BaseRequest) -> web.Response:
        path, feed = request.path.strip("/"), self._feed
        if path not in _HEALTH:
            return web.Response(status=404, text="This port has /healthz, /readyz and /metrics.\n")
        if request.method not in ("GET", "HEAD"):
            return web.Response(status=405, text="method not allowed\n", headers={"Allow": "GET, HEAD"})
        if path == "metrics":
            states, waiting, stale = self._states.values(), self._waiters.count, bool(feed.problem)
            figures = Figures(states, self._answers, waiting, feed.malformed_notices, feed.ready, stale)
            return web.Response(body=figures.render(), headers={"Content-Type": CONTENT_TYPE_LATEST})
        # A stale replica stays ready: replicas tend to lose the API server together, and a flagged answer beats none.
        if path == "readyz" and not feed.ready:
            return web.Response(status=503, text=f"{feed.problem}\n")
        return web.Response(text="ok\n")


def node_name(path: str) -> str:
    """From /v1/nodes/NAME, /nodes/NAME or /NAME. Any text is a name, though perhaps of no node."""
    name = _ROUTE.sub("", path, count=1).strip("/")
    return name if name.isascii() else name.encode(errors="replace").decode()


def _key(name: str) -> str:
    """A Node's name is in lower case, though the host name that it was made from, and that scripts send, may not be."""
    return name.strip().lower()


def _named(state: NodeState, name: str) -> NodeState:
    return state if state.name == name else replace(state, name=name)


def _wish(wait: str, until: str) -> tuple[float, State]:
    try:
        seconds = parse_duration(wait).total_seconds()
    except InputError:
        raise InputError("wait is not a duration. Write it as 30s or 5m.") from None
    if seconds > LONGEST_WAIT:
        raise InputError(f"wait is longer than the limit of {format_duration(LONGEST_WAIT)}. Ask again when it ends.")
    until = until.strip().lower()
    if until not in list(State):
        raise InputError(f"until is one of {', '.join(State)}.")
    return seconds, State(until)
