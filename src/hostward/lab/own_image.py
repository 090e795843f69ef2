"""An image with `hostward node-state`, `cluster-agent` and a shell, packed from the running Python and code.

It stands in for the one from the Dockerfile, which needs a registry and a builder.
"""

import contextlib
import functools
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
from typing import Any

import yaml

import hostward
from hostward.base.errors import HostwardError
from hostward.lab import images, rootfs
from hostward.lab.hosts import Host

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


def load(host: Host) -> None:
    """Give a host the image. It stays over reboots."""
    command = ["ctr", "--namespace=k8s.io", "images", "import", "-"]
    done = host.run(command, input=archive(), capture_output=True, timeout=300)
    if done.returncode:
        raise HostwardError(f"{host.name} cannot load {IMAGE}: {done.stderr.decode(errors='replace').strip()[-300:]}")


def for_lab(manifest: str, variables: dict[str, str], adapt: Callable[[dict[str, Any]], None]) -> str:
    """A lab has no kube-proxy, no DNS and no routes between nodes' pods. So pods use their host's network."""
    documents = list(yaml.safe_load_all(manifest.replace("${HOSTWARD_IMAGE}", IMAGE)))
    for spec in (each["spec"] for each in documents if each["kind"] in ("Deployment", "DaemonSet")):
        spec["template"]["spec"]["hostNetwork"] = True
        for container in spec["template"]["spec"]["containers"]:
            container.setdefault("env", []).extend({"name": name, "value": text} for name, text in variables.items())
        adapt(spec)
    return yaml.safe_dump_all(documents)


def api_variables(host: Host) -> dict[str, str]:
    record = host.folder.load()
    return {"KUBERNETES_SERVICE_HOST": record.address, "KUBERNETES_SERVICE_PORT": str(record.ports.api)}


def python_files(libraries: Iterable[str]) -> dict[str, Path]:
    """The running Python in python/, Hostward and those libraries in packages/, and what all link to in lib/."""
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


@functools.cache
def archive() -> bytes:
    busybox = rootfs.path() / "bin/busybox"
    paths = python_files(_LIBRARIES) | {"bin/busybox": busybox}
    files = {name: path.read_bytes() for name, path in paths.items()}
    for name, path in paths.items():
        if name.endswith(".py"):
            with contextlib.suppress(SyntaxError):
                files[importlib.util.cache_from_source(name)] = _bytecode(path, files[name])
    files["bin/hostward"] = b"#!/python/bin/python3\nfrom hostward.cli.main import main\n\nmain()\n"
    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split()
    links = {f"bin/{name}": "busybox" for name in applets if name != "busybox"}
    return images.single(IMAGE, files, links | {"lib64": "lib"}, _START)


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
    """The shared libraries that Python and its extensions need, and their loader."""
    programs = [Path(sys.executable).resolve(), *(path for path in paths if path.suffix == ".so")]
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    return {Path(path) for path in re.findall(r"^\t(?:.* => )?(/.*) \(0x", listing, re.MULTILINE)}


def _bytecode(path: Path, source: bytes) -> bytes:
    """Stamped with the time 0 that files have in the image. Without it, each start of a pod compiles everything."""

    def header(modified: int) -> bytes:
        return importlib.util.MAGIC_NUMBER + struct.pack("<III", 0, modified, len(source))

    with contextlib.suppress(OSError):
        cached = Path(importlib.util.cache_from_source(path)).read_bytes()
        if cached.startswith(header(int(path.stat().st_mtime))):
            return header(0) + cached[len(header(0)) :]
    return header(0) + marshal.dumps(compile(source, path, "exec", dont_inherit=True))
