"""Tracks which of the hub's replicas are alive.

Each renews one Lease, in place of a heartbeat for each of its hosts.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from hostward.api.names import REPLICA_LABEL, STATE_FORMAT, STORE_WARNING, SYSTEM_NAMESPACE
from hostward.base.backoff import Backoff
from hostward.base.clock import now
from hostward.base.supervise import running
from hostward.hub.runtime.outdated_replicas import is_recent, waiting_for_upgrade
from hostward.hub.runtime.scope import Scope
from hostward.kube.client import Client
from hostward.kube.errors import KubeError
from hostward.kube.informer import Informer
from hostward.kube.lease import Lease, keep_alive

log = logging.getLogger(__name__)

_ADDRESS = "hostward.dev/peer-address"
_SCOPE = "hostward.dev/scope"
_BUILD = "hostward.dev/build"
INTERVAL = 10.0
MISSED_RENEWALS = 9
_STATE_FORMAT = "2"
_OUTDATED_MISSED_RENEWALS = 4
"""Fewer than `MISSED_RENEWALS`, because the scope may have no leader until an outdated replica counts as dead."""
_FIRST_RENEWAL_SECONDS = 15
"""How long a live replica can take to show a renewal."""
_VACANCY_SECONDS = 4
"""How long a live replica can take to win a leader Lease that is free."""
# A watch that has died in silence must be replaced before this replica thinks that it has lost the store.
_WATCH_SECONDS = (15, 25)
_RECONNECT = Backoff(0.5, 4, jitter=0.5)


class Replicas:
    """Renews this replica's Lease, and watches the others'.

    Time is counted in this replica's own renewals, so an outage of the store makes no replica look dead.
    """

    def __init__(
        self,
        client: Client,
        own: str,
        interval: float = INTERVAL,
        address: str = "",
        warning: Callable[[], str] | None = None,
        scope: str = "",
        build: str = "",
    ) -> None:
        """`warning` gives what `hostward status` should say about this replica's store, if anything.

        `scope` is the name of the Lease that its scope's leader holds, and `build` is its build of the agent.
        """
        self._address = address
        self._warning = warning
        self._fixed_annotations = {STATE_FORMAT: _STATE_FORMAT} | ({_SCOPE: scope, _BUILD: build} if build else {})
        self.write_failure = ""
        """Why the latest renewal failed. A hub at rest writes nothing else, so this tells whether it can write."""
        self.has_tried_to_write = asyncio.Event()
        self.own = own
        self._client = client
        self._interval = interval
        self.renewals = 0
        """How many renewals of this replica's own Lease the watch has shown."""
        self._heard_at: dict[str, int] = {}
        self.seen_to_renew: set[str] = set()
        """The replicas that have renewed since this one started. The Lease of any other may be long abandoned."""
        self._is_listed = False
        self._presumed_alive: set[str] = set()
        """The outdated replicas that had a recent Lease when this one started, until it is known whether they run."""
        self._handlers: list[Callable[[str], None]] = []
        self._leases = Informer(
            client,
            Lease,
            namespace=SYSTEM_NAMESPACE,
            labels=REPLICA_LABEL,
            watch_seconds=_WATCH_SECONDS,
            reconnect=_RECONNECT,
        )
        self._leases.subscribe(self._lease_changed)

    def on_death(self, handler: Callable[[str], None]) -> None:
        """Call `handler` with the name of each replica that stops renewing."""
        self._handlers.append(handler)

    def is_dead(self, replica: str) -> bool:
        return self.renewals - self._heard_at.setdefault(replica, self.renewals) >= MISSED_RENEWALS

    def others_alive(self) -> dict[str, str]:
        """Give the addresses of the other live replicas, by name, as of this one's last contact with the store."""
        alive = (replica for replica in self._heard_at if not self.is_dead(replica))
        return {replica: address for replica in alive if (address := self.address_of(replica))}

    def outdated(self) -> list[str]:
        """Name the live replicas of Hostward 0.1.0, of any scope. They read state only from annotations."""
        return [
            replica
            for replica in self._unmarked_leases()
            if replica in self._presumed_alive
            or (replica in self.seen_to_renew and self.renewals - self._heard_at[replica] < _OUTDATED_MISSED_RENEWALS)
        ]

    def may_migrate(self) -> bool:
        """Whether every live replica is known to read the kinds into which a leader or the broker moves state.

        An outdated replica of another scope counts too, because every hub serves all hosts.
        """
        return self._is_listed and not self.outdated()

    def builds_outside(self, scope: str) -> set[str]:
        """Give the builds of the agent that the live hubs of other scopes have."""
        alive = (each for each in self._leases.all() if not self.is_dead(each.name.removeprefix("replica-")))
        annotations = (each.metadata.annotations for each in alive if each.name != f"replica-{self.own}")
        return {each[_BUILD] for each in annotations if _BUILD in each and each.get(_SCOPE) != scope}

    def address_of(self, replica: str) -> str:
        """Give the address at which other replicas reach a replica's HTTPS port."""
        lease = self._leases.get(f"replica-{replica}", SYSTEM_NAMESPACE)
        return lease.metadata.annotations.get(_ADDRESS, "") if lease else ""

    async def run(self) -> None:
        name = f"replica-{self.own}"
        renewing = keep_alive(
            self._client,
            SYSTEM_NAMESPACE,
            name,
            {REPLICA_LABEL: ""},
            self._interval,
            self._annotations,
            self._note_attempt,
        )
        async with running(self._leases.run(), renewing):
            await self._leases.wait_synced()
            self._presumed_alive = {name for name, each in self._unmarked_leases().items() if is_recent(each, now())}
            self._is_listed = True
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_FIRST_RENEWAL_SECONDS):
                    await self._wait_for_signs_of_life()
            self._presumed_alive.clear()
            await self._log_outdated()

    def _unmarked_leases(self) -> dict[str, Lease]:
        unmarked = (each for each in self._leases.all() if STATE_FORMAT not in each.metadata.annotations)
        return {name: each for each in unmarked if (name := each.name.removeprefix("replica-")) != self.own}

    async def _wait_for_signs_of_life(self) -> None:
        """Return once each replica that is presumed alive has renewed, or no replica has cared to lead.

        The second sign spares a hub most of the wait for its own predecessor, if that had another name.
        """
        vacant_since = time.monotonic()
        while self._presumed_alive - self.seen_to_renew and time.monotonic() - vacant_since < _VACANCY_SECONDS:
            await asyncio.sleep(0.5)
            if await self._may_have_leader():
                vacant_since = time.monotonic()

    async def _may_have_leader(self) -> bool:
        try:
            leases = await self._client.list(Lease, SYSTEM_NAMESPACE)
        except KubeError:
            return True
        return any(each.spec.holder_identity for each in leases if each.name.startswith(Scope().lease))

    async def _log_outdated(self) -> None:
        logged: list[str] = []
        while True:
            outdated = sorted(self.outdated())
            if outdated and outdated != logged:
                log.warning("%s", waiting_for_upgrade(outdated))
            elif logged and not outdated:
                log.info("No replica of Hostward 0.1.0 runs any more.")
            logged = outdated
            await asyncio.sleep(self._interval)

    def _annotations(self) -> dict[str, str]:
        annotations = {_ADDRESS: self._address, STORE_WARNING: self._warning() if self._warning else ""}
        return {name: value for name, value in (self._fixed_annotations | annotations).items() if value}

    def _note_attempt(self, failure: str) -> None:
        self.write_failure = failure
        self.has_tried_to_write.set()

    def _lease_changed(self, _: Lease | None, lease: Lease | None) -> None:
        if lease is None:
            return
        replica = lease.name.removeprefix("replica-")
        if replica != self.own:
            self._heard_at[replica] = self.renewals
            if self._is_listed and replica not in self.seen_to_renew:
                self._note_live_peer(replica)
            return
        self.renewals += 1
        for other, heard_at in self._heard_at.items():
            if self.renewals - heard_at == MISSED_RENEWALS:
                for handler in self._handlers:
                    handler(other)

    def _note_live_peer(self, replica: str) -> None:
        self.seen_to_renew.add(replica)
        if (address := self.address_of(replica)) and address == self._address:
            log.warning(
                "The replica %s has this one's address, %s. Give each its own --peer-address.", replica, address
            )
