"""Download all that a site with no internet needs."""

import asyncio
import os
import shlex
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from typer import Argument, Option

from hostward.api.releases import KubernetesRelease, clean_version, distribution_in
from hostward.base.errors import InputError
from hostward.base.text import counted
from hostward.cli import paths
from hostward.cli.main import new_app
from hostward.cli.options import Architecture, DryRun
from hostward.cli.output import say, warn
from hostward.cli.shared.release_options import (
    FromUrl,
    NoRuntime,
    RuntimeFromUrl,
    RuntimeVersion,
    no_runtime_for,
    version_number,
)
from hostward.install import programs
from hostward.install.downloads.download_cache import supported_architecture, this_architecture
from hostward.install.downloads.release_sources import RuntimeSource, find_release
from hostward.install.offline import mirror
from hostward.install.offline.folder import OfflineFolder

app = new_app()


@app.command()
def fetch(
    folder: Annotated[Path, Argument(help="A new folder, or one that this command has filled before.")],
    release: Annotated[
        list[str] | None,
        Option(metavar="VERSION", help="Such as 1.34.3, 1.34.3+k3s1 or 1.34.3+rke2r1. Give it once for each."),
    ] = None,
    arch: Annotated[list[Architecture] | None, Option(help="The hosts' architecture. Default: both")] = None,
    hub_arch: Annotated[Architecture | None, Option(help="The hub's. Default: this machine's")] = None,
    from_url: FromUrl = None,
    runtime_from_url: RuntimeFromUrl = None,
    containerd: RuntimeVersion = RuntimeSource.containerd,
    runc: RuntimeVersion = RuntimeSource.runc,
    cni_plugins: RuntimeVersion = RuntimeSource.cni_plugins,
    no_runtime: NoRuntime = False,
    dry_run: DryRun = False,
) -> None:
    """Download the store's programs, the agent and Kubernetes into a folder, for `hostward hub --offline`."""
    versions = list(dict.fromkeys(map(clean_version, release or ())))
    given = {"containerd": containerd, "runc": runc, "cni_plugins": cni_plugins}
    numbers = {name: version_number(name, text) for name, text in given.items()}
    runtime = RuntimeSource(runtime_from_url, **numbers)
    hosts = sorted({each.value for each in arch or Architecture})
    hub = str(hub_arch or this_architecture())
    if hub not in list(Architecture):
        raise InputError(f"No hub runs on {hub}. Say where yours will, with --hub-arch.")
    target = OfflineFolder(folder)
    target.check_for_filling()
    this_machine = supported_architecture()  # the agent's bundle is built with a Python for this machine
    programs.check_sources(paths.cache_dir(), hub)
    # First, so that a wrong version is refused before anything long begins.
    releases = [asyncio.run(_find(version, from_url, None if no_runtime else runtime, hosts)) for version in versions]
    for each in releases:
        if each.spec.distribution == "kubeadm":
            mirror.require_kubeadm(each, this_machine)
    if dry_run:
        say(f"Would fetch into {target.path}: the store's programs for {hub}, the agent for {' and '.join(hosts)}.")
        for url in dict.fromkeys(
            artifact.url for each in releases for artifact in _only_architectures(each, hosts).spec.artifacts
        ):
            say(f"  {url}")
        return

    previous = os.umask(0o022)  # nothing here is secret, and the hub and a web server read it as users of their own
    try:
        target.path.mkdir(parents=True, exist_ok=True)
        with target.locked():
            images = asyncio.run(_fill(target, hub, hosts, releases, runtime))
    finally:
        os.umask(previous)

    say(f"Done. Carry {target.path} to the site, and there:")
    say(f"  hostward hub --offline {shlex.quote(target.path.name)} --advertise ADDRESS")
    if releases:
        say(f"Serve {target.mirror.name}/ by HTTP, and:")
    flags = [
        f"--{name.replace('_', '-')} {text}" for name, text in numbers.items() if text != getattr(RuntimeSource, name)
    ]
    for version in versions:
        more = flags if distribution_in(version) == "kubeadm" else ["--images"]
        say(" ".join(["  hostward release add", version, "--from-url URL", *more]))
    if images:
        say(f"Copy the {counted(len(images), 'image')} in {target.images.name} to the site's registry.")


async def _find(version: str, base: str | None, runtime: RuntimeSource | None, hosts: list[str]) -> KubernetesRelease:
    is_kubeadm = distribution_in(version) == "kubeadm"
    found = await find_release(version, base, images=not is_kubeadm, runtime=runtime or ())
    present = sorted({artifact.arch for artifact in found.spec.artifacts})
    if missing := [each for each in hosts if each not in present]:
        raise InputError(f"The source has no {version} for {missing[0]}. To do without, give: --arch {present[0]}")
    if is_kubeadm and runtime:
        for architecture in hosts:
            if not found.artifact("containerd", architecture):
                warn(no_runtime_for(architecture))
    return found


def _only_architectures(release: KubernetesRelease, hosts: list[str]) -> KubernetesRelease:
    artifacts = tuple(each for each in release.spec.artifacts if each.arch in hosts)
    return replace(release, spec=replace(release.spec, artifacts=artifacts))


async def _fill(
    target: OfflineFolder, hub: str, hosts: list[str], releases: list[KubernetesRelease], runtime: RuntimeSource
) -> list[str]:
    cache, images = paths.cache_dir(), list[str]()
    target.begin()
    for each in releases:
        say(f"Kubernetes {each.spec.version}")
        await mirror.copy_release(_only_architectures(each, hosts), runtime, target.mirror, say)
        if each.spec.distribution == "kubeadm":
            images += await mirror.images_of(each, target.mirror, this_architecture())
    say(f"The store's programs, for {hub}")
    await target.add_store_programs(cache, hub)
    for architecture in hosts:
        say(f"The agent, for {architecture}")
        await target.add_agent(cache, architecture)
    images = target.add_images(images)
    target.finish()
    return images
