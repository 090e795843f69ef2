"""A simulated cluster for the pure parts of an upgrade. It plays the hosts, the drains, the checks and the store.

The decisions, the writes and their stages are the controller's own. `stored_upgrade_world.py` adds the real writer.
"""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import msgspec

from hostward.api.checks import ClusterCheck, NodeTest, Outcome, Result
from hostward.api.cluster_locks import ClusterLock, UpgradeLock
from hostward.api.core import Node, NodeInfo, NodeSpec, NodeStatus
from hostward.api.host_facts import Facts
from hostward.api.hosts import Holder
from hostward.api.machines import HostwardMachine, HostwardMachineSpec
from hostward.api.maintenances import DRAINED, MaintenancePhase, NodeMaintenance, NodeMaintenanceStatus
from hostward.api.meta import Condition, ObjectMeta
from hostward.api.names import ATTEMPT, CHOSEN_HOST, ID, attempt_of, is_paused
from hostward.api.operations import NodeOperation
from hostward.api.tasks import Action, HostTask, HostTaskStatus, StepStatus, TaskPhase
from hostward.api.upgrade_runs import run_id_of
from hostward.api.upgrades import RETRY_NODES, ClusterUpgrade, ClusterUpgradeSpec, UpgradePhase
from hostward.bootstrap.upgrade import PRECONDITION_STEP, Cluster
from hostward.hub.features.checks import summary
from hostward.hub.features.upgrades.decide import Observed, next_step
from hostward.hub.features.upgrades.members import list_members
from hostward.hub.features.upgrades.observe import find_children
from hostward.hub.features.upgrades.plan import make_plan
from hostward.hub.features.upgrades.preflight import Survey
from hostward.hub.features.upgrades.writes import writes_of
from hostward.hub.operations.writes import OperationWrites, Put
from hostward.hub.workloads.pods import Container, Pod, PodSpec, PodStatus
from tests.support import objects
from tests.support.objects import NOW, release

OLD, NEW = "v1.33.4", "v1.34.3"
SCRIPT = {"type": "script", "script": {"secretName": "s"}, "targetVersion": None}
CLUSTER = Cluster({"kind": "ClusterConfiguration"})
replace = msgspec.structs.replace


@dataclass
class SimulatedNode:
    name: str
    control_plane: bool = False
    version: str = OLD
    labels: dict = field(default_factory=dict)
    managed: bool = True
    owned: bool = False
    """By Cluster API."""
    free_mib: int = 1024
    cgroup_version: int = 2
    runtime: str = "containerd://2.3.5"
    etcd: str = "3.5.30-0"
    online: bool = True
    ready: bool = True
    ready_since: datetime = NOW
    outcome: str = "succeeds"
    """What its upgrade does: succeeds, fails, vanishes, stays-old, declines, cannot-download, or cannot-drain."""
    broken: set = field(default_factory=set)
    """The tests that it fails now."""
    breaks: set = field(default_factory=set)
    """The tests that it fails from its upgrade on, until that is rolled back."""
    boots: int = 0
    pods: dict = field(default_factory=dict)
    """By component, where one is not as its node: missing, unready, or a version."""

    def set_ready(self, ready, now):
        self.ready, self.ready_since = ready, now if ready != self.ready else self.ready_since


