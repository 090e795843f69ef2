"""Builds the steps that replace a host's agent.

The steps only run scripts, which every released agent can do. They add nothing to the host's record of installed files,
so no team's clean-up undoes them.
"""

from hostward.base.clock import format_duration
from hostward.bootstrap.steps import run, script_from
from hostward.wire import link_pb2 as pb
from hostward.wire.token import SERVER_NAME

NEEDED_MIB = 250
"""For the archive and its files, side by side."""
_STEADY_SECONDS = 3


def upgrade_steps(task_id: str, architecture: str, sha256: str, connect_seconds: int) -> pb.Task:
    """Build the steps that download the new agent, try it, and keep it if it connects."""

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
