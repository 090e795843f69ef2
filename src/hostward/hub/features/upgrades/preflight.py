"""Finds all that would stop an upgrade, for `upgrade plan`, `upgrade start` and the controller alike. Pure."""

import difflib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from hostward.api.names import ARCHITECTURE_LABEL
from hostward.api.releases import KubernetesRelease, distribution_in
from hostward.api.upgrade_reasons import UpgradeReason as Reason
from hostward.api.upgrade_reasons import WarningReason
from hostward.api.upgrades import ClusterUpgrade, Finding, UpgradeType
from hostward.base.clock import format_duration
from hostward.base.text import first_few
from hostward.bootstrap.distributions import KUBEADM, find_binaries
from hostward.bootstrap.upgrade import NEEDED_MIB, Cluster
from hostward.hub.features.upgrades.changes import edit_findings, pod_changes
from hostward.hub.features.upgrades.findings import stop, warn
from hostward.hub.features.upgrades.members import Member, named
from hostward.hub.features.upgrades.requirements import requirement_findings
from hostward.hub.features.upgrades.skew import skew_findings
from hostward.hub.features.upgrades.static_pods import StaticPod
from hostward.hub.workloads.pods import Budget, Pod
from hostward.rollout.window import has_known_zone

BAD_WINDOW_MESSAGE = "window.timeZone is not a zone that Hostward knows. Give another with --window."
_CERTIFICATE_STOPS = timedelta(days=7)
_CERTIFICATE_WARNS = timedelta(days=30)
_LISTED = 10


@dataclass(frozen=True)
class Survey:
    """What has to be fetched for the checks, beyond the members."""

    budgets: Sequence[Budget] = ()
    pods: Sequence[Pod] = ()
    """At least the pods that could block a drain."""
    certificates: Mapping[str, datetime] = field(default_factory=dict)
    """When each certificate expires, by its description."""
    found: Sequence[Finding] = ()
    """The findings that came up while the rest was fetched."""
    cluster: Cluster = field(default_factory=Cluster)
    static_pods: Sequence[StaticPod] = ()
    patched: Collection[str] = ()
    """The components for which kubeadm may be given a patch."""


def all_findings(
    upgrade: ClusterUpgrade,
    members: Sequence[Member],
    api: str,
    releases: Sequence[KubernetesRelease] | None,
    survey: Survey,
    now: datetime,
) -> list[Finding]:
    """Make every check. Findings that stop come first. `releases` is None for someone who may not read them."""
    waiting = [member for member in members if member.is_waiting]
    found = [*recurring_findings(upgrade, members, api, releases), *_check_nodes(upgrade, members, waiting)]
    if waiting:
        found += [*survey.found, *_check_certificates(survey.certificates, now)]
        if len(members) > 1:  # the pods of a cluster's only node are not evicted
            found += _check_pods(upgrade, waiting, survey)
    if runs_kubeadm(upgrade, waiting):
        changes = pod_changes(waiting, survey.cluster, survey.static_pods)
        found += requirement_findings(upgrade.spec, waiting, survey.cluster, releases)
        found += edit_findings(upgrade.spec, waiting, survey.cluster, changes, survey.patched)
    return sorted(found, key=lambda finding: not finding.stops)


def runs_kubeadm(upgrade: ClusterUpgrade, waiting: Sequence[Member]) -> bool:
    """Whether the upgrade would run kubeadm on some node, and on none of another distribution."""
    versions = [upgrade.spec.target_version or "", *(member.version for member in waiting)]
    is_kubeadms = all(distribution_in(version) == KUBEADM for version in versions)
    return upgrade.spec.type is UpgradeType.KUBERNETES and bool(waiting) and is_kubeadms


