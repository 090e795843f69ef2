"""Fetches packages from conda-forge into the user's cache, once. Each is checked against the channel's sha256."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

from hostward.base.errors import HostwardError, describe
from hostward.base.text import shortened
from hostward.install.downloads import download_cache

OLDEST_GLIBC = "2.28"
"""Packages must run on this glibc, whatever this machine has, because some are passed on to hosts."""
PLATFORMS = {"amd64": "linux-64", "arm64": "linux-aarch64"}
"""Conda's name for each architecture."""

_FORMAT = "1"


async def fetch(cache: Path, *specs: str, platform: str | None = None, destined_for: str | None = None) -> Path:
    """Install pinned packages, unless that was done before, and give their prefix.

    `platform` is a conda platform such as `linux-aarch64`; left out, it is this machine's. `destined_for` is the
    prefix to write into the programs, where they will be copied elsewhere to run.
    """
    wanted_platform = platform or PLATFORMS[download_cache.supported_architecture()]
    identity = "\n".join([_FORMAT, wanted_platform, *sorted(specs), *filter(None, [destined_for])])
    label = re.sub(r"[^a-z0-9.]+", "-", min(specs))[:40]
    prefix = cache.absolute() / "programs" / f"{label}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"

    async def fill() -> str:
        await _install(specs, wanted_platform, prefix, destined_for, cache.absolute() / "conda")
        return identity

    await download_cache.fill_once(prefix, fill)
    return prefix


async def _install(
    specs: tuple[str, ...], platform: str, prefix: Path, destined_for: str | None, downloads: Path
) -> None:
    import rattler  # slow to load, and a warm cache has no need of it
    from rattler.exceptions import SolverError
    from rattler.networking.middleware import RetryMiddleware

    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in {"__unix": "0", "__linux": "4.18", "__glibc": OLDEST_GLIBC}.items()
    ]
    names = ", ".join(spec.replace("==", " ") for spec in specs)
    with download_cache.progress(names, "conda-forge") as show:
        try:
            client = rattler.Client([RetryMiddleware(3)])
            records = await rattler.solve(
                ["conda-forge"],
                specs,
                gateway=rattler.Gateway(cache_dir=downloads / "index", client=client),
                platforms=[rattler.Subdir(platform), "noarch"],
                virtual_packages=system,
            )
            await rattler.install(
                records,
                prefix,
                cache_dir=downloads / "packages",
                platform=rattler.Subdir(platform),
                client=client,
                alternative_target_prefix=destined_for,
                show_progress=False,
                reporter=_ProgressReporter(sum(record.size or 0 for record in records), show),  # type: ignore[arg-type]
            )
        except SolverError as error:
            raise HostwardError(
                f"conda-forge has no {names} for {platform}: {shortened(describe(error), 300)}"
            ) from error
        except Exception as error:  # rattler's errors share no base class
            raise HostwardError(
                f"Cannot fetch {names} for {platform} from conda-forge: {shortened(describe(error).rstrip('.'), 300)}. "
                "The first start needs the network: check the connection and https_proxy, then try again."
            ) from error


class _ProgressReporter:
    """Adds up the progress that rattler reports for each download. rattler calls these methods by name."""

    def __init__(self, total: int, show: Callable[[int, int], None]) -> None:
        self._total = total
        self._show = show
        self._received: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        self._show(sum(list(self._received.values())), self._total)
