"""Works out the steps of an upgrade's task, at the moment when its host asks for them."""

import posixpath
from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.names import ARCHITECTURE_LABEL, is_paused
from hostward.api.operations import JobType, NodeOperation, OperationState, Progress
from hostward.api.releases import KubernetesRelease
from hostward.api.tasks import Action, HostTask
from hostward.api.upgrade_runs import run_id_of
from hostward.api.upgrades import ClusterUpgrade, Kubeadm
from hostward.base.clock import now, parse_duration
from hostward.base.errors import HostwardError
from hostward.bootstrap import runtime
from hostward.bootstrap import upgrade as recipes
from hostward.bootstrap.distributions import KUBEADM, find_binaries, releases_of
from hostward.bootstrap.kubeadm import PATCHES
from hostward.hub.features.upgrades import legacy
from hostward.hub.features.upgrades.job import maintenance_name, operation_name, task_for
from hostward.hub.features.upgrades.survey import read_cluster, read_script
from hostward.hub.operations.indexes import operations_on
from hostward.hub.operations.state_machine import GRACE
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context
from hostward.hub.workloads.connect import client_for
from hostward.wire import link_pb2 as pb

_REBOOT_REQUESTED = (OperationState.RUNNING, OperationState.VERIFYING, OperationState.RECOVERING)


class UpgradeSteps:
    """Compiles the tasks that prepare, upgrade and roll back a node."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.client
        self._releases = context.caches.releases

    async def __call__(self, task: HostTask, host: Host) -> pb.Task | None:
        """Give a task's steps, after checking that the task is still wanted.

        A host may ask for its task long after that was created. A task that is not wanted now is sent as one that
        declines, so that the agent's own journal says that it will never run.
        """
        upgrade = await self._store.get(ClusterUpgrade, task.spec.upgrade or "", task.namespace)
        machine = await self._store.get(HostwardMachine, task.spec.machine or "", task.namespace)
        if not (upgrade and machine and tenancy.has_claimed(machine, host)) or machine.deleting:
            return recipes.declined("Its upgrade or its machine is gone.")
        operation = await self._store.get(NodeOperation, operation_name(upgrade, machine), task.namespace)
        if operation is None and legacy.PROGRESS in machine.metadata.annotations:
            raise HostwardError("The hub has not migrated the upgrade's progress yet.")
        wanted = task_for(upgrade, host, operation.progress) if operation else None
        if not (operation and wanted and wanted.name == task.name):
            return recipes.declined("The upgrade has moved on.")
        cluster = await self._store.get(HostwardCluster, upgrade.spec.cluster, task.namespace)
        if cluster is None or is_paused(cluster) or is_paused(upgrade) or tenancy.is_machine_paused(machine):
            raise HostwardError("Its upgrade, its machine or its cluster is paused.")
        if machine.spec.adopt is not None and machine.status.adopted is None:
            raise HostwardError("The host has not been looked at yet.")
        progress = operation.progress
        job = _job(upgrade, machine, host, progress)
        if task.spec.action is Action.ROLL_BACK:
            return recipes.roll_back(job)
        if task.spec.action is Action.UPGRADE and (why := await self._why_not_now(upgrade, machine, host, progress)):
            return recipes.declined(why)
        if upgrade.spec.script:
            return recipes.run_script(job, await read_script(self._store, upgrade), reboot=upgrade.spec.script.reboot)
        releases, architecture = self._releases.all(), host.labels[ARCHITECTURE_LABEL]
        options = upgrade.spec.kubeadm or Kubeadm()
        if cluster.spec.kubeadm and not options.patches:
            options = replace(options, patches=PATCHES)
        recipe = recipes.Recipe(
            binaries=_binaries(job.version, host, releases),
            runtime=runtime.artifacts_of(releases_of(job.version, releases), architecture),
            options=options,
            cluster=await self._read_cluster(cluster, task.spec.action, job),
            discards_edits=upgrade.spec.discard_edits,
        )
        return recipes.prepare(job, recipe) if task.spec.action is Action.PREPARE else recipes.run_kubeadm(job, recipe)

    async def _read_cluster(self, cluster: HostwardCluster, action: Action, job: recipes.Job) -> recipes.Cluster:
        """Read what the host's checks need. A worker's upgrade makes none of them, and so does not wait for the API."""
        if action is Action.UPGRADE and not job.control_plane:
            return recipes.Cluster()
        async with await client_for(cluster, self._context) as workload:
            return await read_cluster(workload)

    async def _why_not_now(
        self, upgrade: ClusterUpgrade, machine: HostwardMachine, host: Host, progress: Progress
    ) -> str:
        if upgrade.is_stopping or upgrade.spec.paused or machine.status.node in upgrade.spec.skip_nodes:
            return "The upgrade was paused or aborted, or the node was skipped, before the task had reached its host."
        if is_stale(progress, now()):
            return "The task was slow to reach its host, so the control plane's health is checked again."
        for other in operations_on(self._context.caches, machine):
            if other.spec.job is JobType.REBOOT and other.progress.state in _REBOOT_REQUESTED:
                return f"Maintenance {other.spec.requester.name} is rebooting the node."
        maintenance = await self._store.get(NodeMaintenance, maintenance_name(upgrade, host), upgrade.namespace)
        return "" if maintenance and maintenance.is_drained else "The node was no longer drained."


def is_stale(progress: Progress, now: datetime) -> bool:
    """Whether the other control-plane nodes were found healthy too long ago for this node's task to begin."""
    return progress.control_plane and now - (progress.since or now) > GRACE


def _job(upgrade: ClusterUpgrade, machine: HostwardMachine, host: Host, progress: Progress) -> recipes.Job:
    closes = progress.start_before
    return recipes.Job(
        upgrade=upgrade.name,
        run_id=run_id_of(upgrade),
        try_number=progress.try_number,
        node=machine.status.node,
        version=f"v{upgrade.spec.target_version.removeprefix('v')}" if upgrade.spec.target_version else "",
        seconds=round(parse_duration(upgrade.spec.node_timeout).total_seconds()),
        control_plane=progress.control_plane,
        applies=progress.first_control_plane,
        start_before=int(closes.timestamp()) + host.status.clock_skew_seconds if closes else None,
        adopted_in=posixpath.dirname(machine.status.adopted.paths.get("program", "")) if machine.status.adopted else "",
    )


def _binaries(version: str, host: Host, releases: Iterable[KubernetesRelease]) -> recipes.Binaries:
    architecture = host.labels[ARCHITECTURE_LABEL]
    if binaries := find_binaries(version, architecture, releases, KUBEADM):
        return binaries
    raise HostwardError(f"No release {version} has kubeadm and kubelet for {architecture}.")
