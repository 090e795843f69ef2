"""Downloads the store's programs as etcd and Kubernetes publish them: statically linked, for amd64 and arm64.

Each file is checked against the sha256 that is published beside it. A mirror replaces both upstream sites, and has the
layout of `release add --from-url`.
"""

import asyncio
import re
import shutil
import tarfile
from pathlib import Path

import aiohttp

from hostward.base.errors import HostwardError, describe
from hostward.base.net import public_url
from hostward.install.downloads import download_cache, verified_download

_GITHUB = "https://github.com"
_KUBERNETES = "https://dl.k8s.io/release"
_MAX_CHECKSUM_FILE_BYTES = 2**16


def etcd_urls(version: str, architecture: str, mirror: str | None = None) -> tuple[str, str]:
    """Return the address of etcd's archive, and of the file that has its checksum."""
    folder = f"{mirror or _GITHUB}/etcd-io/etcd/releases/download/v{version}"
    return f"{folder}/etcd-v{version}-linux-{architecture}.tar.gz", f"{folder}/SHA256SUMS"


def kubernetes_urls(program: str, version: str, architecture: str, mirror: str | None = None) -> tuple[str, str]:
    """Return the address of one of Kubernetes' programs, and of the file that has its checksum."""
    url = f"{mirror or _KUBERNETES}/v{version}/bin/linux/{architecture}/{program}"
    return url, f"{url}.sha256"


async def etcd(cache: Path, version: str, architecture: str, mirror: str | None) -> Path:
    """Fetch etcd unless the cache has it, and return its path."""
    entry = _entry(cache, "etcd", version, architecture)
    url, checksum_url = etcd_urls(version, architecture, mirror)

    async def fill() -> str:
        archive = entry / "archive.tar.gz"
        await _download(f"etcd {version}", url, checksum_url, archive)
        try:
            await asyncio.to_thread(_extract, archive, f"etcd-v{version}-linux-{architecture}/etcd", entry / "etcd")
        except (tarfile.TarError, KeyError, EOFError) as error:
            raise HostwardError(f"{public_url(url)} is not an archive of etcd ({describe(error)}).") from None
        archive.unlink()
        return public_url(url)

    await download_cache.fill_once(entry, fill)
    return entry / "etcd"


async def kubernetes(cache: Path, program: str, version: str, architecture: str, mirror: str | None) -> Path:
    """Fetch one of Kubernetes' programs unless the cache has it, and return its path."""
    entry = _entry(cache, program, version, architecture)
    url, checksum_url = kubernetes_urls(program, version, architecture, mirror)

    async def fill() -> str:
        await _download(f"{program} {version}", url, checksum_url, entry / program)
        (entry / program).chmod(0o755)
        return public_url(url)

    await download_cache.fill_once(entry, fill)
    return entry / program


def checksum_in(listing: bytes, file_name: str) -> str | None:
    """Find a file's sha256 in the output of `sha256sum`, or in a file that holds nothing but one checksum."""
    rows = [line.split() for line in listing.decode("utf-8-sig", errors="replace").splitlines() if line.strip()]
    for checksum, *names in rows:
        is_alone = len(rows) == 1 and not names
        is_named = len(names) == 1 and names[0].lstrip("*").rpartition("/")[2] == file_name
        if (is_alone or is_named) and re.fullmatch("[0-9a-fA-F]{64}", checksum):
            return checksum.lower()
    return None


def _entry(cache: Path, program: str, version: str, architecture: str) -> Path:
    return cache.absolute() / "programs" / f"official-{program}-{version}-{architecture}"


async def _download(what: str, url: str, checksum_url: str, target: Path) -> None:
    file_name = url.rpartition("/")[2]
    async with verified_download.new_session() as session:
        checksum = checksum_in(await _read_start(session, checksum_url), file_name)
        if not checksum:
            raise HostwardError(f"{public_url(checksum_url)} has no sha256 of {file_name}.")
        with download_cache.progress(what, public_url(url)) as show:
            await verified_download.save(session, url, checksum, target, show)


async def _read_start(session: aiohttp.ClientSession, url: str) -> bytes:
    try:
        async with session.get(url) as response:
            verified_download.check_status(url, response)
            return await response.content.readexactly(_MAX_CHECKSUM_FILE_BYTES)
    except asyncio.IncompleteReadError as whole:
        return whole.partial
    except (aiohttp.ClientError, TimeoutError) as error:
        raise verified_download.unreachable(url, error) from None


def _extract(archive: Path, member: str, target: Path) -> None:
    """Copy one member's bytes, so that no name in the archive decides where anything is written."""
    with tarfile.open(archive) as tar:
        source = tar.extractfile(member)
        if source is None:
            raise KeyError(f"{member} is not a file")
        with target.open("wb") as file:
            shutil.copyfileobj(source, file)
    target.chmod(0o755)
