"""Lend networks, and attach pools to them."""

from hostward.cli.commands.network import addresses, definitions, export, hubs, networks
from hostward.cli.store import group

app = group(
    {
        "attach": networks.attach,
        "detach": networks.detach,
        "list": networks.list_networks,
        "delete": networks.delete,
        "export": export.export,
        "define": definitions.define,
        "definitions": definitions.list_definitions,
        "undefine": definitions.undefine,
        "leases": addresses.list_leases,
        "reserve": addresses.reserve,
        "free": addresses.free,
        "unbind": addresses.unbind,
        "identity": hubs.identity,
        "lend": hubs.lend,
        "unlend": hubs.unlend,
        "add-broker": hubs.add_broker,
        "brokers": hubs.list_brokers,
        "delete-broker": hubs.delete_broker,
    }
)
