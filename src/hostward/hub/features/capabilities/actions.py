"""The verbs of capabilities, which the CLI and the HTTPS routes both call. None of them waits for an agent."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from hostward import __version__
from hostward.api.capabilities import (
    ClusterCapability,
    ClusterCapabilitySpec,
    Uninstall,
    UninstallStatus,
    command_for,
    in_force,
)
from hostward.api.capability_reasons import ClusterCapabilityReason
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Key, ObjectMeta
from hostward.api.names import FORCE_DELETE
from hostward.base.clock import go_duration, now, parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.hub.features.capabilities import decide, messages, uninstall
from hostward.hub.features.capabilities.messages import InstallRequest, InstallResponse, Said, UninstallRequest
from hostward.kube.access_review import is_allowed
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.codec import merge_patch
from hostward.kube.errors import AlreadyExists, Conflict
from hostward.wire.capabilities import Description

MAX_DELAY = timedelta(days=365)


class Missing(InputError):
    """The cluster, capability or data that a request is about does not exist."""


class StateConflict(HostwardError):
    """The request cannot be carried out in the capability's current state."""


def details_of(description: Description) -> messages.Details:
    """Describe a capability for `capability info`."""
    keys, stores = description.config_keys, description.check_item is not None
    return messages.Details(description.name, description.summary, "hostward", ("cluster-agent",), keys, stores)


def backend_status(problem: str, replica: str) -> messages.BackendStatus:
    """Describe the hub's side of a capability. `problem` says why this replica cannot act, if it cannot."""
    metadata = {"replica": replica} | ({"trouble": problem} if problem else {})
    return messages.BackendStatus("Updating" if problem else "Installed", __version__, metadata)


