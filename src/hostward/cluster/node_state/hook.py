"""Waits for a node to go and then runs a command, in a process that may get SIGTERM at any point of that."""

import signal
import subprocess
from collections.abc import Mapping, Sequence

import msgspec

from hostward.base.errors import HostwardError, describe
from hostward.cluster.node_state.client import NodeStateClient, Unavailable
from hostward.cluster.node_state.state import NodeState, State

_VARIABLES = {
    "NODE_STATE": "state",
    "NODE_STATE_NODE": "name",
    "NODE_STATE_REASON": "reason",
    "NODE_STATE_SOURCE": "source",
    "NODE_STATE_SINCE": "since",
    "NODE_STATE_DEADLINE": "deadline",
    "NODE_STATE_WILL_RETURN": "willReturn",
    "NODE_STATE_STALE": "stale",
}


class TimedOut(HostwardError):
    """The node did not reach the state in time."""

    exit_code = 124  # as timeout(1), since the low codes are the command's


class Stopped(Exception):
    """SIGTERM came, and it was not the node's doing."""

    exit_code = 128 + signal.SIGTERM


class _Interruption(BaseException):
    pass


class Hook:
    """Waits and runs the command. It installs a handler of SIGTERM, so make it in the main thread."""

    def __init__(self) -> None:
        self._sigterms = 0
        self._interruptible = False
        self._child: subprocess.Popen[bytes] | None = None
        signal.signal(signal.SIGTERM, self._on_term)

    def wait(self, client: NodeStateClient, node: str, until: State, timeout: float | None, grace: float) -> NodeState:
        """Wait for a state.

        After SIGTERM, wait `grace` seconds more: the kubelet stops pods before it has reported why.
        """
        try:
            self._interruptible = True
            if self._sigterms:
                raise _Interruption
            try:
                state = client.wait(node, timeout, until=until)
            finally:
                self._interruptible = False
        except Unavailable as error:
            raise TimedOut(f"The time is up. {error}") from None
        except _Interruption:
            self._interruptible = False
            return _wait_after_sigterm(client, node, until, grace)
        if not state.is_surely(until):
            raise TimedOut(f"The time is up, and the state of {node} is {state.state}{' (stale)' * state.stale}.")
        return state

    def run(self, command: Sequence[str], state: NodeState, environ: Mapping[str, str]) -> int:
        """Run the command with the state in its environment, and give its exit code as a shell would."""
        try:
            self._child = subprocess.Popen(command, env={**environ, **variables(state)})
        except OSError as error:
            raise HostwardError(f"Cannot run {describe(error)}.") from None
        code = self._child.wait()
        return code if code >= 0 else 128 - code

    def _on_term(self, *_: object) -> None:
        self._sigterms += 1
        if self._interruptible:
            self._interruptible = False
            raise _Interruption
        # The first is the very shutdown that the command is there for, and must not cut it short.
        if self._child and self._sigterms > 1:
            self._child.terminate()


def _wait_after_sigterm(client: NodeStateClient, node: str, until: State, grace: float) -> NodeState:
    if until is State.SHUTTING_DOWN and grace:
        try:
            state = client.wait(node, grace)
        except Unavailable as error:
            raise Stopped(f"Stopped, with no word on {node}. {error}") from None
        if state.shutting_down:
            return state
        raise Stopped(f"Stopped, and nothing says that {node} is going{' (stale)' * state.stale}.")
    raise Stopped("Stopped.")


def variables(state: NodeState) -> dict[str, str]:
    """Give the NODE_STATE variables. All are always set, so that none is inherited; an unknown value is empty."""
    fields = {"stale": False} | msgspec.to_builtins(state)
    values = {name: fields.get(field, "") for name, field in _VARIABLES.items()}
    texts = {name: str(value).lower() if isinstance(value, bool) else value for name, value in values.items()}
    texts["NODE_STATE_JSON"] = msgspec.json.encode(state).decode()
    return {name: text.replace("\0", "") for name, text in texts.items()}
