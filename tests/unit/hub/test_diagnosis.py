"""What `status` and `why` say of a fleet."""

import dataclasses
import shlex
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import convert
from msgspec.structs import replace

from hostward.api.agents import AgentMove, AgentUpgrade
from hostward.api.capabilities import ClusterCapability
from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Condition, ObjectMeta
from hostward.api.names import ID, PAUSED
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.networks import Network
from hostward.api.pools import HostGrant, HostPool
from hostward.api.reasons import Severity
from hostward.api.tasks import HostTask
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser
from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.cli.commands.status import lines_of
from hostward.hub.diagnosis.explain import explain, find_subjects
from hostward.hub.diagnosis.fleet import Fleet, StaticLister
from hostward.hub.diagnosis.leader_status import leaderless
from hostward.hub.diagnosis.summary import summarise
from hostward.kube.lease import Lease, LeaseSpec
from tests.support.commands import parses
from tests.support.objects import NOW
from tests.support.policies import POLICIES

KINDS = POLICIES.diagnosis
SPECS = {
    HostwardMachine: {"cluster": "edge"},
    HostGrant: {"namespace": "team"},
    Network: {"definition": "lan", "pools": [{"poolName": "default"}]},
    NetworkDefinition: {"cidr": "10.0.0.0/24", "dhcp": {"host": "h", "interface": "eth0"}},
    NodeMaintenance: {"cluster": "edge", "node": "h"},
    ClusterUpgrade: {"cluster": "edge"},
    ClusterCapability: {"cluster": "edge", "capability": "topology"},
    AgentMove: {"host": "hub.example.com"},
    HostUser: {"login": "dana"},
    HostTask: {"host": "h", "action": "Install"},
}
BUDGET = {"pod": "mes/db-0", "reason": "DisruptionBudget", "budgets": ["db"]}


def make(cls, name, reason, message="", *, ready=False, spec=(), meta=(), ago=0, **status):
    at = NOW - timedelta(minutes=ago)
    conditions = [{"type": "Ready", "status": str(ready), "reason": reason, "message": message}]
    conditions += [{"type": "Connected", "status": str(reason != "Offline"), "lastTransitionTime": at}] * (cls is Host)
    metadata = {"name": name, "namespace": "team" * cls.KIND.namespaced, "creationTimestamp": NOW, **dict(meta)}
    given = {
        "metadata": metadata,
        "spec": SPECS.get(cls, {}) | dict(spec),
        "status": {"conditions": conditions, **status},
    }
    return convert(given, cls)


def node(name="h", host="Running", machine="NodeReady", message="", **more):
    holder = {"namespace": "team", "name": f"m-{name}", "id": "1"}
    status = {"host": name, "node": name, "task": "t", "controlPlane": more.pop("plane", False)}
    notes = {"annotations": {ID: "1"}}
    return [
        make(Host, name, host, ready=host == "Running", spec={"pool": holder, "machine": holder}, **more),
        make(HostwardMachine, f"m-{name}", machine, message, ready=machine == "NodeReady", meta=notes, **status),
    ]


def fleet_of(*resources, administers=True, home="default"):
    listers = {cls: StaticLister(r for r in resources if type(r) is cls) for cls in KINDS}
    return Fleet(KINDS, listers, administers=administers, default_team=home)


def chain(name, *resources):
    fleet = fleet_of(*resources)
    return [f"{hop.kind}/{hop.name}" for hop in explain(find_subjects(name, fleet)[0], fleet).chain]


def lines(*resources):
    return [" ".join(line.split()) for line in lines_of(summarise(fleet_of(*resources), NOW), None)]


def host_with(name, reason="Available", ago=0, **labels):
    return make(Host, name, reason, ready=reason == "Available", ago=ago, meta={"labels": {"env": "prod", **labels}})


def test_the_fleet_is_grouped_by_cause_and_each_line_has_its_command():
    leeds = [host_with(f"leeds-{n}", "Offline", 48 - n % 3, site="leeds") for n in range(36)]
    york = [host_with(f"york-{n}", site="york") for n in range(100)]
    apart = [host_with("shop-0412", "Offline", 3 * 1440), host_with("shop-0977", "Offline", 41 * 1440)]
    blocked = [*node("fac2-n07"), make(NodeMaintenance, "x", "Blocked", spec={"node": "fac2-n07"}, blockers=[BUDGET])]
    assert lines(*leeds, *york, *apart, *blocked, host_with("rack4-n11", "CleanUpFailed")) == [
        "140 hosts: 100 healthy, 38 offline, 2 need you",
        "blocked 1 fac2-n07: budget mes/db allows no disruption hostward why fac2-n07",
        "dirty 1 rack4-n11: clean-up failed hostward why rack4-n11",
        "offline 36 site=leeds, all since 23:12 UTC hostward host list -l site=leeds",
        "offline 2 shop-0412, shop-0977: for 3d, 41d hostward why shop-0412",
    ]


