"""Describes the container images in the lab's registry, as layers of real programs.

They have the names and tags that kubeadm asks for. Like the real ones, only busybox has a shell on its path.
"""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

from hostward.lab.binaries import NEWEST, Binaries
from hostward.lab.layers import Layer

BUSYBOX = "busybox:lab"
"""Hosts take the lab's registry for a mirror of Docker Hub, so a pod needs no longer name than this."""

# What `kubeadm config images list` names for each release.
_PAUSE_TAGS = {"1.33.4": "3.10", "1.34.3": "3.10.1"}
_COREDNS_TAGS = {"1.33.4": "v1.12.0", "1.34.3": "v1.12.1"}
PAUSE = f"pause:{_PAUSE_TAGS[NEWEST]}"

_CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
# All hosts share the machine's cores, so Go's collector is told to spend memory instead.
_ENVIRONMENT = ["PATH=/usr/local/bin:/usr/sbin:/bin", "GOGC=400"]
_C_LIBRARY = ("ld-linux-*", "libc.so.6", "libpthread.so.0", "libdl.so.2", "libresolv.so.2")
_FIREWALL_LIBRARIES = ("nftables", "nftnl", "mnl", "xtables", "jansson", "gmp", "edit", "tinfo", "bsd", "md", "m")
_PAUSE_BUSYBOX = "lib/pause/busybox"


@dataclass(frozen=True)
class Image:
    """The description of one container image."""

    names: Sequence[str]
    """Each is a repository and a tag, as in `pause:3.10`."""
    layers: Sequence[Layer]
    settings: Mapping[str, object] = field(default_factory=dict)
    """The start-up settings, as in the `config` of an OCI image."""

    def config(self) -> dict[str, object]:
        return {"Env": _ENVIRONMENT, **self.settings}


def architecture() -> str:
    """Return this machine's architecture, as Kubernetes names it."""
    machine = os.uname().machine
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)


def etcd_tag(versions: Mapping[str, str]) -> str:
    """Return the tag of the lab's etcd. It is the real version, since kubeadm and upgrade checks go by the tag."""
    return f"{versions['etcd']}-0"


def all_images(lab_binaries: Binaries, root: Path) -> list[Image]:
    """List all images of a new lab. `root` is the hosts' Debian root, which supplies busybox and the libraries."""
    found = [_busybox(root), _etcd(lab_binaries, root)]
    for version in lab_binaries.releases:
        found += of_release(lab_binaries, version, root)
    return found


def of_release(lab_binaries: Binaries, version: str, root: Path) -> list[Image]:
    """List the images that kubeadm runs for one version of Kubernetes, apart from etcd."""
    programs = lab_binaries.releases[version]
    coredns = Layer({"usr/local/bin/coredns": lab_binaries.coredns, "coredns": _script("coredns.sh")})
    return [
        *(Image([f"{name}:v{version}"], [_c_library(root), _programs(programs, name)]) for name in _CONTROL_PLANE),
        Image([f"kube-proxy:v{version}"], [_c_library(root), _firewall_tools(root), _programs(programs, "kube-proxy")]),
        Image([f"pause:{_PAUSE_TAGS[version]}"], [_pause(root)], {"Entrypoint": ["/pause"], "User": "65535:65535"}),
        Image([f"coredns:{_COREDNS_TAGS[version]}"], [_pause(root), coredns], {"Entrypoint": ["/coredns"]}),
    ]


def shell(root: Path) -> list[Layer]:
    """Return the layers with busybox's commands in /bin, and with /pause."""
    listed = subprocess.run([root / "bin/busybox", "--list"], capture_output=True, text=True, check=True).stdout
    commands = {f"bin/{name}": f"/{_PAUSE_BUSYBOX}" for name in ("busybox", *listed.split())}
    return [_pause(root), Layer({"etc/passwd": b"root:x:0:0::/:/bin/sh\n"}, commands, {"tmp": 0o1777})]


def _busybox(root: Path) -> Image:
    return Image([f"library/{BUSYBOX}", "library/busybox:latest"], shell(root), {"Cmd": ["sh"]})


def _etcd(lab_binaries: Binaries, root: Path) -> Image:
    programs = _programs(lab_binaries.etcd, "etcd", "etcdctl", "etcdutl")
    return Image([f"etcd:{etcd_tag(lab_binaries.versions)}"], [_c_library(root), programs])


def _programs(folder: Path, *names: str) -> Layer:
    return Layer({f"usr/local/bin/{name}": folder / name for name in names}, folders={"tmp": 0o1777})


def _pause(root: Path) -> Layer:
    return Layer({"pause": _script("pause.sh"), _PAUSE_BUSYBOX: root / "bin/busybox"})


def _c_library(root: Path) -> Layer:
    return Layer(_libraries(root, _C_LIBRARY), {"lib64": "lib"})


def _firewall_tools(root: Path) -> Layer:
    """Return iptables for kube-proxy's default mode, and nft for its nftables mode. Both are the hosts' own."""
    patterns = [f"lib{name}.so.{digits}" for name in _FIREWALL_LIBRARIES for digits in ("?", "??")]
    files = _libraries(root, patterns)
    for path in (root / "usr/sbin/xtables-nft-multi", root / "usr/sbin/nft", *root.glob("usr/lib/*/xtables/*.so")):
        files[str(path.relative_to(root))] = path
    commands = [f"{family}{action}" for family in ("iptables", "ip6tables") for action in ("", "-save", "-restore")]
    return Layer(files, {f"usr/sbin/{command}": "xtables-nft-multi" for command in commands})


def _libraries(root: Path, patterns: Sequence[str]) -> dict[str, Path]:
    return {f"lib/{path.name}": path for pattern in patterns for path in root.glob(f"usr/lib/*-linux-gnu/{pattern}")}


def _script(name: str) -> bytes:
    return (resources.files("hostward.lab") / "guest" / name).read_bytes()
