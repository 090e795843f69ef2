"""Builds the steps that turn a node's API proxy on and wait for it, and the one that removes it."""

from hostward.bootstrap import steps
from hostward.wire import api_proxy as wire
from hostward.wire import link_pb2 as pb


def turn_on(document: wire.Document) -> pb.Step:
    """Build the step that writes the list of servers. The agent starts the proxy when it sees that file."""
    step = steps.write(wire.SERVERS_FILE, wire.servers_text(document))
    step.undo.add(script=pb.UndoScript(name="the proxy to the cluster's API", run=wire.REMOVAL))
    return step


def wait() -> pb.Step:
    """Build the step that waits until the proxy listens."""
    script = steps.script("wait-for-api-proxy.sh", unit=wire.UNIT)
    return steps.run("wait for the API proxy", script, timeout=330, repeatable=True)


def remove() -> pb.Step:
    """Build the step that removes a proxy which is on no record, as that of an adopted node."""
    return steps.run("remove the API proxy", wire.REMOVAL, timeout=120, repeatable=True)
