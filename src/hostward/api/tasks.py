"""HostTask: one job that runs once on a host."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import force_setattr

from hostward.api.hosts import Host
from hostward.api.meta import Key, Model, ObjectMeta, Resource
from hostward.api.names import ID, SYSTEM_NAMESPACE, attempt_of, id_of
from hostward.api.reasons import NextCommand, Reason, healthy, needs_you, under_way
from hostward.api.schema import (
    READY_COLUMNS,
    Column,
    Duration,
    Label,
    Name,
    OwnResource,
    Rule,
    Status,
    Writer,
    own_kind,
)

Build = Annotated[str, Meta(pattern=r"^[0-9a-f]{16}$", max_length=16)]
"""Names the agent's code and libraries, for every architecture. Two builds may have one version number."""

_ONE_FOR_EACH_CLAIM = ("Host", "HostwardMachine")
"""The kinds of which only one object can own tasks under a claim, so that the claim's id tells their tasks apart."""


class Action(StrEnum):
    """The job that a task does. The feature that makes such tasks registers a `TaskType` for it."""

    INSTALL = "Install"
    PREFLIGHT = "Preflight"
    ADOPT = "Adopt"
    CLEAN_UP = "CleanUp"
    REBOOT = "Reboot"
    PREPARE = "Prepare"
    UPGRADE = "Upgrade"
    ROLL_BACK = "RollBack"
    UPGRADE_AGENT = "UpgradeAgent"
    CHECK = "Check"
    STOP = "Stop"


class TaskPhase(StrEnum):
    """Where a task, or one of its steps, is in its life."""

    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    TIMED_OUT = "TimedOut"
    UNCERTAIN = "Uncertain"
    CANCELLED = "Cancelled"


_Address = Annotated[str, Meta(pattern=r"^[0-9A-Fa-f.:]*$", max_length=45)]


class Peer(Model):
    """A pod to send test traffic to."""

    node: Annotated[str, Meta(max_length=253)]
    """Its node."""
    address: _Address
    """Its address."""


class Probe(Model):
    """The test traffic that a check's task sends. Left out: the task finds out the host's pause image."""

    pod_uid: Annotated[str, Meta(max_length=64)] = field(name="podUID")
    """The pod from whose network namespace it is sent."""
    address: _Address
    """That pod's address."""
    peers: Annotated[tuple[Peer, ...], Meta(max_length=8)] = ()
    """The pods to reach."""
    service: _Address = ""
    """The address of the check's own Service."""
    api_service: _Address = ""
    """The address of the Service `kubernetes`."""
    api_port: int = 0
    """Its port."""
    expects_proxy: bool = False
    """Whether something is known to route Services. If not, a first failure ends the tests that need them."""
    dns: bool = False
    """Whether to ask the cluster's DNS."""
    gateway: _Address = ""
    """The pod's gateway, one of whose ports the check's NetworkPolicy denies to the pod."""


class TaskOwner(Model):
    """The resource that asked for the task. If its kind is a team's, it is in the task's namespace."""

    kind: Annotated[str, Meta(max_length=63)]
    """Its kind."""
    name: Name
    """Its name."""


class HostTaskSpec(Model):
    """What to do, by reference. The steps are worked out when the task is delivered, so no secret is kept here."""

    RULES = (
        Rule("self == oldSelf", "a task cannot be changed"),
        Rule(
            "self.action == 'UpgradeAgent' ? has(self.build) && has(self.connectTimeout)"
            " : has(self.claimID) || has(self.owner)",
            "claimID is required, or an owner; or, to upgrade an agent, build and connectTimeout",
        ),
    )
    host: Label
    """The host."""
    action: Action
    """The job."""
    claim_id: Label = field(name="claimID", default="")
    """The host's claim that it belongs to, if its action needs one. It is then delivered only while that claim is the
    host's latest."""
    attempt: Annotated[int, Meta(ge=1)] = 1
    """Counts the tries at this job."""
    owner: TaskOwner | None = None
    machine: Name | None = None
    """The machine whose host it is."""
    maintenance: Name | None = None
    """The NodeMaintenance that asks for the reboot."""
    upgrade: Name | None = None
    """The ClusterUpgrade that it is a part of."""
    check: Name | None = None
    """The ClusterCheck that it is a part of."""
    probe: Probe | None = None
    build: Build = ""
    """The build of the agent that it installs."""
    connect_timeout: Duration = ""
    """How long that agent has to connect, before the host goes back to the old one."""


