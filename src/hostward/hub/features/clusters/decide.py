"""Chooses the machine that runs `kubeadm init` and the cluster's endpoint, and warns of that endpoint's risks."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import ENDPOINT_AT_RISK, HostwardCluster
from hostward.api.hosts import Host
from hostward.api.init_locks import PREFERRED_FOR_INIT, ClusterInitLockSpec
from hostward.api.machines import HOST_CLAIMED, HostwardMachine, Role
from hostward.api.meta import Condition, find_condition
from hostward.api.names import CLAIM, is_paused
from hostward.hub.runtime.host_addresses import own_addresses
from hostward.hub.runtime.neighbours import MOST_NEIGHBOURS
from hostward.hub.runtime.node_addresses import Neighbours, choose_endpoint
from hostward.hub.runtime.status import condition


class MachineHost(NamedTuple):
    """A machine of the cluster, and the host that it holds."""

    machine: HostwardMachine
    host: Host | None


def next_init_lock(
    cluster: HostwardCluster, lock: ClusterInitLockSpec, members: Sequence[MachineHost]
) -> ClusterInitLockSpec:
    """Give what the cluster's init lock should say. That is `lock` itself while there is nothing to change."""
    if lock.initialized or any(machine.spec.provider_id for machine, _ in members):
        return replace(lock, initialized=True)
    if any(lock.is_held_by(machine) for machine, _ in members):  # even a deleted machine, until its host is clean
        return lock

    candidates = sorted((each for each in members if _can_run_init(each.machine)), key=_preference)
    # The host that has the endpoint's address must be the first, so every candidate needs its host before the choice.
    if not candidates or not all(host and CLAIM in machine.metadata.annotations for machine, host in candidates):
        return lock
    # The nodes use a network that the hosts share, so the choice also waits for each worker that can get a host.
    if any(host is None and _may_get_a_host(machine) for machine, host in members):
        return lock

    endpoint = cluster.spec.control_plane_endpoint
    if endpoint and endpoint.host != lock.chosen_endpoint:  # the user gave it
        first = next((each for each in candidates if endpoint.host in _addresses(each.host)), candidates[0])
        chosen_endpoint = ""
    else:
        first = candidates[0]
        chosen_endpoint = _choose_endpoint(first.host, cluster, [host for _, host in members])
        if not chosen_endpoint:
            return lock
    claim = first.machine.metadata.annotations[CLAIM]
    return ClusterInitLockSpec(machine=first.machine.name, claim=claim, chosen_endpoint=chosen_endpoint)


def endpoint_warning(cluster: HostwardCluster, members: Sequence[MachineHost]) -> Condition:
    """Make the condition `EndpointAtRisk`."""
    endpoint = cluster.spec.control_plane_endpoint
    control_planes = [host for machine, host in members if host and machine.is_control_plane]
    risks = _endpoint_risks(endpoint.host, control_planes, len(control_planes)) if endpoint else {}
    reason = next(iter(risks), ClusterReason.NOT_SEEN)
    return condition(ENDPOINT_AT_RISK, bool(risks), reason, " ".join(risks.values()))


def predict_endpoint_risks(cluster: HostwardCluster, hosts: Sequence[Host], control_planes: int) -> list[str]:
    """Give the warnings that a new cluster will get on these hosts, of which the first become control planes."""
    given = cluster.spec.control_plane_endpoint
    address = given.host if given else _choose_endpoint(hosts[0], cluster, hosts)
    return list(_endpoint_risks(address, hosts[:control_planes], control_planes).values())


def _endpoint_risks(address: str, control_planes: Sequence[Host], count: int) -> dict[ClusterReason, str]:
    host = next((each for each in control_planes if address in _addresses(each)), None)
    if host is None:
        return {}
    on_lease = {each.partition("/")[0] for nic in host.status.facts.nics for each in nic.dynamic}
    lent_by_hub = {each.address for each in host.status.addresses}  # the hub never gives such an address to another
    risks = {}
    if address in on_lease - lent_by_hub:
        risks[ClusterReason.ADDRESS_MAY_CHANGE] = (
            f"The endpoint {address} is an address that {host.name} has only on lease, and the cluster stops if that "
            "changes. Reserve it in your DHCP server."
        )
    if count > 1:
        risks[ClusterReason.ONE_HOSTS_ADDRESS] = (
            f"The endpoint {address} is {host.name}'s own address, so workers lose the API while that host is down. "
            "An --endpoint that leads to all of them outlives any one host."
        )
    return risks


def _can_run_init(machine: HostwardMachine) -> bool:
    spec = machine.spec
    uses_built_in_install = spec.bootstrap is None and spec.adopt is None
    return spec.role is Role.CONTROL_PLANE and uses_built_in_install and not machine.deleting


def _may_get_a_host(machine: HostwardMachine) -> bool:
    claimed = find_condition(machine.status.conditions, HOST_CLAIMED)
    was_refused = claimed is not None and claimed.status == "False"
    return not (machine.deleting or is_paused(machine) or was_refused)


def _choose_endpoint(host: Host | None, cluster: HostwardCluster, hosts: Sequence[Host | None]) -> str:
    if host is None or cluster.spec.kubeadm is None:
        return ""
    others = [other.status.facts for other in hosts[:MOST_NEIGHBOURS] if other and other.name != host.name]
    neighbours = Neighbours(others, node_network=cluster.spec.kubeadm.node_network or "")
    return choose_endpoint(host.status.facts, neighbours, hub_dials_it=cluster.spec.access == "direct")


def _preference(member: MachineHost) -> tuple[bool, str, str]:
    """Put the preferred machine first, and then the oldest. Times are whole seconds, so age alone may tie."""
    metadata = member.machine.metadata
    return PREFERRED_FOR_INIT not in metadata.annotations, str(metadata.creation_timestamp), metadata.name


def _addresses(host: Host | None) -> tuple[str, ...]:
    return own_addresses(host.status.facts, "") if host else ()
