"""Gathers what the decision about one run of a check rests on."""

import asyncio
import contextlib
import time
from datetime import datetime, timedelta

from hostward.api.checks import CHECK_LABEL, ClusterCheck, NodeTest, Outcome
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine
from hostward.api.names import id_of
from hostward.api.network_policy import PolicyMode
from hostward.hub.features.checks import objects, workload
from hostward.hub.features.checks.decide import STARTUP_LIMIT, obstacle_of
from hostward.hub.features.checks.objects import NAMESPACE, NodeImages, Place, Pod, Service
from hostward.hub.features.checks.observed import Addons, Clues, Finding, NodeView, Observed, Refusal
from hostward.hub.features.checks.plan import Plan, can_run_pod, make_plan
from hostward.hub.features.checks.tasks import run_id
from hostward.hub.runtime.caches import Caches
from hostward.hub.workloads.nodes import Workload
from hostward.kube.errors import Forbidden

NODES_PER_PASS = 50
"""How many nodes one pass asks about, so that a pass stays short in a large cluster."""
_REREAD_CLUES_AFTER = timedelta(seconds=3)


class Observer:
    """Observes one run, and remembers the answers that no resource keeps.

    It is dropped when the cluster stops answering, and lost when the hub stops. The questions are then asked again, and
    the time limits begin anew, so that an outage never counts against a node.
    """

    def __init__(self, caches: Caches, check: ClusterCheck, now: datetime) -> None:
        self.run = run_id(check)
        self.pod_refusal: Refusal | None = None
        self.service_refusal: Refusal | None = None
        self.policy_refusal: Refusal | None = None
        self.has_made_policy = False
        self._caches = caches
        self._since = self._settled_since = now
        self._plan: Plan | None = None
        self._planned_for: dict[str, bool] = {}
        self._has_pod_network = False
        self._addons: Addons | None = None
        self._images: dict[str, str] = {}
        self._kubelets: dict[str, tuple[datetime, Finding]] = {}
        self._clues: tuple[datetime, Clues] | None = None

    async def observe(self, check: ClusterCheck, cluster: HostwardCluster, target: Workload, now: datetime) -> Observed:
        """Read what the cluster and the caches now show of the run."""
        plan = self._current_plan(check, cluster, target)
        places = plan.places
        views = {name: self._view(check, cluster, target, name) for name in self._planned_for}
        if NodeTest.KUBELET in (check.spec.passed_before or NodeTest):
            await self._ask_kubelets(target, [views[name] for name in plan.tested], now)
        pods, service = await self._read_own_objects(check, target, places) if places else ({}, None)
        await self._read_images(target, {place.node for place in places - pods.keys()})
        return Observed(
            check,
            plan,
            {name: self._view(check, cluster, target, name) for name in views},
            self._since,
            self._settled_since,
            default_network=cluster.has_default_network,
            enforces_policies=cluster.policy_mode is PolicyMode.ENFORCED,
            has_pod_network=cluster.gets_network_from_hub or self._has_pod_network,
            pods=pods,
            service=service,
            pod_refusal=self.pod_refusal,
            service_refusal=self.service_refusal,
            policy_refusal=self.policy_refusal,
            addons=self._addons or Addons(),
            clues=self._clues[1] if self._clues else None,
        )

    async def read_clues(self, check: ClusterCheck, target: Workload, now: datetime) -> None:
        """Read what may explain a failure, unless that was read a moment ago."""
        if self._clues is None or now - self._clues[0] >= _REREAD_CLUES_AFTER:
            self._clues = now, await workload.read_clues(target.client, check, now)
            if self._clues[1].starting and now - self._since < STARTUP_LIMIT:
                self._settled_since = now

    def _current_plan(self, check: ClusterCheck, cluster: HostwardCluster, target: Workload) -> Plan:
        """Give the plan.

        Planning reads every Node and moves pods, so it is repeated only if a planned node has changed.
        """

        def is_usable(name: str) -> bool:
            node = target.nodes.get(name)
            machine = self._machine_of(node, cluster)
            return can_run_pod(node) and not (machine and machine.deleting)

        if self._plan is None or any(is_usable(name) != was for name, was in self._planned_for.items()):
            nodes = list(target.nodes.all())
            leaving = {each.status.node for each in self._caches.machines_in(cluster.key) if each.deleting}
            self._plan = make_plan(self._plan.tested if self._plan else check.spec.nodes, nodes, leaving)
            names = {*self._plan.tested, *(place.node for place in self._plan.places)}
            self._planned_for = {name: is_usable(name) for name in names}
            self._has_pod_network = any(map(can_run_pod, nodes))
        return self._plan

    def _machine_of(self, node: Node | None, cluster: HostwardCluster) -> HostwardMachine | None:
        """Find a Node's machine in this cluster. A team can give its Nodes any provider id, so no other counts."""
        machines = self._caches.machines_of_node(node) if node else ()
        return next((each for each in machines if (each.namespace, each.cluster_name) == cluster.key), None)

    def _view(self, check: ClusterCheck, cluster: HostwardCluster, target: Workload, name: str) -> NodeView:
        node = target.nodes.get(name)
        machine = self._machine_of(node, cluster)
        host = self._caches.host_held_by(machine) if machine else None
        if host and host.southbound:
            host = None
        on_host = self._caches.tasks_of_host(host.name) if host else ()
        tasks = [task for task in on_host if task.namespace == check.namespace and id_of(task) == self.run]
        return NodeView(
            name,
            node,
            host,
            leaving=bool(machine and machine.deleting),
            listed_image=self._images.get(name, ""),
            tasks=sorted(tasks, key=lambda task: task.spec.attempt),
            kubelet=self._kubelets[name][1] if name in self._kubelets else None,
            enforcer=machine.status.enforcer if machine else None,
        )

    async def _ask_kubelets(self, target: Workload, views: list[NodeView], now: datetime) -> None:
        nodes = [view.node for view in views if view.node and not obstacle_of(view)]
        due = [node for node in nodes if node.name not in self._kubelets]
        for node in nodes:
            again_at, finding = self._kubelets.get(node.name, (now, None))
            if finding and finding.outcome is Outcome.FAILED and now >= again_at:
                due.append(node)
        due = due[:NODES_PER_PASS]
        began = time.monotonic()
        findings = await asyncio.gather(*(workload.ask_kubelet(target.client, node) for node in due))
        # A kubelet that does not answer holds the pass up, so the other tests get as much time before the next try.
        again_at = now + timedelta(seconds=1 + 2 * (time.monotonic() - began))
        self._kubelets |= {node.name: (again_at, finding) for node, finding in zip(due, findings, strict=True)}

    async def _read_own_objects(
        self, check: ClusterCheck, target: Workload, places: set[Place]
    ) -> tuple[dict[Place, Pod], Service | None]:
        client = target.client
        if self._addons is None:
            self.pod_refusal, self.service_refusal, self._addons = await asyncio.gather(
                workload.refusal_to_remove(client, Pod.KIND, check),
                workload.refusal_to_remove(client, Service.KIND, check),
                workload.read_addons(client),
            )
        pods, services = {}, []
        own = f"{CHECK_LABEL}={objects.label_of(check)}"
        if not (self.pod_refusal and self.pod_refusal.lasting):
            by_name = {pod.name: pod for pod in await client.list(Pod, NAMESPACE, labels=own)}
            names = {place: objects.pod_name(check, place) for place in places}
            pods = {place: by_name[name] for place, name in names.items() if name in by_name}
        if not (self.service_refusal and self.service_refusal.lasting):
            services = await client.list(Service, NAMESPACE, labels=own)
        return pods, next(iter(services), None)

    async def _read_images(self, target: Workload, nodes: set[str]) -> None:
        unread = nodes - self._images.keys()
        found: list[NodeImages] = []
        with contextlib.suppress(Forbidden):  # the hosts are then asked for their images
            if len(unread) > NODES_PER_PASS:
                found = await target.client.list(NodeImages)
            else:
                answers = await asyncio.gather(*(target.client.get(NodeImages, name) for name in unread))
                found = list(filter(None, answers))
        self._images |= dict.fromkeys(unread, "") | {node.name: node.pause_image for node in found}
