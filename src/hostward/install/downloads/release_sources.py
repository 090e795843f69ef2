"""Finds the files of a Kubernetes release and their checksums, in the layout in which upstream publishes them."""

import asyncio
import contextlib
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

import aiohttp

from hostward.api.meta import ObjectMeta
from hostward.api.releases import (
    NEWEST_CHECKED_MINOR,
    Artifact,
    Distribution,
    KubernetesRelease,
    KubernetesReleaseSpec,
    clean_version,
    distribution_in,
    minor_of,
)
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.files import decode_text
from hostward.bootstrap.runtime import NAMES as RUNTIME_PROGRAMS

OFFICIAL = {
    "kubeadm": "https://dl.k8s.io/release",
    "k3s": "https://github.com/k3s-io/k3s/releases/download",
    "rke2": "https://github.com/rancher/rke2/releases/download",
}
# The installers are no part of a release, so they come from the source at its tag.
_INSTALLERS = {
    OFFICIAL["k3s"]: "https://raw.githubusercontent.com/k3s-io/k3s",
    OFFICIAL["rke2"]: "https://raw.githubusercontent.com/rancher/rke2",
}
_GITHUB = "https://github.com"
_ARCHITECTURES = ("amd64", "arm64")
_MAX_FILE_BYTES = 2**20
_RUNTIME_URL = r"(?P<base>.+)/[^/]+/[^/]+/releases/download/v(?P<version>[^/]+)/[^/]+"


def _clean_base(base: str) -> str:
    base = base.strip().rstrip("/")
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", base):
        raise InputError("--from-url must be an http:// or https:// address with no password and no query in it.")
    return base


def folder_url(base: str, version: str) -> str:
    """Return the URL of a version's folder. `base` may already end in that version."""
    base = _clean_base(base)
    return f"{base.removesuffix('/' + version).removesuffix('/' + quote(version))}/{quote(version)}"


def download_url(base: str, version: str, architecture: str, program: str) -> str:
    return f"{folder_url(base, version)}/bin/linux/{architecture}/{program}"


def installer_url(base: str, version: str) -> str:
    source, _, tag = folder_url(base, version).rpartition("/")
    return f"{_INSTALLERS.get(source, source)}/{tag}/install.sh"


@dataclass(frozen=True)
class RuntimeSource:
    """Where to find a container runtime, and the versions of its three programs."""

    base: str | None = None
    """The mirror that replaces GitHub. If it is None, the mirror of Kubernetes is used, if there is one."""
    containerd: str = "2.3.5"
    runc: str = "1.4.3"
    cni_plugins: str = "1.9.1"


EARLIER_DEFAULT = RuntimeSource(containerd="2.3.5", runc="1.3.3", cni_plugins="1.9.0")
"""The default runtime before the present one. A mirror that was filled then holds only these versions."""


class RuntimeMissing(InputError):
    """A source lacks a file of the container runtime that it was expected to have."""


class _Forbidden(HostwardError):
    """A server answered 403. An object store says that of a missing file, and GitHub of too many requests."""


async def find_release(
    version: str, mirror: str | None, *, images: bool = False, runtime: RuntimeSource | Sequence[Artifact] | None = None
) -> KubernetesRelease:
    """Read the checksums of a version's files. `runtime` is where to look for a container runtime, or its files."""
    distribution = distribution_in(version)
    base = OFFICIAL[distribution] if mirror is None else mirror
    artifacts = await find_artifacts(distribution, base, version, images)
    if distribution == "kubeadm":
        architectures = {each.arch for each in artifacts}
        if runtime is None:
            runtime = RuntimeSource()
        if isinstance(runtime, RuntimeSource):
            beside = _GITHUB if base == OFFICIAL[distribution] else folder_url(base, version).rpartition("/")[0]
            runtime = await find_runtime(runtime, beside, architectures)
        artifacts += tuple(each for each in runtime if each.arch in architectures)
    spec = KubernetesReleaseSpec(version=version, artifacts=artifacts, distribution=distribution)
    return KubernetesRelease(metadata=ObjectMeta(name=name_of(version)), spec=spec)


async def stable_version(base: str, architecture: str) -> str | None:
    """Ask a source for its stable version, or for the last patch of the newest checked minor if that is older.

    Many mirrors publish no such marker, or a copy of one whose version they lack. Both give None.
    """
    async with _session() as session:
        for marker in "stable.txt", f"stable-1.{NEWEST_CHECKED_MINOR}.txt":
            text = _text(await _fetch(session, f"{_clean_base(base)}/{marker}") or b"").strip()
            is_checked = re.fullmatch(r"v1\.[0-9]{1,3}\.[0-9]{1,4}", text) and minor_of(text) <= NEWEST_CHECKED_MINOR
            if is_checked and await _kubeadm(session, base, text, architecture):
                return text
    return None


