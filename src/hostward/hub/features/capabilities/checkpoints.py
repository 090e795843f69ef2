"""Saves what a capability has collected to the store, in parts, and loads it again.

Further parts are named after the digest of the whole, and the first is written last. So a reader finds the old
checkpoint or the new one, and a writer that dies leaves the old one whole.
"""

import contextlib
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import msgspec

from hostward.api.capabilities import CapabilityCheckpoint, CapabilityCheckpointSpec
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Key, ObjectMeta
from hostward.base.clock import now
from hostward.base.errors import HostwardError
from hostward.kube.client import Client
from hostward.kube.errors import AlreadyExists
from hostward.wire import capabilities as wire

FORMAT = 1
PART_SIZE = 512 * 1024
_OWNER_LABEL, _DIGEST_LABEL = "hostward.dev/checkpoint", "hostward.dev/digest"


class Unreadable(HostwardError):
    """The checkpoint is damaged, or of a newer format."""


@dataclass(frozen=True)
class Checkpoint:
    """A loaded checkpoint: it was written `at` one time, and its items were up to date `as_of` another."""

    items: dict[str, bytes]
    at: datetime
    as_of: datetime
    digest: str


def pack(items: Mapping[str, bytes]) -> bytes:
    """Encode items for a checkpoint. The same items always give the same bytes."""
    return wire.pack(wire.Batch({id_: msgspec.Raw(item) for id_, item in items.items()}))


def digest_of(data: bytes) -> str:
    """Give the hash by which a checkpoint's parts are named and checked."""
    return hashlib.sha256(data).hexdigest()


class Checkpoints:
    """Reads, writes and deletes CapabilityCheckpoints."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def load(self, cluster: Key, capability: str) -> Checkpoint | None:
        """Load a checkpoint, or give None if there is none. Raises Unreadable if it is damaged."""
        name = _name(cluster, capability)
        for _ in range(3):  # a writer may replace it between two reads
            if (first := await self._client.get(CapabilityCheckpoint, name, cluster.namespace)) is None:
                return None
            spec = first.spec
            if spec.format != FORMAT:
                raise Unreadable(f"The checkpoint {first.key} was written by a newer Hostward. Upgrade this hub.")
            pieces = [spec.data]
            for number in range(1, spec.parts):
                part = await self._client.get(
                    CapabilityCheckpoint, _part_name(name, spec.digest, number), cluster.namespace
                )
                pieces.append(part.spec.data if part else b"")
            if digest_of(data := b"".join(pieces)) == spec.digest:
                with contextlib.suppress(HostwardError):
                    items = wire.unpack(data, 2 * wire.DATA_LIMIT).put
                    return Checkpoint(
                        {id_: bytes(item) for id_, item in items.items()}, spec.saved_at, spec.as_of, spec.digest
                    )
        raise Unreadable(f"The checkpoint {cluster.namespace}/{name} is damaged. The agent's next report replaces it.")

    async def save(self, cluster: HostwardCluster, capability: str, data: bytes, as_of: datetime) -> None:
        """Replace a checkpoint with `data`, which comes from `pack`."""
        name = _name(cluster.key, capability)
        digest = digest_of(data)
        pieces = [data[start : start + PART_SIZE] for start in range(0, len(data), PART_SIZE)]
        labels = {_OWNER_LABEL: _owner_hash(cluster.key, capability), _DIGEST_LABEL: digest[:32]}

        def resource(part_name: str, piece: bytes) -> CapabilityCheckpoint:
            metadata = ObjectMeta(
                name=part_name, namespace=cluster.namespace, labels=labels, owner_references=(cluster.as_owner(),)
            )
            spec = CapabilityCheckpointSpec(
                format=FORMAT, digest=digest, parts=len(pieces), saved_at=now(), as_of=as_of, data=piece
            )
            return CapabilityCheckpoint(metadata=metadata, spec=spec)

        for number, piece in enumerate(pieces[1:], 1):
            with contextlib.suppress(AlreadyExists):
                await self._client.create(resource(_part_name(name, digest, number), piece))
        first = resource(name, pieces[0])
        await self._client.apply({"metadata": first.metadata, "spec": first.spec}, first.KIND)
        await self._delete(
            cluster.namespace, f"{_OWNER_LABEL}={labels[_OWNER_LABEL]},{_DIGEST_LABEL}!={labels[_DIGEST_LABEL]}"
        )

    async def erase(self, cluster: Key, capability: str) -> None:
        """Delete all parts of a checkpoint."""
        await self._delete(cluster.namespace, f"{_OWNER_LABEL}={_owner_hash(cluster, capability)}")

    async def _delete(self, namespace: str, labels: str) -> None:
        await self._client.request(
            "DELETE", CapabilityCheckpoint.KIND.path(namespace), params={"labelSelector": labels}
        )


def _owner_hash(cluster: Key, capability: str) -> str:
    return hashlib.sha256(f"{cluster.name}/{capability}".encode()).hexdigest()[:16]


def _name(cluster: Key, capability: str) -> str:
    return f"{cluster.name[:63].rstrip('-.')}-{capability}-{_owner_hash(cluster, capability)}"


def _part_name(name: str, digest: str, number: int) -> str:
    return f"{name}-{digest[:16]}-{number}"
