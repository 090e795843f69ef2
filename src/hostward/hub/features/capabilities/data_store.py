"""What capabilities collect. The replica that has the agent holds it live, and saves it for the others."""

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
from hostward.hub.features.capabilities.copies import Broken, Copy
from hostward.hub.runtime.caches import Context
from hostward.kube.controller import Controller
from hostward.wire import link_pb2 as pb
from hostward.wire.capabilities import Description

log = logging.getLogger(__name__)

SAVE_SECONDS = 60.0
_ASK_AGAIN = Backoff(first=1, cap=60, jitter=0.25)


@dataclass(frozen=True)
class Reading:
    items: Mapping[str, bytes]
    live: bool
    as_of: datetime


@dataclass
class _Holding:
    cluster: HostwardCluster
    description: Description
    copy: Copy
    channel: "_Channel | None"
    as_of: datetime
    """When it was last known to be right, if it is not live."""
    saved_digest: str = ""
    save_at: float = 0
    """The earliest time for the next checkpoint."""
    unsaved: bool = False
    doomed: bool = False
    """An uninstall deletes the data. A checkpoint that was on its way then must be deleted too."""
    written: bool = False

    def interrupt(self) -> None:
        self.as_of = now() if self.copy.live else self.as_of
        self.copy.interrupt()


class CapabilityDataStore:
    def __init__(self, context: Context, known: Sequence[Description], replica: str) -> None:
        self._caches = context.caches
        self._checkpoints = Checkpoints(context.client)
        self._known = {each.name: each for each in known if each.check_item}
        self._replica = replica
        self._held: dict[Key, _Holding] = {}
        self._last_right: dict[Key, tuple[str, datetime]] = {}
        """Of a checkpoint's digest, until when it was seen to be right here. A quiet cluster's is not written again."""
        self.received = 0
        """Bytes of data, as they came."""
        self.controller = Controller("checkpoints", self._reconcile)
        self._caches.capabilities.subscribe(self._capability_changed)

    def open(self, cluster: HostwardCluster, wake: Callable[[], None]) -> "_Channel":
        return _Channel(self, cluster, wake)

    async def read(self, cluster: HostwardCluster, capability: str) -> Reading | None:
        """The items must be used before the next await."""
        held = self._held.get(_key(cluster.key, capability))
        if held and held.copy.items is not None and self._is_ours(held, cluster) and not held.doomed:
            return Reading(held.copy.items, held.copy.live, now() if held.copy.live else held.as_of)
        saved = await self._checkpoints.load(cluster.key, capability)
        if saved is None:
            return None
        digest, as_of = self._last_right.get(_key(cluster.key, capability), ("", saved.as_of))
        return Reading(saved.items, False, max(as_of, saved.as_of) if digest == saved.digest else saved.as_of)

    def is_wanted(self, cluster: Key, capability: str) -> bool:
        found = in_force(self._caches.capabilities_of(cluster), capability)
        return capability in self._known and found is not None and found.wanted

    def knows(self, capability: str) -> bool:
        return capability in self._known

    async def take(self, channel: "_Channel", data: pb.Data) -> None:
        """Raises Broken if only a new snapshot can go on from here."""
        self.received += data.ByteSize()
        key = _key(channel.cluster.key, data.capability)
        held = self._held.get(key)
        if held is None or held.channel is not channel or held.doomed:
            if not data.begins_snapshot:
                raise Broken("Changes came before a snapshot.")
            held = await self._hold(channel, self._known[data.capability])
        if not self.is_wanted(channel.cluster.key, data.capability):  # since the checkpoint was read
            return
        held.as_of = now() if held.copy.live else held.as_of
        began = time.perf_counter()
        try:
            if held.copy.take(data):
                held.unsaved = True
                self.controller.enqueue(key)
        finally:  # no agent gets more than a quarter of the time of the loop that serves all others
            await asyncio.sleep(min(3 * (time.perf_counter() - began), 3))

    def let_go(self, channel: "_Channel") -> None:
        for name in self._known:
            if (held := self._held.get(key := _key(channel.cluster.key, name))) and held.channel is channel:
                held.interrupt()
                held.channel = None
                self.controller.enqueue(key)

    async def _hold(self, channel: "_Channel", description: Description) -> _Holding:
        """It starts from what was last known, of which a snapshot may keep parts."""
        cluster, key = channel.cluster, _key(channel.cluster.key, description.name)
        assert description.check_item is not None
        held = self._held.get(key)
        if held and held.cluster.metadata.uid == cluster.metadata.uid and not held.doomed:
            held.interrupt()
            held.channel = channel
            return held
        try:
            saved = await self._checkpoints.load(cluster.key, description.name)
        except checkpoints.Unreadable as error:
            log.warning("%s", error)
            saved = None
        copy = Copy(description.check_item, saved.items if saved else None)
        held = self._held[key] = _Holding(cluster, description, copy, channel, saved.as_of if saved else now())
        if saved:
            wait = min(SAVE_SECONDS, SAVE_SECONDS + 1 - (now() - saved.at).total_seconds())
            held.saved_digest, held.save_at = saved.digest, time.monotonic() + wait
        return held

    def _capability_changed(self, old: ClusterCapability | None, new: ClusterCapability | None) -> None:
        each = new or old
        assert each is not None
        key = _key(each.cluster_key, each.spec.capability)
        if (held := self._held.get(key)) is None or self.is_wanted(each.cluster_key, each.spec.capability):
            return
        held.interrupt()
        if held.channel:
            held.channel.missed(each.spec.capability)
            held.channel = None
        record = each.uninstalling
        held.doomed = held.doomed or bool(record and record.committed and record.delete_stored_data)
        self.controller.enqueue(key)

    def _is_ours(self, held: _Holding, cluster: HostwardCluster | None) -> bool:
        """Once the agent has reached another replica, that one knows better."""
        if cluster is None or cluster.metadata.uid != held.cluster.metadata.uid:
            return False
        link = cluster.status.link
        return held.channel is not None or link is None or link.replica == self._replica

    async def _reconcile(self, key: Key) -> float | None:
        if (held := self._held.get(key)) is None:
            return None
        cluster, name = self._caches.clusters.get(held.cluster.name, held.cluster.namespace), held.description.name
        if held.unsaved and not held.doomed and self._is_ours(held, cluster):
            if (wait := held.save_at - time.monotonic()) > 0:
                return wait
            await self._save(held)
        if held.doomed and held.written:
            await self._checkpoints.erase(held.cluster.key, name)
        done = held.doomed or not (held.unsaved and self._is_ours(held, cluster))
        if held.channel is None and done and self._held.get(key) is held:
            del self._held[key]
            self._last_right[key] = ("" if held.unsaved or held.doomed else held.saved_digest, held.as_of)
        return None

    async def _save(self, held: _Holding) -> None:
        items, as_of, held.unsaved = dict(held.copy.items or {}), now() if held.copy.live else held.as_of, False
        data = await asyncio.to_thread(checkpoints.packed, items)
        if (digest := checkpoints.digest_of(data)) == held.saved_digest:
            return
        held.written = True
        try:
            await self._checkpoints.save(held.cluster, held.description.name, data, as_of)
        except BaseException:
            held.unsaved, held.saved_digest = True, ""
            raise
        held.saved_digest, held.save_at = digest, time.monotonic() + SAVE_SECONDS