def name_of(version: str) -> str:
    """Return the name of the KubernetesRelease for a version."""
    return version.replace("+", "-")


def base_of(release: KubernetesRelease) -> str:
    """Return the base URL that a release came from, or an empty string if it is not in the upstream layout."""
    version = clean_version(release.spec.version)
    base, found, _ = release.spec.artifacts[0].url.rpartition(f"/{quote(version)}/")
    return base if found else ""


def runtime_urls(source: RuntimeSource, base: str, architecture: str) -> dict[str, list[tuple[str, str]]]:
    """List the candidate URLs of each runtime program, best first, each with the URL of its checksum."""

    def folder(project: str, version: str) -> str:
        return f"{base}/{project}/releases/download/v{version}"

    # The static build does not need a recent C library.
    builds = [f"containerd{kind}-{source.containerd}-linux-{architecture}.tar.gz" for kind in ("-static", "")]
    containerd, runc = folder("containerd/containerd", source.containerd), folder("opencontainers/runc", source.runc)
    plugins = folder("containernetworking/plugins", source.cni_plugins)
    plugins += f"/cni-plugins-linux-{architecture}-v{source.cni_plugins}.tgz"
    return {
        "containerd": [(f"{containerd}/{build}", f"{containerd}/{build}.sha256sum") for build in builds],
        "runc": [(f"{runc}/runc.{architecture}", f"{runc}/runc.sha256sum")],
        "cni-plugins": [(plugins, f"{plugins}.sha256")],
    }


def runtime_of(release: KubernetesRelease) -> list[Artifact]:
    """Return the artifacts of a release that belong to the container runtime."""
    return [each for each in release.spec.artifacts if each.name in RUNTIME_PROGRAMS]


def runtime_source_of(artifacts: Sequence[Artifact]) -> RuntimeSource | None:
    """Work out a runtime's source and versions from its files' addresses, if those are in the upstream layout."""
    places = {each.name: re.fullmatch(_RUNTIME_URL, each.url) for each in artifacts}
    containerd, runc, plugins = (places.get(name) for name in ("containerd", "runc", "cni-plugins"))
    if not (containerd and runc and plugins):
        return None
    return RuntimeSource(containerd["base"], containerd["version"], runc["version"], plugins["version"])


async def find_runtime(source: RuntimeSource, otherwise: str, architectures: set[str]) -> list[Artifact]:
    """Find the container runtime at its own source or, if it names none, at `otherwise`.

    Only a mirror that plainly has no part of the default runtime gives an empty list. Every other failure is an error,
    since a release that is stored with no runtime fails much later, on the first bare host.
    """
    base = _clean_base(source.base or otherwise)
    found: list[Artifact] = []
    missing: list[str] = []
    refused: list[str] = []
    answered: list[str] = []

    async def find(name: str, architecture: str, choices: list[tuple[str, str]]) -> Artifact | None:
        refusals = []
        for url, list_url in choices:
            try:
                listing = await _read(session, list_url)
            except _Forbidden:
                refusals.append(list_url)
                continue
            if checksum := _checksums(listing or b"").get(url.rpartition("/")[2]):
                answered.append(list_url)
                return Artifact(name=name, arch=architecture, url=url, sha256=checksum)
        missing.append(choices[-1][1])
        refused.extend(refusals)
        return None

    async with _session() as session:
        for architecture in sorted(architectures):
            wanted = runtime_urls(source, base, architecture)
            artifacts = await asyncio.gather(*(find(name, architecture, choices) for name, choices in wanted.items()))
            if all(artifacts):
                found += filter(None, artifacts)
        # If a file that was served a moment ago is served again, the server is not turning every request away.
        if refused and not (found and await _fetch(session, answered[0])):
            raise RuntimeMissing(
                f"Cannot read {min(refused)}: HTTP 403, so it is not known whether the container runtime is there. "
                "Try again, or give --runtime-from-url. If the hosts have their own runtime, give --no-runtime."
            )
    is_expected = source != RuntimeSource() or base == _GITHUB or bool(answered)
    if is_expected and not found:
        raise RuntimeMissing(
            f"There is no checksum in {min(missing)}. Check --runtime-from-url, and the versions in --containerd, "
            "--runc and --cni-plugins. If the hosts have their own runtime, give --no-runtime."
        )
    return found


def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30), trust_env=True)


def _checksums(listing: bytes) -> dict[str, str]:
    rows = re.findall(r"^[ \t]*([0-9a-f]{64})[ \t]+\*?(?:\S*/)?(\S+)[ \t]*$", _text(listing), re.MULTILINE)
    return {file: checksum for checksum, file in rows}


