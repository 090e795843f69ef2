"""Finds the Nodes that earlier installs of a host have left. Only a Node that Hostward made is ever deleted."""

from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HostwardMachine
from hostward.api.meta import is_condition_true
from hostward.api.provider_ids import provider_id
from hostward.hub.features.machines.plan import Blocked
from hostward.kube.client import Client


async def find_stale_nodes(workload: Client, machine: HostwardMachine, host: Host) -> list[Node]:
    """List the Nodes to delete before an install. Raise Blocked if someone else's Node has the host's name."""
    found = []
    if node := await workload.get(Node, host.name):
        if not _of_last_attempt(node, machine, host):
            _require_left_over(node, host)
        found.append(node)
    if machine.status.node not in ("", host.name):  # cloud-config named it in the attempt before
        node = await workload.get(Node, machine.status.node)
        found += [node] if node and (_of_latest_claim(node, host) or _of_last_attempt(node, machine, host)) else []
    return found


def _of_last_attempt(node: Node, machine: HostwardMachine, host: Host) -> bool:
    """Tell whether the machine's previous attempt made this Node, although it has a provider id of its own."""
    return node.name == machine.status.node and (host.southbound or _same_boot(node, host))


def _same_boot(node: Node, host: Host) -> bool:
    boot_id = host.status.link.boot_id if host.status.link else ""
    return bool(boot_id) and node.status.node_info.boot_id == boot_id


def _of_latest_claim(node: Node, host: Host) -> bool:
    return node.spec.provider_id == provider_id(host.name, host.spec.claim_id)


def _require_left_over(node: Node, host: Host) -> None:
    same_boot = _same_boot(node, host)
    is_ready = is_condition_true(node.status.conditions, "Ready")
    is_of_this_host = node.spec.provider_id.startswith(provider_id(host.name, ""))
    was_undone = node.spec.provider_id != provider_id(host.name, host.status.footprint_claim_id)
    is_left_over = is_of_this_host and was_undone and (same_boot or not is_ready)
    if is_left_over or _of_latest_claim(node, host):
        return
    delete = f"kubectl delete node {host.name}"
    if same_boot and is_ready:
        advice = f"To install it anew, drain it, run `kubeadm reset` on it, and then: {delete}"
        raise Blocked(
            MachineReason.NODE_EXISTS,
            f"Host {host.name} is a node already, which this machine did not install. {advice}",
        )
    message = f"The cluster has a Node {host.name} that this machine did not make. If it is stale: {delete}"
    raise Blocked(MachineReason.NODE_EXISTS, message)
