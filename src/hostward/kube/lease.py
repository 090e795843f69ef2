"""Leader election, and signs of life, on Leases.

Expiry is timed on this process's clock from when the record was last seen to change, so clocks need not agree. The
lease is not a fence: a leader can be paused between `check` and its write. Writes must still be compare-and-swap.
"""

import asyncio
import contextlib
import logging
import math
import random
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from msgspec import field

from hostward.api.meta import Kind, Model, ObjectMeta, Resource, Time
from hostward.base.errors import HostwardError, describe
from hostward.base.supervise import Job, cancel
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.errors import AlreadyExists, Conflict, KubeError, LeadershipLost

__all__ = ["Election", "LeadershipLost", "Lease", "LeaseSpec", "keep_alive"]

log = logging.getLogger(__name__)
_JITTER = 1.2
_RELEASE_SECONDS = 3
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # the first also counts time spent suspended


class LeaseSpec(Model):
    """Who holds a Lease, and since when."""

    holder_identity: str = ""
    lease_duration_seconds: int = 0
    acquire_time: Time | None = None
    renew_time: Time | None = None
    lease_transitions: int = 0


class Lease(Resource):
    """A coordination.k8s.io Lease."""

    KIND = Kind("coordination.k8s.io", "v1", "Lease", "leases", namespaced=True)
    spec: LeaseSpec = field(default_factory=LeaseSpec)


class Election:
    """Elects one leader among the processes that contend for a Lease."""

    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        identity: str,
        *,
        duration: float = 15,
        renew_deadline: float = 10,
        retry: float = 2,
        may_acquire: Callable[[], bool] = lambda: True,
    ) -> None:
        """`identity` must be unique to the process. `client` must not be one that has `check` as its `before_write`.

        While `may_acquire` gives False, this process does not begin to lead. If it leads already, it goes on.
        """
        if not (identity and duration > renew_deadline > _JITTER * retry > 0):
            raise ValueError(f"an election needs an identity, and duration > renew_deadline > {_JITTER} * retry > 0")
        self._client = client
        self._metadata = ObjectMeta(name=name, namespace=namespace)
        self._identity = identity
        self._duration = math.ceil(duration)
        self._renew_deadline = renew_deadline
        self._retry = retry
        self._may_acquire = may_acquire
        self._good_until = -math.inf
        self._seen = LeaseSpec()
        self._seen_at = 0.0
        self._may_hold = False
        self._error = ""

    @property
    def leading(self) -> bool:
        return _now() < self._good_until

    def check(self) -> None:
        """Raise LeadershipLost unless this process leads now."""
        if not self.leading:
            raise LeadershipLost(f"This process does not hold the lease {self._metadata.name}.")

    async def lead(self, job: Callable[[], Job], *, is_dead: Callable[[str], bool] = lambda _: False) -> None:
        """Wait to win, then run `job`. If the lease is lost, cancel the job and raise LeadershipLost.

        The lease of a holder that `is_dead`, as the caller knows by other means, is not waited out.
        """
        try:
            while not await self._attempt(self._renew_deadline, is_dead):
                await asyncio.sleep(self._retry * random.uniform(1, _JITTER))
            log.info("Leading as %s", self._identity)
            working, renewing = asyncio.create_task(job()), asyncio.create_task(self._renew(is_dead))
            try:
                await asyncio.wait((working, renewing), return_when=asyncio.FIRST_COMPLETED)
                (renewing if renewing.done() else working).result()
            finally:
                try:
                    await cancel(working)  # the lease is still renewed while the job winds down
                finally:
                    await cancel(renewing)
        except LeadershipLost:
            self._may_hold = False  # another process has the lease, or the server is out of reach
            raise
        finally:
            self._good_until = -math.inf
            await self._release()

    async def _renew(self, is_dead: Callable[[str], bool]) -> None:
        while True:
            await asyncio.sleep(max(0, min(self._retry, self._good_until - _now())))
            left = self._good_until - _now()
            if left <= 0:
                cause = f"it was not renewed for {self._renew_deadline:g} s. {self._error}".strip()
                break
            # One request that hangs must not use up the whole deadline.
            won = await self._attempt(min(left, self._renew_deadline / 2), is_dead)
            holder = self._seen.holder_identity
            if not won and holder not in ("", self._identity) and not is_dead(holder):
                cause = f"{holder} has it now."
                break
        self._good_until = -math.inf
        raise LeadershipLost(f"Lost the lease {self._metadata.name}: {cause}")

    async def _attempt(self, timeout: float, is_dead: Callable[[str], bool]) -> bool:
        started = _now()
        try:
            async with asyncio.timeout(timeout):
                won = await self._take(is_dead)
        except (Conflict, AlreadyExists):
            return False
        except (KubeError, TimeoutError) as error:
            if describe(error) != self._error:
                log.warning("Cannot take or renew the lease %s: %s", self._metadata.name, describe(error))
            self._error = describe(error)
            return False
        self._error = ""
        if won:
            self._good_until = started + self._renew_deadline  # from before the write: no rival saw it sooner
        return won and self.leading

    async def _take(self, is_dead: Callable[[str], bool]) -> bool:
        lease = await self._read()
        if lease and lease.spec != self._seen:  # if it was deleted, its last holder may not know yet
            self._seen, self._seen_at = lease.spec, _now()
        seen = self._seen
        ours = seen.holder_identity == self._identity
        expired = _now() >= self._seen_at + (seen.lease_duration_seconds or self._duration)
        if seen.holder_identity and not (ours or expired or is_dead(seen.holder_identity)):
            return False
        if not (ours or self.leading or self._may_acquire()):
            return False
        now = _micro_time()
        spec = LeaseSpec(
            holder_identity=self._identity,
            lease_duration_seconds=self._duration,
            acquire_time=None if ours and lease else now,
            renew_time=now,
            lease_transitions=seen.lease_transitions + int(bool(lease) and not ours),
        )
        self._may_hold = True
        if lease:
            lease = await self._client.patch(lease, {"spec": spec})
        else:
            lease = await self._client.create(Lease(metadata=self._metadata, spec=spec))
        self._seen, self._seen_at = lease.spec, _now()
        return True

    async def _release(self) -> None:
        async def attempt() -> None:
            lease = await self._read()
            if lease and lease.spec.holder_identity == self._identity:
                await self._client.patch(lease, {"spec": {"holderIdentity": None}})

        if self._may_hold:
            self._may_hold = False
            with contextlib.suppress(HostwardError, TimeoutError):  # then it expires by itself
                async with asyncio.timeout(_RELEASE_SECONDS):
                    await retry_on_conflict(attempt)

    async def _read(self) -> Lease | None:
        return await self._client.get(Lease, self._metadata.name, self._metadata.namespace)


