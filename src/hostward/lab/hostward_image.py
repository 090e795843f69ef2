"""Packs an image with `hostward node-state`, `hostward cluster-agent` and a shell, from the running Python and code.

It stands in for the image of the Dockerfile, which needs a base image and a builder.
"""

import contextlib
import importlib.util
import marshal
import re
import struct
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO

import yaml

import hostward
from hostward.lab import images, layers, registry, rootfs
from hostward.lab.hosts import Host
from hostward.lab.layers import Layer
from hostward.lab.record import Folder

IMAGE = "hostward:lab"
_LIBRARIES = (
    "aiohttp",
    "cryptography",
    "grpcio",
    "msgspec",
    "prometheus-client",
    "protobuf",
    "PyYAML",
    "typer",
    "uvloop",
)
_UNUSED = ("site-packages", "dist-packages", "test", "idlelib", "lib2to3", "ensurepip", "tkinter", "pydoc_data")
_UNUSED_PREFIXES = ("config-", "_test", "_tkinter")
_STANDARD = f"python/{sys.platlibdir}/python{sysconfig.get_python_version()}"
_START = {
    "Env": ["PATH=/bin", "PYTHONHOME=/python", "PYTHONPATH=/packages", "LD_LIBRARY_PATH=/lib", "PYTHONUNBUFFERED=1"],
    "Entrypoint": ["hostward"],
}


def publish(folder: Folder) -> None:
    """Put the image into the lab's registry, from which any host pulls it as `hostward:lab`."""
    paths = python_files(_LIBRARIES)
    own = {name: path for name, path in paths.items() if name.startswith("packages/hostward/")}
    others = {name: path for name, path in paths.items() if name not in own}
    command = b"#!/python/bin/python3\nfrom hostward.cli.main import main\n\nmain()\n"
    base = [*images.shell(rootfs.path()), Layer({"bin/hostward": command}, {"lib64": "lib"})]
    # Hostward's own code changes with every edit, so its layer goes with the lab and does not fill the shared cache.
    packed = [*map(layers.pack, base), _pack_with_bytecode(others), _pack_with_bytecode(own, folder.path / "registry")]
    registry.publish_packed(folder, images.Image([f"library/{IMAGE}"], [], _START), packed)


def adapt_manifest(manifest: str, variables: dict[str, str], adapt: Callable[[dict[str, Any]], None]) -> str:
    """Adapt a manifest to the cluster `lab`. It has no kube-proxy and no DNS, so pods use their host's network."""
    documents = list(yaml.safe_load_all(manifest.replace("${HOSTWARD_IMAGE}", IMAGE)))
    for spec in (each["spec"] for each in documents if each["kind"] in ("Deployment", "DaemonSet")):
        spec["template"]["spec"]["hostNetwork"] = True
        for container in spec["template"]["spec"]["containers"]:
            container.setdefault("env", []).extend({"name": name, "value": text} for name, text in variables.items())
        adapt(spec)
    return yaml.safe_dump_all(documents)


def api_variables(host: Host) -> dict[str, str]:
    """Return the variables that lead a pod to the API server, since the cluster `lab` has no kube-proxy."""
    record = host.folder.load()
    return {"KUBERNETES_SERVICE_HOST": record.address, "KUBERNETES_SERVICE_PORT": str(record.ports.api)}


def python_files(libraries: Iterable[str]) -> dict[str, Path]:
    """List the files of a Python that can run Hostward, by their paths in an image.

    The running Python goes in python/, Hostward and the libraries in packages/, and shared libraries in lib/.
    """
    standard, own = Path(sysconfig.get_path("stdlib")), Path(hostward.__file__).parent
    paths = {"python/bin/python3": Path(sys.executable)}
    for top in standard.iterdir():
        if top.name not in _UNUSED and not top.name.startswith(_UNUSED_PREFIXES):
            paths |= {f"{_STANDARD}/{path.relative_to(standard)}": path for path in _files([top, *top.rglob("*")])}
    paths |= {f"packages/hostward/{path.relative_to(own)}": path for path in _files(own.rglob("*"))}
    for library in _with_requirements(libraries):
        root = Path(str(library.locate_file("")))
        listed = (root / name for name in library.files or () if ".." not in name.parts)
        paths |= {f"packages/{path.relative_to(root)}": path for path in _files(listed)}
    return paths | {f"lib/{path.name}": path for path in _linked(paths.values())}


def _pack_with_bytecode(paths: dict[str, Path], cache: Path | None = None) -> layers.Packed:
    def write(target: BinaryIO) -> None:
        files: dict[str, Path | bytes] = dict(paths)
        for name, path in paths.items():
            if name.endswith(".py"):
                with contextlib.suppress(SyntaxError):
                    files[importlib.util.cache_from_source(name)] = _bytecode(path, path.read_bytes())
        Layer(files).write(target)

    return layers.cached(f"python-{Layer(paths).fingerprint()}.tar", write, cache)


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if path.suffix not in (".pyc", ".c", ".pyi") and not path.name.startswith(_UNUSED_PREFIXES) and path.is_file():
            yield path


def _with_requirements(names: Iterable[str]) -> Iterable[metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    wanted = list(names)
    while wanted:
        with contextlib.suppress(metadata.PackageNotFoundError):  # one for another system, or another Python
            library = metadata.distribution(wanted.pop())
            if found.setdefault(library.name, library) is library:
                wanted += [re.split(r"[^\w.-]", line)[0] for line in library.requires or () if "extra" not in line]
    return found.values()


def _linked(paths: Iterable[Path]) -> set[Path]:
    """Return the shared libraries that Python and its extensions need, and their loader."""
    programs = [Path(sys.executable).resolve(), *(path for path in paths if path.suffix == ".so")]
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    return {Path(path) for path in re.findall(r"^\t(?:.* => )?(/.*) \(0x", listing, re.MULTILINE)}


def _bytecode(path: Path, source: bytes) -> bytes:
    """Return a module's bytecode, stamped with the time 0 of files in the image, so that pods need not compile it."""

    def header(modified: int) -> bytes:
        return importlib.util.MAGIC_NUMBER + struct.pack("<III", 0, modified, len(source))

    with contextlib.suppress(OSError):
        cached = Path(importlib.util.cache_from_source(path)).read_bytes()
        if cached.startswith(header(int(path.stat().st_mtime))):
            return header(0) + cached[len(header(0)) :]
    return header(0) + marshal.dumps(compile(source, path, "exec", dont_inherit=True))