class _Channel:
    """Whose data it is follows from the connection."""

    def __init__(self, holdings: CapabilityDataStore, cluster: HostwardCluster, wake: Callable[[], None]) -> None:
        self.cluster = cluster
        self._holdings = holdings
        self._wake = wake
        self._ask_at: dict[str, float] = {}
        self._breaks = 0

    async def take(self, data: pb.Data) -> None:
        name = data.capability
        if not self._holdings.is_wanted(self.cluster.key, name):
            return self.missed(name) if self._holdings.knows(name) else None
        if name in self._ask_at and not data.begins_snapshot:
            return None
        self._ask_at.pop(name, None)
        try:
            await self._holdings.take(self, data)
        except Broken as error:
            self._breaks += 1
            log.warning("The %s of cluster %s needs a new snapshot: %s", name, self.cluster.key, error)
            self._ask_at[name] = time.monotonic() + (delay := _ASK_AGAIN.delay(self._breaks))
            asyncio.get_running_loop().call_later(delay + 0.01, self._wake)
            return None
        if not self._holdings.is_wanted(self.cluster.key, name):
            self.missed(name)
        return None

    def missed(self, capability: str) -> None:
        """The agent may never hear that it was off, and then starts no snapshot by itself."""
        self._ask_at.setdefault(capability, 0)

    def snapshots_wanted(self) -> list[str]:
        moment, key = time.monotonic(), self.cluster.key
        due = [name for name, at in self._ask_at.items() if at <= moment and self._holdings.is_wanted(key, name)]
        for name in due:
            del self._ask_at[name]
        return due

    def close(self) -> None:
        self._holdings.let_go(self)


def _key(cluster: Key, capability: str) -> Key:
    return Key(cluster.namespace, f"{cluster.name}/{capability}")
