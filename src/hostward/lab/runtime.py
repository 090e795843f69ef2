"""Provides the container runtime of lab hosts: containerd 2, runc and the CNI plugins.

A host either has them from its first boot, as a layer of its disk, or is bare and gets them from Hostward's install.
For that, the mirror serves the same programs, packed and laid out as upstream publishes them.
"""

import gzip
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from hostward.base.errors import HostwardError
from hostward.base.files import locked, write_atomic
from hostward.install.downloads.download_cache import sync_tree
from hostward.install.downloads.release_sources import RuntimeSource, runtime_urls
from hostward.lab import images, layers, rootfs
from hostward.lab.binaries import RUNC_PREFIX, Binaries
from hostward.lab.layers import Layer, Packed
from hostward.lab.processes import run
from hostward.lab.record import Record

_CONTAINERD = ("containerd", "containerd-shim-runc-v2", "ctr")
_PLUGINS = ("bridge", "host-local", "loopback", "portmap", "ptp", "bandwidth")


def release_flags(record: Record) -> list[str]:
    """Return the flags that name the mirror's runtime to `hostward release add`."""
    return [word for name in ("containerd", "runc", "cni-plugins") for word in (f"--{name}", record.versions[name])]


def disk_layer(lab_binaries: Binaries) -> Path:
    """Return a folder that replaces Debian 12's runtime when it is laid over the hosts' root. This needs root."""
    files = {f"usr/bin/{name}": lab_binaries.unstable / "usr/bin" / name for name in _CONTAINERD}
    files |= {f"usr/lib/cni/{name}": lab_binaries.unstable / "usr/lib/cni" / name for name in _PLUGINS}
    files["usr/sbin/runc"] = lab_binaries.runc / "bin/runc"
    files[f"{RUNC_PREFIX.lstrip('/')}/lib/libseccomp.so.2"] = lab_binaries.runc / "lib/libseccomp.so.2"
    folder = rootfs.CACHE / f"runtime-{Layer(files).fingerprint()}"
    with locked(rootfs.CACHE / "runtime.lock"):
        if not folder.exists():
            draft = rootfs.CACHE / "runtime-draft"
            shutil.rmtree(draft, ignore_errors=True)
            for name, source in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, draft / name)
            for path in (draft, *draft.rglob("*")):
                path.chmod(0o755)
            _check_runs_on_hosts(draft / "usr/bin/containerd")
            sync_tree(draft)
            draft.rename(folder)
    return folder


def downloads(lab_binaries: Binaries) -> dict[str, Packed]:
    """Return the file that Hostward's install downloads for each program. This needs root."""
    runc = lab_binaries.runc / "bin/runc"

    def copy_runc(target: BinaryIO) -> None:
        target.write(runc.read_bytes())

    return {
        "containerd": _archive({f"bin/{name}": lab_binaries.unstable / "usr/bin" / name for name in _CONTAINERD}),
        "cni-plugins": _archive({f"./{name}": lab_binaries.unstable / "usr/lib/cni" / name for name in _PLUGINS}),
        "runc": layers.cached(f"runc-{Layer({'runc': runc}).fingerprint()}", copy_runc),
    }


def publish(mirror: Path, lab_binaries: Binaries) -> None:
    """Put the runtime's downloads and their checksums into the mirror's folder."""
    versions = lab_binaries.versions
    source = RuntimeSource(
        containerd=versions["containerd"], runc=versions["runc"], cni_plugins=versions["cni-plugins"]
    )
    packed = downloads(lab_binaries)
    for name, choices in runtime_urls(source, "", images.architecture()).items():
        file, listing = (mirror / path.lstrip("/") for path in choices[-1])
        if not listing.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(packed[name].path, file)  # not a link: spoiling it must not spoil the cache
            write_atomic(listing, f"{packed[name].sha256}  {file.name}\n", 0o644)


def _check_runs_on_hosts(program: Path) -> None:
    """Run a program of Debian unstable on the hosts' C library, which that suite may outgrow at any time."""
    loader = next(rootfs.path().glob("usr/lib/*-linux-gnu/ld-linux-*"))
    try:
        run([loader, "--library-path", loader.parent, program, "--version"], what=f"{program.name} --version")
    except HostwardError as error:
        raise HostwardError(
            f"Debian unstable's {program.name} does not run on the lab's hosts, which have Debian {rootfs.SUITE}. "
            f"The lab needs a newer Hostward. {error}"
        ) from None


def _archive(files: Mapping[str, Path]) -> Packed:
    """Pack files in gzip's format but without compression, which would cost each install seconds."""
    layer = Layer(files)

    def write(target: BinaryIO) -> None:
        with gzip.GzipFile("", "wb", compresslevel=0, fileobj=target, mtime=0) as stream:
            layer.write(stream)

    return layers.cached(f"{layer.fingerprint()}.tgz", write)
