"""Runs the cluster agent of the lab's cluster, as a process on this machine or as a real pod."""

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
"""Differs from the Secret in the manifest, so that the agent's pod can run beside this process."""


def start(hub: Hub) -> None:
    """Start the agent as a process, unless it is running.

    The agent gets a token only at its first start, so a revocation by the user is not undone.
    """
    folder, token = hub.folder, hub.folder.path / "state/cluster-agent.token"
    is_new = not token.exists()
    if is_new:
        write_atomic(token, hub.run("capability", "manifest", "--cluster", cluster.NAME, "--token-only"))
    flags = {"kubeconfig": folder.cluster_kubeconfig, "token-file": token, "secret": _SECRET}
    record = folder.load()
    flags["bind"] = record.address
    command = [*no_proxy_prefix(record), sys.executable, "-m", "hostward", "cluster-agent"]
    service = Service(folder, SERVICE)
    started = service.start([*command, *(f"--{name}={value}" for name, value in flags.items())])
    if is_new:
        failure = f"the cluster's agent has not connected. See {service.log}."
        wait_for(lambda: "Connected to the hub" in service.log.read_text(), failure, *started)


def as_pod(manifest: str, host: Host) -> str:
    """Adapt the output of `capability manifest` so that its pod runs on `host`.

    The image must have been published by `hostward_image.publish`, and the Node must have the host's name.
    """

    def adapt(spec: dict[str, Any]) -> None:
        spec["template"]["spec"]["nodeSelector"]["kubernetes.io/hostname"] = host.name

    return hostward_image.adapt_manifest(manifest, hostward_image.api_variables(host), adapt)
