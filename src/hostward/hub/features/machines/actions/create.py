"""Checks and stores new machines."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from hostward.api.clusters import SECRET_KEY, HostwardCluster
from hostward.api.core import Secret
from hostward.api.machines import Bootstrap, HostwardMachine, HostwardMachineSpec, Role
from hostward.api.meta import ObjectMeta, Resource
from hostward.api.names import REFRESH
from hostward.api.releases import KubernetesRelease
from hostward.base.clock import go_duration, parse_duration
from hostward.base.errors import InputError
from hostward.base.files import read_input
from hostward.hub.runtime import user_secrets
from hostward.hub.runtime.new_machines import (
    machine_name_for,
    read_host_if_allowed,
    require_pool,
)
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden

_BOOTSTRAP_LIMIT = 1024 * 1024


@dataclass(frozen=True)
class NewMachine:
    """A machine to create, once it has passed its checks."""

    machine: HostwardMachine
    bootstrap_secret: Secret | None
    stored: HostwardMachine | None
    """The same machine, if an earlier run has created it."""

    @property
    def resources(self) -> list[Resource]:
        return [self.bootstrap_secret, self.machine] if self.bootstrap_secret else [self.machine]


async def plan(
    client: Client,
    cluster: HostwardCluster,
    spec: HostwardMachineSpec,
    *,
    name: str | None = None,
    count: int = 1,
    host: str | None = None,
    bootstrap_data: bytes | None = None,
) -> list[NewMachine]:
    """Refuse what would make the machines wait for ever, and make their objects. It writes nothing.

    `host` is the one that `spec` selects, if it selects one. With neither that nor `name`, free names are chosen.
    """
    team = cluster.namespace
    await require_pool(client, team, spec.pool)
    if spec.role is Role.CONTROL_PLANE and bootstrap_data is None and not cluster.is_provisioned_by_hub:
        raise InputError(f"The hub did not make cluster {cluster.name}, so a control plane needs --bootstrap.")
    if host:
        await read_host_if_allowed(client, host)
        name = name or machine_name_for(cluster.name, host)
    if bootstrap_data is not None:
        spec = await _with_registered_version(client, spec, cluster)

    existing = {machine.name: machine for machine in await client.list(HostwardMachine, team)}
    planned = []
    for each in _names(name, cluster.name, count, set(existing)):
        machine = HostwardMachine(metadata=ObjectMeta(name=each, namespace=team), spec=spec)
        secret = None
        if bootstrap_data is not None:
            secret = user_secrets.new_secret(team, f"{each}-bootstrap", {SECRET_KEY: bootstrap_data})
            machine = replace(machine, spec=replace(spec, bootstrap=Bootstrap(data_secret_name=secret.name)))
        if stored := existing.get(each):
            _require_same(stored, machine)
        if secret:
            await user_secrets.check_secret(client, secret)
        planned.append(NewMachine(machine, secret, stored))
    return planned


async def create(client: Client, new: NewMachine) -> HostwardMachine:
    """Store a machine and its bootstrap data. For a machine that exists, only the data is updated."""
    secret = new.bootstrap_secret
    if secret and not new.stored:  # first, or the machine could run the data that an earlier machine left
        await user_secrets.put_secret(client, secret)
    machine = new.stored or await client.create(new.machine)
    if secret:
        secret = await user_secrets.put_secret(client, user_secrets.owned_by(secret, machine))
        annotations = {REFRESH: secret.metadata.resource_version}
        await client.patch(machine, {"metadata": {"annotations": annotations}}, checked=False)
    return machine


def check_grace_period(text: str) -> str:
    """Give a shutdown grace period as the machine's spec stores it, or raise if it is out of range."""
    seconds = parse_duration(text).total_seconds()
    if seconds and not 1 <= seconds <= 24 * 3600:
        raise InputError("--shutdown-grace-period must be from 1s to 24h, or 0s to turn it off.")
    return go_duration(text)


def read_bootstrap(path: Path) -> bytes:
    """Read a cloud-config file, and raise if the hub would refuse it."""
    from hostward.bootstrap.cloud_config import ANY_HOST, compile_cloud_config

    data = read_input(path, _BOOTSTRAP_LIMIT)
    try:
        compile_cloud_config(data, ANY_HOST)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return data


async def _with_registered_version(
    client: Client, spec: HostwardMachineSpec, cluster: HostwardCluster
) -> HostwardMachineSpec:
    """Set the cluster's version if a release has it. Bootstrap data with no version gets no binaries."""
    number = (spec.version or cluster.status.version).removeprefix("v")
    with contextlib.suppress(Forbidden):  # then the hub says what is missing
        if any(each.spec.version.removeprefix("v") == number for each in await client.list(KubernetesRelease)):
            return replace(spec, version=f"v{number}")
    return spec


def _names(given: str | None, cluster: str, count: int, taken: set[str]) -> Sequence[str]:
    if given:
        return [given] if count == 1 else [f"{given}-{number}" for number in range(1, count + 1)]
    numbered = (f"{cluster[:56]}-{number}" for number in itertools.count(1))
    return list(itertools.islice((name for name in numbered if name not in taken), count))


def _require_same(stored: HostwardMachine, wanted: HostwardMachine) -> None:
    if stored.deleting or replace(stored.spec, provider_id=None, protected=False) != wanted.spec:
        state = "is being deleted" if stored.deleting else "exists with other settings"
        raise InputError(f"Machine {stored.name} {state}. Give another name.")
