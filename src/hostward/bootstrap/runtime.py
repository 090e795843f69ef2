"""What a bare host lacks: a container runtime, the CNI plugins, and the kernel's settings."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from hostward.api.releases import Artifact, KubernetesRelease
from hostward.bootstrap import kubelet, steps
from hostward.bootstrap.cloud_config import CloudConfig
from hostward.bootstrap.distributions import text_of
from hostward.bootstrap.node_network import NodeNetwork
from hostward.wire import link_pb2 as pb

_HOME = "/var/lib/hostward-runtime"
_PLACES = {
    "runc": ("/usr/local/sbin/runc", 0o755, "has_runc"),
    "cni-plugins": (f"{_HOME}/cni-plugins.tgz", 0o600, "has_plugins"),
    "containerd": (f"{_HOME}/containerd.tgz", 0o600, "has_runtime"),
}
NAMES = tuple(_PLACES)
_OWN_RUNTIME = re.compile(r"containerd|cri-?o\b|docker", re.IGNORECASE)
_REPOSITORY = r"[a-z0-9][-./:_a-z0-9]{0,250}"
# An indented one is etcd's or CoreDNS's alone.
_NAMED_REPOSITORY = re.compile(rf"""^imageRepository: *["']?({_REPOSITORY})(?=["'\s]|$)""", re.MULTILINE)


@dataclass(frozen=True)
class Runtime:
    artifacts: tuple[Artifact, ...]
    """Empty if the release has none. The kernel is set up all the same."""
    image_repository: str = ""


def artifacts_of(releases: Iterable[KubernetesRelease], architecture: str) -> tuple[Artifact, ...]:
    for release in releases:
        if len(found := tuple(filter(None, (release.artifact(name, architecture) for name in NAMES)))) == len(NAMES):
            return found
    return ()


def is_brought_by(config: CloudConfig) -> bool:
    """Naming its socket, as kubeadm's configuration does, is not bringing it."""
    return bool(_OWN_RUNTIME.search(re.sub(r"\S{1,200}\.sock\b", "", text_of(config))))


def repository_in(configuration: object) -> str:
    """Where the cluster's images come from, if kubeadm's ClusterConfiguration or the data that writes one says."""
    if isinstance(configuration, CloudConfig):
        return found[1] if (found := _NAMED_REPOSITORY.search(text_of(configuration))) else ""
    named = configuration.get("imageRepository") if isinstance(configuration, dict) else None
    return named if isinstance(named, str) and re.fullmatch(_REPOSITORY, named) else ""


def preparation(runtime: Runtime, version: str, network: NodeNetwork, *, allows_swap: bool) -> list[pb.Step]:
    """It comes after the kubelet's install, since kubeadm knows which pause image to use."""
    found = []
    for artifact in runtime.artifacts:
        path, mode, has = _PLACES[artifact.name]
        found.append(step := kubelet.download(artifact, path, mode))
        step.unless = steps.script("runtime/has.sh") + has
    given = {"version": version, "repository": runtime.image_repository, "allows_swap": "yes" if allows_swap else ""}
    given |= {"pod_network": network.pod_network, "not_by_proxy": network.not_by_proxy}
    parts = (f"runtime/{name}.sh" for name in ("has", "files", "leftovers", "proxy", "bring", "kernel"))
    script = steps.script("host/pod-networks.sh", *parts, **given)
    undo = steps.script("runtime/has.sh", "runtime/take-back.sh")
    removal = pb.Undo(script=pb.UndoScript(name="what the host lacked to be a node", run=undo))
    return [*found, steps.run("prepare the host", script, timeout=600, repeatable=True, undo=[removal])]
