"""The kubelet's graceful shutdown: turning it on, and taking back what it does to logind.

The setting is a drop-in of the kubelet's, because `kubeadm upgrade node` writes config.yaml anew from the cluster's.
"""

from dataclasses import dataclass
from shlex import quote

import yaml

from hostward.bootstrap import steps
from hostward.wire import link_pb2 as pb

FIRST_MINOR = 30
"""The first kubelet that reads a folder of drop-ins with no more ado."""
CONFIG_DIR = "/var/lib/kubelet/hostward.conf.d"
GATE = "GracefulNodeShutdown"
_MOST_FOR_CRITICAL_PODS = 30


@dataclass(frozen=True)
class Shutdown:
    seconds: int = 0
    """How long the kubelet will hold a shutdown back, for all pods together."""
    own: bool = False
    """Whether that overrides the cluster's kubelet configuration."""
    opens_gate: bool = False
    """The cluster turns the feature gate off, and a kubelet refuses to start with a period and no gate."""


def script(shutdown: Shutdown) -> str:
    """Shell for before the kubelet's first start."""
    text = ""
    if shutdown.own:
        text += f"mkdir -p {CONFIG_DIR} && printf %s {quote(_drop_in(shutdown))} >{CONFIG_DIR}/shutdown.conf || exit\n"
    if shutdown.seconds:
        text += steps.script("logind-paths.sh", "logind-raise.sh", seconds=str(shutdown.seconds))
    return text


def guard_logind(starter: pb.Step) -> None:
    """Any kubelet may write a drop-in for logind. Call this before its removal is added, which is so undone first."""
    if starter.HasField("run"):
        starter.run.script = f"(\n{steps.script('logind-paths.sh', 'logind-keep.sh')}) || exit\n{starter.run.script}"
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
