"""Builds the agent's bundle once, and keeps it in the cache.

The bundle has two layers: the Python runtime, which is slow to build and seldom changes, and Hostward's own code.
"""

import asyncio
import contextlib
import hashlib
import json
import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.files import replacing, write_atomic
from hostward.base.text import quoted, shortened
from hostward.install.bundle import contents
from hostward.install.downloads.conda_packages import OLDEST_GLIBC, PLATFORMS, fetch
from hostward.install.downloads.download_cache import cache_lock
from hostward.install.parent_death import with_parent_death_signal
from hostward.wire import builds

log = logging.getLogger(__name__)

_HERE = Path(__file__).parent
_HOME_ON_HOST = "/opt/hostward/current"
"""The prefix that is written into the programs. OpenSSL loads its configuration from there, as root."""

_BUNDLES_KEPT = 3
_KEEP_RECENT_SECONDS = 3600
"""A bundle that was requested this recently is kept, since another hub on the same cache may be serving it."""


@dataclass(frozen=True)
class Bundle:
    """A finished bundle in the cache. `build` is the id that its agent reports."""

    path: Path
    sha256: str
    build: str = ""


@dataclass(frozen=True)
class _Plan:
    architecture: str
    pins: list[str]
    own_files: dict[str, bytes]
    runtime: Path
    bundle: Path


def agent_build() -> str:
    """Return the build id of the agent that this code makes, on any architecture, without building it."""
    return _build_of(_plan(Path(), "").bundle)


async def agent_bundle(cache: Path, architecture: str) -> Bundle:
    """Return the bundle for `amd64` or `arm64`, and build it if the cache lacks it.

    Once built this takes milliseconds. Call it again rather than keep the path, since unused bundles are deleted.
    """
    if architecture not in contents.ARCHITECTURES:
        raise InputError(f"There is no agent for {quoted(architecture)}, only for {' and '.join(PLATFORMS)}.")
    folder = cache.absolute() / "bundles" / architecture
    try:
        plan = await asyncio.to_thread(_plan, folder, architecture)
        if bundle := await asyncio.to_thread(_cached, plan.bundle):
            return bundle
        async with cache_lock(folder / "lock"):
            return await asyncio.to_thread(_cached, plan.bundle) or await _build(cache, plan)
    except OSError as error:
        raise HostwardError(f"Cannot build the agent's bundle ({describe(error)}). Check {folder}.") from error


def _plan(folder: Path, architecture: str) -> _Plan:
    pins, own_files = contents.wheel_pins(), contents.own_files()
    recipe = [path.read_bytes() for path in sorted(_HERE.glob("*.py"))]
    runtime = _short_hash([recipe, pins])
    bundle = _short_hash([runtime, sorted(own_files.items())])
    own_files = {**own_files, builds.FILE: bundle.encode()}
    return _Plan(architecture, pins, own_files, folder / f"runtime-{runtime}.gz", folder / f"agent-{bundle}.tar.gz")


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _build_of(bundle: Path) -> str:
    return bundle.name.removeprefix("agent-").removesuffix(".tar.gz")


def _digest_file(bundle: Path) -> Path:
    return bundle.with_name(f"{bundle.name}.sha256")


def _cached(path: Path) -> Bundle | None:
    try:
        bundle = Bundle(path, _digest_file(path).read_text(), _build_of(path))
        with contextlib.suppress(OSError):  # the cache of an image is read-only
            os.utime(path)
    except FileNotFoundError:
        return None
    return bundle


