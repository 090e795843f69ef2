"""Works out what `hostward upgrade plan` shows: the order of the nodes, the changes, and the findings. Pure."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from hostward.api.releases import KubernetesRelease
from hostward.api.upgrades import MOST_AT_ONCE, ClusterUpgrade, ClusterUpgradeSpec, Finding, NodeState, amount_of
from hostward.hub.features.upgrades.changes import pod_changes, version_changes
from hostward.hub.features.upgrades.decide import policy_of, targets_of
from hostward.hub.features.upgrades.members import Member
from hostward.hub.features.upgrades.preflight import Survey, all_findings, runs_kubeadm
from hostward.hub.features.upgrades.static_pods import Change
from hostward.rollout.engine import planned_order
from hostward.rollout.window import format_local, has_known_zone, next_opening


class PlannedNode(msgspec.Struct, frozen=True):
    """One node that would be upgraded."""

    node: str
    group: str
    version: str
    does: str


class Plan(msgspec.Struct, frozen=True):
    """What an upgrade would do, and what would stop it."""

    order: list[PlannedNode]
    done: list[str]
    skipped: list[str]
    pace: str
    findings: list[Finding]
    changes: list[Change]

    @property
    def stops(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.stops]


def make_plan(
    upgrade: ClusterUpgrade,
    members: Sequence[Member],
    api: str,
    releases: Sequence[KubernetesRelease] | None,
    survey: Survey,
    now: datetime,
) -> Plan:
    """Plan an upgrade by the rules that the controller follows."""
    spec = upgrade.spec
    selected = [member for member in members if member.selected]
    waiting = [member for member in members if member.is_waiting]
    changes: list[Change] = []
    if spec.target_version and runs_kubeadm(upgrade, waiting):
        changes += version_changes(spec.target_version, waiting, survey.cluster, releases or ())
        changes += pod_changes(waiting, survey.cluster, survey.static_pods)
    return Plan(
        order=_order(upgrade, members, now),
        done=[member.name for member in selected if member.state is NodeState.SUCCEEDED],
        skipped=[member.name for member in selected if member.state is NodeState.SKIPPED],
        pace=_pace(spec, len(selected), now),
        findings=all_findings(upgrade, members, api, releases, survey, now),
        changes=changes,
    )


def _order(upgrade: ClusterUpgrade, members: Sequence[Member], now: datetime) -> list[PlannedNode]:
    spec = upgrade.spec
    versions = {member.name: member.version for member in members if member.is_waiting}
    control_planes, *waves = planned_order(policy_of(spec), targets_of(upgrade, members, now))
    is_applied = any(member.control_plane and member.at_target for member in members)
    order = []
    for place, target in enumerate(control_planes):
        job = _job(spec, applies=place == 0 and not is_applied)
        order.append(PlannedNode(target.name, "control plane", versions[target.name], job))
    job = _job(spec, applies=False)
    for number, wave in enumerate(waves):
        group = f"wave {number + 1}, soak {spec.waves[number].soak}" if number < len(spec.waves) else "workers"
        order += [PlannedNode(each.name, group, versions[each.name], job) for each in wave if each.name in versions]
    return order


def _pace(spec: ClusterUpgradeSpec, selected: int, now: datetime) -> str:
    pace = f"At most {min(amount_of(spec.max_unavailable, selected), MOST_AT_ONCE)} at a time."
    if spec.window and has_known_zone(spec.window):
        opens, closes = (format_local(moment, spec.window) for moment in next_opening(spec.window, now))
        pace += f" The first window is from {opens} to {closes}."
    return pace


def _job(spec: ClusterUpgradeSpec, *, applies: bool) -> str:
    if spec.script:
        return "script, reboot" if spec.script.reboot else "script"
    return "etcd snapshot, kubeadm upgrade apply" if applies else "kubeadm upgrade node"
