"""`hostward network`."""

from hostward.cli.network import addresses, attaching, defining, export, hubs
from hostward.cli.store import group

app = group(
    {
        "attach": attaching.attach,
        "detach": attaching.detach,
        "list": attaching.list_networks,
        "delete": attaching.delete,
        "export": export.export,
        "define": defining.define,
        "definitions": defining.list_definitions,
        "undefine": defining.undefine,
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
