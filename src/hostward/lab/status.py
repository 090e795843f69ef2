"""Reports which of a lab's programs and hosts are running."""

import msgspec

from hostward.lab import cluster, cluster_agent, cluster_api, mirror, registry, site_services
from hostward.lab.hosts import Host
from hostward.lab.record import Folder, VmRecord
from hostward.lab.service import Service

_PROGRAMS = ("hub", *cluster.PROGRAMS, "mirror", registry.SERVICE, site_services.NAME_SERVER)


class HostStatus(msgspec.Struct, omit_defaults=True):
    """One host in the output of `lab status`."""

    name: str
    address: str
    power: str
    plugged: bool
    vm: VmRecord | None = None
    """How a virtual machine was made. It is left out for a container."""


class Status(msgspec.Struct, rename="camel"):
    """The output of `lab status`."""

    dir: str
    subnet: str
    bridge: str
    kubeconfig: str
    cluster_kubeconfig: str
    kubectl: str
    mirror: str
    registry: str
    versions: dict[str, str]
    """The version of each program that the lab serves beside Kubernetes."""
    programs: dict[str, bool]
    """Whether each of the lab's services is running, by name."""
    hosts: list[HostStatus]
    cluster_api_stand_in: bool = msgspec.field(name="clusterAPIStandIn", default=False)
    """Whether the stand-in for Cluster API's controllers runs."""
    cluster_agent: bool = False
    """Whether the agent beside the cluster runs."""


def status(folder: Folder) -> Status:
    """Return a lab's status. This needs no root."""
    record = folder.load()
    hosts = []
    for name, host in record.hosts.items():
        power = "on" if Host(folder, name).is_on() else "off"
        hosts.append(HostStatus(name, record.host_address(name), power, host.plugged, host.vm))
    return Status(
        dir=str(folder.path),
        subnet=record.subnet,
        bridge=record.bridge,
        kubeconfig=str(folder.kubeconfig),
        cluster_kubeconfig=str(folder.cluster_kubeconfig),
        kubectl=str(folder.kubectl),
        mirror=mirror.url(record) if record.ports.mirror else "",
        registry=registry.address(record) if record.ports.registry else "",
        versions=record.versions,
        programs={name: bool(Service(folder, name).pid()) for name in _PROGRAMS},
        hosts=hosts,
        cluster_api_stand_in=bool(Service(folder, cluster_api.SERVICE).pid()),
        cluster_agent=bool(Service(folder, cluster_agent.SERVICE).pid()),
    )
