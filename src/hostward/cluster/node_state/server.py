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
from hostward.cluster.node_state.metrics import MetricsSnapshot
from hostward.cluster.node_state.state import MAX_WAITING, PORT, NodeState, State
from hostward.cluster.node_state.waiters import TooManyWaiters, Waiters

MAX_WAIT = 600
STALE_HEADER = "Hostward-Stale"
_OTHER_CONNECTIONS = 2048
"""Connections beyond those that wait, so that a server at its limit still answers questions and probes."""
_STALE_HOLD_SECONDS = 0.25
_ROUTE = re.compile(r"/*(?:(?:v1/+)?nodes(?:/|\Z))?")
_HEALTH = frozenset(("healthz", "readyz", "metrics"))
_HEADERS = {"Content-Type": "application/json", "Cache-Control": "no-store"}
_encode = msgspec.json.Encoder().encode


class Source(Protocol):
    """Whatever tells the server the states, and can say how current they are. A `NodeWatcher` is one."""

    @property
    def ready(self) -> bool: ...
    @property
    def problem(self) -> str: ...
    @property
    def malformed_notices(self) -> int: ...


class _AlwaysCurrent:
    ready, problem, malformed_notices = True, "", 0


class Server:
    """Keeps each node's state, and answers requests for it. Use a server from one event loop only."""

    def __init__(self, *, max_waiting: int = MAX_WAITING) -> None:
        self._states: dict[str, NodeState] = {}
        self._source: Source = _AlwaysCurrent()
        self._waiters = Waiters(max_waiting)
        self._max_waiting = max_waiting
        self._answers = Counter(dict.fromkeys((200, 400, 405, 429, 503), 0))

    def follow(self, feed: Source) -> None:
        """Be ready only once `feed` is, and flag answers as stale while it has a problem."""
        self._source = feed

    def set_node_state(self, name: str, state: NodeState) -> None:
        state = _with_name(state, _normalized(name))
        self._states[state.name] = state
        self._waiters.notify(state)

    def delete_node_state(self, name: str) -> None:
        self._states.pop(key := _normalized(name), None)
        self._waiters.notify(self.get_node_state(key))

    def get_node_state(self, name: str) -> NodeState:
        """Give a node's state, which is `unknown` for a name that the server has not been told of."""
        state = self._states.get(name) or self._states.get(_normalized(name))
        return _with_name(state, name) if state else NodeState(name=name, state=State.UNKNOWN)

    @contextlib.asynccontextmanager
    async def listening(self, host: str = "127.0.0.1", port: int = PORT) -> AsyncIterator[int]:
        """Serve for the length of a block, and give the port. At its end, waiting requests get what is known."""
        async with listening(self._handle, host, port, self._max_waiting + _OTHER_CONNECTIONS) as bound:
            try:
                async with running(self._release_waiters_while_stale()):
                    yield bound
            finally:
                self._waiters.release_all()

    def listening_for_health(self, host: str, port: int) -> contextlib.AbstractAsyncContextManager[int]:
        """Serve an extra port that has only /healthz, /readyz and /metrics."""
        return listening(self._health, host, port, _OTHER_CONNECTIONS)

    async def _release_waiters_while_stale(self) -> None:
        """Answer all waiting requests while the source is stale, so that their clients can ask another replica."""
        while True:
            await asyncio.sleep(_STALE_HOLD_SECONDS)
            if self._source.ready and self._source.problem:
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
            seconds, wanted = _parse_wait(
                request.query.get("wait") or "0", request.query.get("until") or State.SHUTTING_DOWN
            )
        except InputError as error:
            return self._refusal(400, str(error))
        if seconds and state.state is not wanted:
            try:
                reached = await self._waiters.wait(_normalized(name), wanted, seconds, request.remote or "")
            except TooManyWaiters:
                return self._answer(state, 429, {"Hostward-Limit": f"{self._max_waiting} waiting clients"})
            state = _with_name(reached or self.get_node_state(name), name)
        return self._answer(state)

    def _answer(self, state: NodeState, status: int = 200, more: dict[str, str] | None = None) -> web.Response:
        """Make a response.

        Even a refusal has the JSON, because crik reads it whatever the status and gives up otherwise.
        """
        headers = _HEADERS | more if more else _HEADERS
        if not self._source.ready:
            status = 503
        if status == 503 or self._source.problem:
            state = replace(state, stale=True)
            headers = headers | {STALE_HEADER: "true"}
        if status != 200:
            headers = headers | {"Retry-After": "1"}
        self._answers[status] += 1
        return web.Response(body=_encode(state) + b"\n", status=status, headers=headers)

    def _refusal(self, status: int, text: str, headers: dict[str, str] | None = None) -> web.Response:
        self._answers[status] += 1
        return web.Response(text=f"{text}\n", status=status, headers=headers)

    async def _health(self, request: web.BaseRequest) -> web.Response:
        path = request.path.strip("/")
        source = self._source
        if path not in _HEALTH:
            return web.Response(status=404, text="This port has /healthz, /readyz and /metrics.\n")
        if request.method not in ("GET", "HEAD"):
            return web.Response(status=405, text="method not allowed\n", headers={"Allow": "GET, HEAD"})
        if path == "metrics":
            snapshot = MetricsSnapshot(
                states=self._states.values(),
                answers=self._answers,
                waiting=self._waiters.count,
                malformed_notices=source.malformed_notices,
                ready=source.ready,
                stale=bool(source.problem),
            )
            return web.Response(body=snapshot.render(), headers={"Content-Type": CONTENT_TYPE_LATEST})
        # A stale replica stays ready: replicas tend to lose the API server together, and a flagged answer beats none.
        if path == "readyz" and not source.ready:
            return web.Response(status=503, text=f"{source.problem}\n")
        return web.Response(text="ok\n")


def node_name(path: str) -> str:
    """Take the name from /v1/nodes/NAME, /nodes/NAME or /NAME. Any text is a name, though perhaps of no node."""
    name = _ROUTE.sub("", path, count=1).strip("/")
    return name if name.isascii() else name.encode(errors="replace").decode()


def _normalized(name: str) -> str:
    """Give a name in lower case, as a Node's is.

    The host name that it was made from, and that scripts send, may not be.
    """
    return name.strip().lower()


def _with_name(state: NodeState, name: str) -> NodeState:
    return state if state.name == name else replace(state, name=name)


def _parse_wait(wait: str, until: str) -> tuple[float, State]:
    try:
        seconds = parse_duration(wait).total_seconds()
    except InputError:
        raise InputError("wait is not a duration. Write it as 30s or 5m.") from None
    if seconds > MAX_WAIT:
        raise InputError(f"wait is longer than the limit of {format_duration(MAX_WAIT)}. Ask again when it ends.")
    until = until.strip().lower()
    if until not in list(State):
        raise InputError(f"until is one of {', '.join(State)}.")
    return seconds, State(until)
