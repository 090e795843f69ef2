"""Copies a release into a mirror, in the layout that `release add --from-url` reads."""

import asyncio
import hashlib
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import aiohttp

from hostward.api.releases import Artifact, KubernetesRelease
from hostward.base.errors import HostwardError, describe
from hostward.base.files import write_atomic
from hostward.base.text import ending
from hostward.install.downloads import verified_download
from hostward.install.downloads.release_sources import RuntimeSource, runtime_urls


def mirror_paths(release: KubernetesRelease, artifact: Artifact, runtime: RuntimeSource) -> tuple[str, str]:
    """Return an artifact's path in a mirror, and the path of its checksum file, which is empty if it has none."""
    version, name = release.spec.version, artifact.url.rpartition("/")[2]
    if release.spec.distribution != "kubeadm":
        # RKE2's list is itself a file that hosts take, so it is copied as it is.
        is_listed = release.spec.distribution == "k3s" and artifact.name != "installer"
        return f"{version}/{name}", f"{version}/sha256sum-{artifact.arch}.txt" if is_listed else ""
    for path, listing in runtime_urls(runtime, "", artifact.arch).get(artifact.name, ()):
        if path.endswith(f"/{name}"):
            return path.lstrip("/"), listing.lstrip("/")
    path = f"{version}/bin/linux/{artifact.arch}/{artifact.name}"
    return path, f"{path}.sha256"


async def copy_release(
    release: KubernetesRelease, runtime: RuntimeSource, mirror: Path, say: Callable[[str], None]
) -> None:
    """Download the files of a release that the mirror lacks.

    A checksum is written only after its file, so an interrupted copy never offers a file that it lacks.
    """
    async with verified_download.new_session() as session:
        for artifact in sorted(release.spec.artifacts, key=lambda each: each.name in ("checksums", "k3s")):
            path, listing = mirror_paths(release, artifact, runtime)
            if await asyncio.to_thread(_digest, mirror / path) != artifact.sha256:
                say(f"  {path}")
                await _download(session, artifact, mirror / path)
            if listing:
                _write_checksum(mirror / listing, Path(path).name, artifact.sha256)


def require_kubeadm(release: KubernetesRelease, architecture: str) -> Artifact:
    """Return the release's kubeadm for an architecture, which `images_of` has to run, or raise if there is none."""
    kubeadm = release.artifact("kubeadm", architecture)
    if kubeadm is None:
        raise HostwardError(
            f"There is no kubeadm {release.spec.version} for {architecture}, to list its images. Check --from-url."
        )
    return kubeadm


async def images_of(release: KubernetesRelease, mirror: Path, architecture: str) -> list[str]:
    """List the images that a release needs, by running its own kubeadm.

    kubeadm runs from a temporary copy, because the mirror's disk may be mounted noexec.
    """
    version = release.spec.version
    kubeadm = require_kubeadm(release, architecture)
    with tempfile.TemporaryDirectory() as scratch:
        program, kept = Path(scratch, "kubeadm"), mirror / mirror_paths(release, kubeadm, RuntimeSource())[0]
        if kept.exists():
            program.write_bytes(kept.read_bytes())
        else:
            async with verified_download.new_session() as session:
                await _download(session, kubeadm, program)
        program.chmod(0o700)
        command = [str(program), "config", "images", "list", f"--kubernetes-version={version}"]
        try:
            done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=120)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise HostwardError(f"Cannot run kubeadm {version} to list its images: {describe(error)}.") from None
    if done.returncode:
        raise HostwardError(f"kubeadm {version} does not list its images: {ending(done.stderr.strip(), 300)}")
    return done.stdout.split()


async def _download(session: aiohttp.ClientSession, artifact: Artifact, target: Path) -> None:
    try:
        await verified_download.save(session, artifact.url, artifact.sha256, target)
    except verified_download.WrongChecksum as error:
        raise HostwardError(f"{error} Check --from-url.") from None
    except HostwardError as error:
        raise HostwardError(f"{error} Run this again to go on.") from None


def _digest(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write_checksum(listing: Path, name: str, checksum: str) -> None:
    """Add or replace one file's line in a checksum list, which may also cover files of earlier fetches."""
    lines = listing.read_text().splitlines() if listing.exists() else []
    others = [line for line in lines if not line.endswith(f" {name}")]
    write_atomic(listing, "".join(f"{line}\n" for line in [*others, f"{checksum}  {name}"]), 0o644)
