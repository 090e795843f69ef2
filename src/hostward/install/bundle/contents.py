"""Lists the files of the agent's bundle, by their names in the archive."""

import contextlib
import fnmatch
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import hostward

ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}
"""Maps Kubernetes' name for each architecture to the kernel's."""

PACKAGES = ("python==3.12.13", "libstdcxx==15.2.0")
PYTHON = "bin/python3.12"
STANDARD_LIBRARY = "lib/python3.12"
SITE_PACKAGES = f"{STANDARD_LIBRARY}/site-packages"

_HERE = Path(__file__).parent
_OWN_PACKAGES = ("base", "wire", "link", "agent", "enforcer", "api_proxy")
_HUB_ONLY_FILES = ("southbound*",)
_WHEELS = ("grpcio", "protobuf", "cryptography", "msgspec")
_NEEDED_BY_WHEELS = ("cffi", "pycparser", "typing-extensions")
_LIBRARIES = ("bz2", "crypto", "expat", "ffi", "gcc_s", "lzma", "ssl", "stdc++", "uuid", "z")
_UNUSED_FOLDERS = (
    *("config-3*", "curses", "dbm", "ensurepip", "idlelib", "lib2to3", "pydoc_data", "site-packages", "sqlite3"),
    *("test", "tkinter", "turtledemo", "venv"),
)
_UNUSED_EXTENSIONS = ("_crypt.*", "_curses*", "_sqlite3.*", "*_test*", "_tkinter.*", "nis.*", "readline.*", "*xx*")


def install_script() -> str:
    """Return the POSIX shell script that the pasted enrolment line downloads and runs."""
    return (_HERE / "install.sh").read_text()


def wheel_pins() -> list[str]:
    """Pin the agent's libraries to the versions that the hub runs, so that both ends of the link agree."""
    pins = [f"{name}=={metadata.version(name)}" for name in _WHEELS]
    for name in _NEEDED_BY_WHEELS:
        with contextlib.suppress(metadata.PackageNotFoundError):
            pins.append(f"{name}=={metadata.version(name)}")
    return pins


def own_files() -> dict[str, bytes]:
    """Return Hostward's own files in the bundle."""
    root = Path(hostward.__file__).parent
    sources = [root / "__init__.py", *(path for package in _OWN_PACKAGES for path in _files(root / package))]
    sources = [path for path in sources if not _matches(path.name, _HUB_ONLY_FILES)]
    files = {f"{SITE_PACKAGES}/hostward/{path.relative_to(root)}": path.read_bytes() for path in sources}
    files["bin/hostward"] = (_HERE / "launcher.sh").read_bytes()
    files["libexec/hostward"] = b"from hostward.agent.main import main\n\nraise SystemExit(main())\n"
    return files


def runtime_files(prefix: Path, wheels: Path) -> dict[str, Path]:
    """Return the rest of the bundle: what the agent needs from a conda prefix and from pip's target folder."""
    chosen = [prefix / PYTHON]
    for library in _LIBRARIES:
        chosen += [path for path in prefix.glob(f"lib/lib{library}.so.*") if path.suffix != ".py"]
    for path in _files(prefix / STANDARD_LIBRARY):
        top = path.relative_to(prefix / STANDARD_LIBRARY).parts[0]
        is_unused_extension = top == "lib-dynload" and _matches(path.name, _UNUSED_EXTENSIONS)
        if not _matches(top, _UNUSED_FOLDERS) and not is_unused_extension:
            chosen.append(path)
    files = {str(path.relative_to(prefix)): path for path in chosen}
    for path in _files(wheels):
        # Scripts name the Python that installed them, and RECORD holds their hashes.
        if path.relative_to(wheels).parts[0] != "bin" and path.name != "RECORD":
            files[f"{SITE_PACKAGES}/{path.relative_to(wheels)}"] = path
    return files


def _files(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("[!.]*"):
        if path.is_file() and path.parent.name != "__pycache__" and path.suffix != ".pyi":
            yield path


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)