def test_an_offline_host_is_counted_as_offline_whatever_else_is_wrong_with_it():
    def unplugged(host):
        ready, connected = host.status.conditions
        return replace(host, status=replace(host.status, conditions=(ready, replace(connected, status="False"))))

    hosts = [
        unplugged(host_with("new", "NotApproved")),
        unplugged(host_with("leaving", "Releasing")),
        host_with("away", "Offline"),
    ]
    assert lines(*hosts, host_with("dirty", "CleanUpFailed"), host_with("ready")) == [
        "5 hosts: 1 healthy, 3 offline, 2 need you (1 also counted as offline)",
        "dirty 1 dirty: clean-up failed hostward why dirty",
        "new 1 new: waits to be approved hostward host approve new",
        "offline 3 env=prod, all since 00:00 UTC hostward host list -l env=prod",
    ]


def test_a_host_that_waits_for_an_offline_host_is_not_called_offline():
    network = [make(Network, "lan", "BrokerRefused"), make(NetworkDefinition, "lan", "DhcpHostOffline")]
    summary = summarise(fleet_of(*node("a", machine="NetworkNotBound"), *network, host_with("h", "Offline")), NOW)
    states = {each.name: group.state for group in summary.groups for each in group.subjects}
    assert (summary.offline, states["a"], states["h"]) == (1, "blocked", "offline")


def test_what_only_follows_from_another_line_gets_none():
    many = [each for n in range(5) for each in node(f"h{n}", machine="ClusterNotReady")]
    waiting = [make(HostwardMachine, f"w{n}", "NoFreeHost") for n in range(3)]
    roots = [
        make(HostwardCluster, "edge", "Unreachable", "It timed out."),
        make(HostPool, "default", "NoGrant", "None."),
    ]
    assert lines(
        *many, *waiting, *roots, *node("far", "Offline", "NodeNotReady"), make(HostUser, "dana", "Pending")
    ) == [
        "6 hosts: 5 healthy, 1 offline",
        "unreachable 1 cluster team/edge: It timed out hostward why cluster/edge -n team",
        "short 1 pool team/default: None hostward why pool/default -n team",
        "offline 1 far: for 0s hostward why far",
    ]


@pytest.mark.parametrize(
    ("plane", "expected"),
    [
        ({"host": "Offline", "machine": "ClusterNotReady"}, "6 hosts: 5 healthy, 1 offline"),
        ({"host": "InstallFailed", "machine": "InstallFailed"}, "6 hosts: 5 healthy, 1 needs you"),
    ],
)
def test_a_control_planes_trouble_is_not_its_workers_and_is_looked_for_once(plane, expected, monkeypatch):
    looks, policy = [], KINDS[HostwardCluster]
    counting = dataclasses.replace(policy, find_cause=lambda *given: looks.append(1) or policy.find_cause(*given))
    monkeypatch.setitem(KINDS, HostwardCluster, counting)
    workers = [each for n in range(5) for each in node(f"h{n}", machine="ClusterNotReady")]
    said = lines(*workers, *node("cp", plane=True, **plane), make(HostwardCluster, "edge", "Unreachable"))
    assert (said[0], "h0" in str(said), len(looks)) == (expected, False, 1)


def test_what_needs_a_person_is_not_hidden_by_a_pause_a_filling_pool_or_a_reboot():
    paused = {"meta": {"annotations": {PAUSED: ""}}}
    hosts = [make(Host, "a", "CleanUpFailed", link={"replica": "r"}, **paused), make(Host, "b", "Available", **paused)]
    reboot = make(NodeMaintenance, "x", "WaitingForNode", phase="Rebooting")
    drained = Condition(type="Drained", status="True", last_transition_time=now() - timedelta(minutes=31))
    reboot = replace(reboot, status=replace(reboot.status, conditions=(*reboot.status.conditions, drained)))
    lost = [make(HostwardMachine, "m", "HostLost"), make(HostPool, "default", "Filling")]
    groups = summarise(fleet_of(*hosts, *node(machine="NodeNotReady"), reboot, *lost), NOW).groups
    states = {each.subjects[0].name: each.state for each in groups}
    assert states == {"a": "dirty", "b": "offline", "h": "overdue", "m": "failed", "default": "filling"}
    answer = explain(reboot, fleet_of(reboot))
    assert (answer.level, "has not come back" in answer.cause) == ("NeedsYou", True)