class StepStatus(Model):
    """One step."""

    number: int
    """Its place in the task. The first is 1."""
    name: str
    """What it does."""
    phase: TaskPhase
    """Where it is in its life."""
    exit_code: int | None = None
    """The exit code of the program that it ran."""
    output: str = ""
    """The end of its output, with secrets blanked out."""
    waiting_for: str = ""
    """What the running step waits for, such as room on a disk. A wait between two steps is a step with no name."""

    def __post_init__(self) -> None:
        """Take the wait out of the name. Agents of release 0.1.0 report it there, and its hubs stored it there."""
        if self.phase is TaskPhase.RUNNING and not self.waiting_for:
            name, separator, waiting_for = self.name.partition("waiting: ")
            if separator:
                force_setattr(self, "name", name.removesuffix(", "))
                force_setattr(self, "waiting_for", waiting_for)

    @property
    def description(self) -> str:
        """The step's name and what it waits for, for a person."""
        wait = f"waiting: {self.waiting_for}" if self.waiting_for else ""
        return ", ".join(filter(None, (self.name, wait)))


class HostTaskStatus(Status):
    """What the host has reported."""

    phase: TaskPhase | None = None
    """Where it is in its life. Uncertain: the agent stopped during a step that is not safe to repeat."""
    step_count: int = 0
    """How many steps it has."""
    node_start_step: int = 0
    """For an install that runs bootstrap data: the number of the first step that may start a node."""
    steps: tuple[StepStatus, ...] = ()
    """The last 50 steps that have begun."""


_SHOW_OUTPUT = NextCommand("To see all its output", "host logs {host} --task {name}")


class TaskReason(Reason):
    """Why a HostTask is Ready or not. Each but Blocked is also the task's phase."""

    SUCCEEDED = healthy("Succeeded", "Every step of the task has succeeded.")
    PENDING = under_way("Pending", "The host has the task, and has not begun it.", _SHOW_OUTPUT, state="running")
    RUNNING = under_way("Running", "The host is running the task.", _SHOW_OUTPUT, state="running")
    BLOCKED = needs_you(
        "Blocked", "The hub cannot give the task to the host yet. The message says why.", _SHOW_OUTPUT, state="failed"
    )
    FAILED = needs_you("Failed", "A step has failed.", _SHOW_OUTPUT, state="failed")
    TIMED_OUT = needs_you("TimedOut", "A step ran out of time.", _SHOW_OUTPUT, state="failed")
    UNCERTAIN = needs_you(
        "Uncertain", "The task was begun, and how it ended is not known.", _SHOW_OUTPUT, state="failed"
    )
    CANCELLED = needs_you("Cancelled", "The task was called off.", _SHOW_OUTPUT, state="failed")


