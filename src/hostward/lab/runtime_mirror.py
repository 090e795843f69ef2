"""Debian's builds of containerd, runc and the CNI plugins, packed and laid out as their makers publish theirs."""

import hashlib
import io
import re
import tarfile
from pathlib import Path

from hostward.base.files import write_atomic
from hostward.hub.release_sources import RuntimeSource, runtime_urls
from hostward.lab import images, rootfs

_PLUGINS = ("bridge", "host-local", "loopback", "portmap", "ptp", "bandwidth")


def source() -> RuntimeSource:
    installed = (rootfs.path() / "var/lib/dpkg/status").read_text()
    versions = dict(re.findall(r"^Package: (\S+)\n(?:.+\n)*?Version: ([0-9.]+)", installed, re.MULTILINE))
    return RuntimeSource(None, versions["containerd"], versions["runc"], versions["containernetworking-plugins"])


def flags() -> list[str]:
    """For `hostward release add`."""
    found = source()
    return ["--containerd", found.containerd, "--runc", found.runc, "--cni-plugins", found.cni_plugins]


def publish(mirror: Path) -> None:
    root = rootfs.path()
    contents = {
        "containerd": {
            f"bin/{name}": root / "usr/bin" / name for name in ("containerd", "containerd-shim-runc-v2", "ctr")
        },
        "cni-plugins": {f"./{name}": root / "usr/lib/cni" / name for name in _PLUGINS},
    }
    for name, choices in runtime_urls(source(), "", images.architecture()).items():
        file, listing = (mirror / path.lstrip("/") for path in choices[-1])
        if not listing.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            data = _packed(contents[name]) if name in contents else (root / "usr/sbin/runc").read_bytes()
            file.write_bytes(data)
            write_atomic(listing, f"{hashlib.sha256(data).hexdigest()}  {file.name}\n", 0o644)


def _packed(files: dict[str, Path]) -> bytes:
    """With no compression, which would cost every `lab up` seconds."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=0) as tar:
        for name, path in files.items():
            tar.add(path, name)
    return buffer.getvalue()
