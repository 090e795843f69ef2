"""The node-state server, and pods that ask it, as real pods in a lab."""

from pathlib import Path
from typing import Any

from hostward.cluster.node_state.state import PORT
from hostward.lab import hostward_image
from hostward.lab.hosts import Host

# Copies that `make generate` keeps, since an installed Hostward has neither deploy/ nor examples/.
SERVER = Path(__file__).parent / "manifests/node-state.yaml"
EXAMPLE = Path(__file__).parent / "manifests/checkpoint.yaml"


def url(host: Host) -> str:
    """Of the server on that host, for this machine and for the pods of `client_manifest`."""
    return f"http://{host.address}:{PORT}"


def server_manifest(host: Host) -> str:
    """The shipped manifest, with one replica, on `host`. That needs `own_image.publish`, and a Node of its name."""

    def adapt(spec: dict[str, Any]) -> None:
        spec["replicas"] = 1
        spec["template"]["spec"]["nodeSelector"]["kubernetes.io/hostname"] = host.name

    return hostward_image.adapt_manifest(SERVER.read_text(), hostward_image.api_variables(host), adapt)


def client_manifest(host: Host, server: Host, path: Path = EXAMPLE) -> str:
    """The example, with its pod on `host` alone and asking the server on `server`. That needs `own_image.publish`."""

    def adapt(spec: dict[str, Any]) -> None:
        spec["template"]["spec"]["nodeSelector"] = {"kubernetes.io/hostname": host.name}

    return hostward_image.adapt_manifest(path.read_text(), {"HOSTWARD_NODE_STATE_URL": url(server)}, adapt)
