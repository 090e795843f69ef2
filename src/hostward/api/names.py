"""The namespace, annotations, labels and finalizers that mean something to the hub."""

import hashlib
import shlex

from hostward.api import cluster_api
from hostward.api.holds import HELD, hold_of
from hostward.api.meta import Key, Resource

SYSTEM_NAMESPACE = "hostward-system"
CA_SECRET = "hub-ca"
ADDRESS_CONFIG_MAP = "hub"
EMBEDDED_REPLICA = "embedded"
"""The replica name of a hub that runs its own store."""
REPLICA_LABEL = "hostward.dev/replica"
"""Label on the Lease that each replica of a hub renews."""
STATE_FORMAT = "hostward.dev/state-format"
"""Annotation on a replica's Lease: the format of the state that the replica reads. Hostward 0.1.0 sets none."""
CLUSTER_AGENT = Key("kube-system", "hostward-cluster-agent")
"""In a workload cluster: the agent, its Secret and its Service."""

ID = "hostward.dev/id"
"""Annotation: an identity that the hub mints. Unlike the UID, it outlives a restore."""
PAUSED = "hostward.dev/paused"
"""Annotation: no controller acts on this object."""
ATTEMPT = "hostward.dev/attempt"
"""Annotation: raise it to try a machine's install, a host's clean-up, a drain, or an upgrade's failed nodes again."""
FORCE_DELETE = "hostward.dev/force-delete"
"""Annotation on a machine: its deletion does not wait for the host, which stays dirty. On a maintenance: its
deletion does not wait for the cluster. On an upgrade: its deletion does not wait for nodes to come back. On a
network: it does not wait for the broker. On a network definition: it does not wait for those who hold addresses. On a
capability: its uninstall does not wait for the cluster agent."""
ALLOW_OUTAGE = "hostward.dev/allow-outage"
"""Annotation on a machine or a maintenance: go on even if its cluster's API or etcd's quorum goes with it."""
ALLOW_DELETION = "hostward.dev/allow-deletion"
"""Annotation on a machine of a cluster that the hub made, on a cluster's settings, or on the hub's own namespace, CA,
ConfigMap or CRDs: the store lets it be deleted. It does not override `spec.protected: true`."""
PROTECTION_FORMAT = "hostward.dev/protection-format"
"""Annotation on a cluster that the hub makes: its `spec.protected: false` is the owner's word, not 0.1.0's default."""
RELEASE = "hostward.dev/release"
"""Annotation on a host that no machine holds: `clean` has it cleaned and examined; `wipe` also removes any node and
volume data; `unchecked` frees it as it is."""
CHOSEN_HOST = "hostward.dev/host"
"""Annotation on a machine: the host that its pool chose."""
DEFAULT_VERSION = "hostward.dev/default-version"
"""Annotation on a machine that starts a cluster and names no version: the version that the hub chose for it."""
CLAIM = "hostward.dev/claim"
"""Annotation on a machine: the id of the claim that it won. A machine that has one never takes another host."""
REFRESH = "hostward.dev/refresh"
"""Annotation on a cluster or a machine: change it to have the hub read its Secret again at once."""
REVOKE = "hostward.dev/revoke"
"""Annotation on a user: revoke and delete it. With the value `keep-logins`, what it has running goes on."""
AGENT_STATUS = "hostward.dev/agent-status"
"""Annotation on a machine with a southbound host: what its agent last reported."""
POOL_DISABLED = "baremetalpool.kanod.io/disabled"
"""Annotation on a pool: it takes no new host. Its idle hosts still go to machines."""
NETWORK_PAUSED = "netpool.network.kanod.io/paused"
"""Annotation on a network: the same as `hostward.dev/paused`."""
DECLARED_MAC = "hostward.dev/mac"
"""Annotation on a southbound host, which reports no NICs: the MAC that gets its addresses."""
STORE_WARNING = "hostward.dev/store-warning"
"""Annotation on an embedded hub's Lease: a sentence for people about its store, such as that it is nearly full."""
BINDINGS = "hostward.dev/bindings"
"""Annotation on a network definition: where Hostward 0.1.0 kept what is now in the NetworkBindingTable."""

MANAGED_BY = "app.kubernetes.io/managed-by"
HOST_NAME_LABEL = "hostward.dev/name"
ARCHITECTURE_LABEL = "kubernetes.io/arch"

CLAIM_FINALIZER = "hostward.dev/claim"
CLUSTER_FINALIZER = "hostward.dev/cluster"
NODE_FINALIZER = "hostward.dev/node"
MAINTENANCE_FINALIZER = "hostward.dev/maintenance"
UPGRADE_FINALIZER = "hostward.dev/upgrade"
ACCESS_FINALIZER = "hostward.dev/access"
NETWORK_FINALIZER = "hostward.dev/network"
CAPABILITY_FINALIZER = "hostward.dev/capability"
HOST_CLEANUP_FINALIZER = "hostward.dev/host-cleanup"
"""On a machine with a southbound host, until its agent has run the uninstall command."""


def id_of(resource: Resource) -> str:
    return resource.metadata.annotations.get(ID, "")


def intended_id(resource: Resource) -> str:
    """Give the object's id, or the id that the hub will give it.

    A new id comes from the UID, so it comes out the same if the annotation is dropped before the status has a copy.
    """
    return id_of(resource) or hashlib.sha256(resource.metadata.uid.encode()).hexdigest()[:16]


def is_paused(resource: Resource) -> bool:
    """On request, by a restore, or because a part of it cannot be read. That last does not hold up its deletion."""
    is_unreadable = bool(resource.metadata.unreadable) and not resource.deleting
    return is_unreadable or HELD in resource.metadata.annotations or is_paused_on_request(resource)


def is_paused_on_request(resource: Resource) -> bool:
    return PAUSED in resource.metadata.annotations or cluster_api.PAUSED in resource.metadata.annotations


def pause_of(resource: Resource, cluster: cluster_api.Cluster | None = None) -> str:
    """Why it is paused, or nothing."""
    if HELD in resource.metadata.annotations and (hold := hold_of(resource)):
        return hold.message
    if resource.metadata.unreadable and not resource.deleting:
        return resource.why_unreadable
    if is_paused(resource):
        return f"It has the annotation {PAUSED if PAUSED in resource.metadata.annotations else cluster_api.PAUSED}."
    return f"Cluster {cluster.name} is paused." if cluster and cluster.spec.paused else ""


def is_moving(resource: Resource) -> bool:
    """`clusterctl move` has copied it to another store, and deletes it here."""
    return cluster_api.DELETE_FOR_MOVE in resource.metadata.annotations


def attempt_of(resource: Resource) -> int:
    text = resource.metadata.annotations.get(ATTEMPT, "")
    return max(int(text), 1) if text.isdecimal() and len(text) < 10 else 1


def command_line(team: str, *words: str) -> str:
    """What to type, for a message."""
    return shlex.join(("hostward", *words, *(() if team in ("", "default") else ("-n", team))))
