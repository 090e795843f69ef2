"""Recognises whether bootstrap data is for kubeadm, k3s or RKE2, and selects the files of a release that each needs."""

import re
from collections.abc import Iterable

from hostward.api.releases import Artifact, KubernetesRelease
from hostward.bootstrap.cloud_config import CloudConfig
from hostward.bootstrap.cloud_config.shell import without_comments

KUBEADM, K3S, RKE2 = "kubeadm", "k3s", "rke2"

NEEDED = {KUBEADM: ("kubeadm", "kubelet"), K3S: ("k3s",), RKE2: ("rke2", "checksums")}
"""The artifacts without which a release is of no use."""
OPTIONAL = {KUBEADM: ("kubectl",), K3S: ("installer", "images"), RKE2: ("installer", "images")}

_CONFIGURATION = {KUBEADM: "/run/kubeadm/", RKE2: "/etc/rancher/rke2/config.yaml", K3S: "/etc/rancher/k3s/config.yaml"}
_KUBEADM_COMMAND = re.compile(r"\bkubeadm'?[ \t]+'?(init|join)\b")
_COMMANDS = {
    KUBEADM: _KUBEADM_COMMAND,
    RKE2: re.compile(r"\bINSTALL_RKE2_|\bget\.rke2\.io\b|\brke2-(server|agent)\b"),
    K3S: re.compile(r"\bINSTALL_K3S_|\bget\.k3s\.io\b|\bk3s'?[ \t]+'?(server|agent)\b"),
}
_CONTROL_PLANE = re.compile(r"""^(controlPlane:|kind: *["']?InitConfiguration)|\s'?--control-plane\b""", re.MULTILINE)


def distribution_of(config: CloudConfig) -> str:
    """Return the data's distribution. Data that names none counts as kubeadm."""
    return recognise(config) or KUBEADM


def recognise(config: CloudConfig) -> str | None:
    """Return the data's distribution, or None.

    Each bootstrap provider writes its configuration to a known path. Other data is recognised by its commands.
    """
    paths = [file.path for file in config.files]
    for name, start in _CONFIGURATION.items():
        if any(path.startswith(start) for path in paths):
            return name
    for text in (without_comments(config.commands), text_of(config)):
        if found := next((name for name, pattern in _COMMANDS.items() if pattern.search(text)), None):
            return found
    return None


def binaries_of(release: KubernetesRelease, architecture: str) -> tuple[Artifact, ...]:
    """Return a release's files for an architecture, or none at all if a required file is missing."""
    distribution = release.spec.distribution
    needed = [release.artifact(name, architecture) for name in NEEDED[distribution]]
    optional = [release.artifact(name, architecture) for name in OPTIONAL[distribution]]
    return tuple(filter(None, needed + optional)) if all(needed) else ()


def releases_of(version: str, releases: Iterable[KubernetesRelease]) -> list[KubernetesRelease]:
    found = (each for each in releases if each.spec.version.removeprefix("v") == version.removeprefix("v"))
    return sorted(found, key=lambda release: release.name)


def find_binaries(
    version: str, architecture: str, releases: Iterable[KubernetesRelease], distribution: str
) -> tuple[Artifact, ...]:
    suitable = (each for each in releases_of(version, releases) if each.spec.distribution == distribution)
    return next(filter(None, (binaries_of(release, architecture) for release in suitable)), ())


def is_kubeadm_control_plane(config: CloudConfig) -> bool:
    text = text_of(config)
    return "init" in _KUBEADM_COMMAND.findall(text) or bool(_CONTROL_PLANE.search(text))


def names_provider_id(config: CloudConfig) -> bool:
    """Return whether the data sets a provider id, as a kubelet flag or in the kubelet's configuration."""
    text = text_of(config)
    return "provider-id" in text or "providerID" in text


def text_of(config: CloudConfig) -> str:
    """Return the text of all the data's commands and files, without comment lines."""
    texts = [config.commands, *(file.content.decode(errors="replace") for file in config.files)]
    return without_comments("\n".join(texts))