class World:
    def __init__(self, workers=3, planes=0, **spec):
        self.simulated_nodes = {f"c{n}": SimulatedNode(f"c{n}", True) for n in range(1, planes + 1)}
        self.simulated_nodes |= {f"w{n}": SimulatedNode(f"w{n}") for n in range(1, workers + 1)}
        metadata = ObjectMeta(name="u", namespace="team", uid="u", annotations={ID: "id"})
        self.upgrade = ClusterUpgrade(metadata=metadata, spec=ClusterUpgradeSpec(cluster="edge"))
        self.change(**{"targetVersion": NEW} | spec)
        self.api = OLD if planes else NEW
        self.releases = [release(NEW)]
        self.now = self.reachable_since = NOW
        self.tasks, self.maintenances, self.checks, self.operations = {}, {}, {}, {}
        self.verdict = None
        lock = ClusterLock(metadata=ObjectMeta(name="edge", namespace="team", uid="lock"))
        self.locks = {"edge": lock.with_upgrade(UpgradeLock(name="u", run=run_id_of(self.upgrade)))}
        self.others = []
        """Maintenances that are not the upgrade's."""
        self.ran = []
        """The (action, node) of each task that a host has carried out."""
        self._begun = defaultdict(set)
        """By node, the names of the upgrade tasks that its host has begun."""
        self._retries = Counter()
        """By node, how often a retry was asked for while it had failed."""

    def __getitem__(self, name):
        return self.simulated_nodes[name]

    @property
    def slots(self):
        return {slot.node for slot in self.locks["edge"].spec.slots}

    def change(self, **spec):
        merged = msgspec.to_builtins(self.upgrade.spec) | spec
        self.upgrade = replace(self.upgrade, spec=msgspec.convert(merged, ClusterUpgradeSpec))

    def reach(self, name, state):
        self.run(until=lambda: self.states()[name] is state)
        assert self.states()[name] is state

    def retry(self, *nodes):
        self._retries.update(each.name for each in self.members() if each.failed and (each.name in nodes or not nodes))
        notes = {ID: "id", ATTEMPT: str(attempt_of(self.upgrade) + 1), RETRY_NODES: ",".join(nodes)}
        self.upgrade = replace(self.upgrade, metadata=replace(self.upgrade.metadata, annotations=notes))

    def resources(self):
        """The arguments of `list_members`."""
        simulated_nodes = self.simulated_nodes.values()
        hosts = {simulated.name: _host(simulated) for simulated in simulated_nodes}
        machines, pods = (
            [_machine(simulated) for simulated in simulated_nodes if simulated.managed],
            [p for simulated in simulated_nodes for p in _pods(simulated)],
        )
        nodes = [_node(simulated) for simulated in simulated_nodes]
        maintenances = [*self.maintenances.values(), *self.others]
        return self.upgrade, nodes, machines, hosts.get, pods, maintenances, self.operations.values()

    def members(self):
        return list_members(*self.resources())

    def plan(self, **survey):
        return make_plan(
            self.upgrade, self.members(), self.api, self.releases, Survey(**{"cluster": CLUSTER} | survey), self.now
        )

    def states(self):
        return {member.name: member.state for member in self.members()}

    def cordoned(self):
        return {each.spec.node for each in self.maintenances.values()}

    def upgraded(self):
        return [name for action, name in self.ran if action is Action.UPGRADE]

    def repeated_without_retry(self):
        return [name for name, tasks in self._begun.items() if len(tasks) > 1 + self._retries[name]]

    def observe(self):
        members = self.members()
        heartbeats = {
            simulated.name: str(self.now if simulated.ready else simulated.ready_since)
            for simulated in self.simulated_nodes.values()
        }
        return Observed(
            self.upgrade,
            members,
            self.locks["edge"],
            find_children(self.upgrade, members, lambda kind, name: self.stored(kind).get(name)),
            heartbeats if self.reachable_since else {},
            owned=[*self.maintenances.values(), *self.checks.values()],
            reachable_since=self.reachable_since,
            unreachable_message="No answer.",
            api_version=self.api,
            releases=self.releases,
        )

    def decide(self, writes=None, random=None):
        """Run one pass of the hub, which dies after that many writes. `random` interleaves the concurrent ones."""
        observed = self.observe()
        decision = next_step(observed, self.now)
        self.verdict = decision.verdict
        for write in itertools.islice(_in_some_order(writes_of(observed, decision), random), writes):
            self._apply(write)
        return decision

    def work(self, name):
        """The node's drain and its host's task end, as its outcome has it."""
        simulated = self[name]
        for key, each in self.maintenances.items():
            if each.spec.node == name and each.status.phase is None and not is_paused(each):
                self.maintenances[key] = replace(each, status=_drain_status(simulated.outcome != "cannot-drain"))
        for key, check in self.checks.items():
            if check.spec.nodes == (name,) and (not check.has_ended or (check.has_failed and check.spec.until_passed)):
                self.checks[key] = _checked(check, simulated)
        for key, task in self.tasks.items():
            if task.spec.host == name and not task.ended and simulated.online:
                if task.spec.action is Action.UPGRADE and simulated.outcome != "declines":
                    self._begun[name].add(key)
                self.tasks[key] = replace(task, status=self._carry_out(simulated, task.spec.action))

    def run(self, seconds=600, every=5, until=lambda: False):
        """Let that time pass, and give the reason of the last verdict."""
        end = self.now + timedelta(seconds=seconds)
        while self.now < end and not until():
            self.decide()
            if self.verdict.phase in (UpgradePhase.SUCCEEDED, UpgradePhase.FAILED):
                break
            for name in self.simulated_nodes:
                self.work(name)
            self.now += timedelta(seconds=every)
        return self.verdict.reason

    def stored(self, kind):
        kinds = {HostTask: self.tasks, NodeMaintenance: self.maintenances, ClusterCheck: self.checks}
        return (kinds | {NodeOperation: self.operations, ClusterLock: self.locks})[kind]

    def _apply(self, write):
        if not isinstance(write, Put):
            del self.stored(type(write))[write.name]
            return
        wanted, stored = write.wanted, self.stored(type(write.wanted))
        if write.found:
            assert stored[wanted.name] == write.found
            stored[wanted.name] = replace(write.found, spec=wanted.spec)
        else:
            stored.setdefault(wanted.name, replace(wanted, metadata=replace(wanted.metadata, uid=wanted.name)))

    def _carry_out(self, simulated, action):
        if action is Action.UPGRADE and simulated.outcome == "declines":
            return _task_status(False, PRECONDITION_STEP)
        self.ran.append((action, simulated.name))
        if action is Action.PREPARE:
            return _task_status(simulated.outcome != "cannot-download")
        if action is Action.ROLL_BACK:
            simulated.version, simulated.broken = OLD, simulated.broken - simulated.breaks
            simulated.set_ready(True, self.now)
        elif simulated.outcome in ("fails", "vanishes"):
            simulated.set_ready(False, self.now)
            simulated.online = simulated.outcome == "fails"
            return _task_status(False) if simulated.online else HostTaskStatus(phase=TaskPhase.RUNNING)
        elif simulated.outcome != "stays-old":
            simulated.version, simulated.boots = (
                self.upgrade.spec.target_version or simulated.version,
                simulated.boots + 1,
            )
            simulated.broken |= simulated.breaks
            simulated.set_ready(True, self.now)
        return _task_status(True)


