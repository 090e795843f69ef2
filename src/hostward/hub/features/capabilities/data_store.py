"""Stores the data that capabilities collect.

The replica to which a cluster agent is connected keeps the data in memory, and saves checkpoints for the others.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from hostward.api.capabilities import ClusterCapability, in_force
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Key
from hostward.base.backoff import Backoff
from hostward.base.clock import now
from hostward.hub.features.capabilities import checkpoints
from hostward.hub.features.capabilities.checkpoints import Checkpoints
from hostward.hub.features.capabilities.mirror import Mirror, NeedsSnapshot
from hostward.hub.runtime.caches import Context
from hostward.kube.controller import Controller
from hostward.wire import link_pb2 as pb
from hostward.wire.capabilities import Description

log = logging.getLogger(__name__)

SAVE_SECONDS = 60.0
_SNAPSHOT_BACKOFF = Backoff(first=1, cap=60, jitter=0.25)


@dataclass(frozen=True)
class StoredItems:
    """A capability's items in one cluster. Unless they are `live`, they are as they were at `as_of`."""

    items: Mapping[str, bytes]
    live: bool
    as_of: datetime


@dataclass
class _Entry:
    """One capability's data in one cluster, while this replica has it in memory."""

    cluster: HostwardCluster
    description: Description
    mirror: Mirror
    channel: "_Channel | None"
    as_of: datetime
    """When the mirror was last known to be up to date, if it is not live."""
    saved_digest: str = ""
    save_at: float = 0
    """The earliest time for the next checkpoint."""
    unsaved: bool = False
    is_being_erased: bool = False
    """Whether an uninstall deletes the data. A checkpoint that was being written then must be deleted too."""
    has_written: bool = False

    def interrupt(self) -> None:
        if self.mirror.live:
            self.as_of = now()
        self.mirror.interrupt()


class CapabilityDataStore:
    """Takes data from cluster agents, answers reads of it, and writes its checkpoints."""

    def __init__(self, context: Context, known: Sequence[Description], replica: str) -> None:
        self._caches = context.caches
        self._checkpoints = Checkpoints(context.client)
        self._known = {each.name: each for each in known if each.check_item}
        self._replica = replica
        self._entries: dict[Key, _Entry] = {}
        self._last_confirmed: dict[Key, tuple[str, datetime]] = {}
        """A checkpoint's digest, and until when it was up to date. An unchanged checkpoint is not written again."""
        self.received = 0
        """How many bytes cluster agents have sent."""
        self.controller = Controller("checkpoints", self._reconcile)
        self._caches.capabilities.subscribe(self._capability_changed)

    def open(self, cluster: HostwardCluster, wake: Callable[[], None]) -> "_Channel":
        """Give the receiver for one connection. `wake` makes the connection ask for the snapshots that are due."""
        return _Channel(self, cluster, wake)

    async def read(self, cluster: HostwardCluster, capability: str) -> StoredItems | None:
        """Give the items from memory, or else from the checkpoint. They must be used before the next await."""
        entry = self._entries.get(_key(cluster.key, capability))
        if (
            entry
            and entry.mirror.items is not None
            and self._is_authoritative(entry, cluster)
            and not entry.is_being_erased
        ):
            return StoredItems(entry.mirror.items, entry.mirror.live, now() if entry.mirror.live else entry.as_of)
        saved = await self._checkpoints.load(cluster.key, capability)
        if saved is None:
            return None
        digest, as_of = self._last_confirmed.get(_key(cluster.key, capability), ("", saved.as_of))
        return StoredItems(saved.items, False, max(as_of, saved.as_of) if digest == saved.digest else saved.as_of)

    def is_wanted(self, cluster: Key, capability: str) -> bool:
        """Say whether this capability collects data, and is to run in this cluster."""
        found = in_force(self._caches.capabilities_of(cluster), capability)
        return capability in self._known and found is not None and found.wanted

    def knows(self, capability: str) -> bool:
        return capability in self._known

    async def take(self, channel: "_Channel", data: pb.Data) -> None:
        """Apply one message. Raises NeedsSnapshot if only a new snapshot can bring the mirror up to date."""
        self.received += data.ByteSize()
        key = _key(channel.cluster.key, data.capability)
        entry = self._entries.get(key)
        if entry is None or entry.channel is not channel or entry.is_being_erased:
            if not data.begins_snapshot:
                raise NeedsSnapshot("Changes came before a snapshot.")
            entry = await self._open_entry(channel, self._known[data.capability])
        # The capability may have been turned off while the checkpoint was read.
        if not self.is_wanted(channel.cluster.key, data.capability):
            return
        if entry.mirror.live:
            entry.as_of = now()
        began = time.perf_counter()
        try:
            if entry.mirror.take(data):
                entry.unsaved = True
                self.controller.enqueue(key)
        finally:  # no agent gets more than a quarter of the time of the loop that serves all others
            await asyncio.sleep(min(3 * (time.perf_counter() - began), 3))

    def release(self, channel: "_Channel") -> None:
        """Note that a connection has ended. Its entries are dropped once they are saved."""
        for name in self._known:
            key = _key(channel.cluster.key, name)
            entry = self._entries.get(key)
            if entry and entry.channel is channel:
                entry.interrupt()
                entry.channel = None
                self.controller.enqueue(key)

    async def _open_entry(self, channel: "_Channel", description: Description) -> _Entry:
        """Give a connection its entry. That starts from the last known items, of which a snapshot may keep some."""
        cluster = channel.cluster
        key = _key(channel.cluster.key, description.name)
        assert description.check_item is not None
        entry = self._entries.get(key)
        if entry and entry.cluster.metadata.uid == cluster.metadata.uid and not entry.is_being_erased:
            entry.interrupt()
            entry.channel = channel
            return entry
        try:
            saved = await self._checkpoints.load(cluster.key, description.name)
        except checkpoints.Unreadable as error:
            log.warning("%s", error)
            saved = None
        mirror = Mirror(description.check_item, saved.items if saved else None)
        entry = self._entries[key] = _Entry(cluster, description, mirror, channel, saved.as_of if saved else now())
        if saved:
            wait = min(SAVE_SECONDS, SAVE_SECONDS + 1 - (now() - saved.at).total_seconds())
            entry.saved_digest, entry.save_at = saved.digest, time.monotonic() + wait
        return entry

    def _capability_changed(self, old: ClusterCapability | None, new: ClusterCapability | None) -> None:
        each = new or old
        assert each is not None
        key = _key(each.cluster_key, each.spec.capability)
        if (entry := self._entries.get(key)) is None or self.is_wanted(each.cluster_key, each.spec.capability):
            return
        entry.interrupt()
        if entry.channel:
            entry.channel.missed(each.spec.capability)
            entry.channel = None
        record = each.uninstalling
        entry.is_being_erased = entry.is_being_erased or bool(record and record.committed and record.delete_stored_data)
        self.controller.enqueue(key)

    def _is_authoritative(self, entry: _Entry, cluster: HostwardCluster | None) -> bool:
        """Say whether this entry is the newest. Once the agent has connected to another replica, that one's is."""
        if cluster is None or cluster.metadata.uid != entry.cluster.metadata.uid:
            return False
        link = cluster.status.link
        return entry.channel is not None or link is None or link.replica == self._replica

    async def _reconcile(self, key: Key) -> float | None:
        if (entry := self._entries.get(key)) is None:
            return None
        cluster = self._caches.clusters.get(entry.cluster.name, entry.cluster.namespace)
        name = entry.description.name
        if entry.unsaved and not entry.is_being_erased and self._is_authoritative(entry, cluster):
            if (wait := entry.save_at - time.monotonic()) > 0:
                return wait
            await self._save(entry)
        if entry.is_being_erased and entry.has_written:
            await self._checkpoints.erase(entry.cluster.key, name)
        done = entry.is_being_erased or not (entry.unsaved and self._is_authoritative(entry, cluster))
        if entry.channel is None and done and self._entries.get(key) is entry:
            del self._entries[key]
            self._last_confirmed[key] = (
                "" if entry.unsaved or entry.is_being_erased else entry.saved_digest,
                entry.as_of,
            )
        return None

    async def _save(self, entry: _Entry) -> None:
        items = dict(entry.mirror.items or {})
        as_of = now() if entry.mirror.live else entry.as_of
        entry.unsaved = False
        data = await asyncio.to_thread(checkpoints.pack, items)
        if (digest := checkpoints.digest_of(data)) == entry.saved_digest:
            return
        entry.has_written = True
        try:
            await self._checkpoints.save(entry.cluster, entry.description.name, data, as_of)
        except BaseException:
            entry.unsaved, entry.saved_digest = True, ""
            raise
        entry.saved_digest, entry.save_at = digest, time.monotonic() + SAVE_SECONDS


