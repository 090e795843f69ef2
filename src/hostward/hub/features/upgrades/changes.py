"""Works out what an upgrade by kubeadm would change on the nodes, and whether that would undo an edit. Pure."""

from collections.abc import Collection, Iterator, Sequence

from hostward.api.releases import KubernetesRelease, number_in
from hostward.api.upgrade_reasons import UpgradeReason as Reason
from hostward.api.upgrade_reasons import WarningReason
from hostward.api.upgrades import ClusterUpgradeSpec, Finding
from hostward.base.text import first_few
from hostward.bootstrap.upgrade import Cluster
from hostward.hub.features.upgrades.findings import stop, warn
from hostward.hub.features.upgrades.members import Member
from hostward.hub.features.upgrades.requirements import containerd_of, etcd_after, runtime_after
from hostward.hub.features.upgrades.static_pods import Change, StaticPod, changes_to

_NAMED = 8


def version_changes(
    target: str, waiting: Sequence[Member], cluster: Cluster, releases: Sequence[KubernetesRelease]
) -> Iterator[Change]:
    """List the new images of the static pods, and the new container runtime."""
    etcd = etcd_after(target, cluster)
    for member in waiting:
        for component, tag in sorted(member.image_tags.items()):
            after = etcd if component == "etcd" else f"v{target.removeprefix('v')}"
            if change := _image_change(tag, after):
                yield Change(member.name, component, change)
        running, after = containerd_of(member), runtime_after(target, member, releases)
        if running and running < (number_in(after) or running):
            change = "replaces {}.{}.{}".format(*running) + f" by {after}, if Hostward installed it"
            yield Change(member.name, "containerd", change)


def _image_change(tag: str, after: str) -> str:
    """Describe a change of tag. Only the new kubeadm knows its etcd's patch, and it never installs an older one."""
    if after.endswith(".x") and tag.lstrip("v").startswith(after.removesuffix("x")):
        return f"may change the image's tag from {tag} to a later patch"
    running, wanted = number_in(tag), number_in(after.replace(".x", ".0"))
    if tag == after or (running and wanted and running > wanted):
        return ""
    return f"changes the image's tag from {tag} to {after}"


def pod_changes(waiting: Sequence[Member], cluster: Cluster, pods: Sequence[StaticPod]) -> list[Change]:
    """List the other changes to the static pods. Without the cluster's configuration, none can be told."""
    names = {member.name for member in waiting} if cluster.configuration else set()
    return [change for pod in pods if pod.spec.node_name in names for change in changes_to(pod, cluster)]


def edit_findings(
    spec: ClusterUpgradeSpec,
    waiting: Sequence[Member],
    cluster: Cluster,
    changes: Sequence[Change],
    patched: Collection[str],
) -> Iterator[Finding]:
    """Stop for edits that would be lost. Where a patch may bring one back, only the host can tell."""
    if not cluster.configuration and any(member.control_plane for member in waiting):
        message = "The ConfigMap kubeadm-config cannot be read, so the static pods were not compared with it."
        yield warn(WarningReason.NOT_CHECKED, f"{message} kubeadm will undo any edit that was made to them by hand.")
    if proxies := [each for each in changes if each.change.startswith("removes") and not each.undoes_edit]:
        nodes = first_few(list(dict.fromkeys(each.node for each in proxies)), 5)
        message = f"Proxy variables will be removed from kube-proxy, and from the static pods on {nodes}."
        yield warn(
            WarningReason.PROXY_REMOVED,
            f"{message} If a component needs one, add it to its extraEnvs in kubeadm-config.",
        )
    edits = [each for each in changes if each.undoes_edit]
    if lost := [each for each in edits if each.component not in patched]:
        message = f"kubeadm would undo edits to the static pods: {_listed(lost)}."
        if spec.discard_edits:
            yield warn(Reason.STATIC_POD_EDITED, message)
        else:
            yield stop(
                Reason.STATIC_POD_EDITED,
                f"{message} To keep them, give --patches, or add them to extraArgs, extraEnvs or extraVolumes with "
                "`kubectl -n kube-system edit configmap kubeadm-config`. To lose them: --discard-edits",
            )
    if unsure := [each for each in edits if each.component in patched]:
        message = f"Unless a patch brings it back, kubeadm would undo this in the static pods: {_listed(unsure)}."
        halts = " Each host finds out before any drain, and halts the upgrade if an edit would be lost."
        yield warn(Reason.STATIC_POD_EDITED, message + ("" if spec.discard_edits else halts))


def _listed(changes: Sequence[Change]) -> str:
    return first_few([f"on {each.node}, in {each.component}, it {each.change}" for each in changes], _NAMED)