async def keep_alive(
    client: Client,
    namespace: str,
    name: str,
    labels: Mapping[str, str],
    interval: float,
    annotations: Callable[[], dict[str, str]] = dict,
    on_attempt: Callable[[str], None] = lambda _: None,
) -> None:
    """Renew one Lease every `interval` seconds until cancelled, making it if need be. It lasts three intervals.

    After each attempt, `on_attempt` is given why it failed, or an empty string. A failed one is repeated sooner.
    """
    failure = ""
    while True:
        metadata = ObjectMeta(name=name, namespace=namespace, labels=dict(labels), annotations=annotations())
        spec = LeaseSpec(holder_identity=name, lease_duration_seconds=math.ceil(3 * interval), renew_time=_micro_time())
        try:
            async with asyncio.timeout(max(interval, 5)):
                await client.apply({"metadata": metadata, "spec": spec}, Lease.KIND)
            failure = ""
        except (HostwardError, TimeoutError) as error:
            if describe(error) != failure:
                log.warning("Cannot renew the lease %s: %s", name, describe(error))
            failure = describe(error)
        on_attempt(failure)
        await asyncio.sleep(interval / 5 if failure else interval)


def _now() -> float:
    return time.clock_gettime(_CLOCK)


def _micro_time() -> datetime:
    """Give the time for a Lease. The server insists on six decimals, and msgspec writes none for a whole second."""
    now = datetime.now(UTC)
    return now.replace(microsecond=now.microsecond or 1)