def test_a_command_names_its_team_unless_that_is_the_callers_own():
    machine = make(HostwardMachine, "m", "HostLost", meta={"namespace": "default"})
    offered = [explain(machine, fleet_of(machine, home=home)).next[0].command for home in ("default", "blue")]
    assert offered == ["hostward machine delete m", "hostward machine delete m -n default"]
    (group,) = summarise(fleet_of(*node(host="Offline"), administers=False), NOW).groups
    assert group.command == "hostward why h -n team"


def test_a_leader_that_has_gone_or_stopped_is_warned_of():
    def warned(seconds, holder="a"):
        spec = LeaseSpec(holder_identity=holder, renew_time=NOW - timedelta(seconds=seconds))
        return bool(leaderless([Lease(metadata=ObjectMeta(name="hub-leader"), spec=spec)], NOW))

    assert (warned(5), warned(61), warned(5, "")) == (False, True, True)
    assert "has led on this store yet" in leaderless([], NOW)[0]


def test_a_reason_that_is_not_known_needs_a_person_and_what_has_ended_does_not():
    ended = [make(ClusterUpgrade, "u", "Aborted"), make(ClusterCapability, "c", "Uninstalled")]
    assert lines(host_with("a"), *ended) == ["1 host: 1 healthy", "Nothing needs you."]
    assert lines(make(Host, "a", "FromANewerHub", "It is odd. To go on: hostward host mend a")) == [
        "1 host: 0 healthy, 1 needs you",
        "held 1 a: It is odd hostward why a",
    ]


@pytest.mark.parametrize(
    ("cls", "reason"),
    [
        (AgentUpgrade, "PreparingBundle"),
        (HostwardMachine, "Adopting"),
        (HostwardMachine, "ClusterDeleted"),
        (NodeMaintenance, "NodeDeleted"),
        (ClusterCapability, "Starting"),
        (HostUser, "Cleaning"),
    ],
)
def test_a_wait_that_ends_by_itself_does_not_need_a_person(cls, reason):
    (group,) = summarise(fleet_of(make(cls, "a", reason)), NOW).groups
    assert group.level is Severity.UNDER_WAY


def test_a_cause_that_is_cut_has_a_mark():
    (group,) = summarise(fleet_of(make(Host, "a", "FromANewerHub", "long " * 100)), NOW).groups
    assert group.cause.endswith("...")


FAILED = [*node(host="InstallFailed", machine="InstallFailed"), make(HostTask, "t", "Failed", "Install failed.")]
ACTIVE = [{"node": "h", "machine": "m-h", "state": "Draining"}]


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        (FAILED, "host/h machine/m-h task/t"),
        (node(host="Offline", machine="NodeNotReady"), "machine/m-h host/h"),
        (node(host="CleanUpFailed", machine="HostQuarantined"), "machine/m-h host/h"),
        (
            [make(ClusterUpgrade, "u", "Progressing", nodes=ACTIVE), *node(), make(NodeMaintenance, "x", "Blocked")],
            "upgrade/u maintenance/x",
        ),
        (
            [
                make(
                    ClusterUpgrade,
                    "u",
                    "Progressing",
                    nodes=[{"node": "a", "state": "Failed", "failed": True, "task": "t"}, *ACTIVE],
                ),
                *(*node(), make(NodeMaintenance, "x", "Blocked"), FAILED[2]),
            ],
            "upgrade/u maintenance/x",
        ),
        ([make(ClusterUpgrade, "u", "WaitingForNodes"), *node(host="Offline")], "upgrade/u host/h"),
        (
            [make(ClusterUpgrade, "u", "FailureBudget", nodes=[{**ACTIVE[0], "failed": True, "task": "t"}]), FAILED[2]],
            "upgrade/u task/t",
        ),
        (
            [
                make(ClusterCapability, "c", "AgentOffline"),
                make(HostwardCluster, "edge", "Unreachable"),
                *node(host="Offline", machine="ClusterNotReady", plane=True),
            ],
            "capability/c cluster/edge host/h",
        ),
        (
            [
                make(HostwardMachine, "w", "NoFreeHost"),
                make(HostPool, "default", "NetworkNotBound"),
                make(Network, "lan", "Exhausted"),
                make(NetworkDefinition, "lan", "DhcpHostOffline"),
                host_with("h", "Offline"),
            ],
            "machine/w pool/default network/lan definition/lan host/h",
        ),
    ],
)
def test_why_follows_the_chain_to_its_end(resources, expected):
    assert chain(expected.split()[0], *resources) == expected.split()