class HostTask(OwnResource):
    """One job that runs once on a host. Only the hub writes these."""

    KIND = own_kind("HostTask", namespaced=True)
    NOUN = "task"
    STATE_IF_UNKNOWN = "failed"
    WRITER = Writer.HUB
    REASONS = TaskReason
    COLUMNS = (
        Column("Host", ".spec.host"),
        Column("Action", ".spec.action"),
        Column("Phase", ".status.phase"),
        READY_COLUMNS[2],
    )
    spec: HostTaskSpec
    status: HostTaskStatus = field(default_factory=HostTaskStatus)

    @property
    def journal_id(self) -> str:
        """The task's id in the agent's journal. It has the namespace, so a team's task cannot pass for the hub's."""
        return f"{self.namespace}/{self.name}/{id_of(self)}"

    @property
    def ended(self) -> bool:
        return self.status.phase not in (None, TaskPhase.PENDING, TaskPhase.RUNNING)

    @property
    def waits_for(self) -> str:
        """What the host says that the task is waiting for, such as room on a disk."""
        return self.status.steps[-1].waiting_for if self.status.steps and not self.ended else ""

    @property
    def running(self) -> bool:
        return self.status.phase is TaskPhase.RUNNING

    @property
    def upgrades_agent(self) -> bool:
        """Whether it replaces the host's agent. That counts only in the hub's namespace, where no team can write."""
        return self.spec.action is Action.UPGRADE_AGENT and self.namespace == SYSTEM_NAMESPACE

    def owner_keys(self, kind: type[Resource]) -> list[Key]:
        """Give the key of the task's owner if that is of this kind. A controller watches its tasks with this."""
        spec = self.spec
        if spec.owner:
            names: dict[str, str | None] = {spec.owner.kind: spec.owner.name}
        else:  # release 0.1.0 had one field for each kind
            names = {"NodeMaintenance": spec.maintenance, "ClusterUpgrade": spec.upgrade, "ClusterCheck": spec.check}
        name = names.get(kind.KIND.name)
        namespace = self.namespace if kind.KIND.namespaced else ""
        return [Key(namespace, name)] if name else []

    @property
    def is_upgrading_node(self) -> bool:
        """Whether it is changing a node for an upgrade. Cutting it off would leave that half done."""
        return self.spec.action in (Action.UPGRADE, Action.ROLL_BACK) and not self.ended

    @property
    def succeeded(self) -> bool:
        return self.status.phase is TaskPhase.SUCCEEDED

    @property
    def failed(self) -> bool:
        return self.ended and not self.succeeded


def task_name(action: Action, host: str, claim_id: str, attempt: int) -> str:
    """Work out a task's name. Names are never random, so that making a task twice makes one."""
    return f"{action.lower()}-{host}-{claim_id}-{attempt}"


def clean_up_key(host: Host) -> Key:
    """Give the key of the task that cleans, or would clean, a host after its latest claim."""
    return Key(SYSTEM_NAMESPACE, task_name(Action.CLEAN_UP, host.name, host.spec.claim_id, attempt_of(host)))


def stop_key(host: Host) -> Key:
    """Give the key of the task that stops the install of a host that is being retired."""
    return Key(SYSTEM_NAMESPACE, task_name(Action.STOP, host.name, host.spec.claim_id, attempt_of(host)))


def new_task(action: Action, host: Host, owner: Resource) -> HostTask:
    """Make the task for the owner's current attempt on a host. Making it twice gives one name, so it runs once.

    The task of a cluster-wide owner, such as the Host itself, is in the hub's namespace, which outlives any team.
    """
    claim_id, attempt = host.spec.claim_id, attempt_of(owner)
    if owner.KIND.name in _ONE_FOR_EACH_CLAIM:
        run_id = claim_id
        machine = owner.name if owner.namespace else None
    else:
        run_id = f"{claim_id}-{id_of(owner) or owner.metadata.uid}"
        machine = host.spec.machine.name if host.spec.machine and owner.namespace else None
    metadata = ObjectMeta(
        name=task_name(action, host.name, run_id, attempt),
        namespace=owner.namespace or SYSTEM_NAMESPACE,
        annotations={ID: f"{run_id}-{attempt}"},
        owner_references=(owner.as_owner(),),
    )
    spec = HostTaskSpec(
        host=host.name,
        action=action,
        claim_id=claim_id,
        attempt=attempt,
        owner=TaskOwner(kind=owner.KIND.name, name=owner.name),
        machine=machine,
    )
    return HostTask(metadata=metadata, spec=spec)
