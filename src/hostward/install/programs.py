"""Fetches the embedded store's programs, trying each source in turn.

Package sources come first, because a site that filters its traffic most often lets those through. The upstream
releases serve every other machine. `HOSTWARD_STORE_MIRROR` names a mirror of those releases, which is then the only
source, or is `none` to leave them out.
"""

import asyncio
import os
import re
import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path

from hostward.base.errors import HostwardError, InputError, describe
from hostward.install.downloads import debian_packages, download_cache, official_releases
from hostward.install.downloads.conda_packages import PLATFORMS, fetch
from hostward.install.store import etcd_versions

__all__ = ["KUBERNETES_VERSION", "STORE_PROGRAMS", "check_sources", "control_plane", "fetch", "mirror_in"]

KUBERNETES_VERSION = "1.34.3"
"""The version of the store's API server. The versions of workload clusters do not depend on it."""
OFFICIAL_ETCD_VERSION = "3.5.33"
DEBIAN_SUITE = "trixie"
"""Debian 13. Its etcd is 3.5.16 with Debian's security fixes, and needs only glibc 2.34, so it runs on Debian 12."""
MIRROR_VARIABLE = "HOSTWARD_STORE_MIRROR"
NO_MIRROR = "none"

_KUBERNETES_PROGRAMS = ("kube-apiserver", "kube-controller-manager")
STORE_PROGRAMS = ("etcd", *_KUBERNETES_PROGRAMS)

_Source = Callable[[], Awaitable[Sequence[Path]]]


async def control_plane(cache: Path, architecture: str | None = None, *, portable: bool = False) -> Path:
    """Return a folder that holds the store's programs, and fetch them if the cache lacks it.

    Programs that will be carried to another machine are `portable`. For those the upstream etcd is tried first, as it
    needs no C library.
    """
    sources = _Sources(cache, architecture or download_cache.supported_architecture(), mirror_in(os.environ))
    folder = _cache_entry(cache, sources.architecture, portable=portable)

    async def fill() -> str:
        kubernetes = await sources.first_that_works(f"Kubernetes {KUBERNETES_VERSION}", sources.for_kubernetes())
        etcd = await sources.first_that_works("etcd", sources.for_etcd(portable=portable))
        folder.mkdir()
        for program in (*kubernetes, *etcd):
            await asyncio.to_thread(_link_or_copy, program, folder / program.name)
        return "".join(f"{program}\n" for program in (*kubernetes, *etcd))

    await download_cache.fill_once(folder, fill)
    return folder


def check_sources(cache: Path, architecture: str) -> None:
    """Raise if the settings leave no source for the portable programs of an architecture. Nothing is downloaded."""
    mirror = mirror_in(os.environ)
    is_cached = download_cache.is_complete(_cache_entry(cache, architecture, portable=True))
    if mirror == NO_MIRROR and architecture != "amd64" and not is_cached:
        raise HostwardError(
            f"Only the makers' release has the store's Kubernetes for {architecture}, and {MIRROR_VARIABLE} is "
            f"{NO_MIRROR}. Unset it, or name a mirror in it."
        )


def _cache_entry(cache: Path, architecture: str, *, portable: bool) -> Path:
    name = f"store-{KUBERNETES_VERSION}-{OFFICIAL_ETCD_VERSION}-{architecture}"
    return cache.absolute() / "programs" / (f"{name}-portable" if portable else name)


def mirror_in(environment: Mapping[str, str]) -> str | None:
    """Read the mirror's address, or `none`, from the environment."""
    mirror = environment.get(MIRROR_VARIABLE, "").strip().rstrip("/")
    if mirror not in ("", NO_MIRROR) and not re.fullmatch(r"""https?://[^\s/@?#"\\$`]+(/[^\s?#"\\$`]*)?""", mirror):
        raise InputError(
            f"{MIRROR_VARIABLE} must be {NO_MIRROR}, or an http:// or https:// address with no password and no query."
        )
    return mirror or None


class _Sources:
    """The sources of the store's programs for one architecture, in the order in which they are tried."""

    def __init__(self, cache: Path, architecture: str, mirror: str | None) -> None:
        self.architecture = architecture
        self._cache = cache
        self._mirror = mirror

    def for_kubernetes(self) -> list[_Source]:
        if self._mirror not in (None, NO_MIRROR):
            return [self._official_kubernetes]
        if self.architecture != "amd64":  # conda-forge builds Kubernetes for no other
            return [self._official_kubernetes]
        return [self._conda_kubernetes, self._official_kubernetes]

    def for_etcd(self, *, portable: bool) -> list[_Source]:
        if self._mirror not in (None, NO_MIRROR):
            return [self._official_etcd]
        if portable:
            return [self._official_etcd, self._debian_etcd]
        return [self._debian_etcd, self._official_etcd]

    async def first_that_works(self, what: str, sources: Sequence[_Source]) -> Sequence[Path]:
        failures = []
        for source in sources:
            try:
                return await source()
            except HostwardError as error:
                if isinstance(error.__cause__, OSError):  # the cache is at fault, which no other source would mend
                    raise
                failures.append(f"{describe(error).rstrip('.')}.")
        raise HostwardError(
            f"No source gave the store's {what} for {self.architecture}. {' '.join(failures)} "
            "Mend one of these, or name a folder that has the store's programs with --bin-dir."
        )

    async def _conda_kubernetes(self) -> list[Path]:
        spec = f"kubernetes-server=={KUBERNETES_VERSION}"
        prefix = await fetch(self._cache, spec, platform=PLATFORMS[self.architecture])
        return [prefix / "bin" / program for program in _KUBERNETES_PROGRAMS]

    async def _debian_etcd(self) -> list[Path]:
        package = await debian_packages.fetch(self._cache, DEBIAN_SUITE, "etcd-server", architecture=self.architecture)
        return [await self._checked_etcd(package.root / "usr/bin/etcd")]

    async def _official_kubernetes(self) -> list[Path]:
        mirror = self._allowed_mirror()
        return [
            await official_releases.kubernetes(self._cache, program, KUBERNETES_VERSION, self.architecture, mirror)
            for program in _KUBERNETES_PROGRAMS
        ]

    async def _official_etcd(self) -> list[Path]:
        mirror = self._allowed_mirror()
        etcd = await official_releases.etcd(self._cache, OFFICIAL_ETCD_VERSION, self.architecture, mirror)
        return [await self._checked_etcd(etcd)]

    def _allowed_mirror(self) -> str | None:
        if self._mirror == NO_MIRROR:
            raise HostwardError(f"The makers' release was not tried, because {MIRROR_VARIABLE} is {NO_MIRROR}.")
        return self._mirror

    async def _checked_etcd(self, etcd: Path) -> Path:
        """Refuse an etcd that does not run here, as Debian's does not on an older C library."""
        is_for_this_machine = (os.uname().sysname, download_cache.this_architecture()) == ("Linux", self.architecture)
        if is_for_this_machine:
            await asyncio.to_thread(etcd_versions.checked_version, etcd)
        return etcd


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # some file systems have no hard links
        shutil.copy(source, target)
