"""Finding a release's files and their checksums, in the layout in which its makers publish them."""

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
    Artifact,
    Distribution,
    KubernetesRelease,
    KubernetesReleaseSpec,
    clean_version,
    distribution_in,
)
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.files import decode_text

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
_LARGEST = 2**20


def folder_url(base: str, version: str) -> str:
    base = base.strip().rstrip("/")
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", base):
        raise InputError("--from-url must be an http:// or https:// address with no password and no query in it.")
    return f"{base.removesuffix('/' + version).removesuffix('/' + quote(version))}/{quote(version)}"


def download_url(base: str, version: str, architecture: str, program: str) -> str:
    return f"{folder_url(base, version)}/bin/linux/{architecture}/{program}"


def installer_url(base: str, version: str) -> str:
    source, _, tag = folder_url(base, version).rpartition("/")
    return f"{_INSTALLERS.get(source, source)}/{tag}/install.sh"


@dataclass(frozen=True)
class RuntimeSource:
    base: str | None = None
    """What stands for GitHub. Left out: the mirror of Kubernetes, if there is one."""
    containerd: str = "2.3.5"
    runc: str = "1.3.3"
    cni_plugins: str = "1.9.0"


async def find_release(
    version: str, mirror: str | None, *, images: bool = False, runtime: RuntimeSource | Sequence[Artifact] | None = None
) -> KubernetesRelease:
    """`runtime` is where to look for a container runtime, or its files. A source that has none gives none."""
    distribution = distribution_in(version)
    base = OFFICIAL[distribution] if mirror is None else mirror
    artifacts = await find_artifacts(distribution, base, version, images)
    if distribution == "kubeadm":
        runtime, architectures = RuntimeSource() if runtime is None else runtime, {each.arch for each in artifacts}
        if isinstance(runtime, RuntimeSource):
            runtime = await _runtime(
                runtime, _GITHUB if base == OFFICIAL[distribution] else base, version, architectures
            )
        artifacts += tuple(each for each in runtime if each.arch in architectures)
    spec = KubernetesReleaseSpec(version=version, artifacts=artifacts, distribution=distribution)
    return KubernetesRelease(metadata=ObjectMeta(name=name_of(version)), spec=spec)


def name_of(version: str) -> str:
    return version.replace("+", "-")


def base_of(release: KubernetesRelease) -> str:
    """The source that it came from, if it is in the makers' layout."""
    version = clean_version(release.spec.version)
    base, found, _ = release.spec.artifacts[0].url.rpartition(f"/{quote(version)}/")
    return base if found else ""


def runtime_urls(source: RuntimeSource, base: str, architecture: str) -> dict[str, list[tuple[str, str]]]:
    """For each program the files that would do, best first, each with the file that has its checksum."""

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


async def _runtime(source: RuntimeSource, otherwise: str, version: str, architectures: set[str]) -> list[Artifact]:
    base, found = folder_url(source.base or otherwise, version).rpartition("/")[0], list[Artifact]()

    async def find(name: str, architecture: str, choices: list[tuple[str, str]]) -> Artifact | None:
        for url, list_url in choices:
            if checksum := _checksums(await _fetch(session, list_url) or b"").get(url.rpartition("/")[2]):
                return Artifact(name=name, arch=architecture, url=url, sha256=checksum)
        return None

    async with _session() as session:
        for architecture in sorted(architectures):
            wanted = runtime_urls(source, base, architecture)
            three = await asyncio.gather(*(find(name, architecture, choices) for name, choices in wanted.items()))
            found += filter(None, three) if all(three) else ()
            if source != RuntimeSource() and not found:
                lacking = next(choices[-1][1] for choices, each in zip(wanted.values(), three, strict=True) if not each)
                raise InputError(f"There is no checksum in {lacking}. Check its version, and --runtime-from-url.")
    return found


def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30), trust_env=True)


def _checksums(listing: bytes) -> dict[str, str]:
    rows = re.findall(r"^[ \t]*([0-9a-f]{64})[ \t]+\*?(?:\S*/)?(\S+)[ \t]*$", _text(listing), re.MULTILINE)
    return {file: checksum for checksum, file in rows}


async def find_artifacts(distribution: Distribution, base: str, version: str, images: bool) -> tuple[Artifact, ...]:
    """An architecture counts only if the source has all that the distribution needs for it."""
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
    """One file lists the checksums of all the others."""
    folder = folder_url(base, version)
    list_url = f"{folder}/sha256sum-{architecture}.txt"
    if (listing := await _fetch(session, list_url)) is None:
        return []
    if len(listing) > _LARGEST:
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
        program, archive = "k3s" if architecture == "amd64" else f"k3s-{architecture}", "k3s-airgap-images"
    else:
        program, archive = f"rke2.linux-{architecture}.tar.gz", "rke2-images.linux"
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
        if not installer.startswith(b"#!") or len(installer) > _LARGEST:
            raise InputError(f"{url} is not a shell script of at most 1 MiB. Check --from-url.")
        found.append(read("installer", url, installer))
    return found


async def _fetch(session: aiohttp.ClientSession, url: str) -> bytes | None:
    """Gives None if there is no such file. It reads no further than just past the limit."""
    try:
        async with session.get(url) as response:
            if response.status in (403, 404):  # object stores answer 403 for a file that is not there
                return None
            if not response.ok:
                raise HostwardError(f"Cannot read {url}: HTTP {response.status}. Try again, or check --from-url.")
            try:
                return await response.content.readexactly(_LARGEST + 1)
            except asyncio.IncompleteReadError as whole:
                return whole.partial
    except (aiohttp.ClientError, TimeoutError) as error:
        raise HostwardError(f"Cannot read {url}: {describe(error)}. For a mirror, give --from-url.") from None


def _text(data: bytes) -> str:
    with contextlib.suppress(InputError):  # it is not even text
        return decode_text(data, "").lower()
    return ""
