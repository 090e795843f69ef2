"""Whether a cluster whose spec does not say so enforces network policies."""

import pytest

from hostward.api.clusters import HostwardCluster, HostwardClusterSpec, HostwardClusterStatus, KubeadmCluster
from hostward.api.init_locks import InitState
from hostward.api.machines import HostwardMachine, HostwardMachineStatus
from hostward.api.meta import ObjectMeta
from hostward.api.network_policy import EnforcerStatus, PolicyMode
from hostward.hub.features.clusters import policy_decide

ON, OFF = PolicyMode.ENFORCED, PolicyMode.DISABLED
HELD, WAITING = PolicyMode.NOT_SWITCHED_ON, PolicyMode.WAITING_FOR_AGENT
OLD, CAPABLE = EnforcerStatus(reason="AgentTooOld"), EnforcerStatus(reason="Starting")
ENFORCING = EnforcerStatus(reason="Enforcing", certificate="PEM")


@pytest.mark.parametrize(
    ("decided", "enforcers", "with_policies", "with_none", "unread"),
    [
        (None, [None, OLD], HELD, WAITING, None),
        (None, [None, ENFORCING], ON, ON, ON),  # a restore has dropped the status
        (WAITING, [OLD, OLD], HELD, WAITING, WAITING),
        (WAITING, [OLD, CAPABLE], HELD, ON, WAITING),
        (ON, [OLD, OLD], HELD, WAITING, WAITING),  # a new cluster, made of hosts with old agents
        (ON, [OLD, ENFORCING], ON, ON, ON),
        (ON, [None], ON, ON, ON),
        (ON, [], ON, ON, ON),
        (OFF, [None, ENFORCING], OFF, OFF, OFF),  # one host has been offline since it was switched off
        (OFF, [None, OLD], HELD, WAITING, OFF),
        (HELD, [None, ENFORCING], HELD, HELD, HELD),
        (HELD, [ENFORCING, ENFORCING], ON, ON, ON),
    ],
)
def test_the_mode_of_a_running_cluster(decided, enforcers, with_policies, with_none, unread):
    cluster = HostwardCluster(
        metadata=ObjectMeta(name="edge"),
        spec=HostwardClusterSpec(kubeadm=KubeadmCluster()),
        status=HostwardClusterStatus(network_policy=decided),
    )
    machines = [
        HostwardMachine(metadata=ObjectMeta(name="m"), status=HostwardMachineStatus(enforcer=each))
        for each in enforcers
    ]
    known = policy_decide.known_mode(cluster, InitState(), machines)
    assert (known or policy_decide.mode_by_policies(machines, True)) is with_policies
    assert (known or policy_decide.mode_by_policies(machines, False)) is with_none
    assert (known or policy_decide.mode_while_unread(cluster)) is unread
