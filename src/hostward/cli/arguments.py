"""The arguments that name a resource. The shell completes each from the store."""

from dataclasses import dataclass
from typing import Annotated

from typer import Argument


@dataclass(frozen=True)
class Names:
    """Marks a parameter whose values are the names of resources of these kinds."""

    kinds: tuple[str, ...]


HostName = Annotated[str, Argument(help="The host."), Names(("Host",))]
HostNames = Annotated[list[str] | None, Argument(help="The hosts. Or give --selector."), Names(("Host",))]
ClusterName = Annotated[str, Argument(help="The cluster."), Names(("HostwardCluster",))]
MachineName = Annotated[str, Argument(help="The machine."), Names(("HostwardMachine",))]
MachineNames = Annotated[list[str], Argument(help="The machines."), Names(("HostwardMachine",))]
PoolName = Annotated[str, Argument(help="The pool."), Names(("HostPool",))]
GrantName = Annotated[str, Argument(help="The grant."), Names(("HostGrant",))]
NetworkName = Annotated[str, Argument(metavar="NETWORK", help="The network."), Names(("Network",))]
DefinitionName = Annotated[
    str, Argument(metavar="NETWORK", help="A network that this hub lends."), Names(("NetworkDefinition",))
]
BrokerName = Annotated[str, Argument(help="Your name for the other hub."), Names(("NetworkBroker",))]
TokenName = Annotated[str, Argument(help="The token's name, as `token list` shows it."), Names(("JoinToken",))]
UserName = Annotated[str, Argument(help="The user."), Names(("HostUser",))]
