"""Adapts the manifests of the node-state server and of its example client, so that they run as pods in a lab."""

from pathlib import Path
from typing import Any

from hostward.cluster.node_state.state import PORT
from hostward.lab import hostward_image
from hostward.lab.hosts import Host

# Copies that `make generate` keeps, since an installed Hostward has neither deploy/ nor examples/.
SERVER = Path(__file__).parent / "manifests/node-state.yaml"
EXAMPLE = Path(__file__).parent / "manifests/checkpoint.yaml"


def url(host: Host) -> str:
    """Return the URL of the server on that host, which this machine and the example's pods can reach."""
    return f"http://{host.address}:{PORT}"


def server_manifest(host: Host) -> str:
    """Return the shipped manifest, with one replica on `host`.

    The image must have been published by `hostward_image.publish`, and the Node must have the host's name.
    """

    def adapt(spec: dict[str, Any]) -> None:
        spec["replicas"] = 1
        spec["template"]["spec"]["nodeSelector"]["kubernetes.io/hostname"] = host.name

    return hostward_image.adapt_manifest(SERVER.read_text(), hostward_image.api_variables(host), adapt)


def client_manifest(host: Host, server: Host) -> str:
    """Return the example's manifest, with its pod on `host` only, asking the node-state server on `server`."""

    def adapt(spec: dict[str, Any]) -> None:
        spec["template"]["spec"]["nodeSelector"] = {"kubernetes.io/hostname": host.name}

    return hostward_image.adapt_manifest(EXAMPLE.read_text(), {"HOSTWARD_NODE_STATE_URL": url(server)}, adapt)