def _in_some_order(writes, random):
    """Give single writes in an order in which the store could receive them."""
    for stage in writes.stages():
        queues = [list(each.puts) if isinstance(each, OperationWrites) else [each] for each in stage]
        while queues:
            place = random.randrange(len(queues)) if random else 0
            yield queues[place].pop(0)
            if not queues[place]:
                del queues[place]


def _checked(check, simulated):
    results = [
        Result(node=simulated.name, test=test, outcome=Outcome.FAILED, reason="Broken", message=f"{test} is broken.")
        if test in simulated.broken
        else Result(node=simulated.name, test=test, outcome=Outcome.PASSED)
        for test in check.spec.passed_before or NodeTest
    ]
    fields = {"phase": summary.phase_of(results), "tests": summary.tallies(results), "results": tuple(results)}
    return replace(check, status=replace(check.status, conditions=(summary.verdict(results),), **fields))


def _task_status(succeeded, step=PRECONDITION_STEP + 1):
    phase = TaskPhase.SUCCEEDED if succeeded else TaskPhase.FAILED
    steps = (StepStatus(number=step, name="work", phase=phase),)
    return HostTaskStatus(phase=phase, steps=steps, conditions=objects.ready(succeeded, message=f"It {phase}."))


def _drain_status(drained):
    conditions = (Condition(type=DRAINED, status=str(drained)), *objects.ready(drained, message="A budget."))
    phase = MaintenancePhase.DRAINED if drained else MaintenancePhase.FAILED
    return NodeMaintenanceStatus(phase=phase, attempt=1, conditions=conditions)


def _node(simulated):
    labels = simulated.labels | ({"node-role.kubernetes.io/control-plane": ""} if simulated.control_plane else {})
    ready = Condition(type="Ready", status=str(simulated.ready), last_transition_time=simulated.ready_since)
    return Node(
        metadata=ObjectMeta(name=simulated.name, labels=labels),
        spec=NodeSpec(provider_id=f"hostward://{simulated.name}/c"),
        status=NodeStatus(
            conditions=(ready,),
            node_info=NodeInfo(
                kubelet_version=simulated.version,
                boot_id=str(simulated.boots),
                container_runtime_version=simulated.runtime,
            ),
        ),
    )


def _machine(simulated):
    notes = {ID: simulated.name, CHOSEN_HOST: simulated.name}
    return HostwardMachine(
        metadata=ObjectMeta(name=simulated.name, namespace="team", annotations=notes),
        spec=HostwardMachineSpec(
            cluster=None if simulated.owned else "edge", provider_id=f"hostward://{simulated.name}/c"
        ),
    )


def _host(simulated):
    holder, facts = (
        Holder(namespace="team", name=simulated.name, id=simulated.name),
        Facts(architecture="amd64", free_mib=simulated.free_mib, cgroup_version=simulated.cgroup_version),
    )
    return objects.host(simulated.name, online=simulated.online, status={"facts": facts}, machine=holder, claim_id="c")


def _pods(simulated):
    for name in (
        ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler") if simulated.control_plane else ()
    ):
        if (state := simulated.pods.get(name, "")) == "missing":
            continue
        notes, version = {"kubernetes.io/config.mirror": "x"}, state if state.startswith("v") else simulated.version
        if name == "etcd":
            version = simulated.etcd
        yield Pod(
            metadata=ObjectMeta(name=f"{name}-{simulated.name}", labels={"component": name}, annotations=notes),
            spec=PodSpec(node_name=simulated.name, containers=(Container(image=f"localhost:5000/{name}:{version}"),)),
            status=PodStatus(conditions=objects.ready(simulated.ready and state != "unready")),
        )