def recurring_findings(
    upgrade: ClusterUpgrade, members: Sequence[Member], api: str, releases: Sequence[KubernetesRelease] | None
) -> Iterator[Finding]:
    """Make the checks that are repeated while the upgrade runs."""
    spec, waiting = upgrade.spec, [member for member in members if member.is_waiting]
    if not waiting:
        return
    if unknown := sorted({*spec.skip_nodes} - {*skips_found(upgrade, members)}):
        yield stop(Reason.UNKNOWN_NODES, _about_unknown_skips(upgrade, unknown, members))
    if spec.window and not has_known_zone(spec.window):
        yield stop(Reason.BAD_WINDOW, BAD_WINDOW_MESSAGE)
    if spec.target_version:
        known = [release.spec.version for release in releases or ()]
        yield from skew_findings(spec.target_version, members, api, known)
        owned = [member for member in waiting if member.host and member.machine and member.machine.managed]
        if owned and not spec.allow_drift:
            yield stop(
                Reason.VERSION_OWNED,
                f"Cluster API owns the version of {named(owned)}. It would not learn of the upgrade, and would "
                "replace a node with one of the old version. To consent to that drift: --allow-drift",
            )
    if len(members) == 1 and not spec.allow_downtime:
        message = "The cluster has one node, so its pods have nowhere to go. To consent to downtime: --allow-downtime"
        yield stop(Reason.ONE_NODE, message)
    if unmanaged := [member for member in waiting if member.host is None]:
        message = f"Hostward does not manage {named(unmanaged)}, or not by its own agent."
        yield stop(Reason.UNMANAGED_NODES, f"{message} To leave such nodes out: --skip-unmanaged")
    if spec.type is UpgradeType.KUBERNETES and spec.target_version:
        yield from _check_artifacts(spec.target_version, waiting, releases)


def skips_found(upgrade: ClusterUpgrade, members: Sequence[Member]) -> tuple[str, ...]:
    """List the names in `skipNodes` that are or were a node's. A dead node may be skipped, and then deleted."""
    known = {*upgrade.status.skips_found, *(member.name for member in members)}
    return tuple(name for name in upgrade.spec.skip_nodes if name in known)


def _about_unknown_skips(upgrade: ClusterUpgrade, unknown: Sequence[str], members: Sequence[Member]) -> str:
    close = difflib.get_close_matches(unknown[0], [member.name for member in members], n=1)
    message = f"There is no node {first_few(unknown, 5)} to skip." + (f" Did you mean {close[0]}?" if close else "")
    if not upgrade.metadata.uid:  # it is only planned
        return message
    return f"{message} Skip the right node first, and then take the name back: {upgrade.command('retry', *unknown)}"


def _check_artifacts(
    target: str, waiting: Sequence[Member], releases: Sequence[KubernetesRelease] | None
) -> Iterator[Finding]:
    others = [member for member in waiting if distribution_in(member.version) != KUBEADM]
    if others or distribution_in(target) != KUBEADM:
        what = f"{named(others)} runs {distribution_in(others[0].version)}" if others else f"{target} is not kubeadm's"
        yield stop(Reason.NOT_KUBEADM, f"The type kubernetes runs kubeadm, and {what}. Give a script: --script FILE")
        return
    number = target.removeprefix("v")
    for arch in sorted({member.host.labels[ARCHITECTURE_LABEL] for member in waiting if member.host}):
        if releases is not None and not find_binaries(target, arch, releases, KUBEADM):
            message = f"No release {number} has kubeadm and kubelet for {arch}."
            yield stop(Reason.RELEASE_MISSING, f"{message} Add it with: hostward release add {number}")


def _check_nodes(upgrade: ClusterUpgrade, members: Sequence[Member], waiting: Sequence[Member]) -> Iterator[Finding]:
    spec, managed = upgrade.spec, [member for member in waiting if member.host]
    if not any(member.selected for member in members):
        yield stop(Reason.NO_NODES, f"No node has the labels {spec.node_selector}." if members else "There is no node.")
    workers = [member.node for member in members if member.selected and member.node and not member.control_plane]
    for number, wave in enumerate(spec.waves, 1):
        if workers and not any(wave.node_selector.matches(node.metadata.labels) for node in workers):
            yield stop(
                Reason.EMPTY_WAVE, f"Wave {number} would be empty: no worker has the labels {wave.node_selector}."
            )
    advice = "They are waited for." if spec.allow_offline else "Mend or --skip them, or begin anyway: --allow-offline"
    if offline := [member for member in managed if member.host_blocker]:
        message = f"Offline or paused: {named(offline)}. {advice}"
        yield Finding(reason=Reason.HOSTS_OFFLINE, message=message, stops=not spec.allow_offline)
    done = [member for member in members if member.selected and member.at_target and not member.skipped]
    if not_ready := [
        member for member in (*managed, *done) if not (member.ready or (member.is_waiting and member.host_blocker))
    ]:
        message = f"Not Ready: {named(not_ready)}. {advice}"
        yield Finding(reason=Reason.NODES_NOT_READY, message=message, stops=not spec.allow_offline)
    control_planes = [member for member in members if member.control_plane]
    if any(member.is_waiting for member in control_planes):
        if unhealthy := next(
            (member for member in control_planes if member.unhealthy_reason and not member.is_active), None
        ):
            yield stop(
                Reason.CONTROL_PLANE_UNHEALTHY,
                f"Control-plane node {unhealthy.name} {unhealthy.unhealthy_reason}. Mend it first.",
            )
        if len(control_planes) < 3 and len(members) > 1:
            yield warn(
                WarningReason.API_DOWNTIME,
                "With fewer than three control-plane nodes, the API will be down for a while.",
            )
    if spec.type is not UpgradeType.KUBERNETES:
        return
    if packaged := [member for member in managed if _is_packaged(member)]:
        message = (
            f"The kubelet and kubeadm of {named(packaged)} are replaced in /usr/bin, where a package may own them."
        )
        yield warn(WarningReason.PACKAGED_KUBELET, f"{message} Hold those packages, or upgrade them by --script.")
    if full := [member for member in managed if _free_mib(member) < NEEDED_MIB]:
        message = f"Too little disk on {named(full)}: {_free_mib(full[0])} MiB are free, and {NEEDED_MIB} are needed."
        yield stop(Reason.DISK_FULL, message)


