"""Container images for hosts that can reach no registry: `busybox`, a pause image, and a control plane."""

import hashlib
import io
import json
import os
import subprocess
import tarfile
from collections.abc import Mapping
from pathlib import Path

BUSYBOX = "busybox:lab"
"""Not `latest`, so that a pod does not try to pull it."""
REPOSITORY = "localhost"
PAUSE = f"{REPOSITORY}/pause:3.10.1"
_LIBRARIES = ("ld-linux-*", "libc.so.6", "libpthread.so.0", "libdl.so.2", "libresolv.so.2")
_OF_NFT = ("nftables", "nftnl", "mnl", "xtables", "jansson", "gmp", "edit", "tinfo", "bsd", "md")

# It must end on TERM, or a power-off hangs; and answer -v, which kubeadm's upgrade asks.
_PAUSE = b"""#!/bin/sh
[ "$1" = -v ] && exit 0
trap 'exit 0' TERM INT
while :; do sleep 86400 & wait; done
"""


def archive(busybox: Path) -> bytes:
    """Both images as a docker-archive, made from a static busybox."""
    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split()
    layer = _tar(
        {"bin/busybox": busybox.read_bytes(), "pause": _PAUSE, "etc/passwd": b"root:x:0:0::/:/bin/sh\n"},
        folders={"bin": 0o755, "etc": 0o755, "tmp": 0o1777},
        links={f"bin/{name}": "busybox" for name in applets if name != "busybox"},
    )
    return _archive(
        layer,
        {
            "busybox.json": ([BUSYBOX, "busybox:latest"], {"Cmd": ["sh"]}),
            "pause.json": ([PAUSE, f"{REPOSITORY}/pause:3.10"], {"Entrypoint": ["/pause"]}),
        },
    )


def control_plane(programs: Path, tags: Mapping[str, str], root: Path) -> bytes:
    """A docker-archive of the images that kubeadm runs. `tags` is by program; `root` has the hosts' C library.

    They share one layer, since kubeadm names the program in each pod's command.
    """
    files = {f"bin/{name}": (programs / name).read_bytes() for name in (*tags, "etcdctl")}
    files |= _libraries(root, _LIBRARIES)
    layer = _tar(files, folders={"bin": 0o755, "lib": 0o755, "tmp": 0o1777}, links={"lib64": "lib"})
    return _archive(layer, {f"{name}.json": ([f"{REPOSITORY}/{name}:{tag}"], {}) for name, tag in tags.items()})


def kube_proxy(programs: Path, version: str, root: Path) -> bytes:
    """For its nftables mode, with the hosts' own nft."""
    files = {"usr/local/bin/kube-proxy": (programs / "kube-proxy").read_bytes()}
    files["bin/nft"] = (root / "usr/sbin/nft").read_bytes()
    files |= _libraries(root, (*_LIBRARIES, *(f"lib{name}.so.{digits}" for name in _OF_NFT for digits in ("?", "??"))))
    return single(f"{REPOSITORY}/kube-proxy:v{version}", files, {"lib64": "lib"}, {})


def _libraries(root: Path, patterns: tuple[str, ...]) -> dict[str, bytes]:
    found = (each for pattern in patterns for each in root.glob(f"usr/lib/*-linux-gnu/{pattern}"))
    return {f"lib/{each.name}": each.read_bytes() for each in found}


def single(tag: str, files: dict[str, bytes], links: dict[str, str], start: Mapping[str, list[str]]) -> bytes:
    """A docker-archive of one image. `start` has its start-up settings."""
    return _archive(_tar(files, folders={"tmp": 0o1777}, links=links), {"image.json": ([tag], start)})


def _archive(layer: bytes, images: Mapping[str, tuple[list[str], Mapping[str, list[str]]]]) -> bytes:
    """`images` has the tags and the start-up settings of each, by the name of its configuration file."""
    files, manifest, digest = {"layer.tar": layer}, [], f"sha256:{hashlib.sha256(layer).hexdigest()}"
    for name, (tags, start) in images.items():
        config = {
            "os": "linux",
            "architecture": architecture(),
            "config": {"Env": ["PATH=/bin", "GOGC=400"], **start},
            "rootfs": {"type": "layers", "diff_ids": [digest]},
        }
        files[name] = json.dumps(config).encode()
        manifest.append({"Config": name, "RepoTags": tags, "Layers": ["layer.tar"]})
    return _tar({**files, "manifest.json": json.dumps(manifest).encode()}, folders={}, links={})


def architecture() -> str:
    """This machine's, as Kubernetes names it."""
    machine = os.uname().machine
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)


def _tar(files: dict[str, bytes], *, folders: dict[str, int], links: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name in [*folders, *files, *links]:
            entry = tarfile.TarInfo(name)
            entry.mode, entry.size, entry.linkname = (
                folders.get(name, 0o755),
                len(files.get(name, b"")),
                links.get(name, ""),
            )
            entry.type = tarfile.DIRTYPE if name in folders else tarfile.SYMTYPE if name in links else tarfile.REGTYPE
            tar.addfile(entry, io.BytesIO(files.get(name, b"")))
    return buffer.getvalue()
