"""Downloads the programs that a lab runs and serves, once, into the user's cache."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hostward.install import programs
from hostward.install.downloads import debian_packages
from hostward.lab import rootfs

RELEASES = ("1.33.4", "1.34.3")
"""The versions of Kubernetes that the lab has, oldest first."""
NEWEST = RELEASES[-1]
RUNC_VERSION = "1.4.1"
COREDNS_VERSION = "1.8.4"
RUNC_PREFIX = "/usr/lib/lab/runc"
"""conda-forge's runc needs a newer libseccomp than Debian 12 has. On a host, it looks for one in `lib` below this."""

# Debian's stable suites have neither containerd 2 nor an etcd from which 3.6 is a safe step. Unstable's runc needs a
# newer C library than the hosts have, so that comes from conda-forge.
_FROM_UNSTABLE = ("containerd", "containernetworking-plugins", "etcd-server", "etcd-client")


@dataclass(frozen=True)
class Binaries:
    """The paths and versions of the downloaded programs."""

    releases: dict[str, Path]
    """For each version of Kubernetes, the folder with its control plane, kube-proxy, kubelet and kubeadm."""
    kubectl: Path
    unstable: Path
    """containerd, the CNI plugins and etcd, laid out as Debian installs them below `/`."""
    runc: Path
    """The folder with runc in `bin` and its libseccomp in `lib`."""
    coredns: Path
    registry: Path
    versions: Mapping[str, str]
    """The upstream version of each program that is not part of Kubernetes, such as `2.1.9` for `containerd`."""

    @property
    def control_plane(self) -> Path:
        return self.releases[NEWEST]

    @property
    def etcd(self) -> Path:
        """The folder with etcd, etcdctl and etcdutl."""
        return self.unstable / "usr/bin"


def fetch(cache: Path) -> Binaries:
    """Fetch what the cache lacks. This needs no root, and takes no time once the cache is full."""
    return asyncio.run(_fetch(cache))


def upstream_version(debian_version: str) -> str:
    """Strip Debian's epoch, repacking mark and revision: `1:2.1.9+ds1-5` is the upstream `2.1.9`."""
    return re.split(r"[^0-9.]", debian_version.rpartition(":")[2])[0].rstrip(".")


async def _fetch(cache: Path) -> Binaries:
    releases = {version: await programs.fetch(cache, f"kubernetes-server=={version}") / "bin" for version in RELEASES}
    unstable = await debian_packages.fetch(cache, "sid", *_FROM_UNSTABLE, fallback=rootfs.debian_mirror())
    # Installing this package would start a registry that listens on all of the machine's addresses.
    registry = await debian_packages.fetch(cache, "bookworm", "docker-registry", fallback=rootfs.debian_mirror())
    return Binaries(
        releases=releases,
        kubectl=await programs.fetch(cache, f"kubernetes-client=={NEWEST}") / "bin/kubectl",
        unstable=unstable.root,
        runc=await programs.fetch(cache, f"runc=={RUNC_VERSION}", destined_for=RUNC_PREFIX),
        coredns=await programs.fetch(cache, f"coredns=={COREDNS_VERSION}") / "bin/coredns",
        registry=registry.root / "usr/bin/docker-registry",
        versions={
            "containerd": upstream_version(unstable.versions["containerd"]),
            "runc": RUNC_VERSION,
            "cni-plugins": upstream_version(unstable.versions["containernetworking-plugins"]),
            "etcd": upstream_version(unstable.versions["etcd-server"]),
            "coredns": COREDNS_VERSION,
        },
    )
