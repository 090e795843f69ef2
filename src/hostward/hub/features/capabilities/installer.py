"""Makes the manifest that installs a cluster agent, with a token that is valid for that cluster alone."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import yaml

from hostward.api.clusters import HostwardCluster
from hostward.api.meta import ObjectMeta
from hostward.api.names import CLUSTER_AGENT
from hostward.api.tokens import JoinToken, JoinTokenSpec, TokenCluster
from hostward.base.clock import now, parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.hub.features.capabilities.messages import Installer, InstallerRequest
from hostward.hub.runtime.store_setup import read_address
from hostward.kube.client import Client
from hostward.wire.capabilities import Description
from hostward.wire.token import HubAddress, Token, secret_hash

MAX_TTL = timedelta(days=30)
_RBAC = "rbac.authorization.k8s.io"


def lifetime_of(request: InstallerRequest) -> timedelta:
    """Check and give the lifetime of the token that a request asks for."""
    lifetime = parse_duration(request.ttl)
    if not timedelta(seconds=1) <= lifetime <= MAX_TTL:
        raise InputError(f"The token's lifetime must be from 1s to {MAX_TTL.days}d.")
    return lifetime


async def installer_for(
    client: Client, known: Sequence[Description], cluster: HostwardCluster, request: InstallerRequest
) -> Installer:
    """Create a token and its manifest. A cluster has one token at a time, so this ends the previous one."""
    lifetime = lifetime_of(request)
    name = f"cluster-{hashlib.sha256(str(cluster.key).encode()).hexdigest()[:16]}"
    if (hub := await read_address(client)) is None:
        raise HostwardError("The hub has yet to publish its address. Try again.")
    token = Token(HubAddress(hub.host, hub.link_port, hub.web_port, hub.ca), name, secrets.token_urlsafe(24))
    spec = JoinTokenSpec(
        secret_hash=secret_hash(token.secret),
        expires_at=(now() + lifetime).replace(microsecond=0),
        cluster=TokenCluster(namespace=cluster.namespace, name=cluster.name, uid=cluster.metadata.uid),
    )
    resource = JoinToken(metadata=ObjectMeta(name=name), spec=spec)
    await client.delete(resource)
    await client.create(resource)
    text = manifest_text(known, token.encode(), request.image)
    about = (
        f"# The Hostward agent of the cluster {cluster.key}. Its token works once, until {spec.expires_at:%F %T %Z}."
    )
    return Installer(f"{about}\n{text}", token.encode(), spec.expires_at)


def manifest_text(known: Sequence[Description], token: str, image: str) -> str:
    """Give the manifest as YAML. With no image, it has the variable HOSTWARD_IMAGE in its place."""
    documents = _manifests(known, token, image or "${HOSTWARD_IMAGE}")
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=2**16)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _manifests(known: Sequence[Description], token: str, image: str) -> list[dict[str, Any]]:
    """Make the agent's objects.

    It gets the rights of every capability, so that turning one on needs no new manifest.
    """
    name, labels = CLUSTER_AGENT.name, {"app.kubernetes.io/name": CLUSTER_AGENT.name}
    groups: dict[str, set[str]] = {}
    for group, plural in (kind for each in known for kind in each.reads):
        groups.setdefault(group, set()).add(plural)
    reads = [{"apiGroups": [g], "resources": sorted(kinds), "verbs": ["list", "watch"]} for g, kinds in groups.items()]
    own = {"apiGroups": [""], "resources": ["secrets"], "resourceNames": [name], "verbs": ["get", "patch"]}
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": CLUSTER_AGENT.namespace}]
    ports = [(f"{each.name[:9].rstrip('-')}-{port}", port) for each in known for port in each.ports]

    def document(version: str, kind: str, **fields: Any) -> dict[str, Any]:
        place = {} if kind.startswith("Cluster") else {"namespace": CLUSTER_AGENT.namespace}
        return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **place, "labels": labels}, **fields}

    def role(kind: str, rules: list[Any]) -> list[dict[str, Any]]:
        bound = {"roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name}, "subjects": subjects}
        return [document(f"{_RBAC}/v1", kind, rules=rules), document(f"{_RBAC}/v1", f"{kind}Binding", **bound)]

    template = {
        # A new token restarts the agent, which then reads it.
        "metadata": {"labels": labels, "annotations": {"hostward.dev/token": secret_hash(token)[:12]}},
        "spec": _pod(image, ports),
    }
    # One key may have one connection, so the old pod ends before the next begins.
    deployment = {"replicas": 1, "strategy": {"type": "Recreate"}, "selector": {"matchLabels": labels}}
    service = {"selector": labels, "ports": [{"name": port_name, "port": port} for port_name, port in ports]}
    return [
        document("v1", "ServiceAccount"),
        *role("ClusterRole", reads),
        *role("Role", [own]),
        document("v1", "Secret", stringData={"token": token}),
        document("apps/v1", "Deployment", spec=deployment | {"template": template}),
        *([document("v1", "Service", spec=service)] if ports else []),
    ]


def _pod(image: str, ports: list[tuple[str, int]]) -> dict[str, Any]:
    container = {
        "name": "agent",
        "image": image,
        "command": ["hostward", "cluster-agent"],
        "ports": [{"name": name, "containerPort": port} for name, port in ports],
        "resources": {"requests": {"cpu": "20m", "memory": "128Mi"}, "limits": {"memory": "768Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    user = {"runAsNonRoot": True, "runAsUser": 65532, "runAsGroup": 65532}
    return {
        "serviceAccountName": CLUSTER_AGENT.name,
        "enableServiceLinks": False,
        "priorityClassName": "system-cluster-critical",  # a kubelet that shuts down stops such pods last
        "terminationGracePeriodSeconds": 10,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}],
        "securityContext": user | {"seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
    }
