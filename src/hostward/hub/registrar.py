"""Registers a release that is needed. A team chooses only the version: the source is the administrator's."""

import asyncio
import contextlib
import re
import time
from collections.abc import Collection, Iterable

from hostward.api.releases import KubernetesRelease, clean_version, distribution_in
from hostward.base.errors import HostwardError, describe
from hostward.bootstrap import runtime
from hostward.bootstrap.distributions import releases_of
from hostward.hub import release_sources as sources
from hostward.hub.caches import Context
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


class Registrar:
    def __init__(self, context: Context, mirror: str | None) -> None:
        self._context = context
        self._mirror = mirror
        self._turn = asyncio.Lock()
        self._failures: dict[str, tuple[float, str]] = {}

    async def see_to(self, version: str) -> str:
        """Why it could not be registered, or nothing."""
        releases, version = self._context.caches.releases, clean_version(version)
        if self._mirror == OFF or releases_of(version, releases.all()):
            return ""
        async with self._turn:
            self._failures = {key: each for key, each in self._failures.items() if each[0] > time.monotonic()}
            if version in self._failures or len(self._failures) >= _MOST_FAILURES:
                return self._failures.get(version, (0, ""))[1]
            try:
                if not releases_of(version, releases.all()):
                    await asyncio.wait_for(self._register(version, releases.all()), _SECONDS)
            except (HostwardError, TimeoutError) as error:
                why = f"The hub could not register it by itself. {describe(error)}"
                self._failures[version] = time.monotonic() + _AGAIN_AFTER, why
                return why
        return ""

    async def _register(self, version: str, known: Collection[KubernetesRelease]) -> None:
        """From where the newest release came, and with its runtime, so that an offline site's hub dials no further."""
        alike = (each for each in known if each.spec.distribution == distribution_in(version))
        newest = newest_first(alike)
        base = self._mirror or next(filter(None, map(sources.base_of, newest)), None)
        if newest and not base:
            raise HostwardError("The other releases are not in a mirror's layout.")
        runtimes = ([a for a in each.spec.artifacts if a.name in runtime.NAMES] for each in newest)
        kept = next(filter(None, runtimes), []) if newest else None
        release = await sources.find_release(version, base, runtime=kept)
        with contextlib.suppress(AlreadyExists):
            stored = await self._context.client.create(release)
            self._context.events.normal(stored, "Registered", "A machine or an upgrade needed it.")
            await self._context.caches.releases.catch_up(stored.metadata.resource_version)
