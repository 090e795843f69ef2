"""Recognises and describes replicas of Hostward 0.1.0 that run beside newer ones, for the log and for `status`."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from hostward.api.names import REPLICA_LABEL, STATE_FORMAT
from hostward.base.text import first_few
from hostward.kube.lease import Lease

_RECENT_SECONDS = 60


def is_recent(lease: Lease, now: datetime) -> bool:
    """Whether a replica's Lease was renewed so lately that the replica may be running."""
    renewed = lease.spec.renew_time
    return renewed is not None and (now - renewed).total_seconds() < _RECENT_SECONDS


def waiting_for_upgrade(outdated: Sequence[str]) -> str:
    """Say what newer replicas leave undone while these replicas of Hostward 0.1.0 run."""
    return (
        f"Hostward 0.1.0 still runs on this store, as {first_few(outdated, 3)}. Until each such replica is upgraded "
        "or stopped, newer replicas of any scope do not take the lead, and their network brokers change nothing."
    )


def mixed_releases(leases: Iterable[Lease], now: datetime) -> list[str]:
    """Give a warning if replicas of Hostward 0.1.0 run beside newer ones, and otherwise an empty list."""
    replicas = [each for each in leases if REPLICA_LABEL in each.metadata.labels and is_recent(each, now)]
    outdated = [each for each in replicas if STATE_FORMAT not in each.metadata.annotations]
    if 0 < len(outdated) < len(replicas):
        return [waiting_for_upgrade(sorted(each.name.removeprefix("replica-") for each in outdated))]
    return []
