"""Chooses the graceful shutdown that a built-in install sets: the machine's, else the cluster's, else the default."""

import math
from collections.abc import Mapping
from typing import Any

from hostward.api.machines import SHUTDOWN_SECONDS, HostwardMachine
from hostward.api.releases import minor_of
from hostward.base.bounded_yaml import load_yaml
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.bootstrap.shutdown import FIRST_MINOR, GATE, Shutdown
from hostward.kube.client import Client

DEFAULT_SECONDS = 30
"""The most that logind allows where Debian's or Ubuntu's unattended-upgrades is installed."""
_CONFIG_LIMIT = 1024 * 1024


async def settle_shutdown(store: Client, cluster_config: str, machine: HostwardMachine, version: str) -> Shutdown:
    """Choose the shutdown, and record it on the machine, whose spec and cluster may both change afterwards."""
    shutdown = choose(machine.spec.shutdown_grace_period, cluster_config, version)
    if machine.metadata.annotations.get(SHUTDOWN_SECONDS) != str(shutdown.seconds):
        changes = {"metadata": {"annotations": {SHUTDOWN_SECONDS: str(shutdown.seconds)}}}
        await store.patch(machine, changes, checked=False)
    return shutdown


def choose(asked: str | None, cluster_config: str, version: str) -> Shutdown:
    """Choose the shutdown from the machine's `asked` period and the cluster's KubeletConfiguration."""
    try:
        config = load_yaml(cluster_config, "It", _CONFIG_LIMIT) or {}
        gates = config.get("featureGates") or {}
        gate_open = gates.get(GATE, gates.get("AllBeta", True))
        cluster_seconds = _period_in(config)
    except (InputError, AttributeError, TypeError, ValueError, OverflowError):
        raise HostwardError("The cluster's ConfigMap kubelet-config does not hold a valid configuration.") from None
    too_old = minor_of(version) < FIRST_MINOR
    if asked is None:
        return (
            Shutdown(cluster_seconds)
            if cluster_seconds or too_old or not gate_open
            else Shutdown(DEFAULT_SECONDS, True)
        )
    seconds = _seconds(asked)
    if too_old and seconds != cluster_seconds:
        raise HostwardError(
            f"shutdownGracePeriod needs Kubernetes 1.{FIRST_MINOR} or newer. "
            "Take it off the machine, and set it in the cluster's ConfigMap kubelet-config."
        )
    return Shutdown(seconds, own=not too_old, opens_gate=bool(seconds) and not gate_open)


def _period_in(config: Mapping[str, Any]) -> int:
    """Give the seconds that a KubeletConfiguration allows. kubeadm writes 0s where nothing was set."""
    if groups := config.get("shutdownGracePeriodByPodPriority"):
        return max(0, sum(int(group.get("shutdownGracePeriodSeconds") or 0) for group in groups))
    return int(parse_duration(str(config.get("shutdownGracePeriod") or "0s")).total_seconds())


def _seconds(duration: str) -> int:
    return math.ceil(parse_duration(duration).total_seconds())
