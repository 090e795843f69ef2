"""Runs an install's preflight alone on a host, and reads its result."""

import contextlib
import secrets
from collections.abc import AsyncIterator

import msgspec

from hostward.api.clusters import HostwardCluster
from hostward.api.host_checks import ClusterReference, HostCheck, HostCheckSpec
from hostward.api.hosts import Host
from hostward.api.machines import Role
from hostward.api.meta import ObjectMeta
from hostward.api.tasks import HostTask
from hostward.base.errors import HostwardError, InputError
from hostward.bootstrap.preflight import NOTE
from hostward.kube.client import Client


class Report(msgspec.Struct, frozen=True):
    """What the preflight found on a host."""

    host: str
    passed: bool
    problems: list[str]
    """Each names a cause, and then its remedy."""
    notes: list[str]
    """What an install would change, and what it leaves to you."""


@contextlib.asynccontextmanager
async def running(client: Client, host: Host, role: Role, cluster: HostwardCluster | None) -> AsyncIterator[HostCheck]:
    """Create a HostCheck, and delete it afterwards. The caller waits for the task that `task_key` names."""
    _require_agent(host)
    reference = ClusterReference(namespace=cluster.namespace, name=cluster.name) if cluster else None
    spec = HostCheckSpec(host=host.name, id=secrets.token_hex(5), role=role, cluster=reference)
    metadata = ObjectMeta(name=f"{host.name}-{spec.id}", owner_references=(host.as_owner(),))
    check = await client.create(HostCheck(metadata=metadata, spec=spec))
    try:
        yield check
    finally:
        with contextlib.suppress(HostwardError):  # the hub then deletes it later
            await client.delete(check)


def report_of(task: HostTask) -> Report:
    """Sort the output of a check's finished task into problems and notes."""
    lines = [line for step in task.status.steps for line in step.output.splitlines() if line.strip()]
    notes = [line.removeprefix(NOTE) for line in lines if line.startswith(NOTE)]
    problems = [] if task.succeeded else [line for line in lines if not line.startswith(NOTE)]
    return Report(task.spec.host, task.succeeded, problems, notes)


def _require_agent(host: Host) -> None:
    if host.southbound:
        raise InputError(f"Host {host.name} runs Intel's agent, which runs the preflight only as part of an install.")
    if not host.trusted:
        raise InputError(f"Host {host.name} is revoked or not approved. See: hostward host show {host.name}")
    if host.status.link is None:
        raise HostwardError(f"Host {host.name} is offline. See: hostward why {host.name}")
