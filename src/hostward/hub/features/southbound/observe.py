"""Gathers the objects that a decision about one host rests on, from the caches or from the store."""

from grpc import StatusCode

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.names import attempt_of
from hostward.api.tasks import Action, HostTask, task_name
from hostward.hub.features.southbound.decide import Observed
from hostward.hub.features.southbound.refusal import Refusal
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Caches
from hostward.kube.client import Client


def cached(caches: Caches, host: Host) -> Observed:
    """Gather them from the caches."""
    machine = caches.machine_named_by(host)
    if machine is None or not tenancy.has_claimed(machine, host):
        return Observed(host)
    name = _install_name(host, machine)
    return Observed(host, machine, caches.tasks.get(name, machine.namespace) if name else None)


async def live(client: Client, checked: Host) -> Observed:
    """Read them from the store.

    `checked` is the cached Host on which the caller's right was checked. The call is refused if the live Host has been
    replaced, revoked or claimed anew since.
    """
    host = await client.get(Host, checked.name)
    if host is None or _authorisation_basis(host) != _authorisation_basis(checked):
        raise Refusal(StatusCode.ABORTED, "The host has just changed. Call again.")
    holder = host.spec.machine
    machine = await client.get(HostwardMachine, holder.name, holder.namespace) if holder else None
    if machine is None or not tenancy.has_claimed(machine, host):
        return Observed(host)
    name = _install_name(host, machine)
    return Observed(host, machine, await client.get(HostTask, name, machine.namespace) if name else None)


def _authorisation_basis(host: Host) -> tuple[object, ...]:
    return host.metadata.uid, host.spec.revoked, host.spec.claim_id


def _install_name(host: Host, machine: HostwardMachine) -> str:
    """Name the task of the machine's install. Empty once the machine has its Node."""
    if machine.spec.provider_id:
        return ""
    return task_name(Action.INSTALL, host.name, host.spec.claim_id, attempt_of(machine))
