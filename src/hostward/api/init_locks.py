"""ClusterInitLock: which machine runs `kubeadm init` for a cluster that the hub provisions.

Two machines that both ran it would make two clusters with one CA. So the choice is kept in one object that only the hub
writes, and is won by compare-and-swap. Read it through `init_state_of`, which also understands what 0.1.0 stored.
"""

from dataclasses import dataclass

import msgspec
from msgspec import field

from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Model
from hostward.api.names import CLAIM
from hostward.api.schema import Column, OwnResource, Rule, Writer, own_kind
from hostward.base.json_text import decode_json

INITIALIZED = "hostward.dev/initialized"
"""Annotation on a cluster: its first node has joined. Set by the hub. It counts only while the cluster has no lock, so
that a running cluster is never taken for a new one because its lock is late in a cache or in a restore."""
USES_API_PROXY = "hostward.dev/api-proxy"
"""Annotation on a cluster: its nodes use the API proxy. Set by the hub, and like the last it stands in for the lock."""
PREFERRED_FOR_INIT = "hostward.dev/preferred-for-init"
"""Annotation on a control plane's machine: it runs `kubeadm init`, unless the endpoint is another's address."""
LEGACY_LOCK = "hostward.dev/founding"
"""Annotation on a cluster: the lock as 0.1.0 stored it, in JSON. The hub copies it to a lock, and then removes it."""


class ClusterInitLockSpec(Model):
    """The machine that was chosen, and whether it has succeeded."""

    RULES = (
        Rule(
            "!oldSelf.?initialized.orValue(false) || self.?initialized.orValue(false)",
            "a cluster that was initialized stays so",
        ),
    )
    machine: str = ""
    """The HostwardMachine that runs `kubeadm init`."""
    claim: str = ""
    """That machine's claim on its host. A later machine of the same name has another."""
    chosen_endpoint: str = ""
    """The address of the cluster's endpoint, if Hostward 0.1.0 took it from that machine's host."""
    api_proxy: bool = False
    """Whether the nodes reach the API through a proxy on their own loopback, and not at the cluster's endpoint."""
    initialized: bool = False
    """Whether a node has joined. After that, no machine runs `kubeadm init`."""

    def is_held_by(self, machine: HostwardMachine) -> bool:
        return (self.machine, self.claim) == (machine.name, machine.metadata.annotations.get(CLAIM))


class ClusterInitLock(OwnResource):
    """Says which machine runs `kubeadm init` for the HostwardCluster of the same name. Only the hub writes these."""

    KIND = own_kind("ClusterInitLock", namespaced=True)
    WRITER = Writer.HUB
    COLUMNS = (Column("Machine", ".spec.machine"), Column("Initialized", ".spec.initialized", "boolean"))
    spec: ClusterInitLockSpec = field(default_factory=ClusterInitLockSpec)

    def belongs_to(self, cluster: HostwardCluster) -> bool:
        """Tell whether it is this cluster's lock, and was not left by an earlier cluster of the same name."""
        return all(owner.uid == cluster.metadata.uid for owner in self.metadata.owner_references)


@dataclass(frozen=True)
class InitState:
    """How far a cluster is with `kubeadm init`. The default is that of a cluster that the hub does not provision."""

    lock: ClusterInitLockSpec = ClusterInitLockSpec(initialized=True)  # noqa: RUF009 (it is frozen)
    problem: str = ""
    """Why the lock cannot be read. The cluster then counts as neither initialized nor waiting for that."""

    @property
    def is_initialized(self) -> bool:
        return self.lock.initialized and not self.problem

    @property
    def awaits_init(self) -> bool:
        """Whether the cluster is known to have had no node yet."""
        return not self.lock.initialized and not self.problem

    def is_run_by(self, machine: HostwardMachine) -> bool:
        """Tell whether the machine's install is to run `kubeadm init`, and not to join."""
        return self.awaits_init and self.lock.is_held_by(machine)


def init_state_of(cluster: HostwardCluster, lock: ClusterInitLock | None) -> InitState:
    """Work out a cluster's state from the lock of its name.

    The cluster's annotations count only while it has no lock, so applying an old manifest changes nothing.
    """
    if not cluster.is_provisioned_by_hub:
        return InitState()
    if lock and lock.belongs_to(cluster):
        return InitState(lock.spec, lock.why_unreadable)
    annotations = cluster.metadata.annotations
    if INITIALIZED not in annotations and LEGACY_LOCK in annotations:
        return _read_legacy_lock(cluster)
    is_initialized = INITIALIZED in annotations
    return InitState(
        ClusterInitLockSpec(initialized=is_initialized, api_proxy=is_initialized and USES_API_PROXY in annotations)
    )


class _LegacyLock(msgspec.Struct, rename="camel"):
    format: int = 1
    machine: str = ""
    claim: str = ""
    chosen_endpoint: str = ""
    done: bool = False


def _read_legacy_lock(cluster: HostwardCluster) -> InitState:
    try:
        old = decode_json(cluster.metadata.annotations[LEGACY_LOCK], type=_LegacyLock)
    except msgspec.MsgspecError:
        return InitState(problem=f"The annotation {LEGACY_LOCK} of cluster {cluster.name} is damaged. Remove it.")
    if old.format > 1:
        return InitState(problem=f"A newer hub has made cluster {cluster.name}. Upgrade this one.")
    return InitState(
        ClusterInitLockSpec(
            machine=old.machine, claim=old.claim, chosen_endpoint=old.chosen_endpoint, initialized=old.done
        )
    )
