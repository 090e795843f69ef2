"""Builds the steps around a k3s or RKE2 install.

Their own installers do the work. These steps download the files, set the node's identity, and arrange the removal.
"""

import posixpath
from shlex import quote
from urllib.parse import urlsplit

import yaml

from hostward.api.releases import Artifact
from hostward.bootstrap import steps
from hostward.bootstrap.cloud_config import CloudConfig
from hostward.bootstrap.distributions import K3S, names_provider_id, text_of
from hostward.bootstrap.kubelet import BIN, Kubelet, download
from hostward.wire import link_pb2 as pb

FOLDERS = ("/etc/rancher", "/var/lib/rancher", "/run/k3s", "/run/flannel")
INSTALLER = "/opt/install.sh"
RKE2_ARTIFACTS = "/opt/rke2-artifacts"


def install(node: Kubelet, distribution: str, config: CloudConfig) -> list[pb.Step]:
    """Build the steps that come before the installer. A provider id or an address in the data takes precedence."""
    restore = pb.UndoScript(
        name=f"the copy of the host's own {distribution} files",
        run=steps.script("rancher-paths.sh", "rancher-restore.sh", distribution=distribution),
    )
    save = steps.script("rancher-paths.sh", "rancher-save.sh", distribution=distribution)
    settings: dict[str, object] = {}
    if node.provider_id and not names_provider_id(config):
        settings["kubelet-arg+"] = [f"provider-id={node.provider_id}"]
    if node.address and "node-ip" not in text_of(config):
        settings["node-ip"] = node.address
    drop_in = f"/etc/rancher/{distribution}/config.yaml.d/50-hostward.yaml"
    return [
        steps.run(
            f"keep the host's own {distribution} files",
            save,
            timeout=600,
            repeatable=True,
            undo=[pb.Undo(script=restore)],
        ),
        *(_download(node, distribution, artifact) for artifact in node.binaries),
        *([steps.write(drop_in, yaml.safe_dump(settings), 0o640)] if settings else []),
    ]


def removal(distribution: str) -> pb.Undo:
    """Build the undo entry that removes k3s or RKE2."""
    run = steps.script("end-pods.sh", "rancher-remove.sh", distribution=distribution)
    check = steps.script("check-no-node-runs.sh", "rancher-check-gone.sh", distribution=distribution)
    return pb.Undo(script=pb.UndoScript(name=f"{distribution} and its pods", run=run, check=check))


def _download(node: Kubelet, distribution: str, artifact: Artifact) -> pb.Step:
    path = _download_path(distribution, artifact)
    step = download(artifact, path, 0o755 if artifact.name in ("k3s", "installer") else 0o644)
    if not node.only_if_missing:
        return step
    if artifact.name == "installer":  # one installer serves every version
        step.unless = f"[ -f {path} ]"
    elif distribution == K3S:
        step.unless = steps.script(version=node.version) + "has_version k3s --version"
    else:  # an RKE2 that is installed does not help: the installer unpacks these again
        step.unless = f"[ -f {quote(path)} ] && sha256sum <{quote(path)} | grep -q ^{artifact.sha256}"
    return step


def _download_path(distribution: str, artifact: Artifact) -> str:
    """Return the path at which the Cluster API bootstrap providers' air-gapped installs expect a file."""
    name = posixpath.basename(urlsplit(artifact.url).path)
    packing = next((end for end in (".tar.gz", ".tar") if name.endswith(end)), ".tar.zst")
    if artifact.name == "installer":
        return INSTALLER
    if distribution == K3S:
        images = f"/var/lib/rancher/k3s/agent/images/k3s-airgap-images-{artifact.arch}{packing}"
        return images if artifact.name == "images" else f"{BIN}/{artifact.name}"
    files = {
        "rke2": f"rke2.linux-{artifact.arch}.tar.gz",
        "checksums": f"sha256sum-{artifact.arch}.txt",
        "images": f"rke2-images.linux-{artifact.arch}{packing}",
    }
    return f"{RKE2_ARTIFACTS}/{files.get(artifact.name, artifact.name)}"
