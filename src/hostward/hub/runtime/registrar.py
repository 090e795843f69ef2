"""Registers a Kubernetes release when a machine or an upgrade needs it.

A team chooses only the version. The source is always one that an administrator has named.
"""

import asyncio
import contextlib
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from hostward.api.releases import Artifact, KubernetesRelease, clean_version, distribution_in, minor_of, number_in
from hostward.base.errors import HostwardError, describe
from hostward.bootstrap.distributions import binaries_of, releases_of
from hostward.bootstrap.kubeadm import FIRST_V1BETA4
from hostward.hub.runtime.caches import Context
from hostward.install.downloads import release_sources as sources
from hostward.kube.errors import AlreadyExists

OFF = "none"
_SECONDS = 20
_AGAIN_AFTER = 60.0
_MOST_FAILURES = 100


def newest_first(releases: Iterable[KubernetesRelease]) -> list[KubernetesRelease]:
    """Order releases by when they were registered, and those of one second by their versions.

    The store keeps whole seconds, so a script or a restore gives many releases the same time. The highest version is
    then the one most likely to have come from the source that is in use now.
    """

    def age(release: KubernetesRelease) -> tuple[object, ...]:
        numbers = [int(digits) for digits in re.findall("[0-9]+", release.spec.version)]
        return release.metadata.creation_timestamp, numbers, release.name

    return sorted(releases, key=age, reverse=True)


def highest_version(releases: Iterable[KubernetesRelease], architecture: str) -> str:
    """Give the highest version with which the hub can make a cluster. A pre-release counts only if no other does."""
    usable = [
        clean_version(each.spec.version)
        for each in releases
        if each.spec.distribution == "kubeadm"
        and minor_of(each.spec.version) >= FIRST_V1BETA4
        and binaries_of(each, architecture)
    ]
    return max(usable, key=lambda version: ("-" not in version, number_in(version), version), default="")


async def _runtime_after(newest: Sequence[KubernetesRelease]) -> list[Artifact]:
    """Give a new release the runtime of the last one that had any.

    Versions that an administrator chose are kept. An earlier default gives way to the present one, if the same source
    has it.
    """
    kept = next(filter(None, map(sources.runtime_of, newest)), [])
    source = sources.runtime_source_of(kept)
    if source is None or replace(source, base=None) != sources.EARLIER_DEFAULT:
        return kept
    architectures = {each.arch for each in kept}
    with contextlib.suppress(HostwardError):
        present = await sources.find_runtime(sources.RuntimeSource(source.base), "", architectures)
        if {each.arch for each in present} == architectures:
            return present
    return kept


@dataclass(frozen=True)
class DefaultVersion:
    """The version that a new cluster gets if it names none, and the reason for that choice."""

    version: str
    """Empty if there is none to choose."""
    why: str


class Registrar:
    """Registers releases one at a time, and remembers each failure for a minute."""

    def __init__(self, context: Context, mirror: str | None) -> None:
        self._context = context
        self._mirror = mirror
        self._lock = asyncio.Lock()
        self._failures: dict[str, tuple[float, str]] = {}
        self._last_silence = (0.0, "")

    async def ensure_release(self, version: str) -> str:
        """Register a version unless it is there. Gives the reason if that failed, and otherwise an empty string."""
        releases, version = self._context.caches.releases, clean_version(version)
        if self._mirror == OFF or releases_of(version, releases.all()):
            return ""
        async with self._lock:
            self._failures = {key: each for key, each in self._failures.items() if each[0] > time.monotonic()}
            if version in self._failures or len(self._failures) >= _MOST_FAILURES:
                return self._failures.get(version, (0, ""))[1]
            try:
                if not releases_of(version, releases.all()):
                    await asyncio.wait_for(self._register(version), _SECONDS)
            except (HostwardError, TimeoutError) as error:
                why = f"The hub could not register it by itself. {describe(error)}"
                self._failures[version] = time.monotonic() + _AGAIN_AFTER, why
                return why
        return ""

    async def likely_version(self, architecture: str) -> str:
        """Give the version that `default_version` would choose now, and register nothing."""
        stable, _ = await self._stable_version(architecture)
        return stable or highest_version(self._context.caches.releases.all(), architecture)

    async def default_version(self, architecture: str) -> DefaultVersion:
        """Choose the version of a new cluster that names none, and register it if need be."""
        stable, why_not = await self._stable_version(architecture)
        if stable and (why := await self.ensure_release(stable)):
            number = stable.removeprefix("v")
            return DefaultVersion("", f"The stable version is {number}. {why}\nOr run: hostward release add {number}")
        if stable:
            return DefaultVersion(stable, f"The cluster gets {stable}, by the release source's stable version.")
        if newest := highest_version(self._context.caches.releases.all(), architecture):
            return DefaultVersion(newest, f"The cluster gets {newest}, the newest registered release. {why_not}")
        lack = f"No release of kubeadm 1.{FIRST_V1BETA4} or newer is registered for {architecture}."
        return DefaultVersion("", f"{lack} {why_not}\nAdd one with: hostward release add VERSION")

    async def _stable_version(self, architecture: str) -> tuple[str, str]:
        """Give the source's stable version, or else the reason that there is none.

        A source that does not answer is left alone for a minute, since a waiting machine asks every few seconds.
        """
        if self._mirror == OFF:
            return "", "The hub was told to ask no release source."
        until, why = self._last_silence
        if time.monotonic() < until:
            return "", why
        try:
            base = self._source(self._newest("kubeadm")) or sources.OFFICIAL["kubeadm"]
        except HostwardError as error:
            return "", describe(error)
        try:
            stable = await asyncio.wait_for(sources.stable_version(base, architecture), _SECONDS)
        except (HostwardError, TimeoutError):
            why = f"{base} did not answer when asked for its stable version."
            self._last_silence = time.monotonic() + _AGAIN_AFTER, why
            return "", why
        if stable is None or minor_of(stable) < FIRST_V1BETA4:
            return "", f"{base} names no stable version that Hostward can install."
        return stable, ""

    def _newest(self, distribution: str) -> list[KubernetesRelease]:
        return newest_first(
            each for each in self._context.caches.releases.all() if each.spec.distribution == distribution
        )

    def _source(self, newest: Sequence[KubernetesRelease]) -> str | None:
        """Give the mirror to ask, or None for the official downloads.

        It is where the newest release came from, so that an offline site's hub dials no further than its mirror.
        """
        base = self._mirror or next(filter(None, map(sources.base_of, newest)), None)
        if newest and not base:
            raise HostwardError("The other releases are not in a mirror's layout.")
        return base

    async def _register(self, version: str) -> None:
        newest = self._newest(distribution_in(version))
        base = self._source(newest)
        release = await sources.find_release(version, base, runtime=await _runtime_after(newest) if newest else None)
        with contextlib.suppress(AlreadyExists):
            stored = await self._context.client.create(release)
            self._context.events.normal(stored, "Registered", "A machine or an upgrade needed it.")
            await self._context.caches.releases.catch_up(stored.metadata.resource_version)
