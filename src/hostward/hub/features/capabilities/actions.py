"""What a user can do with one capability of one cluster. The CLI and the HTTPS routes both come here.

Each is one write, or none, and waits for no agent.
"""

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
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Key, ObjectMeta
from hostward.api.names import FORCE_DELETE
from hostward.base.clock import go_duration, now, parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.hub.features.capabilities import decide, messages, uninstall
from hostward.hub.features.capabilities.messages import InstallRequest, InstallResponse, Said, UninstallRequest
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.codec import merge_patch
from hostward.kube.errors import AlreadyExists, Conflict
from hostward.wire.capabilities import Description

LONGEST_DELAY = timedelta(days=365)


class Absent(InputError):
    """What the request is about is not there."""


class TooLate(HostwardError):
    """It cannot be done as things stand."""


def details_of(description: Description) -> messages.Details:
    keys, stores = description.config_keys, description.check_item is not None
    return messages.Details(description.name, description.summary, "hostward", ("cluster-agent",), keys, stores)


def backend_status(trouble: str, replica: str) -> messages.BackendStatus:
    metadata = {"replica": replica} | ({"trouble": trouble} if trouble else {})
    return messages.BackendStatus("Updating" if trouble else "Installed", __version__, metadata)


@dataclass(frozen=True)
class Operations:
    client: Client
    known: Sequence[Description]
    cluster: Key
    capability: str

    async def find(self) -> ClusterCapability | None:
        every = await self.client.list(ClusterCapability, self.cluster.namespace)
        return in_force((each for each in every if each.spec.cluster == self.cluster.name), self.capability)

    def resource(self, config: Mapping[str, Any], asked: Uninstall | None = None) -> ClusterCapability:
        name = f"{self.cluster.name}-{self.capability}"
        if len(name) > 253:
            name = f"{hashlib.sha256(self.cluster.name.encode()).hexdigest()[:32]}-{self.capability}"
        spec = ClusterCapabilitySpec(
            cluster=self.cluster.name, capability=self.capability, config=dict(config), uninstall=asked
        )
        return ClusterCapability(metadata=ObjectMeta(name=name, namespace=self.cluster.namespace), spec=spec)

    async def can_install(self, request: InstallRequest) -> InstallResponse:
        return await self._verdict(await self.find(), request)

    async def install(self, request: InstallRequest) -> InstallResponse:
        async def attempt() -> InstallResponse:
            verdict = await self._verdict(found := await self.find(), request)
            if verdict.status == "Error":
                return verdict
            if found is None:
                await self._create(self.resource(request.config or {}))
            else:
                config = {} if request.config is None else merge_patch(found.spec.config, request.config)
                if config or found.spec.uninstall:
                    await self._reinstate(found, {"config": config} if config else {})
            return verdict

        return await retry_on_conflict(attempt)

    async def status(self) -> messages.CapabilityStatus:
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
        """Stored data can outlast its resource. Then one is made, to delete that."""
        delay = None if request.initial_delay is None else delay_of(request.initial_delay)
        given = {"initialDelay": delay, "deleteStoredData": request.delete_stored_data}
        changes: dict[str, Any] = {"spec": {"uninstall": {k: v for k, v in given.items() if v is not None}}}
        changes |= {"metadata": {"annotations": {FORCE_DELETE: "true"}}} if request.force else {}

        async def attempt() -> None:
            if request.delete_stored_data and await self.find() is None:
                decide.described(self.known, self.capability)
                await self._create(self.resource({}, Uninstall(initial_delay=delay or "", delete_stored_data=True)))
            found = await self._require()
            record = found.uninstalling
            if record and record.committed and record.delete_stored_data and request.delete_stored_data is False:
                raise TooLate("The deletion of its stored data has begun, and cannot be called off.")
            await self.client.patch(found, changes)

        await retry_on_conflict(attempt)
        return Said(f"The uninstall of {self.capability} from the cluster {self.cluster.name} is asked for.")

    async def uninstall_status(self) -> UninstallStatus:
        found = await self._require()
        record = found.status.uninstall if found.wanted else found.uninstalling
        if record is None and not found.wanted:  # the hub has yet to see it
            asked = found.spec.uninstall or Uninstall()
            return uninstall.unseen(asked, now())
        if record is None:
            raise Absent(f"No uninstall of {self.capability} from the cluster {self.cluster.name} has been asked for.")
        return record

    async def cancel(self) -> Said:
        async def attempt() -> Said:
            found = await self._require()
            if found.wanted:
                return Said(f"No uninstall of {self.capability} is under way.")
            if found.uninstalled and not found.deleting:
                raise TooLate(f"The uninstall has ended. To have it back: {found.command('install')}")
            if why := decide.obstacle(found):
                raise TooLate(f"It is too late to cancel. {why}")
            await self._reinstate(found, {})
            return Said(f"The uninstall of {self.capability} is cancelled.")

        return await retry_on_conflict(attempt)

    async def _verdict(self, found: ClusterCapability | None, request: InstallRequest) -> InstallResponse:
        config = request.config if request.config is not None else found.spec.config if found else {}
        cluster = await self.client.get(HostwardCluster, self.cluster.name, self.cluster.namespace)
        fault, away = decide.fault_in(self.known, self.capability, config), decide.absence(self.cluster, cluster)
        if why := fault or (away if away and away.reason == "ClusterMissing" else None):
            return InstallResponse("Error", why.message)
        if obstacle := decide.obstacle(found):
            return InstallResponse("Error", obstacle)
        if (warning := decide.warning(found)) and not request.ignore_warnings:
            return InstallResponse("Error", f"{warning} To go on all the same, ignore warnings.")
        warnings = [warning, away and f"It starts when the agent connects. {away.message}"]
        if any(warnings):
            return InstallResponse("Warning", " ".join(filter(None, warnings)))
        return InstallResponse("Success", f"The agent of cluster {self.cluster.name} is connected.")

    async def _reinstate(self, found: ClusterCapability, spec: Mapping[str, Any]) -> None:
        """A forced uninstall must not make the next one forced."""
        changes = {"metadata": {"annotations": {FORCE_DELETE: None}}, "spec": {**spec, "uninstall": None}}
        await self.client.patch(found, changes)

    async def _create(self, resource: ClusterCapability) -> None:
        try:
            await self.client.create(resource)
        except AlreadyExists as error:
            if await self.find():
                raise Conflict(409, "Conflict", str(error)) from None
            raise TooLate(f"The ClusterCapability {resource.key} is for something else. Rename it.") from None

    async def _require(self) -> ClusterCapability:
        if found := await self.find():
            return found
        decide.described(self.known, self.capability)
        install = command_for(self.cluster, "install", self.capability)
        raise Absent(f"{self.capability} is not installed in the cluster {self.cluster.name}. To install it: {install}")


def delay_of(given: str | int) -> str:
    text = f"{given}ns" if isinstance(given, int) else given
    if parse_duration(text) > LONGEST_DELAY:
        raise InputError(f"The delay is longer than the limit of {LONGEST_DELAY.days}d.")
    return go_duration(f"{round(parse_duration(text).total_seconds())}s")  # the API takes nanoseconds
