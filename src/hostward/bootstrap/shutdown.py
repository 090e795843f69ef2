"""Builds the shell that turns on the kubelet's graceful shutdown, and that undoes its change to logind.

The setting is a drop-in of the kubelet's, because `kubeadm upgrade node` writes config.yaml anew from the cluster's.
"""

from dataclasses import dataclass
from shlex import quote

import yaml

from hostward.bootstrap import steps
from hostward.wire import link_pb2 as pb

FIRST_MINOR = 30
"""The first minor version whose kubelet reads a folder of drop-ins without being switched on."""
CONFIG_DIR = "/var/lib/kubelet/hostward.conf.d"
GATE = "GracefulNodeShutdown"
_MOST_FOR_CRITICAL_PODS = 30


@dataclass(frozen=True)
class Shutdown:
    """A node's settings for graceful shutdown."""

    seconds: int = 0
    """How long the kubelet delays a shutdown, for all pods together."""
    own: bool = False
    """Whether `seconds` overrides the cluster's kubelet configuration."""
    opens_gate: bool = False
    """Whether to turn on the feature gate, which the cluster has off.

    A kubelet with a period and no gate does not start.
    """


def script(shutdown: Shutdown) -> str:
    """Return the shell to run before the kubelet's first start."""
    text = ""
    if shutdown.own:
        text += f"mkdir -p {CONFIG_DIR} && printf %s {quote(_drop_in(shutdown))} >{CONFIG_DIR}/shutdown.conf || exit\n"
    if shutdown.seconds:
        text += steps.script("logind-paths.sh", "logind-raise.sh", seconds=str(shutdown.seconds))
    return text


def guard_logind(starter: pb.Step) -> None:
    """Build the step that starts the node save logind's drop-in first, since any kubelet may write it.

    Call this before the node's removal is added to the step, so that the node is removed before the drop-in is
    restored.
    """
    if starter.HasField("run"):
        starter.run.script = f"(\n{steps.script('logind-paths.sh', 'logind-save.sh')}) || exit\n{starter.run.script}"
        restore = steps.script("logind-paths.sh", "logind-restore.sh")
        starter.undo.add(script=pb.UndoScript(name="the kubelet's setting for logind", run=restore))


def _drop_in(shutdown: Shutdown) -> str:
    config: dict[str, object] = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "shutdownGracePeriod": f"{shutdown.seconds}s",
        "shutdownGracePeriodCriticalPods": f"{min(shutdown.seconds // 3, _MOST_FOR_CRITICAL_PODS)}s",
        "shutdownGracePeriodByPodPriority": [],  # a kubelet refuses both forms, and the cluster may get this one later
    }
    if shutdown.opens_gate:
        config["featureGates"] = {GATE: True}
    return yaml.safe_dump(config)
