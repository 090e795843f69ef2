"""Say where Kubernetes binaries come from."""

from typing import Annotated
from urllib.parse import urlsplit

from typer import Argument, Option

from hostward.api.releases import KubernetesRelease, clean_version
from hostward.cli import changes, output
from hostward.cli.main import new_app
from hostward.cli.options import DryRun, Format, Output, Yes
from hostward.cli.shared.release_options import (
    FromUrl,
    NoRuntime,
    RuntimeFromUrl,
    RuntimeVersion,
    no_runtime_for,
    version_number,
)
from hostward.cli.store import Store, command
from hostward.hub.features.releases.actions import add_release, delete_release
from hostward.install.downloads.release_sources import (
    EARLIER_DEFAULT,
    RuntimeSource,
    name_of,
)

app = new_app(no_args_is_help=True)

VersionArgument = Annotated[str, Argument(help="Such as 1.34.3, 1.34.3+k3s1 or 1.34.3+rke2r1.")]


@command(app, "add")
async def add(
    store: Store,
    version: VersionArgument,
    from_url: FromUrl = None,
    images: Annotated[bool, Option("--images", help="For k3s and RKE2: also the archive of their images.")] = False,
    runtime_from_url: RuntimeFromUrl = None,
    containerd: RuntimeVersion = RuntimeSource.containerd,
    runc: RuntimeVersion = RuntimeSource.runc,
    cni_plugins: RuntimeVersion = RuntimeSource.cni_plugins,
    no_runtime: NoRuntime = False,
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Register a version's programs. Their checksums are read now; hosts download the files themselves."""
    given = {"containerd": containerd, "runc": runc, "cni_plugins": cni_plugins}
    runtime = RuntimeSource(runtime_from_url, **{name: version_number(name, text) for name, text in given.items()})
    added = await add_release(store.client, version, from_url, runtime, images=images, with_runtime=not no_runtime)
    release = added.release
    if added.has_earlier_runtime:
        output.warn(
            f"The mirror has only an earlier runtime, with runc {EARLIER_DEFAULT.runc}. To get runc {runtime.runc}, "
            "fill the mirror again with `hostward fetch`, and repeat this command."
        )
    if release.spec.distribution == "kubeadm" and not no_runtime:
        for architecture in _architectures(release):
            if not release.artifact("containerd", architecture):
                output.warn(no_runtime_for(architecture))
    *others, last = dict.fromkeys(artifact.name for artifact in release.spec.artifacts)
    files = f"{', '.join(others)} and {last}" if others else last
    detail = f"{files} for {' and '.join(_architectures(release))}"
    changes.report_stored(store, release, added.stored, "release", form, detail)


@command(app, "list")
async def list_releases(store: Store, form: Output = Format.TEXT) -> None:
    """List releases."""

    def row(release: KubernetesRelease) -> dict[str, object]:
        source = urlsplit(release.spec.artifacts[0].url).netloc
        return {"VERSION": release.spec.version, "ARCHITECTURES": ",".join(_architectures(release)), "FROM": source}

    await output.list_kind(store, KubernetesRelease, form, row, "There are none. Add one: hostward release add VERSION")


@command(app, "delete")
async def delete(store: Store, version: VersionArgument, dry_run: DryRun = False, yes: Yes = False) -> None:
    """Delete a release."""
    name = name_of(clean_version(version))
    effect = "Nodes that run it stay as they are."
    await changes.confirm_and_delete(store, KubernetesRelease, name, "release", effect, yes, delete_release)


def _architectures(release: KubernetesRelease) -> list[str]:
    return sorted({artifact.arch for artifact in release.spec.artifacts})
