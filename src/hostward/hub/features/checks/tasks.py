"""Makes a check's HostTasks, compiles their step, and reads their reports."""

import hashlib
import shlex
from importlib import resources
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from hostward.api.checks import ClusterCheck
from hostward.api.hosts import Host
from hostward.api.meta import Key, Model, ObjectMeta, ready_message
from hostward.api.names import ID
from hostward.api.tasks import Action, HostTask, HostTaskSpec, Probe, TaskOwner, task_name
from hostward.base.json_text import decode_json
from hostward.base.text import shortened
from hostward.bootstrap import steps
from hostward.kube.cache import Index
from hostward.wire import link_pb2 as pb

_Short = Annotated[str, Meta(max_length=300)]


class Report(Model):
    """What `probe.py` prints. Each answer is one of that module's constants, or empty if the test was not made."""

    format: Literal[1] = 1
    error: _Short = ""
    """Why the tests could not be made."""
    image: Annotated[str, Meta(pattern=r"^[-\w./:@]*$", max_length=300)] = ""
    mtu: int = 0
    peers: dict[_Short, _Short] = field(default_factory=dict)
    """By the other pod's address."""
    api: _Short = ""
    service: _Short = ""
    dns: _Short = ""
    dns_server: _Short = ""
    policy: _Short = ""


def run_id(check: ClusterCheck) -> str:
    """Identify the check's present run. An agent never repeats a task, so each run needs task names of its own."""
    return hashlib.sha256(f"{check.metadata.uid}/{check.status.runs}".encode()).hexdigest()[:10]


def new_task(check: ClusterCheck, host: Host, probe: Probe | None, attempt: int = 1) -> HostTask:
    """Make the task that sends a probe's traffic. With no probe, the task finds out the host's pause image."""
    assert host.spec.machine is not None
    purpose = run_id(check) if probe else f"{run_id(check)}-image"
    metadata = ObjectMeta(
        name=task_name(Action.CHECK, host.name, purpose, attempt),
        namespace=check.namespace,
        annotations={ID: run_id(check)},
        owner_references=(check.as_owner(),),
    )
    spec = HostTaskSpec(
        host=host.name,
        action=Action.CHECK,
        claim_id=host.spec.claim_id,
        attempt=attempt,
        machine=host.spec.machine.name,
        owner=TaskOwner(kind=ClusterCheck.KIND.name, name=check.name),
        check=check.name,
        probe=probe,
    )
    return HostTask(metadata=metadata, spec=spec)


async def check_steps(task: HostTask, host: Host) -> pb.Task:
    """Give the one step of a check's task. It changes nothing on the host, so it is safe to send at any time."""
    request = msgspec.json.encode(task.spec.probe or {}).decode()
    source = resources.files(__package__).joinpath("probe.py").read_text()
    script = (
        "set -- /opt/hostward/current/bin/python3.*\n"
        f"exec \"$1\" -I -S -B -X utf8 - {shlex.quote(request)} <<'END_OF_PROBE'\n{source}END_OF_PROBE\n"
    )
    name = "send test traffic from a pod" if task.spec.probe else "find the pause image"
    return pb.Task(steps=[steps.run(name, script, timeout=90, repeatable=True)])


def report_of(task: HostTask) -> Report:
    """Read what an ended task printed. A host can print anything, so what cannot be read becomes an error."""
    if not task.succeeded:
        return Report(
            error=shortened(" ".join(ready_message(task.status.conditions).split()), 300) or "Its task failed."
        )
    output = task.status.steps[-1].output if task.status.steps else ""
    try:
        return decode_json(output.strip().rpartition("\n")[2], type=Report)
    except ValueError:
        return Report(error="Its task's report cannot be read.")


def check_of(task: HostTask) -> list[Key]:
    """Give the key of the check that the task is part of, if there is one."""
    return task.owner_keys(ClusterCheck)


TASKS_BY_CHECK = Index(HostTask, check_of)
