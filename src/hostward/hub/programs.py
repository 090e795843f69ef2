"""Programs from conda-forge, fetched once into the user's cache."""

import asyncio
import contextlib
import hashlib
import logging
import os
import re
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path

from hostward.base.errors import HostwardError, describe
from hostward.base.files import locked, write_atomic

log = logging.getLogger(__name__)

KUBERNETES_VERSION = "1.34.3"
ETCD_VERSION = "3.4.16"
OLDEST_GLIBC = "2.28"
"""Packages are chosen to run on this, whatever the machine has: some are passed on to hosts."""

_FORMAT = "1"
PLATFORMS = {"amd64": "linux-64", "arm64": "linux-aarch64"}
"""Conda's name for each architecture."""
_BY_MACHINE = {"x86_64": PLATFORMS["amd64"], "aarch64": PLATFORMS["arm64"]}


async def control_plane(cache: Path, version: str = KUBERNETES_VERSION, platform: str | None = None) -> Path:
    """The folder that holds etcd, kube-apiserver, kube-controller-manager and kube-scheduler."""
    return await fetch(cache, f"kubernetes-server=={version}", f"etcd=={ETCD_VERSION}", platform=platform) / "bin"


async def fetch(cache: Path, *specs: str, platform: str | None = None, destined_for: str | None = None) -> Path:
    """Install pinned packages, unless that was done before, and give their prefix.

    `platform` is a conda platform such as `linux-aarch64`; left out, it is this machine's. `destined_for` is the
    prefix to write into the programs, where they will be copied elsewhere to run.
    """
    platform = platform or _this_platform()
    identity = "\n".join([_FORMAT, platform, *sorted(specs), *filter(None, [destined_for])])
    label = re.sub(r"[^a-z0-9.]+", "-", min(specs))[:40]
    prefix = cache.absolute() / "programs" / f"{label}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
    # Programs have their prefix written into them, so it cannot be built aside and renamed. A mark says it is whole.
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    try:
        async with cache_lock(prefix.with_name(f"{prefix.name}.lock")):
            if not complete.exists():
                await asyncio.to_thread(shutil.rmtree, prefix, ignore_errors=True)
                await _install(specs, platform, prefix, destined_for, cache.absolute() / "conda")
                write_atomic(complete, identity, 0o644)
    except OSError as error:
        raise HostwardError(f"Cannot fill the cache ({describe(error)}). Set XDG_CACHE_HOME to move it.") from error
    return prefix


@contextlib.asynccontextmanager
async def cache_lock(path: Path) -> AsyncIterator[None]:
    """Wait for a lock without blocking the event loop. It polls, since a thread stuck in flock cannot be cancelled."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as held:
        while True:
            try:
                held.enter_context(locked(path, refusal="taken"))
                break
            except HostwardError:
                await asyncio.sleep(0.05)
        yield


def _this_platform() -> str:
    system = os.uname()
    if system.sysname != "Linux" or system.machine not in _BY_MACHINE:
        raise HostwardError(
            f"There are no programs for {system.sysname} on {system.machine}. "
            "Use Linux on x86-64 or arm64, or give the hub a cluster with --kubeconfig."
        )
    return _BY_MACHINE[system.machine]


async def _install(
    specs: tuple[str, ...], platform: str, prefix: Path, destined_for: str | None, downloads: Path
) -> None:
    import rattler  # slow to load, and a warm cache has no need of it
    from rattler.networking.middleware import RetryMiddleware

    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in {"__unix": "0", "__linux": "4.18", "__glibc": OLDEST_GLIBC}.items()
    ]
    names = ", ".join(spec.replace("==", " ") for spec in specs)
    with _progress(f"Fetching {names}") as show:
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
                reporter=_Downloads(sum(record.size or 0 for record in records), show),  # type: ignore[arg-type]
            )
        except Exception as error:  # rattler's errors share no base class
            raise HostwardError(
                f"Cannot fetch {names} for {platform} from conda-forge: {describe(error)[:300].rstrip('.')}. "
                "The first start needs the network: check the connection and https_proxy, then try again."
            ) from error


class _Downloads:
    """Adds up rattler's reports on each download."""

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


@contextlib.contextmanager
def _progress(title: str) -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        line = f"{title} from conda-forge; this happens once."
        if log.isEnabledFor(logging.INFO):  # in a hub, whose log may be JSON
            log.info("%s", line)
        else:
            print(line, file=sys.stderr, flush=True)
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    columns = TextColumn(title, markup=False), BarColumn(20), DownloadColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        bar = progress.add_task(title, total=None)
        yield lambda done, total: progress.update(bar, completed=done, total=total)
        progress.update(bar, completed=progress.tasks[0].total)