def _is_packaged(member: Member) -> bool:
    adopted = member.machine.status.adopted if member.machine else None
    return adopted is not None and adopted.paths.get("program") == "/usr/bin/kubelet"


def _free_mib(member: Member) -> int:
    free = member.host.status.facts.free_mib if member.host else None
    return NEEDED_MIB if free is None else free


def _check_pods(upgrade: ClusterUpgrade, waiting: Sequence[Member], survey: Survey) -> list[Finding]:
    consent, nodes = upgrade.spec.drain, {member.name for member in waiting}
    leaving = [pod for pod in survey.pods if pod.spec.node_name in nodes and not (pod.stays or pod.is_over)]
    found = list(_check_budgets(survey.budgets, leaving))
    if len(found) > _LISTED:
        last = found[_LISTED - 1]
        more = f"{last.message} There are {len(found):,} such budgets, and only the first {_LISTED} are listed."
        found = [*found[: _LISTED - 1], stop(Reason.DISRUPTION_BUDGET, more)]
    if not consent.evict_unmanaged_pods and (unowned := [pod for pod in leaving if not pod.controller_kind]):
        message = f"No controller would replace {_pods(unowned)}."
        found.append(stop(Reason.UNMANAGED_PODS, f"{message} To evict them all the same: --evict-unmanaged-pods"))
    if not consent.delete_empty_dir_data and (with_data := [pod for pod in leaving if pod.has_empty_dir]):
        message = f"The emptyDir data of {_pods(with_data)} would be lost."
        found.append(stop(Reason.EMPTY_DIR_DATA, f"{message} To evict them all the same: --delete-emptydir-data"))
    return found


def _check_budgets(budgets: Sequence[Budget], leaving: Sequence[Pod]) -> Iterator[Finding]:
    by_namespace: dict[str, list[Pod]] = {}
    for pod in leaving:
        by_namespace.setdefault(pod.namespace, []).append(pod)
    for budget in budgets:
        if budget.status.disruptions_allowed > 0:
            continue
        if kept := next((pod for pod in by_namespace.get(budget.namespace, ()) if budget.covers(pod)), None):
            counts = f"it needs {budget.status.desired_healthy} healthy pods, and has {budget.status.current_healthy}"
            message = f"The disruption budget {budget.key} allows no disruption: {counts}."
            yield stop(Reason.DISRUPTION_BUDGET, f"{message} It keeps pod {kept.name} on {kept.spec.node_name}.")


def _check_certificates(certificates: Mapping[str, datetime], now: datetime) -> Iterator[Finding]:
    for what, end in certificates.items():
        if (left := end - now) < _CERTIFICATE_WARNS:
            message = f"{what} ends on {end:%Y-%m-%d}, in {format_duration(left.total_seconds())}."
            stops = left < _CERTIFICATE_STOPS
            advice = " It could end in mid-upgrade. Renew it first: see kubeadm certs renew" if stops else ""
            yield Finding(reason=Reason.CERTIFICATE_ENDING, message=message + advice, stops=stops)


def _pods(pods: Sequence[Pod]) -> str:
    return first_few([str(pod.key) for pod in pods], 3)