async def _build(cache: Path, plan: _Plan) -> Bundle:
    log.info("Building the agent's bundle for %s", plan.architecture)
    folder = plan.bundle.parent
    # This machine's copy of the bundle's Python does the work, so the hub's own needs no pip and no like version.
    tools = await fetch(cache, *contents.PACKAGES, destined_for=_HOME_ON_HOST)
    scratch = Path(tempfile.mkdtemp(prefix="scratch-", dir=folder))
    try:
        if not plan.runtime.exists():
            platform = PLATFORMS[plan.architecture]
            prefix = await fetch(cache, *contents.PACKAGES, platform=platform, destined_for=_HOME_ON_HOST)
            await _install_wheels(tools, plan, scratch)
            files = await asyncio.to_thread(contents.runtime_files, prefix, scratch / "wheels")
            await asyncio.to_thread(_concatenate, [await _pack(tools, files, scratch, "first")], plan.runtime)
        os.utime(plan.runtime)
        files = await asyncio.to_thread(_write_out, plan.own_files, scratch)
        digest = await asyncio.to_thread(
            _concatenate, [plan.runtime, await _pack(tools, files, scratch, "last")], plan.bundle
        )
        await asyncio.to_thread(write_atomic, _digest_file(plan.bundle), digest, 0o644)
    finally:
        await asyncio.to_thread(_prune, folder)
    return Bundle(plan.bundle, digest, _build_of(plan.bundle))


async def _install_wheels(tools: Path, plan: _Plan, scratch: Path) -> None:
    [pip] = (tools / contents.STANDARD_LIBRARY).glob("ensurepip/_bundled/pip-*.whl")
    machine = contents.ARCHITECTURES[plan.architecture]
    glibcs = range(int(OLDEST_GLIBC.removeprefix("2.")), 16, -1)
    platforms = [*(f"manylinux_2_{minor}_{machine}" for minor in glibcs), f"manylinux2014_{machine}"]
    options = ["--quiet", "--no-input", "--disable-pip-version-check", "--no-user", "--no-compile"]
    options += ["--only-binary=:all:", f"--target={scratch / 'wheels'}", *(f"--platform={name}" for name in platforms)]
    await _run_python(
        tools,
        [str(pip / "pip"), "install", *options, *plan.pins],
        scratch,
        "Cannot fetch the agent's libraries with pip: {}. Check the network and pip's settings.",
    )


def _write_out(files: Mapping[str, bytes], scratch: Path) -> dict[str, Path]:
    """Write out the bytes that were hashed, so that they are packed even if the sources have changed since."""
    paths = {name: scratch / "own" / name for name in files}
    for name, path in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(files[name])
    return paths


async def _pack(tools: Path, files: Mapping[str, Path], scratch: Path, position: str) -> Path:
    manifest, layer = scratch / f"{position}.json", scratch / f"{position}.gz"
    await asyncio.to_thread(manifest.write_text, json.dumps(files, default=str))
    arguments = [str(_HERE / "pack.py"), str(manifest), str(layer), position]
    await _run_python(tools, arguments, scratch, "Cannot pack the agent's bundle: {}.")
    return layer


def _concatenate(layers: list[Path], target: Path) -> str:
    digest = hashlib.sha256()
    with replacing(target, 0o644) as output:
        for layer in layers:
            with layer.open("rb") as file:
                while block := file.read(2**20):
                    digest.update(block)
                    output.write(block)
    return digest.hexdigest()


async def _run_python(tools: Path, arguments: list[str], scratch: Path, failure: str) -> None:
    variables = {"PIP_REQUIRE_VIRTUALENV": "0", "TMPDIR": str(scratch)}
    command = with_parent_death_signal([str(tools / contents.PYTHON), "-I", "-B", *arguments], variables, inherit=True)
    with (
        tempfile.TemporaryFile(dir=scratch) as output,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        ) as process,
    ):
        try:
            while process.poll() is None:
                await asyncio.sleep(0.05)
        finally:
            process.kill()
        if process.returncode:
            output.seek(0)
            lines = output.read().decode(errors="replace").strip().splitlines() or [f"exit code {process.returncode}"]
            raise HostwardError(failure.format(shortened(lines[-1].strip().rstrip("."), 300)))


def _prune(folder: Path) -> None:
    for scratch in folder.glob("scratch-*"):
        shutil.rmtree(scratch, ignore_errors=True)
    for draft in folder.glob(".*"):
        draft.unlink(missing_ok=True)
    for pattern in ("agent-*.tar.gz", "runtime-*.gz"):
        for path in sorted(folder.glob(pattern), key=os.path.getmtime)[:-_BUNDLES_KEPT]:
            if time.time() - path.stat().st_mtime > _KEEP_RECENT_SECONDS:
                _digest_file(path).unlink(missing_ok=True)
                path.unlink()
