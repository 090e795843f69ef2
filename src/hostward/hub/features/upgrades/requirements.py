"""Checks what a version of Kubernetes needs of etcd, of the hosts' cgroups and of their container runtime.

Each rule is judged by what runs on the nodes now. What only a host can see, it checks again before any drain.
"""

from collections.abc import Iterator, Sequence

from hostward.api.names import ARCHITECTURE_LABEL
from hostward.api.releases import NEWEST_CHECKED_MINOR, KubernetesRelease, Number, minor_of, number_in
from hostward.api.upgrade_reasons import UpgradeReason as Reason
from hostward.api.upgrade_reasons import WarningReason
from hostward.api.upgrades import ClusterUpgradeSpec, Finding
from hostward.bootstrap import runtime
from hostward.bootstrap.distributions import releases_of
from hostward.bootstrap.upgrade import (
    FAILS_WITH_NO_KUBELET_FLAGS,
    FIRST_TO_NEED_CONTAINERD_2,
    FIRST_TO_REFUSE_CGROUP_V1,
    Cluster,
)
from hostward.hub.features.upgrades.findings import stop, warn
from hostward.hub.features.upgrades.members import Member, named
from hostward.install.downloads.release_sources import runtime_source_of

_ETCD_FROM_MINOR = {37: 7, 34: 6, 0: 5}
"""The minor version of etcd 3 that kubeadm installs, from each minor version of Kubernetes on. The newest is first."""
_SAFE_TO_LEAVE = {5: 26, 6: 11}
"""For each minor version of etcd 3, the first patch from which etcd's makers support the step to the next."""
_FIRST_TO_NEED_ETCD_3_6 = 36
"""From here on, kubeadm gives etcd flags that 3.5 does not know."""
_FIRST_UNTESTED_WITH_CONTAINERD_1 = 36
_EDIT_CONFIG = "kubectl -n kube-system edit configmap kubeadm-config"


def requirement_findings(
    spec: ClusterUpgradeSpec, waiting: Sequence[Member], cluster: Cluster, releases: Sequence[KubernetesRelease] | None
) -> Iterator[Finding]:
    """Judge an upgrade by kubeadm, for the nodes that have yet to be upgraded."""
    target = f"v{(spec.target_version or '').removeprefix('v')}"
    if minor_of(target) > NEWEST_CHECKED_MINOR:
        message = f"Hostward has been checked only against Kubernetes up to 1.{NEWEST_CHECKED_MINOR}."
        yield warn(WarningReason.VERSION_NOT_CHECKED, f"{message} Try {target} on a cluster that you can spare first.")
    yield from _check_etcd(target, waiting, cluster)
    yield from _check_cgroups(spec, target, waiting, cluster)
    yield from _check_runtimes(target, waiting, releases)
    yield from _check_kubelet_flags(target, waiting)


def etcd_after(target: str, cluster: Cluster) -> str:
    """Give the tag of etcd that the cluster pins, or else the minor version that this kubeadm installs, as `3.6.x`."""
    minor = next(etcd for kubernetes, etcd in _ETCD_FROM_MINOR.items() if minor_of(target) >= kubernetes)
    return _pinned_etcd(cluster) or f"3.{minor}.x"


def runtime_after(target: str, member: Member, releases: Sequence[KubernetesRelease]) -> str:
    """Give the version of the release's containerd for this node, if the release has one whose version can be told."""
    architecture = member.host.labels[ARCHITECTURE_LABEL] if member.host else ""
    source = runtime_source_of(runtime.artifacts_of(releases_of(target, releases), architecture))
    return source.containerd if source and not _is_adopted(member) else ""


def containerd_of(member: Member) -> Number | None:
    """Give the version of containerd that the Node reports."""
    reported = member.node.status.node_info.container_runtime_version if member.node else ""
    return number_in(reported.removeprefix("containerd://"))


def _pinned_etcd(cluster: Cluster) -> str:
    tag = cluster.setting("etcd", "local", "imageTag")
    return tag if isinstance(tag, str) else ""


