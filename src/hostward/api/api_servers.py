"""ApiServerSet: the API servers of a cluster whose nodes reach them through a proxy on their own loopback.

Every replica of the hub gives the list to the cluster's hosts. The hub and the commands also try its servers in turn.
"""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, field

from hostward.api.clusters import API_PORT, HostwardCluster
from hostward.api.ipv4 import Address
from hostward.api.meta import Model
from hostward.api.schema import Column, OwnResource, Writer, own_kind

MOST_SERVERS = 32


class ApiServer(Model):
    """The API server of one control plane."""

    machine: str
    """The HostwardMachine."""
    address: Address
    """Where nodes reach it."""
    external_address: Address
    """Where the hub reaches it."""
    vrrp_address: Address | None = None
    """Its host's own address on the network of the cluster's virtual IP."""
    joined: bool = False
    """Whether its install has ended. Nodes know it before that, and use it once it is ready."""
    leaving: bool = False
    """Whether its machine is being deleted. It is then used only if no other works."""

    @property
    def url(self) -> str:
        """Where clients outside the cluster reach it."""
        return f"https://{self.external_address}:{API_PORT}"


class ApiServerSetSpec(Model):
    """The servers."""

    servers: Annotated[tuple[ApiServer, ...], Meta(max_length=MOST_SERVERS)] = ()
    """One for each control plane that has a host, oldest first."""


class ApiServerSet(OwnResource):
    """The API servers of the HostwardCluster of the same name. Only the hub writes these."""

    KIND = own_kind("ApiServerSet", namespaced=True)
    WRITER = Writer.HUB
    COLUMNS = (Column("First", ".spec.servers[0].address"),)
    spec: ApiServerSetSpec = field(default_factory=ApiServerSetSpec)

    def belongs_to(self, cluster: HostwardCluster) -> bool:
        """Tell whether it is this cluster's, and was not left by an earlier cluster of the same name."""
        return all(owner.uid == cluster.metadata.uid for owner in self.metadata.owner_references)


def servers_of(cluster: HostwardCluster, stored: ApiServerSet | None) -> tuple[ApiServer, ...]:
    """Give a cluster's servers from the set of its name."""
    return stored.spec.servers if stored and stored.belongs_to(cluster) else ()


def worth_trying(servers: Sequence[ApiServer]) -> list[ApiServer]:
    """Give the servers that a client should try, in order. Until one has joined, that is all."""
    joined = [server for server in servers if server.joined]
    return sorted(joined or servers, key=lambda server: server.leaving)
