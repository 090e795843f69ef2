"""What a command has asked of the hub and not seen finished. The hub goes on with it after the command stops."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hostward.api.agents import AgentMove, AgentUpgrade
from hostward.api.capabilities import ClusterCapability
from hostward.api.clusters import PROVISIONED, HostwardCluster
from hostward.api.holds import noun_of
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.maintenances import MaintenancePhase, NodeMaintenance
from hostward.api.meta import Resource, is_condition_true
from hostward.api.names import RELEASE, command_line
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.networks import Network
from hostward.api.pools import HostPool
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser
from hostward.base.text import first_few

_WORKED_ON = (
    *(AgentMove, AgentUpgrade, ClusterCapability, ClusterUpgrade, Host, HostPool, HostUser),
    *(HostwardCluster, HostwardMachine, Network, NetworkDefinition, NodeMaintenance),
)
"""The kinds for which storing a change only begins the work."""
_NAMED = 10
_WITHDRAW = "To withdraw that"


class Request(NamedTuple):
    resource: Resource
    deleted: bool


class _Advice(NamedTuple):
    work: str
    purpose: str
    command: str


def report_on(requests: Iterable[Request]) -> list[str]:
    """Give a line for each piece of work that stays queued, with the command that withdraws it if one can."""
    by_kind: defaultdict[tuple[type[Resource], bool], list[Resource]] = defaultdict(list)
    for resource, deleted in requests:
        if isinstance(resource, _WORKED_ON):
            by_kind[type(resource), deleted or resource.deleting].append(resource)
    found = (
        each for (_, deleted), alike in by_kind.items() for each in ([_deletion(alike)] if deleted else _changes(alike))
    )
    return [f"Still queued: {each.work}. {each.purpose}: {each.command}" for each in found]


def _deletion(resources: Sequence[Resource]) -> _Advice:
    what = "end" if isinstance(resources[0], NodeMaintenance) else "deletion"
    return _Advice(f"the {what} of {_named(resources)}", "That cannot be withdrawn. To follow it", _why(resources[0]))


def _changes(resources: Sequence[Resource]) -> Iterator[_Advice]:
    """The resources are of one kind."""
    if isinstance(resources[0], NodeMaintenance):
        yield from _maintenances([each for each in resources if isinstance(each, NodeMaintenance)])
    elif isinstance(resources[0], HostwardMachine):
        yield from _installs([each for each in resources if isinstance(each, HostwardMachine)])
    else:
        yield from map(_change, resources)


def _maintenances(maintenances: Sequence[NodeMaintenance]) -> Iterator[_Advice]:
    live = [each for each in maintenances if not (each.has_failed or each.status.phase is MaintenancePhase.SUCCEEDED)]
    if live:
        job = "drain and reboot" if live[0].spec.reboot else "drain"
        nodes = first_few([each.spec.node for each in live], _NAMED)
        end = command_line(live[0].namespace, "maintenance", "end", *(each.name for each in live))
        yield _Advice(f"the hub will {job} {nodes} as soon as it can", _WITHDRAW, end)


def _installs(machines: Sequence[HostwardMachine]) -> Iterator[_Advice]:
    """A machine whose node has joined is left out: deleting it would take a running node away."""
    new = [each for each in machines if not (each.spec.provider_id or each.status.phase is MachinePhase.FAILED)]
    if new:
        job = "adoption" if all(each.spec.adopt is not None for each in new) else "install"
        delete = command_line(new[0].namespace, "machine", "delete", *(each.name for each in new))
        yield _Advice(f"the {job} of {_named(new)}", _WITHDRAW, delete)


def _change(resource: Resource) -> _Advice:
    named, name, team = _named([resource]), resource.name, resource.namespace
    match resource:
        case HostwardCluster() if _is_being_made(resource):
            return _Advice(f"the creation of {named}", f"{_WITHDRAW}, with its machines", resource.command("delete"))
        case ClusterUpgrade() if not resource.is_stopping:
            return _Advice(f"the rest of {named}", "To stop it", resource.command("abort"))
        case ClusterCapability() if resource.wanted:
            return _Advice(f"the install of {named}", _WITHDRAW, resource.command("uninstall"))
        case ClusterCapability():
            return _Advice(f"the uninstall of {named}", _WITHDRAW, resource.command("cancel"))
        case AgentUpgrade():
            hosts = ("-l", str(resource.spec.selector)) if str(resource.spec.selector) else ("--all",)
            return _Advice("the agents' upgrade", _WITHDRAW, command_line("", "agents", "upgrade", "--cancel", *hosts))
        case AgentMove():
            return _Advice(f"the agents' move to {resource.spec}", _WITHDRAW, "hostward agents move --cancel")
        case HostPool() if resource.spec.replicas is not None:
            scale = command_line(team, "pool", "scale", name, str(resource.status.replicas))
            return _Advice(f"the scaling of {named} to {resource.spec.replicas:,}", "To keep it as it is now", scale)
        case HostUser() if not resource.revoked:
            revoke = command_line(team, "user", "revoke", name)
            return _Advice(f"the change to {named}", "To take all of the user's access away", revoke)
        case Host() if RELEASE in resource.metadata.annotations:
            job = "wipe" if resource.metadata.annotations[RELEASE] == "wipe" else "release"
            return _Advice(f"the {job} of {named}", _WITHDRAW, f"kubectl annotate hosts.hostward.dev {name} {RELEASE}-")
    return _Advice(f"the change to {named}", "To follow it", _why(resource))


def _is_being_made(cluster: HostwardCluster) -> bool:
    """A cluster that has ever answered may have workloads, so its deletion is not offered."""
    return bool(cluster.spec.kubeadm) and not (
        cluster.status.version or is_condition_true(cluster.status.conditions, PROVISIONED)
    )


def _named(resources: Sequence[Resource]) -> str:
    return f"{noun_of(resources[0])} {first_few([each.name for each in resources], _NAMED)}"


def _why(resource: Resource) -> str:
    return command_line(resource.namespace, "why", f"{noun_of(resource)}/{resource.name}")
