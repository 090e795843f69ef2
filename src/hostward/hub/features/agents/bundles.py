"""Builds the hub's own agent into a bundle for each architecture, and gives the steps that install one."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from hostward.api.hosts import Host
from hostward.api.tasks import HostTask, TaskPhase, TaskReason
from hostward.base.clock import format_duration, parse_duration
from hostward.base.errors import HostwardError, describe
from hostward.bootstrap.steps import run, script_from
from hostward.hub.runtime.status import condition, save_status
from hostward.install.bundle import Bundle
from hostward.kube.client import Client
from hostward.wire import link_pb2 as pb
from hostward.wire.token import SERVER_NAME

_RETRY_SECONDS = 60


class AgentBundles:
    """The bundles of the hub's build. Each is made in the background when it is first needed."""

    def __init__(self, client: Client, build: str, bundle_for: Callable[[str], Awaitable[Bundle]]) -> None:
        self.build = build
        self._client = client
        self._bundle_for = bundle_for
        self._bundles: dict[str, Bundle] = {}
        self._making: dict[str, asyncio.Task[None]] = {}
        self._failures: dict[str, tuple[float, str]] = {}

    def why_missing(self, architecture: str) -> str:
        """Say why there is no bundle for an architecture, and start making it. Empty if there is one."""
        if architecture in self._bundles:
            return ""
        retry_at, failure = self._failures.get(architecture, (0.0, ""))
        if architecture not in self._making and time.monotonic() >= retry_at:
            self._making[architecture] = asyncio.create_task(self._make(architecture))
        return failure or f"The hub is getting the agent for {architecture} ready."

    def has_failed(self, architecture: str) -> bool:
        """Whether the bundle is lacking because making it has failed, and not because that takes time."""
        return architecture in self._failures and architecture not in self._bundles

    async def _make(self, architecture: str) -> None:
        try:
            bundle = await self._bundle_for(architecture)
            if bundle.build != self.build:
                raise HostwardError("Its code has changed on disk since it started. Restart it.")
            self._bundles[architecture] = bundle
        except (HostwardError, OSError) as error:
            failure = f"The hub cannot build the agent for {architecture}: {describe(error)}"
            self._failures[architecture] = time.monotonic() + _RETRY_SECONDS, failure
        finally:
            del self._making[architecture]

    async def steps(self, task: HostTask, host: Host) -> pb.Task | None:
        """Work out the steps of a task that upgrades an agent."""
        architecture = host.status.facts.architecture
        if task.spec.build != self.build:
            message = f"The hub has build {self.build} of the agent now, and not {task.spec.build}."
            if task.status.phase is not TaskPhase.RUNNING:  # another replica may have it, or the controller drops it
                raise HostwardError(message)
            lost = condition("Ready", False, TaskReason.CANCELLED, f"The host never got this task: {message}")
            await save_status(self._client, task, [lost], phase=TaskPhase.CANCELLED)
            return None
        if missing := self.why_missing(architecture):
            raise HostwardError(missing)
        seconds = int(parse_duration(task.spec.connect_timeout).total_seconds())
        return upgrade_steps(task.journal_id, architecture, self._bundles[architecture].sha256, seconds)


NEEDED_MIB = 250
"""For the archive and its files, side by side."""
_STEADY_SECONDS = 3


def upgrade_steps(task_id: str, architecture: str, sha256: str, connect_seconds: int) -> pb.Task:
    """Build the steps that download the new agent, try it, and keep it if it connects.

    The steps only run scripts, which every released agent can do. They add nothing to the host's record of installed
    files, so no team's clean-up undoes them.
    """

    def step(name: str, file: str, timeout: int, **variables: object) -> pb.Step:
        return run(
            name, _script("step.sh", file, task=task_id, sha256=sha256, **variables), timeout=timeout, repeatable=True
        )

    # The time that the new agent must stay connected is not taken out of the time that it has to connect.
    limit = connect_seconds + _STEADY_SECONDS + 2
    guard = _script("guard.sh", connect_seconds=limit, connect_time=format_duration(connect_seconds))
    # The guard script ends a trial that fails. The steps' time-outs only have to come later than that.
    step_timeout = 2 * limit + 300
    return pb.Task(
        steps=[
            step("check the host", "check.sh", 300, needed_mib=NEEDED_MIB),
            step("download the new agent", "fetch.sh", 45 * 60, architecture=architecture, server_name=SERVER_NAME),
            step("try the new agent", "switch.sh", step_timeout, guard_script=guard, steady_seconds=_STEADY_SECONDS),
            step("keep the new agent", "keep.sh", step_timeout),
        ]
    )


def _script(*names: str, **variables: object) -> str:
    return script_from("hostward.hub.features.agents", names, variables)
