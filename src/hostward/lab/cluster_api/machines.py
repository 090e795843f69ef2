"""Reconciles a Machine as Cluster API's core controller and its kubeadm bootstrap provider do."""

import re
from dataclasses import dataclass

from hostward.lab.cluster_api import bootstrap_data, credentials
from hostward.lab.cluster_api.objects import (
    CLUSTER_NAME,
    INFRA_MACHINE,
    KUBEADM_CONFIG,
    MACHINE,
    NODE,
    SECRET,
    Json,
    Objects,
    decoded,
    is_control_plane,
    is_deleting,
    name_of,
    reference_to,
    value_at,
)

_FINALIZER = "machine.cluster.x-k8s.io"
_TOKEN = re.compile(rb"token: (\w{6})\.\w{16}")


@dataclass(frozen=True)
class MachineReconciler:
    """Reconciles the Machines of one Cluster. `workload` is None until the cluster has a kubeconfig."""

    store: Objects
    cluster: Json
    machines: list[Json]
    workload: Objects | None

    async def reconcile(self, machine: Json) -> None:
        infrastructure = await self.store.get(INFRA_MACHINE, value_at(machine, "spec.infrastructureRef.name"))
        if is_deleting(machine):
            await self._reconcile_deletion(machine, infrastructure)
            return
        if is_deleting(self.cluster):
            return
        await self.store.set_finalizer(MACHINE, machine, _FINALIZER, present=True)
        owner = reference_to(self.cluster) | {"controller": False}
        metadata = {"ownerReferences": [owner], "labels": {CLUSTER_NAME: name_of(self.cluster)}}
        await self.store.ensure(MACHINE, machine, {"metadata": metadata})
        if infrastructure:
            await self.store.adopt(INFRA_MACHINE, infrastructure, machine, name_of(self.cluster))
        if not value_at(machine, "status.nodeRef"):
            await self._bootstrap(machine)
            await self._sync_status(machine, infrastructure)

    async def _bootstrap(self, machine: Json) -> None:
        name = value_at(machine, "spec.bootstrap.configRef.name")
        if not name or not (config := await self.store.get(KUBEADM_CONFIG, name)):
            return
        await self.store.adopt(KUBEADM_CONFIG, config, machine, name_of(self.cluster))
        infrastructure_ready = value_at(self.cluster, "status.initialization.infrastructureProvisioned")
        if not (infrastructure_ready and value_at(self.cluster, "spec.controlPlaneEndpoint")):
            return
        stored = await self.store.get(SECRET, name)
        if stored is None or (not value_at(machine, "spec.providerID") and await self._token_is_gone(stored)):
            if not (value := await self._bootstrap_data(machine, config.get("spec", {}))):
                return
            made = credentials.secret(name, {"value": value, "format": b"cloud-config"}, name_of(self.cluster), config)
            if stored:
                await self.store.ensure(SECRET, stored, made)
            else:
                await self.store.create(SECRET, made)
        await self.store.ensure(MACHINE, machine, {"spec": {"bootstrap": {"dataSecretName": name}}})

    async def _bootstrap_data(self, machine: Json, spec: Json) -> bytes | None:
        """Return a Machine's cloud-config, or None if it has to wait.

        The oldest control-plane Machine initializes the cluster. The others wait until that one has its Node.
        """
        if value_at(self.cluster, "status.initialization.controlPlaneInitialized") and self.workload:
            keys = await credentials.cluster_keys(self.store, self.cluster)
            token = await credentials.new_token(self.workload)
            return bootstrap_data.for_join(spec, self.cluster, token, keys, control_plane=is_control_plane(machine))
        by_age = sorted(self.machines, key=lambda each: (each["metadata"]["creationTimestamp"], name_of(each)))
        if machine is next(filter(is_control_plane, by_age), None):
            keys = await credentials.cluster_keys(self.store, self.cluster)
            return bootstrap_data.for_init(spec, self.cluster, value_at(machine, "spec.version"), keys)
        return None

    async def _token_is_gone(self, secret: Json) -> bool:
        if not (self.workload and (token := _TOKEN.search(decoded(secret)["value"]))):
            return False
        system = Objects(self.workload.client, "kube-system")
        return not await system.get(SECRET, credentials.token_secret_name(token[1].decode()))

    async def _sync_status(self, machine: Json, infrastructure: Json | None) -> None:
        status: Json = {"phase": "Provisioning" if value_at(machine, "spec.bootstrap.dataSecretName") else "Pending"}
        if value_at(infrastructure, "status.initialization.provisioned"):
            provider_id = value_at(infrastructure, "spec.providerID")
            await self.store.ensure(MACHINE, machine, {"spec": {"providerID": provider_id}})
            status = {"phase": "Provisioned", "initialization": {"infrastructureProvisioned": True}}
            status |= {name: value_at(infrastructure, f"status.{name}") for name in ("addresses", "failureDomain")}
            if node := await self._initialize_node(provider_id):
                status |= {"phase": "Running", "nodeRef": {"name": node}}
        await self.store.ensure(MACHINE, machine, {"status": status}, status=True)

    async def _initialize_node(self, provider_id: str | None) -> str | None:
        """Find the Node with this provider id, remove its `uninitialized` taint, and return its name."""
        if not (self.workload and provider_id):
            return None
        for node in await self.workload.all(NODE):
            if value_at(node, "spec.providerID") == provider_id:
                taints = [each for each in value_at(node, "spec.taints", []) if each != bootstrap_data.UNINITIALIZED]
                await self.workload.ensure(NODE, node, {"spec": {"taints": taints}})
                return name_of(node)
        return None

    async def _reconcile_deletion(self, machine: Json, infrastructure: Json | None) -> None:
        """Delete the infrastructure, then the bootstrap config, then the Node if the cluster remains."""
        await self.store.ensure(MACHINE, machine, {"status": {"phase": "Deleting"}}, status=True)
        if infrastructure:
            await self.store.delete(INFRA_MACHINE, infrastructure)
            return
        name = value_at(machine, "spec.bootstrap.configRef.name")
        if name and (config := await self.store.get(KUBEADM_CONFIG, name)):
            await self.store.delete(KUBEADM_CONFIG, config)
        cluster_remains = not is_deleting(self.cluster) and any(
            is_control_plane(m) and not is_deleting(m) for m in self.machines
        )
        name = value_at(machine, "status.nodeRef.name")
        if cluster_remains and name and self.workload and (node := await self.workload.get(NODE, name)):
            await self.workload.delete(NODE, node)
        await self.store.set_finalizer(MACHINE, machine, _FINALIZER, present=False)
