"""The settings, reports and data of capabilities, as the hub and a cluster agent exchange them."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from hostward.base.errors import HostwardError, InputError
from hostward.base.json_text import decode_json
from hostward.base.text import quoted, shortened

VERSION = 1
CONFIG_LIMIT = 16 * 1024
MOST_ITEMS = 250_000
DATA_LIMIT = 64 * 2**20
"""The most bytes in all of one capability's items in one cluster, including their ids."""
ITEM_LIMIT = 512 * 1024
_BATCH_SIZE = 2**20
_BATCH_LIMIT = 4 * 2**20

CURRENT = "Current"
"""The condition by which a capability says whether it can see its cluster."""


@dataclass(frozen=True)
class Description:
    """All that a hub needs to know of a capability."""

    name: str
    summary: str
    config: type[msgspec.Struct]
    """The model of the capability's configuration. Its `__post_init__` may raise ValueError or InputError."""
    reads: tuple[tuple[str, str], ...]
    """The group and plural of each kind that it lists and watches."""
    ports: tuple[int, ...] = ()
    check_item: Callable[[bytes], object] | None = None
    """Validates one item, and raises msgspec's errors. Only a capability that collects data has it."""

    @property
    def setting(self) -> str:
        return f"capability/{self.name}"

    @property
    def config_keys(self) -> tuple[str, ...]:
        return self.config.__struct_encode_fields__

    def read_config(self, config: Mapping[str, Any]) -> Any:
        if len(msgspec.json.encode(config)) > CONFIG_LIMIT:
            raise InputError(f"The configuration is over the limit of {CONFIG_LIMIT // 1024} KiB.")
        if strange := sorted(config.keys() - self.config_keys):
            raise InputError(f"{self.name} has no setting {quoted(strange[0])}. It has: {', '.join(self.config_keys)}.")
        try:
            return msgspec.convert(config, self.config)
        except (msgspec.ValidationError, InputError) as error:
            cause = shortened(str(error).replace("$.", "").rstrip("."), 500)
            raise InputError(f"The configuration of {self.name} is not valid: {cause}.") from None


class Document(msgspec.Struct, frozen=True):
    """The setting for one capability."""

    version: int
    enabled: bool
    config: dict[str, Any] = {}


class ReportedCondition(msgspec.Struct, frozen=True):
    """A condition, as the agent reports it."""

    type: Annotated[str, Meta(pattern=r"^[A-Z][A-Za-z]{0,39}\Z")]
    holds: bool
    reason: str
    message: str = ""


class State(msgspec.Struct, frozen=True):
    """A cluster agent's report on one capability."""

    running: bool = False
    conditions: Annotated[tuple[ReportedCondition, ...], Meta(max_length=8)] = ()


class Batch(msgspec.Struct, omit_defaults=True):
    """Changes to a capability's items."""

    put: dict[str, msgspec.Raw] = {}
    gone: list[str] = []
    unread: Annotated[list[str], Meta(max_length=1024)] = []
    """In a snapshot, the id prefixes of items that could not be collected.

    The hub keeps the items that it has for them.
    """
    stale: bool = False
    """The items no longer follow the cluster. This lasts until a batch arrives without it."""


def batches(items: Iterable[tuple[str, bytes | None]], unread: Iterable[str] = ()) -> Iterator[Batch]:
    """Split items into batches of about 1 MiB, and yield at least one. An item of None has been deleted."""
    batch, size = Batch(unread=list(unread)), 0
    for id_, item in items:
        if size >= _BATCH_SIZE:
            yield batch
            batch, size = Batch(), 0
        if item is None:
            batch.gone.append(id_)
        else:
            batch.put[id_] = msgspec.Raw(item)
        size += len(id_) + len(item or b"")
    yield batch


def pack(batch: Batch) -> bytes:
    return zlib.compress(msgspec.json.encode(batch, order="deterministic"))


def unpack(data: bytes, limit: int = _BATCH_LIMIT) -> Batch:
    """Decompress and parse a batch. Raise if it is damaged, or larger than `limit`."""
    unpacker = zlib.decompressobj()
    try:
        text = unpacker.decompress(data, limit + 1)
        if len(text) > limit:
            raise HostwardError(f"It unpacks to more than the limit of {limit >> 20} MiB.")
        if not unpacker.eof:
            raise HostwardError("It is cut short.")
        return decode_json(text, type=Batch)
    except (zlib.error, ValueError):
        raise HostwardError("It is damaged.") from None
