"""Chooses the machine that runs `kubeadm init` and how nodes reach the API, and warns of the risks to its addresses."""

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
from hostward.hub.runtime.node_addresses import Neighbours, choose_node_address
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
        was_lost = lock == ClusterInitLockSpec()  # as when the cluster was applied anew over its machines
        return replace(lock, initialized=True, api_proxy=cluster.asks_for_api_proxy if was_lost else lock.api_proxy)
    if any(lock.is_held_by(machine) for machine, _ in members):  # even a deleted machine, until its host is clean
        return lock

    candidates = sorted((each for each in members if _can_run_init(each.machine)), key=_preference)
    # The host that has the endpoint's address must be the first, so every candidate needs its host before the choice.
    if not candidates or not all(host and CLAIM in machine.metadata.annotations for machine, host in candidates):
        return lock
    # The nodes use a network that the hosts share, so the choice also waits for each worker that can get a host.
    if any(host is None and _may_get_a_host(machine) for machine, host in members):
        return lock

    endpoint, first = cluster.spec.control_plane_endpoint, candidates[0]
    api_proxy = cluster.asks_for_api_proxy or (endpoint is not None and endpoint.host == lock.chosen_endpoint)
    if endpoint and not api_proxy:
        first = next((each for each in candidates if endpoint.host in _addresses(each.host)), first)
    claim = first.machine.metadata.annotations[CLAIM]
    return ClusterInitLockSpec(machine=first.machine.name, claim=claim, api_proxy=api_proxy)


def endpoint_warning(cluster: HostwardCluster, lock: ClusterInitLockSpec, members: Sequence[MachineHost]) -> Condition:
    """Make the condition `EndpointAtRisk`."""
    control_planes = [host for machine, host in members if host and machine.is_control_plane]
    hosts = [host for _, host in members if host]
    risks = endpoint_risks(cluster, control_planes, hosts, has_api_proxy=lock.api_proxy)
    reason = next(iter(risks), ClusterReason.NOT_SEEN)
    return condition(ENDPOINT_AT_RISK, bool(risks), reason, " ".join(risks.values()))


def endpoint_risks(
    cluster: HostwardCluster, control_planes: Sequence[Host], hosts: Sequence[Host], *, has_api_proxy: bool
) -> dict[ClusterReason, str]:
    """Give the warnings about the addresses of a cluster's API. `hosts` are all of its hosts."""
    if has_api_proxy:
        return _risks_of_control_planes(cluster, control_planes, hosts)
    endpoint = cluster.spec.control_plane_endpoint
    holder = next((each for each in control_planes if endpoint and endpoint.host in _addresses(each)), None)
    if endpoint is None or holder is None:
        return {}
    risks = {}
    if _is_on_lease(endpoint.host, holder):
        risks[ClusterReason.ADDRESS_MAY_CHANGE] = (
            f"The endpoint {endpoint.host} is an address that {holder.name} has only on lease, and the cluster stops "
            "if that changes. Reserve it in your DHCP server."
        )
    if len(control_planes) > 1:
        risks[ClusterReason.ONE_HOSTS_ADDRESS] = (
            f"The endpoint {endpoint.host} is {holder.name}'s own address, so workers lose the API while that host is "
            "down. A cluster that is created without --endpoint outlives any one host."
        )
    return risks


def _risks_of_control_planes(
    cluster: HostwardCluster, control_planes: Sequence[Host], hosts: Sequence[Host]
) -> dict[ClusterReason, str]:
    node_network = cluster.spec.kubeadm.node_network if cluster.spec.kubeadm else None
    on_lease = []
    for host in sorted(control_planes, key=lambda each: each.name):
        others = [other.status.facts for other in hosts[:MOST_NEIGHBOURS] if other.name != host.name]
        neighbours = Neighbours(others, endpoint=cluster.spec.virtual_ip or "", node_network=node_network or "")
        address = choose_node_address(host.status.facts, neighbours)
        if _is_on_lease(address, host):
            on_lease.append(f"{address} of {host.name}")
    if not on_lease:
        return {}
    message = (
        f"A control plane stops if its address changes. These are only on lease: {', '.join(on_lease)}. "
        "Reserve them in your DHCP server."
    )
    return {ClusterReason.ADDRESS_MAY_CHANGE: message}


def _is_on_lease(address: str, host: Host) -> bool:
    on_lease = {each.partition("/")[0] for nic in host.status.facts.nics for each in nic.dynamic}
    lent_by_hub = {each.address for each in host.status.addresses}  # the hub never gives such an address to another
    return address in on_lease - lent_by_hub


def _can_run_init(machine: HostwardMachine) -> bool:
    spec = machine.spec
    uses_built_in_install = spec.bootstrap is None and spec.adopt is None
    return spec.role is Role.CONTROL_PLANE and uses_built_in_install and not machine.deleting


def _may_get_a_host(machine: HostwardMachine) -> bool:
    claimed = find_condition(machine.status.conditions, HOST_CLAIMED)
    was_refused = claimed is not None and claimed.status == "False"
    return not (machine.deleting or is_paused(machine) or was_refused)


def _preference(member: MachineHost) -> tuple[bool, str, str]:
    """Put the preferred machine first, and then the oldest. Times are whole seconds, so age alone may tie."""
    metadata = member.machine.metadata
    return PREFERRED_FOR_INIT not in metadata.annotations, str(metadata.creation_timestamp), metadata.name


def _addresses(host: Host | None) -> tuple[str, ...]:
    return own_addresses(host.status.facts, "") if host else ()
