"""The agent of the lab's cluster: a process beside it or, from the hub's manifest, a real pod."""

import sys
from typing import Any

from hostward.base.files import write_atomic
from hostward.lab import cluster, hostward_image
from hostward.lab.hosts import Host
from hostward.lab.hub import Hub
from hostward.lab.processes import wait_for
from hostward.lab.service import Service, no_proxy_prefix

SERVICE = "cluster-agent"
_SECRET = "default/lab-cluster-agent"
"""Not the manifest's, so that a pod can be tried beside it."""


def start(hub: Hub) -> None:
    """It is given one token in its life, so what a user has done since, such as revoking it, is left alone."""
    folder, token = hub.folder, hub.folder.path / "state/cluster-agent.token"
    is_new = not token.exists()
    if is_new:
        write_atomic(token, hub.run("capability", "manifest", "--cluster", cluster.NAME, "--token-only"))
    flags = {"kubeconfig": folder.cluster_kubeconfig, "token-file": token, "secret": _SECRET}
    flags["bind"] = (record := folder.load()).address
    command = [*no_proxy_prefix(record), sys.executable, "-m", "hostward", "cluster-agent"]
    service = Service(folder, SERVICE)
    started = service.start([*command, *(f"--{name}={value}" for name, value in flags.items())])
    if is_new:
        failure = f"the cluster's agent has not connected. See {service.log}."
        wait_for(lambda: "Connected to the hub" in service.log.read_text(), failure, *started)


def as_pod(manifest: str, host: Host) -> str:
    """What `capability manifest` printed, for `host`. That needs `own_image.publish`, and a Node of the same name."""

    def adapt(spec: dict[str, Any]) -> None:
        spec["template"]["spec"]["nodeSelector"]["kubernetes.io/hostname"] = host.name

    return hostward_image.adapt_manifest(manifest, hostward_image.api_variables(host), adapt)
