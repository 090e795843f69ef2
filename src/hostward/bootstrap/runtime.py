"""Builds the steps that give a bare host a container runtime, the CNI plugins and the kernel settings for a node."""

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
_DOWNLOADS = {
    "runc": ("/usr/local/sbin/runc", 0o755, "has_runc"),
    "cni-plugins": (f"{_HOME}/cni-plugins.tgz", 0o600, "has_plugins"),
    "containerd": (f"{_HOME}/containerd.tgz", 0o600, "has_runtime"),
}
NAMES = tuple(_DOWNLOADS)
_OWN_RUNTIME = re.compile(r"containerd|cri-?o\b|docker", re.IGNORECASE)
_REPOSITORY = r"[a-z0-9][-./:_a-z0-9]{0,250}"
# An indented `imageRepository` applies only to etcd or to CoreDNS.
_NAMED_REPOSITORY = re.compile(rf"""^imageRepository: *["']?({_REPOSITORY})(?=["'\s]|$)""", re.MULTILINE)


@dataclass(frozen=True)
class Runtime:
    """The container runtime to install on a host that has none."""

    artifacts: tuple[Artifact, ...]
    """The runtime's files. If the release has none, only the kernel is set up."""
    image_repository: str = ""


def artifacts_of(releases: Iterable[KubernetesRelease], architecture: str) -> tuple[Artifact, ...]:
    """Return the runtime's files from the first release that has all of them for this architecture."""
    for release in releases:
        if len(found := tuple(filter(None, (release.artifact(name, architecture) for name in NAMES)))) == len(NAMES):
            return found
    return ()


def is_brought_by(config: CloudConfig) -> bool:
    """Return whether the data installs a runtime itself. Naming a runtime's socket does not count."""
    return bool(_OWN_RUNTIME.search(re.sub(r"\S{1,200}\.sock\b", "", text_of(config))))


def repository_in(configuration: object) -> str:
    """Return the `imageRepository` of a ClusterConfiguration, or of data that writes one, or ""."""
    if isinstance(configuration, CloudConfig):
        return found[1] if (found := _NAMED_REPOSITORY.search(text_of(configuration))) else ""
    named = configuration.get("imageRepository") if isinstance(configuration, dict) else None
    return named if isinstance(named, str) and re.fullmatch(_REPOSITORY, named) else ""


def preparation(runtime: Runtime, version: str, network: NodeNetwork, *, allows_swap: bool) -> list[pb.Step]:
    """Build the steps that prepare the host. They follow the kubelet's install, since kubeadm names the pause image."""
    found = []
    for artifact in runtime.artifacts:
        path, mode, has = _DOWNLOADS[artifact.name]
        found.append(step := kubelet.download(artifact, path, mode))
        step.unless = steps.script("runtime/detect.sh") + has
    given = {"version": version, "repository": runtime.image_repository, "allows_swap": "yes" if allows_swap else ""}
    given |= {"pod_network": network.pod_network, "not_by_proxy": network.not_by_proxy}
    parts = (f"runtime/{name}.sh" for name in ("detect", "files", "leftovers", "proxy", "install", "kernel"))
    script = steps.script("host/pod-networks.sh", *parts, **given)
    undo = steps.script("runtime/detect.sh", "runtime/uninstall.sh")
    removal = pb.Undo(script=pb.UndoScript(name="what the host lacked to be a node", run=undo))
    return [*found, steps.run("prepare the host", script, timeout=600, repeatable=True, undo=[removal])]
