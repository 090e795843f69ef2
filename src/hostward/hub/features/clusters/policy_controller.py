"""Switches the enforcement of network policies on where that is safe, and gives each node's enforcer its rights."""

import time
from collections.abc import Sequence

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key
from hostward.api.names import is_moving
from hostward.api.network_policy import NETWORK_POLICIES, PolicyMode
from hostward.hub.features.clusters import policy_decide, policy_login
from hostward.hub.features.clusters.pod_network import cached_member_of
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import save_status
from hostward.hub.workloads.nodes import Workload, Workloads
from hostward.kube.codec import Page, decode
from hostward.kube.errors import KubeError
from hostward.wire.network_policy import Reason

_RECHECK_WHILE_UNSETTLED = 5.0
_GRANT_AGAIN_SECONDS = 10.0
"""How soon the rights of an enforcer that is refused are applied again."""


class PolicyEnforcement:
    """Decides each cluster's policy mode, writes `NetworkPolicyEnforced`, and applies the enforcers' RBAC."""

    def __init__(self, context: Context, workloads: Workloads) -> None:
        self._client = context.client
        self._caches = context.caches
        self._workloads = workloads
        self._granted: dict[Key, dict[tuple[str, str], float]] = {}
        """By cluster, and then by a Node's UID and its user: when this process last applied those rights."""

    def forget(self, key: Key) -> None:
        self._granted.pop(key, None)

    async def reconcile(self, cluster: HostwardCluster) -> float | None:
        key = cluster.key
        if not cluster.has_default_network or is_moving(cluster) or cluster.is_ending:
            return None
        machines = [each for each in self._caches.machines_in(key) if self._is_on_network(each, cluster)]
        # A request to a cluster that does not answer would occupy a worker. A new probe result wakes this.
        reachability = self._workloads.reachability(cluster)
        is_reachable = reachability is not None and reachability.ok
        workload = self._workloads.get(key) if is_reachable else None
        mode = policy_decide.known_mode(cluster, self._caches.init_state_of(cluster), machines)
        if mode is None:
            if workload is None:
                await self._save_undecided(cluster, machines)
                return _RECHECK_WHILE_UNSETTLED if is_reachable else None  # its connection is being replaced
            try:
                mode = policy_decide.mode_by_policies(machines, await _has_policies(workload))
            except KubeError:
                await self._save_undecided(cluster, machines)
                raise
        summary = policy_decide.enforcement_condition(cluster, mode, machines)
        await save_status(self._client, cluster, [summary], network_policy=mode)
        if mode is PolicyMode.ENFORCED and is_reachable and not await self._grant_rights(key, workload, machines):
            return _RECHECK_WHILE_UNSETTLED
        return None

    async def _save_undecided(self, cluster: HostwardCluster, machines: Sequence[HostwardMachine]) -> None:
        summary = policy_decide.enforcement_condition(cluster, None, machines)
        await save_status(self._client, cluster, [summary], network_policy=policy_decide.mode_while_unread(cluster))

    def _is_on_network(self, machine: HostwardMachine, cluster: HostwardCluster) -> bool:
        host = self._caches.host_held_by(machine)
        return cached_member_of(self._caches, machine, cluster) is not None and not (host and host.southbound)

    async def _grant_rights(self, key: Key, workload: Workload | None, machines: Sequence[HostwardMachine]) -> bool:
        """Apply the rights that enforcers lack. Give whether all have them, as far as is known."""
        granted = self._granted.setdefault(key, {})
        now = time.monotonic()
        due: list[tuple[Node, str]] = []
        is_settled = True
        for machine in machines:
            reason = machine.status.enforcer.reason if machine.status.enforcer else ""
            if reason in (Reason.ENFORCING, Reason.AGENT_TOO_OLD):
                continue
            is_refused = reason == Reason.LOGIN_REFUSED
            node = workload.with_provider_id(machine.spec.provider_id or "") if workload else None
            is_settled = is_settled and node is not None and not is_refused
            if node is None:
                continue
            user = policy_login.user_of(machine)
            last = granted.get((node.metadata.uid, user))
            if last is None or (is_refused and now - last >= _GRANT_AGAIN_SECONDS):
                due.append((node, user))
        if workload and due:
            await workload.client.apply(policy_login.ROLE, policy_login.ROLE_KIND)
            for node, user in due:
                await workload.client.apply(policy_login.binding_of(node, user), policy_login.BINDING_KIND)
                granted[node.metadata.uid, user] = now
        return is_settled


async def _has_policies(workload: Workload) -> bool:
    page = decode(await workload.client.request("GET", NETWORK_POLICIES.path(), params={"limit": "1"}), Page)
    return bool(page.items)