class _Channel:
    """Receives the data of one connection. The connection, and never a message, says whose data that is."""

    def __init__(self, store: CapabilityDataStore, cluster: HostwardCluster, wake: Callable[[], None]) -> None:
        self.cluster = cluster
        self._store = store
        self._wake = wake
        self._snapshot_due_at: dict[str, float] = {}
        self._failures = 0

    async def take(self, data: pb.Data) -> None:
        name = data.capability
        if not self._store.is_wanted(self.cluster.key, name):
            if self._store.knows(name):
                self.missed(name)
            return
        if name in self._snapshot_due_at and not data.begins_snapshot:
            return
        self._snapshot_due_at.pop(name, None)
        try:
            await self._store.take(self, data)
        except NeedsSnapshot as error:
            log.warning("The %s of cluster %s needs a new snapshot: %s", name, self.cluster.key, error)
            self._failures += 1
            delay = _SNAPSHOT_BACKOFF.delay(self._failures)
            self._snapshot_due_at[name] = time.monotonic() + delay
            asyncio.get_running_loop().call_later(delay + 0.01, self._wake)
            return
        if not self._store.is_wanted(self.cluster.key, name):
            self.missed(name)

    def missed(self, capability: str) -> None:
        """Note that data was dropped.

        The agent may never hear that the capability was off, so a snapshot must be asked for.
        """
        self._snapshot_due_at.setdefault(capability, 0)

    def snapshots_wanted(self) -> list[str]:
        moment = time.monotonic()
        key = self.cluster.key
        due = [name for name, at in self._snapshot_due_at.items() if at <= moment and self._store.is_wanted(key, name)]
        for name in due:
            del self._snapshot_due_at[name]
        return due

    def close(self) -> None:
        self._store.release(self)


def _key(cluster: Key, capability: str) -> Key:
    return Key(cluster.namespace, f"{cluster.name}/{capability}")
