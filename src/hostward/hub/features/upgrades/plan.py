"""An upgrade's preview."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from hostward.api.releases import KubernetesRelease
from hostward.api.upgrades import MOST_AT_ONCE, ClusterUpgrade, ClusterUpgradeSpec, Finding, NodeState, amount_of
from hostward.hub.features.upgrades.changes import pod_changes, version_changes
from hostward.hub.features.upgrades.checks import Survey, all_findings, runs_kubeadm
from hostward.hub.features.upgrades.decide import order_of
from hostward.hub.features.upgrades.fleet import Member
from hostward.hub.features.upgrades.static_pods import Change
from hostward.hub.features.upgrades.window import built_in_install_problem, next_opening, on_the_wall


class PlannedTurn(msgspec.Struct, frozen=True):
    node: str
    group: str
    version: str
    does: str


class Plan(msgspec.Struct, frozen=True):
    order: list[PlannedTurn]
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
    spec, chosen = upgrade.spec, [member for member in members if member.chosen]
    planes, *waves = order_of(upgrade, members)
    first = planes[0] if planes and not any(m.control_plane and m.at_target for m in members) else None
    order = [PlannedTurn(m.name, "control plane", m.version, _job(spec, applies=m is first)) for m in planes]
    for number, wave in enumerate(waves):
        group = f"wave {number + 1}, soak {spec.waves[number].soak}" if number < len(spec.waves) else "workers"
        order += [PlannedTurn(m.name, group, m.version, _job(spec, applies=False)) for m in wave if m.waits]
    pace = f"At most {min(amount_of(spec.max_unavailable, len(chosen)), MOST_AT_ONCE)} at a time."
    if spec.window and not built_in_install_problem(spec.window):
        opens, closes = (on_the_wall(moment, spec.window) for moment in next_opening(spec.window, now))
        pace += f" The first window is from {opens} to {closes}."
    done, skipped = ([m.name for m in chosen if m.state is state] for state in (NodeState.SUCCEEDED, NodeState.SKIPPED))
    waiting, changes = [member for member in members if member.waits], list[Change]()
    if spec.target_version and runs_kubeadm(upgrade, waiting):
        changes += version_changes(spec.target_version, waiting, survey.cluster, releases or ())
        changes += pod_changes(waiting, survey.cluster, survey.static_pods)
    return Plan(order, done, skipped, pace, all_findings(upgrade, members, api, releases, survey, now), changes)


def _job(spec: ClusterUpgradeSpec, *, applies: bool) -> str:
    if spec.script:
        return "script, reboot" if spec.script.reboot else "script"
    return "etcd snapshot, kubeadm upgrade apply" if applies else "kubeadm upgrade node"