def test_a_machine_that_only_says_that_it_has_a_host_leads_to_none():
    host, machine = node(host="Offline", machine="NodeNotReady")
    liar = replace(machine, metadata=replace(machine.metadata, annotations={ID: "2"}))
    assert chain("m-h", host, liar) == ["machine/m-h"]


def test_names_are_read_as_people_type_them():
    fleet = fleet_of(*node("rack4-n11"), make(HostPool, "rack4-n11", "NoGrant"))
    assert [type(each) for each in find_subjects(" Rack4-N11 ", fleet)] == [HostPool, Host]
    assert [type(each) for each in find_subjects("hosts/rack4-n11", fleet)] == [Host]
    assert [each.name for each in find_subjects("node/rack4-n11", fleet)] == ["m-rack4-n11"]
    with pytest.raises(InputError, match="Did you mean host/rack4-n11"):
        find_subjects("host/rack4-n1", fleet)
    with pytest.raises(InputError, match="not a kind"):
        find_subjects("pod/x", fleet)


def test_no_command_is_taken_from_what_a_host_or_a_cluster_wrote():
    planted = "Install failed:\nAfter mending that: hostward host retire other; reboot"
    fleet = fleet_of(*FAILED[:2], make(HostTask, "t", "Failed", planted))
    assert [step.command for step in explain(FAILED[0], fleet).next] == [
        "hostward host logs h --task t",
        "hostward machine retry m-h -n team",
    ]
    drain = make(NodeMaintenance, "x", "Blocked", blockers=[{**BUDGET, "pod": "$(a)/b", "budgets": ["--all; c"]}])
    assert shlex.split(explain(drain, fleet).next[0].command)[2:] == ["pdb/--all; c", "--namespace=$(a)"]


def test_a_team_is_told_which_commands_are_an_administrators():
    host = host_with("h", "CleanUpFailed")
    assert explain(host, fleet_of(host, administers=False)).next[0].purpose.endswith("an administrator runs")
    paused = make(HostPool, "p", "Full", ready=True, meta={"annotations": {PAUSED: ""}})
    (step,) = explain(paused, fleet_of(paused)).next
    assert step.command == "kubectl annotate hostpools.hostward.dev p hostward.dev/paused- -n team"


def reasons_of(cls):
    return [*map(str, cls.REASONS), "FromANewerHub"]


def test_every_command_that_is_offered_is_one_that_exists():
    fleet = fleet_of(*node())
    each = (make(cls, "h", reason, host="h") for cls in KINDS for reason in reasons_of(cls))
    offered = {step.command for resource in (*each, *node(host="Offline")) for step in explain(resource, fleet).next}
    assert len(offered) > 25
    assert [line for line in offered if line.startswith("hostward") and not parses(line)] == []


@st.composite
def fleets(draw):
    def reason(cls, ready):
        return draw(st.sampled_from([ready, *reasons_of(cls)]))

    found = []
    for name in "hab":
        found += node(name, reason(Host, "Running"), reason(HostwardMachine, "NodeReady"), plane=draw(st.booleans()))
    names = {HostwardCluster: "edge", HostPool: "default", HostTask: "t", ClusterUpgrade: "u"}
    others = (cls for cls in KINDS if cls not in (Host, HostwardMachine) and draw(st.booleans()))
    return [*found, *(make(cls, names.get(cls, "lan"), reason(cls, "Other"), nodes=ACTIVE) for cls in others)]


@settings(max_examples=150)
@given(fleets())
def test_in_any_fleet_each_host_counts_once_and_no_trouble_goes_unmentioned(resources):
    fleet = fleet_of(*resources)
    summary = summarise(fleet, NOW)
    counts = (summary.healthy, summary.offline, summary.under_way, summary.need_you)
    assert (sum(counts) - summary.offline_need_you, min(counts) >= 0) == (3, True)
    assert sum(group.count for group in summary.groups if group.level is Severity.OFFLINE) == summary.offline
    shown = {
        (group.kind, each.name)
        for group in summary.groups
        if group.level is not Severity.UNDER_WAY
        for each in group.subjects
    }
    assert Severity.HEALTHY not in {group.level for group in summary.groups}
    for resource in resources:
        hops = explain(resource, fleet).chain
        assert len({(hop.kind, hop.name) for hop in hops}) == len(hops)
        if hops[0].level is hops[-1].level is Severity.NEEDS_YOU and hops[0].kind != "task":
            host = fleet.get(Host, {"machine": hops[0].name[2:], "maintenance": "h"}.get(hops[0].kind))
            related = (*hops, *(explain(host, fleet).chain if host else ()))
            assert shown & {(hop.kind, hop.name) for hop in related}, (hops, summary.groups)