@dataclass(frozen=True)
class CapabilityActions:
    """The verbs for one capability of one cluster."""

    client: Client
    known: Sequence[Description]
    cluster: Key
    capability: str
    how_to_ignore_warnings: str = "ignore warnings"
    """The words by which a refusal tells this caller how to go on despite a warning."""

    async def find(self) -> ClusterCapability | None:
        """Read the resource that is in force for this capability, if there is one."""
        every = await self.client.list(ClusterCapability, self.cluster.namespace)
        return in_force((each for each in every if each.spec.cluster == self.cluster.name), self.capability)

    def resource(self, config: Mapping[str, Any], uninstall_spec: Uninstall | None = None) -> ClusterCapability:
        """Make a new resource for this capability, without storing it."""
        name = f"{self.cluster.name}-{self.capability}"
        if len(name) > 253:
            name = f"{hashlib.sha256(self.cluster.name.encode()).hexdigest()[:32]}-{self.capability}"
        spec = ClusterCapabilitySpec(
            cluster=self.cluster.name, capability=self.capability, config=dict(config), uninstall=uninstall_spec
        )
        return ClusterCapability(metadata=ObjectMeta(name=name, namespace=self.cluster.namespace), spec=spec)

    async def can_install(self, request: InstallRequest) -> InstallResponse:
        """Say what `install` would answer, and change nothing."""
        return await self._check_install(await self.find(), request)

    async def install(self, request: InstallRequest) -> InstallResponse:
        """Install the capability, or change its configuration. This also cancels a pending uninstall."""

        async def attempt() -> InstallResponse:
            found = await self.find()
            response = await self._check_install(found, request)
            if response.status == "Error":
                return response
            if found is None:
                await self._create(self.resource(request.config or {}))
            else:
                config = {} if request.config is None else merge_patch(found.spec.config, request.config)
                if config or found.spec.uninstall:
                    await self._reinstate(found, {"config": config} if config else {})
            return response

        return await retry_on_conflict(attempt)

    async def status(self) -> messages.CapabilityStatus:
        """Give what the cluster agent last reported."""
        found = await self._require()
        sync = found.status.sync
        return messages.CapabilityStatus(
            enabled=bool(sync and sync.enabled),
            up_to_date=bool(sync and sync.generation == found.metadata.generation and not sync.error),
            last_sync=sync.at if sync else None,
            last_revision=sync.revision if sync else "",
            conditions=found.status.conditions,
        )

    async def uninstall(self, request: UninstallRequest) -> Said:
        """Ask for an uninstall.

        Stored data can outlast its resource, and then a resource is created to delete that data.
        """
        delay = None if request.initial_delay is None else delay_of(request.initial_delay)
        given = {"initialDelay": delay, "deleteStoredData": request.delete_stored_data}
        changes: dict[str, Any] = {"spec": {"uninstall": {k: v for k, v in given.items() if v is not None}}}
        if request.force:
            changes["metadata"] = {"annotations": {FORCE_DELETE: "true"}}

        async def attempt() -> None:
            if request.delete_stored_data and await self.find() is None:
                decide.find_description(self.known, self.capability)
                await self._create(self.resource({}, Uninstall(initial_delay=delay or "", delete_stored_data=True)))
                if self.client.dry_run:  # there is now no resource to patch
                    return
            found = await self._require()
            record = found.uninstalling
            if record and record.committed and record.delete_stored_data and request.delete_stored_data is False:
                raise StateConflict("The deletion of its stored data has begun, and cannot be called off.")
            await self.client.patch(found, changes)

        await retry_on_conflict(attempt)
        return Said(f"The uninstall of {self.capability} from the cluster {self.cluster.name} is asked for.")

    async def uninstall_status(self) -> UninstallStatus:
        """Give the record of the latest uninstall."""
        found = await self._require()
        record = found.status.uninstall if found.wanted else found.uninstalling
        if record is None and not found.wanted:  # the hub has yet to see it
            uninstall_spec = found.spec.uninstall or Uninstall()
            return uninstall.not_yet_observed(uninstall_spec, now())
        if record is None:
            raise Missing(f"No uninstall of {self.capability} from the cluster {self.cluster.name} has been asked for.")
        return record

    async def cancel(self) -> Said:
        """Cancel an uninstall, unless it has begun to remove things."""

        async def attempt() -> Said:
            found = await self._require()
            if found.wanted:
                return Said(f"No uninstall of {self.capability} is under way.")
            if found.uninstalled and not found.deleting:
                raise StateConflict(f"The uninstall has ended. To have it back: {found.command('install')}")
            if why := decide.install_blocker(found):
                raise StateConflict(f"It is too late to cancel. {why}")
            await self._reinstate(found, {})
            return Said(f"The uninstall of {self.capability} is cancelled.")

        return await retry_on_conflict(attempt)

    async def _check_install(self, found: ClusterCapability | None, request: InstallRequest) -> InstallResponse:
        config = request.config
        if config is None:
            config = found.spec.config if found else {}
        if error := decide.config_error(self.known, self.capability, config):
            return InstallResponse("Error", error.message)
        cluster = await self.client.get(HostwardCluster, self.cluster.name, self.cluster.namespace)
        unavailable = decide.why_agent_unavailable(self.cluster, cluster)
        if unavailable and unavailable.reason == ClusterCapabilityReason.CLUSTER_MISSING:
            return InstallResponse("Error", unavailable.message)
        if blocker := decide.install_blocker(found):
            return InstallResponse("Error", blocker)
        warnings = []
        if warning := decide.install_warning(found):
            if not request.ignore_warnings:
                return InstallResponse("Error", f"{warning} To go on all the same, {self.how_to_ignore_warnings}.")
            warnings.append(warning)
        if unavailable:
            warnings.append(f"It starts when the agent connects. {unavailable.message}")
        if warnings:
            return InstallResponse("Warning", " ".join(warnings))
        return InstallResponse("Success", f"The agent of cluster {self.cluster.name} is connected.")

    async def _reinstate(self, found: ClusterCapability, spec: Mapping[str, Any]) -> None:
        """Patch the spec and end any uninstall. A forced uninstall must not make the next one forced."""
        changes = {"metadata": {"annotations": {FORCE_DELETE: None}}, "spec": {**spec, "uninstall": None}}
        await self.client.patch(found, changes)

    async def _create(self, resource: ClusterCapability) -> None:
        try:
            await self.client.create(resource)
        except AlreadyExists as error:
            if await self.find():
                raise Conflict(409, "Conflict", str(error)) from None
            raise StateConflict(f"The ClusterCapability {resource.key} is for something else. Rename it.") from None

    async def _require(self) -> ClusterCapability:
        if found := await self.find():
            return found
        decide.find_description(self.known, self.capability)
        install = command_for(self.cluster, "install", self.capability)
        raise Missing(
            f"{self.capability} is not installed in the cluster {self.cluster.name}. To install it: {install}"
        )


async def revoke_agent(client: Client, cluster: HostwardCluster) -> None:
    """Remove the key of a cluster's agent. The hub then cuts that agent's connection."""
    await client.patch(cluster, {"spec": {"agentKey": ""}}, checked=False)


async def check_installer(client: Client, cluster: HostwardCluster) -> None:
    """Make the checks that the hub makes before it issues a token for a cluster's agent."""
    if not await is_allowed(client, "update", cluster):
        raise HostwardError(f"That is forbidden: you may not update the cluster {cluster.key}.")
    if cluster.deleting:
        raise Missing(f"The cluster {cluster.name} is being deleted.")


def delay_of(given: str | int) -> str:
    """Check an uninstall's delay, which is a duration or a number of nanoseconds, and give it in whole seconds."""
    text = f"{given}ns" if isinstance(given, int) else given
    if parse_duration(text) > MAX_DELAY:
        raise InputError(f"The delay is longer than the limit of {MAX_DELAY.days}d.")
    return go_duration(f"{round(parse_duration(text).total_seconds())}s")
