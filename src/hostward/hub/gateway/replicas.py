"""Which hub replicas are alive. Each renews one Lease, in place of a heartbeat from each of its hosts."""

from collections.abc import Callable

from hostward.api.names import SYSTEM_NAMESPACE
from hostward.base.supervise import until_first
from hostward.kube.client import Client
from hostward.kube.informer import Informer
from hostward.kube.lease import Lease, keep_alive

LABEL = "hostward.dev/replica"
_ADDRESS = "hostward.dev/peer-address"
INTERVAL = 10.0
MISSED_RENEWALS = 9


class Replicas:
    """Time is counted in this replica's own renewals, so an outage of the store makes nobody look dead."""

    def __init__(self, client: Client, own: str, interval: float = INTERVAL, address: str = "") -> None:
        self._notes = {_ADDRESS: address} if address else {}
        self.own = own
        self._client = client
        self._interval = interval
        self.renewals = 0
        """Those of its own that the watch has brought back."""
        self._heard_at: dict[str, int] = {}
        self._handlers: list[Callable[[str], None]] = []
        self._leases = Informer(client, Lease, namespace=SYSTEM_NAMESPACE, labels=LABEL)
        self._leases.subscribe(self._lease_changed)

    def on_death(self, handler: Callable[[str], None]) -> None:
        self._handlers.append(handler)

    def is_dead(self, replica: str) -> bool:
        return self.renewals - self._heard_at.setdefault(replica, self.renewals) >= MISSED_RENEWALS

    def others_alive(self) -> list[str]:
        """When this replica last heard from the store."""
        return [replica for replica in self._heard_at if not self.is_dead(replica)]

    def address_of(self, replica: str) -> str:
        """Of its HTTPS port, for other replicas."""
        lease = self._leases.get(f"replica-{replica}", SYSTEM_NAMESPACE)
        return lease.metadata.annotations.get(_ADDRESS, "") if lease else ""

    async def run(self) -> None:
        name = f"replica-{self.own}"
        renewing = keep_alive(self._client, SYSTEM_NAMESPACE, name, {LABEL: ""}, self._interval, self._notes)
        await until_first(self._leases.run(), renewing)

    def _lease_changed(self, _: Lease | None, lease: Lease | None) -> None:
        if lease is None:
            return
        replica = lease.name.removeprefix("replica-")
        if replica != self.own:
            self._heard_at[replica] = self.renewals
            return
        self.renewals += 1
        for other, heard_at in self._heard_at.items():
            if self.renewals - heard_at == MISSED_RENEWALS:
                for handler in self._handlers:
                    handler(other)
