"""Describes what a node needs of its host's network, and builds the step that opens the firewall for it."""

import contextlib
import re
from dataclasses import dataclass
from ipaddress import IPv4Network

from hostward.api.clusters import API_PORT, PodNetwork
from hostward.bootstrap import steps
from hostward.wire import link_pb2 as pb
from hostward.wire.pod_network import VXLAN_PORT

_KUBELET_PORT = 10250
_ETCD_PORTS = "2379/tcp", "2380/tcp"


@dataclass(frozen=True)
class NodeNetwork:
    """A node's addresses and its cluster's ranges. A field is empty if the hub does not know it."""

    address: str = ""
    """The address at which other nodes reach it."""
    endpoint: str = ""
    """The name or address of the cluster's API."""
    api_address: str = ""
    """Another address of this host at which its API server is reached, if there is one."""
    uses_api_proxy: bool = False
    virtual_ip: str = ""
    vrrp_address: str = ""
    """The host's own address on the virtual IP's network."""
    pod_subnet: str = ""
    service_subnet: str = ""
    pod_network: PodNetwork = PodNetwork.NONE
    """Who brings the pod network. It is also `NONE` in a cluster that the hub did not make."""
    enforces_policies: bool = False
    """Whether the node is to run the network policy enforcer."""
    uses_iptables: bool = False
    """Whether kube-proxy is known to run in a mode that needs the kernel's iptables modules."""

    def ports(self, *, control_plane: bool) -> str:
        """Return the ports that the node listens on, separated by spaces."""
        found = [f"{_KUBELET_PORT}/tcp"]
        if control_plane:
            found += [f"{API_PORT}/tcp", *_ETCD_PORTS]
        if self.pod_network is PodNetwork.DEFAULT:
            found.append(f"{VXLAN_PORT}/udp")
        return " ".join(found)

    @property
    def not_by_proxy(self) -> str:
        """The cluster's own addresses, as `no_proxy` lists them."""
        return ",".join(filter(None, ("localhost", self.endpoint, self.pod_subnet, self.service_subnet, ".svc")))


def ipv4_range_in(value: object) -> str:
    """Return the IPv4 range from one of kubeadm's subnet fields, which may name one of each family."""
    if not isinstance(value, str):
        return ""
    for text in value.split(","):
        with contextlib.suppress(ValueError):
            return str(IPv4Network(text.strip(), strict=False))
    return ""


def range_named_in(text: str, field: str) -> str:
    """Return the IPv4 `podSubnet` or `serviceSubnet` in bootstrap data that writes kubeadm's configuration."""
    found = re.search(rf"""^[ \t]*+{field}:[ \t]*+["']?([0-9a-fA-F:./,]{{1,100}})""", text, re.MULTILINE)
    return ipv4_range_in(found[1]) if found else ""


def open_firewall(network: NodeNetwork, *, control_plane: bool) -> pb.Step:
    """Build the step that opens firewalld or ufw, if one is on. Clean-up closes what it has opened."""
    script = steps.script(
        "host/firewall.sh",
        "host/open-firewall.sh",
        address=network.address,
        api_address=network.api_address if control_plane else "",
        vrrp_address=network.vrrp_address if control_plane else "",
        ports=network.ports(control_plane=control_plane),
        pod_subnet=network.pod_subnet,
    )
    closing = steps.script("host/firewall.sh", "host/close-firewall.sh")
    undo = pb.Undo(script=pb.UndoScript(name="the node's rules in firewalld or ufw", run=closing))
    return steps.run("open the firewall", script, timeout=600, repeatable=True, undo=[undo])
