"""The templates from which Cluster API makes HostwardMachines and HostwardClusters.

They may be changed: a rule against that would also refuse the dry runs of a ClusterClass.
"""

from typing import Literal

from msgspec import field

from hostward.api.clusters import HostwardClusterSpec
from hostward.api.machines import HostChoiceSpec
from hostward.api.meta import Model
from hostward.api.schema import INFRASTRUCTURE_GROUP, Column, OwnResource, Writer, own_kind

Architecture = Literal["amd64", "arm64", "s390x", "ppc64le"]


class TemplateMetadata(Model):
    """What each object made from the template gets."""

    labels: dict[str, str] = field(default_factory=dict)
    """Its labels."""
    annotations: dict[str, str] = field(default_factory=dict)
    """Its annotations."""


class MachineTemplate(Model):
    """The machine to make."""

    metadata: TemplateMetadata = field(default_factory=TemplateMetadata)
    spec: HostChoiceSpec = field(default_factory=HostChoiceSpec)


class HostwardMachineTemplateSpec(Model):
    """The template."""

    template: MachineTemplate


class NodeKind(Model):
    """What its nodes run on."""

    architecture: Architecture | None = None
    """Left out if the hosts that match are not all of one architecture."""
    operating_system: str = ""
    """Always linux."""


class HostwardMachineTemplateStatus(Model):
    """What a node from this template would offer, for an autoscaler that scales from zero."""

    capacity: dict[str, str] = field(default_factory=dict)
    """The least cpu and memory among the hosts that match."""
    node_info: NodeKind | None = None


class HostwardMachineTemplate(OwnResource):
    """What Cluster API makes HostwardMachines from."""

    KIND = own_kind("HostwardMachineTemplate", namespaced=True, group=INFRASTRUCTURE_GROUP)
    WRITER = Writer.TEAM
    COLUMNS = (
        Column("Pool", ".spec.template.spec.pool"),
        Column("CPU", ".status.capacity.cpu"),
        Column("Memory", ".status.capacity.memory"),
    )
    spec: HostwardMachineTemplateSpec
    status: HostwardMachineTemplateStatus = field(default_factory=HostwardMachineTemplateStatus)


class ClusterTemplate(Model):
    """The cluster to make."""

    metadata: TemplateMetadata = field(default_factory=TemplateMetadata)
    spec: HostwardClusterSpec = field(default_factory=HostwardClusterSpec)


class HostwardClusterTemplateSpec(Model):
    """The template."""

    template: ClusterTemplate


class HostwardClusterTemplate(OwnResource):
    """What a ClusterClass makes HostwardClusters from."""

    KIND = own_kind("HostwardClusterTemplate", namespaced=True, group=INFRASTRUCTURE_GROUP)
    WRITER = Writer.TEAM
    CACHED = False
    spec: HostwardClusterTemplateSpec
