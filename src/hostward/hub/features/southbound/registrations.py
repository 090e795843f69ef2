"""Answers RegisterCluster with a host's install and uninstall commands. Only an install that is due holds secrets."""

import asyncio

from grpc import StatusCode

from hostward.api.hosts import Host
from hostward.api.meta import ready_message
from hostward.api.tasks import HostTask
from hostward.base.errors import HostwardError, describe
from hostward.bootstrap import standalone
from hostward.hub.features.southbound import commands, observe, runs
from hostward.hub.features.southbound.call_state import CallState, CallStates
from hostward.hub.features.southbound.callers import note_offer
from hostward.hub.features.southbound.decide import InstallState, Observed, Report, has_joined, install_state
from hostward.hub.features.southbound.refusal import Refusal
from hostward.hub.gateway.protocols import TaskSource
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.errors import KubeError

_LAST_TRY = 3.0
"""Seconds. The agent waits five for an answer."""
_NEEDS_NO_INSTALL = (InstallState.INSTALLED, InstallState.DELETING, InstallState.ABANDONED, InstallState.TO_CLEAN)


class RegistrationHandler:
    """Builds the commands that an agent asks for."""

    def __init__(self, client: Client, tasks: TaskSource, call_states: CallStates) -> None:
        self._client = client
        self._tasks = tasks
        self._call_states = call_states

    async def commands(self, host: Host) -> tuple[str, str]:
        """Give the install command and the uninstall command. Raises Refusal."""
        calls = self._call_states[host.name]
        stuck_in = calls.stuck_in
        calls.asked()
        try:
            async with asyncio.timeout(None if stuck_in is None else _LAST_TRY), calls.serialised():
                return await retry_on_conflict(lambda: self._commands(host, calls))
        except (HostwardError, TimeoutError) as error:
            if stuck_in is None:
                raise
            # After many refusals the agent runs an empty command and is ACTIVE. A failing command leaves it INACTIVE.
            calls.served(confirmation=False)
            command = commands.failing(str(error) if isinstance(error, Refusal) else "The hub has no commands yet.")
            # The agent keeps an uninstall command until one fails, and asks again only if it has none.
            return command, command if stuck_in == Report.DEREGISTERING else ""

    async def _commands(self, host: Host, calls: CallState) -> tuple[str, str]:
        observed = await observe.live(self._client, host)
        state, record = install_state(observed), observed.host.spec.claim_id
        if state is InstallState.DUE and observed.task:
            host = await note_offer(self._client, observed.host, observed.task.namespace)
            if has_joined(observed):  # a further run would begin by undoing a node
                install = commands.as_root(standalone.confirm_script(record))
                await runs.save(self._client, observed.task, runs.handed_out(observed.task))
            else:
                install = await self._hand_out(host, observed.task)
        elif state in _NEEDS_NO_INSTALL:
            install = commands.as_root(standalone.confirm_script(record))
        else:
            raise _no_commands(observed, state)
        calls.served(confirmation=state is InstallState.INSTALLED)
        return install, commands.as_root(standalone.uninstall_script(record))

    async def _hand_out(self, host: Host, task: HostTask) -> str:
        """Build the install command from the task's steps, and record the run."""
        try:
            steps = await self._tasks.prepare(host, task.journal_id)
        except KubeError:
            raise
        except HostwardError as error:
            raise Refusal(StatusCode.FAILED_PRECONDITION, f"The install has to wait. {describe(error)}") from None
        if steps is None:
            raise Refusal(StatusCode.ABORTED, "The install is no longer wanted.")
        try:
            command = await asyncio.to_thread(lambda: commands.as_root(standalone.install_script(steps)))
        except HostwardError as error:
            progress = runs.refused(task, describe(error))
            await runs.save(self._client, task, progress)
            raise Refusal(StatusCode.FAILED_PRECONDITION, progress.message) from None
        await runs.save(self._client, task, runs.handed_out(task))
        return command


def _no_commands(observed: Observed, state: InstallState) -> Refusal:
    if state is InstallState.FREE:
        return Refusal(StatusCode.NOT_FOUND, f"No machine holds host {observed.host.name}.")
    if state is InstallState.FROZEN or observed.machine is None:
        return Refusal(StatusCode.FAILED_PRECONDITION, "The host is not approved, or it or its machine is on hold.")
    why = ready_message((observed.task or observed.machine).status.conditions)
    return Refusal(
        StatusCode.FAILED_PRECONDITION, f"Machine {observed.machine.name} has no install to run. {why}".strip()
    )