def _check_etcd(target: str, waiting: Sequence[Member], cluster: Cluster) -> Iterator[Finding]:
    """Check that etcd can safely reach its new version. An external etcd has no pod, and kubeadm leaves it alone."""
    members = [member for member in waiting if member.etcd_version]
    after = etcd_after(target, cluster)
    goal = number_in(after.replace("x", "0"))
    running = {member.name: number for member in members if (number := number_in(member.etcd_version))}
    if members and (goal is None or len(running) < len(members)):
        yield warn(
            WarningReason.NOT_CHECKED, "etcd's route was not checked, because the tag of its image names no version."
        )
    if goal is None or not running:
        return
    oldest = min(running.values())
    nodes = named([member for member in members if running.get(member.name) == oldest])
    runs = "etcd {}.{}.{} runs on ".format(*oldest) + nodes
    by_hand = "change the image's tag in /etc/kubernetes/manifests/etcd.yaml, on one control plane at a time"
    if max(goal, oldest)[1] < 6 and minor_of(target) >= _FIRST_TO_NEED_ETCD_3_6:
        message = f"The cluster pins etcd {after}, and kubeadm {target} can start only 3.6 or newer."
        yield stop(Reason.ETCD_ROUTE, f"{message} Remove etcd.local.imageTag with: {_EDIT_CONFIG}")
    elif goal[1] > oldest[1] + 1:
        message = f"{runs}, and kubeadm would install {after}. etcd may not skip a minor version."
        yield stop(Reason.ETCD_ROUTE, f"{message} First bring it to the last patch of 3.{oldest[1] + 1}: {by_hand}.")
    elif goal[1] > oldest[1] and oldest[2] < _SAFE_TO_LEAVE.get(oldest[1], 0):
        safe = f"3.{oldest[1]}.{_SAFE_TO_LEAVE[oldest[1]]}"
        message = f"{runs}, and kubeadm would install {after}. That step is safe only from {safe}."
        message += f" First bring etcd to {safe}-0 or a later patch: {by_hand}."
        if oldest[1] >= 6 or minor_of(target) < _FIRST_TO_NEED_ETCD_3_6:
            message += (
                f" Or let this upgrade do that: set etcd.local.imageTag to {safe}-0 with `{_EDIT_CONFIG}`,"
                " and remove it again before the next upgrade."
            )
        yield stop(Reason.ETCD_ROUTE, message)


def _check_cgroups(
    spec: ClusterUpgradeSpec, target: str, waiting: Sequence[Member], cluster: Cluster
) -> Iterator[Finding]:
    if minor_of(target) < FIRST_TO_REFUSE_CGROUP_V1 or cluster.keeps_cgroup_v1(spec.kubeadm):
        return
    versions = [(member, member.host.status.facts.cgroup_version) for member in waiting if member.host]
    if old := [member for member, version in versions if version == 1]:
        yield stop(
            Reason.CGROUP_TOO_OLD,
            f"Kubernetes {target} refuses cgroup v1, which is in use on {named(old)}. Boot those hosts with "
            "systemd.unified_cgroup_hierarchy=1. To stay on v1, set failCgroupV1: false in the ConfigMap "
            "kubelet-config, and give --ignore-preflight-errors SystemVerification.",
        )
    if unknown := [member for member, version in versions if version == 0]:
        message = f"{target} needs cgroup v2, and the agent of {named(unknown)} does not report its version."
        yield warn(WarningReason.NOT_CHECKED, f"{message} Each host checks that before any drain.")


def _check_runtimes(
    target: str, waiting: Sequence[Member], releases: Sequence[KubernetesRelease] | None
) -> Iterator[Finding]:
    old = [member for member in waiting if (containerd_of(member) or (2,))[0] < 2]
    if not old or minor_of(target) < _FIRST_UNTESTED_WITH_CONTAINERD_1:
        return
    replaced = "The upgrade replaces a containerd that Hostward installed."
    if minor_of(target) < FIRST_TO_NEED_CONTAINERD_2:
        message = f"containerd 1 runs on {named(old)}, and its makers test only containerd 2 with {target}."
        yield warn(Reason.RUNTIME_TOO_OLD, f"{message} {replaced} Upgrade any other yourself.")
        return

    def may_be_replaced(member: Member) -> bool:
        if releases is None or not releases_of(target, releases):  # the hub knows, or has yet to register it
            return not _is_adopted(member)
        return (number_in(runtime_after(target, member, releases)) or (0,))[0] >= 2

    if stuck := [member for member in old if not may_be_replaced(member)]:
        message = f"{target} needs containerd 2, and containerd 1 runs on {named(stuck)}. Upgrade it there first."
        yield stop(
            Reason.RUNTIME_TOO_OLD, f"{message} If Hostward installed it, register the release with containerd 2."
        )
    else:
        message = f"{target} needs containerd 2, and containerd 1 runs on {named(old)}. {replaced}"
        yield warn(Reason.RUNTIME_TOO_OLD, f"{message} A host with one of its own halts the upgrade before any drain.")


def _check_kubelet_flags(target: str, waiting: Sequence[Member]) -> Iterator[Finding]:
    """Check for a bug of kubeadm 1.35.0: it fails on an empty kubeadm-flags.env, which 1.35 itself leaves behind."""
    if target != FAILS_WITH_NO_KUBELET_FLAGS:
        return
    minor = minor_of(target)
    fault = f"kubeadm {target} fails on a node whose /var/lib/kubelet/kubeadm-flags.env has no flags"
    advice = f"Upgrade to 1.{minor}.1 or later instead."
    if emptied := [m for m in waiting if any(each.startswith(f"v1.{minor}.") for each in (m.version, m.api_version))]:
        yield stop(Reason.KUBEADM_FAULT, f"{fault}, as it leaves the file on {named(emptied)}. {advice}")
    else:
        yield warn(
            Reason.KUBEADM_FAULT, f"{fault}, and it empties that file, so a failed node could not be retried. {advice}"
        )


def _is_adopted(member: Member) -> bool:
    return member.machine is None or member.machine.spec.adopt is not None
