"""A new node gets its pod network only once its pods would be subject to their policies."""

import msgspec
import pytest

from hostward.agent import programs
from hostward.agent.pod_network import applier, overlay
from hostward.agent.pod_network.enforcer_applier import EnforcerApplier
from hostward.base.errors import HostwardError
from hostward.wire import network_policy, pod_network


async def test_a_host_without_nft_says_so_and_starts_no_pod_unless_enforcement_is_off(monkeypatch, tmp_path):
    kept = []
    monkeypatch.setattr(programs, "find", lambda program: None)
    monkeypatch.setattr(overlay, "CNI_FILE", tmp_path / "absent")
    monkeypatch.setattr(overlay, "apply", kept.append)
    network = pod_network.Network("10.244.0.0/16", pod_network.Member("10.244.0.0/24", "10.0.0.1"), ())
    enforcer = EnforcerApplier()
    pods = applier.PodNetworkApplier(enforcer)
    enforcer.take(msgspec.json.encode(network_policy.Document(1, network_policy.Enforcement(network.own.range))))
    pods.take(msgspec.json.encode(pod_network.Document(1, network)))

    state = msgspec.json.decode(await enforcer.apply(""), type=network_policy.State)
    assert state.status.reason is network_policy.Reason.TOOL_MISSING
    with pytest.raises(HostwardError, match="Install the package nftables"):
        await pods.apply("")
    assert (kept, pods.is_due()) == ([], True)

    enforcer.take(msgspec.json.encode(network_policy.Document(1)))
    await pods.apply("")
    assert kept == [network]