async def find_artifacts(distribution: Distribution, base: str, version: str, images: bool) -> tuple[Artifact, ...]:
    """Find a version's files, for each architecture for which the source has everything that is needed."""
    found: list[Artifact] = []
    async with _session() as session:
        for architecture in _ARCHITECTURES:
            if distribution == "kubeadm":
                found += await _kubeadm(session, base, version, architecture)
            else:
                found += await _rancher(session, distribution, base, version, architecture, images)
    if found:
        return tuple(found)
    if distribution == "kubeadm":
        what, example = "kubeadm and kubelet", download_url(base, version, "amd64", "kubelet.sha256")
    else:
        what, example = distribution, f"{folder_url(base, version)}/sha256sum-amd64.txt"
    raise InputError(f"There is no {what} {version} with checksums like {example}. Check the version.")


async def _kubeadm(session: aiohttp.ClientSession, base: str, version: str, architecture: str) -> list[Artifact]:
    async def find(program: str) -> Artifact | None:
        url = download_url(base, version, architecture, program)
        if (data := await _fetch(session, f"{url}.sha256")) is None:
            return None
        if not (checksum := re.match(r"\s*([0-9a-f]{64})(\s|$)", _text(data))):
            raise InputError(f"{url}.sha256 does not hold a sha256 checksum. Check --from-url.")
        return Artifact(name=program, arch=architecture, url=url, sha256=checksum[1])

    kubeadm, kubelet, kubectl = await asyncio.gather(*map(find, ("kubeadm", "kubelet", "kubectl")))
    return list(filter(None, (kubeadm, kubelet, kubectl))) if kubeadm and kubelet else []


async def _rancher(
    session: aiohttp.ClientSession, distribution: str, base: str, version: str, architecture: str, images: bool
) -> list[Artifact]:
    """Find the files of k3s or RKE2, whose checksums are all listed in one file."""
    folder = folder_url(base, version)
    list_url = f"{folder}/sha256sum-{architecture}.txt"
    if (listing := await _fetch(session, list_url)) is None:
        return []
    if len(listing) > _MAX_FILE_BYTES:
        raise InputError(f"{list_url} is larger than the limit of 1 MiB. Check --from-url.")
    if not (checksums := _checksums(listing)):
        raise InputError(f"{list_url} does not hold a sha256 checksum. Check --from-url.")

    def listed(name: str, *files: str) -> list[Artifact]:
        present = [file for file in files if file in checksums][:1]
        return [
            Artifact(name=name, arch=architecture, url=f"{folder}/{file}", sha256=checksums[file]) for file in present
        ]

    def read(name: str, url: str, data: bytes) -> Artifact:
        return Artifact(name=name, arch=architecture, url=url, sha256=hashlib.sha256(data).hexdigest())

    if distribution == "k3s":
        program = "k3s" if architecture == "amd64" else f"k3s-{architecture}"
        archive = "k3s-airgap-images"
    else:
        program = f"rke2.linux-{architecture}.tar.gz"
        archive = "rke2-images.linux"
    if not (found := listed(distribution, program)):
        return []
    if distribution == "rke2":
        found.append(read("checksums", list_url, listing))
    if images:
        if not (archives := listed("images", *(f"{archive}-{architecture}.tar{end}" for end in (".zst", ".gz", "")))):
            raise InputError(f"{list_url} lists no archive of images. Leave out --images.")
        found += archives
    url = installer_url(base, version)
    if (installer := await _fetch(session, url)) is not None:
        if not installer.startswith(b"#!") or len(installer) > _MAX_FILE_BYTES:
            raise InputError(f"{url} is not a shell script of at most 1 MiB. Check --from-url.")
        found.append(read("installer", url, installer))
    return found


async def _fetch(session: aiohttp.ClientSession, url: str) -> bytes | None:
    """Read a small file, or give None if it is not there. Object stores answer 403 for such a file."""
    try:
        return await _read(session, url)
    except _Forbidden:
        return None


async def _read(session: aiohttp.ClientSession, url: str) -> bytes | None:
    """Read no further than just past the limit. A 404 gives None."""
    try:
        async with session.get(url) as response:
            if response.status == 403:
                raise _Forbidden(url)
            if response.status == 404:
                return None
            if not response.ok:
                raise HostwardError(f"Cannot read {url}: HTTP {response.status}. Try again, or check --from-url.")
            try:
                return await response.content.readexactly(_MAX_FILE_BYTES + 1)
            except asyncio.IncompleteReadError as whole:
                return whole.partial
    except (aiohttp.ClientError, TimeoutError) as error:
        raise HostwardError(f"Cannot read {url}: {describe(error)}. For a mirror, give --from-url.") from None


def _text(data: bytes) -> str:
    with contextlib.suppress(InputError):  # it is not even text
        return decode_text(data, "").lower()
    return ""
