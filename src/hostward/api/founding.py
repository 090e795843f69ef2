"""Which machine runs `kubeadm init` for a cluster that the hub makes. It is won by compare-and-swap on the cluster."""

import msgspec

from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.names import CLAIM
from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json

FOUNDING = "hostward.dev/founding"
FORMAT = 1


class Founding(msgspec.Struct, frozen=True, rename="camel"):
    format: int = FORMAT
    machine: str = ""
    claim: str = ""
    chosen_endpoint: str = ""
    """The endpoint's address, if the hub took it from that machine's host."""
    done: bool = False
    """Once a node has joined, no machine starts the cluster anew."""

    def is_by(self, machine: HostwardMachine) -> bool:
        return (self.machine, self.claim) == (machine.name, machine.metadata.annotations.get(CLAIM))


def founding_of(cluster: HostwardCluster) -> Founding:
    try:
        found = decode_json(cluster.metadata.annotations.get(FOUNDING, "{}"), type=Founding)
    except msgspec.MsgspecError:
        raise HostwardError(f"The annotation {FOUNDING} of cluster {cluster.name} is damaged. Remove it.") from None
    if found.format > FORMAT:
        raise HostwardError(f"A newer hub has made cluster {cluster.name}. Upgrade this one.")
    return found


def why_unreadable(cluster: HostwardCluster | None) -> str:
    """Empty if the functions below can answer. Otherwise they raise it."""
    try:
        is_unfounded(cluster)
    except HostwardError as error:
        return str(error)
    return ""


def is_unfounded(cluster: HostwardCluster | None) -> bool:
    return cluster is not None and cluster.spec.kubeadm is not None and not founding_of(cluster).done


def founds(machine: HostwardMachine, cluster: HostwardCluster | None) -> bool:
    return cluster is not None and is_unfounded(cluster) and founding_of(cluster).is_by(machine)
