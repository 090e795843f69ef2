"""KubernetesRelease: where one version's binaries are."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from hostward.api.meta import Model
from hostward.api.schema import Column, Label, OwnResource, Sha256, own_kind
from hostward.base.errors import InputError
from hostward.base.text import quoted

_VERSION = r"^v?([0-9]{1,3})\.([0-9]{1,3})\.[0-9]{1,4}([-+][-+.0-9A-Za-z]+)?$"
Version = Annotated[str, Meta(pattern=_VERSION, max_length=63)]
Distribution = Literal["kubeadm", "k3s", "rke2"]
Number = tuple[int, int, int]

NEWEST_CHECKED_MINOR = 36
"""The newest minor version of Kubernetes that a new cluster gets by default. docs/reference/versions.md says what to
check before raising it."""


def clean_version(text: str) -> str:
    """`1.34.3` and `V1.34.3` both give `v1.34.3`."""
    version = "v" + text.strip().lower().removeprefix("v")
    if len(version) > 63 or not re.fullmatch(_VERSION, version):
        raise InputError(f"{quoted(text)} is not a Kubernetes version. Give all three numbers, as in 1.34.3.")
    return version


def minor_of(version: str) -> int:
    return int(version.split(".")[1])


def number_in(text: str) -> Number | None:
    """Give the three numbers that a version or an image's tag begins with, so that versions can be compared."""
    found = re.match(r"v?(\d{1,3})\.(\d{1,3})\.(\d{1,4})", text, re.ASCII)
    return (int(found[1]), int(found[2]), int(found[3])) if found else None


def distribution_in(version: str) -> Distribution:
    """Tell the distribution from a version. k3s and RKE2 put their names there, as in `v1.34.3+k3s1`."""
    build = version.partition("+")[2]
    if build.startswith("k3s"):
        return "k3s"
    return "rke2" if build.startswith("rke2") else "kubeadm"


class Artifact(Model):
    """One file."""

    name: Label
    """kubeadm, kubelet, kubectl, containerd, runc or cni-plugins; or k3s, rke2, checksums, installer or images."""
    arch: Label
    """The architecture, as Kubernetes names it."""
    url: Annotated[str, Meta(pattern=r"^https?://[^\s/@]+(/\S*)?$", max_length=2048)]
    """Where hosts download it from."""
    sha256: Sha256
    """Its checksum, in hex."""


class KubernetesReleaseSpec(Model):
    """A version and its files."""

    version: Version
    """The Kubernetes version, such as v1.34.3, v1.34.3+k3s1 or v1.34.3+rke2r1."""
    artifacts: Annotated[tuple[Artifact, ...], Meta(min_length=1, max_length=64)]
    """Its files."""
    distribution: Distribution = "kubeadm"
    """The distribution."""


class KubernetesRelease(OwnResource):
    """Where the binaries of one Kubernetes version are."""

    KIND = own_kind("KubernetesRelease", namespaced=False)
    FOLLOWS_A_MOVE = True
    COLUMNS = (Column("Version", ".spec.version"), Column("Distribution", ".spec.distribution"))
    spec: KubernetesReleaseSpec

    def artifact(self, name: str, architecture: str) -> Artifact | None:
        return next((a for a in self.spec.artifacts if (a.name, a.arch) == (name, architecture)), None)
