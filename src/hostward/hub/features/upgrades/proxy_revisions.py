"""Deletes the earlier revisions of kube-proxy that hold proxy variables.

kubeadm copies such variables into the DaemonSet, with any password in them. An upgrade writes the DaemonSet without
them, but Kubernetes keeps its history.
"""

import re
from typing import Any

from msgspec import field, json

from hostward.api.meta import Kind, Resource
from hostward.kube.client import Client

_PROXY_VARIABLE = re.compile(rb'"name":"\w+_proxy"', re.IGNORECASE)


class ControllerRevision(Resource):
    """One revision of a DaemonSet."""

    KIND = Kind("apps", "v1", "ControllerRevision", "controllerrevisions", namespaced=True)
    revision: int = 0
    data: dict[str, Any] = field(default_factory=dict)

    @property
    def has_proxy(self) -> bool:
        return bool(_PROXY_VARIABLE.search(json.encode(self.data)))


async def delete_proxy_revisions(workload: Client) -> None:
    """Delete the revisions that have proxy variables. The newest always stays, since it is what the DaemonSet runs."""
    revisions = await workload.list(ControllerRevision, "kube-system", labels="k8s-app=kube-proxy")
    for earlier in sorted(revisions, key=lambda each: each.revision)[:-1]:
        if earlier.has_proxy:
            await workload.delete(earlier)
