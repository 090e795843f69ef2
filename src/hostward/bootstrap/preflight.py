"""Builds the preflight step, which lists everything that keeps a host from being a node, and changes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hostward.api.clusters import PodNetwork
from hostward.api.releases import minor_of
from hostward.bootstrap import steps
from hostward.bootstrap.distributions import KUBEADM
from hostward.bootstrap.node_network import NodeNetwork
from hostward.wire import api_proxy
from hostward.wire import link_pb2 as pb

NOTE = "Note: "
"""The prefix of an output line that is information, and not a reason to refuse the host."""

_LAST_MINOR_TO_NEED = {"conntrack": 31, "iptables": 32}
_FIRST_MINOR_TO_ASK_FOR_THE_DRIVER = 31
_FIRST_MINOR_WITHOUT_CGROUP_V1 = 35
_USUAL_RESOLVER_FILES = (None, "/etc/resolv.conf", "/run/systemd/resolve/resolv.conf")
_SCRIPTS = (
    *("runtime/detect.sh", "host/resolver.sh", "host/pod-networks.sh", "host/firewall.sh"),
    *(f"preflight/{name}.sh" for name in ("begin", "node", "kernel", "runtime", "network", "cluster")),
)


@dataclass(frozen=True)
class Needs:
    """What one install needs of its host."""

    distribution: str = KUBEADM
    version: str = ""
    binaries: str = ""
    """The folder that programs are downloaded into, if any are."""
    only_if_missing: bool = False
    """Whether programs of that version on the host will do."""
    built_in: bool = True
    """Cloud-config may itself install a runtime or turn swap off, so only the built-in install is asked for those."""
    control_plane: bool = False
    local_etcd: bool = False
    servers: Sequence[str] = ()
    """The URLs of the API servers through which the node can join. One of them must answer."""
    starts_cluster: bool = False
    prepares: bool = False
    """Whether the install may change the host's kernel settings, swap and firewall."""
    brings_runtime: bool = False
    """Whether it has a container runtime for a host that lacks one."""
    network: NodeNetwork = field(default_factory=NodeNetwork)
    kubelet: Mapping[str, Any] = field(default_factory=dict)
    """The cluster's KubeletConfiguration."""
    checks_cgroups: bool = True
    """Whether `kubelet` and the host's containerd are sure to be what the node runs with."""
    cluster: Mapping[str, Any] = field(default_factory=dict)
    """The cluster's ClusterConfiguration."""
    registration: Mapping[str, Any] = field(default_factory=dict)
    """The user's `nodeRegistration` for kubeadm."""
    known_causes: Sequence[str] = ()
    """What the hub has found against the host already, so that one refusal names everything."""


def step(needs: Needs, *, with_notes: bool = False) -> pb.Step:
    """Build the preflight step.

    `with_notes` is for a check without an install. The step then also says what an install would change, and never
    waits.
    """
    minor = minor_of(needs.version) if needs.version else 0
    waived = needs.registration.get("ignorePreflightErrors")
    flags = {
        "with_notes": with_notes,
        "only_if_missing": needs.only_if_missing and bool(needs.version),
        "built_in": needs.built_in,
        "control_plane": needs.control_plane,
        "starts_cluster": needs.starts_cluster,
        "local_etcd": needs.local_etcd,
        "prepares": needs.prepares,
        "has_artifacts": needs.brings_runtime,
        "allows_swap": needs.kubelet.get("failSwapOn") is False,
        "own_resolver": needs.kubelet.get("resolvConf") not in _USUAL_RESOLVER_FILES,
        "uses_default_plugin_folder": needs.built_in and needs.control_plane and not _names_plugin_folder(needs),
        "checks_cgroups": needs.checks_cgroups,
        "kubelet_asks_runtime": minor == 0 or minor >= _FIRST_MINOR_TO_ASK_FOR_THE_DRIVER,
        "needs_cgroup_v2": (
            needs.checks_cgroups
            and minor >= _FIRST_MINOR_WITHOUT_CGROUP_V1
            and needs.kubelet.get("failCgroupV1") is not False
        ),
    }
    script = steps.script(
        *_SCRIPTS,
        **{name: "yes" if is_set else "" for name, is_set in flags.items()},
        distribution=needs.distribution,
        version=needs.version,
        binaries=needs.binaries,
        servers=" ".join(needs.servers),
        proxy_port=str(api_proxy.PORT) if needs.network.uses_api_proxy else "",
        virtual_ip=needs.network.virtual_ip if needs.control_plane else "",
        tools=" ".join(tool for tool, last in _LAST_MINOR_TO_NEED.items() if needs.built_in and 0 < minor <= last),
        modules=" ".join(_modules(needs)),
        cgroup_driver="cgroupfs" if needs.kubelet.get("cgroupDriver") == "cgroupfs" else "systemd",
        cri_socket=str(needs.registration.get("criSocket") or ""),
        waived=" ".join(map(str, waived)).lower() if isinstance(waived, list) else "",
        pod_network=needs.network.pod_network,
        enforces_policies="yes" if needs.network.enforces_policies else "",
        ports=needs.network.ports(control_plane=needs.control_plane),
        known_causes="".join(f"{' '.join(cause.split())}\n" for cause in needs.known_causes),
    )
    return steps.run("preflight", script, timeout=180, repeatable=True)


def _names_plugin_folder(needs: Needs) -> bool:
    return "flex-volume-plugin-dir" in str(needs.cluster.get("controllerManager"))


def _modules(needs: Needs) -> list[str]:
    modules = ["overlay", "br_netfilter"] if needs.prepares else []
    if needs.network.pod_network is PodNetwork.DEFAULT:
        modules += ["bridge", "veth", "vxlan", "nf_conntrack", "nf_nat"]
    if needs.network.uses_iptables:
        modules += ["xt_comment", "xt_conntrack", "xt_mark", "xt_nat", "xt_addrtype", "xt_statistic", "ipt_MASQUERADE"]
    return modules
