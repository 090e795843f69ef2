"""Compares the facts that a node's install relied on with what its host reports now."""

from ipaddress import IPv4Address

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HostwardMachine
from hostward.base.text import first_few
from hostward.hub.runtime import subnets
from hostward.hub.runtime.node_addresses import interfaces_of
from hostward.hub.runtime.status import Cause


def node_address_of(machine: HostwardMachine, host: Host | None, node: Node | None) -> str:
    """Give the Node's address, as last seen on its host.

    The stored value is kept while the cluster cannot be reached, because losing the address may be the cause of that.
    """
    if host and node and node.internal_ipv4 in _addresses_of(host):
        return node.internal_ipv4
    return machine.status.node_address


def drift_of(machine: HostwardMachine, host: Host, node: Node | None, cluster: HostwardCluster | None) -> Cause | None:
    """Say how the host's network has changed in a way that breaks its node, if it has."""
    address = node_address_of(machine, host, node)
    current = _addresses_of(host)
    if not (address and current and host.status.link):
        return None
    if address not in current:
        message = f"Its node has the address {address}, and host {host.name} now has {first_few(current, 5)}."
        return Cause(
            MachineReason.ADDRESS_CHANGED, f"{message}\nGive the host its old address again, or replace the machine."
        )
    if cluster and cluster.spec.kubeadm and cluster.has_default_network:
        kubeadm = cluster.spec.kubeadm
        for overlap in subnets.overlaps(host, kubeadm.pod_subnet, kubeadm.service_subnet):
            # The node's own network is not new: the cluster has lived with it since the install.
            if overlap.use in ("Address", "Interface") and IPv4Address(address) not in overlap.used:
                return Cause(
                    MachineReason.SUBNET_IN_USE, f"{overlap.sentence}\nRenumber that network, or replace the machine."
                )
    return None


def _addresses_of(host: Host) -> list[str]:
    return [str(each.ip) for each in interfaces_of(host.status.facts)]
