"""Adds and deletes releases."""

from dataclasses import dataclass, replace

from hostward.api.releases import KubernetesRelease, clean_version, distribution_in
from hostward.base.errors import InputError
from hostward.install.downloads.release_sources import EARLIER_DEFAULT, RuntimeMissing, RuntimeSource, find_release
from hostward.kube import edits
from hostward.kube.client import Client


@dataclass(frozen=True)
class AddedRelease:
    """A release as it was found at its source, and what storing it did."""

    release: KubernetesRelease
    stored: edits.Stored[KubernetesRelease]
    has_earlier_runtime: bool
    """Whether the mirror lacks the default runtime, so that the earlier default was taken."""


async def add_release(
    client: Client, version: str, mirror: str | None, runtime: RuntimeSource, *, images: bool, with_runtime: bool
) -> AddedRelease:
    """Read the checksums of a version's files from their source, and store the release."""
    version = clean_version(version)
    is_kubeadm = distribution_in(version) == "kubeadm"
    if images and is_kubeadm:
        raise InputError("Only k3s and RKE2 publish an archive of images. Leave out --images.")
    if not is_kubeadm and runtime != RuntimeSource():
        raise InputError("k3s and RKE2 bring their own container runtime.")
    try:
        release = await find_release(version, mirror, images=images, runtime=runtime if with_runtime else ())
        has_earlier_runtime = False
    except RuntimeMissing as missing:
        release = await _with_earlier_runtime(version, mirror, runtime, missing)
        has_earlier_runtime = True
    return AddedRelease(release, await edits.set_spec(client, release), has_earlier_runtime)


async def _with_earlier_runtime(
    version: str, mirror: str | None, runtime: RuntimeSource, missing: RuntimeMissing
) -> KubernetesRelease:
    """Look for the runtime that was the default when a mirror was filled. Raise `missing` if that is no help."""
    asks_for_default = replace(runtime, base=None) == RuntimeSource()
    if mirror is None or not asks_for_default:
        raise missing
    try:
        return await find_release(version, mirror, runtime=replace(EARLIER_DEFAULT, base=runtime.base))
    except RuntimeMissing:
        raise missing from None


async def delete_release(client: Client, release: KubernetesRelease) -> None:
    """Delete a release. The nodes that run it stay as they are."""
    await client.delete(release)
