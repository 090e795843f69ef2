"""Watches each chosen kind, and feeds its items to the hub."""

import asyncio
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from hostward.api.capability_reasons import ClusterCapabilityReason
from hostward.api.meta import ObjectMeta, Resource
from hostward.base.json_text import decode_json
from hostward.base.supervise import running
from hostward.cluster.capability import Capability, CapabilityContext
from hostward.cluster.feed import Feed
from hostward.cluster.topology.config import Config
from hostward.cluster.topology.items import SOURCES, Source
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden, KubeError, NotFound
from hostward.kube.informer import Informer
from hostward.wire import topology
from hostward.wire.capabilities import CURRENT, DATA_LIMIT, MOST_ITEMS, Description, ReportedCondition

_PAGE_SIZE = 250  # every kind is listed at once, and their pages are what sets the peak of memory
_GAP_SECONDS = 5
_NO_KEYS: dict[str, str] = {}


class _CachedItem(Resource):
    """All that stays in memory of an object."""

    item: bytes


class _Watch(NamedTuple):
    source: Source
    namespace: str
    informer: Informer[_CachedItem]

    @property
    def prefix(self) -> str:
        return topology.id_of(self.source.kind.name, self.namespace, "")

    @property
    def is_missing(self) -> bool:
        return isinstance(self.informer.failure, NotFound)

    @property
    def is_forbidden(self) -> bool:
        return isinstance(self.informer.failure, Forbidden) and self.informer.failure.code == 403


async def _run(config: Config, context: CapabilityContext) -> None:
    async with Client(context.access) as client:
        watches = list(_watches(client, config, context.feed))
        async with running(*(each.informer.run() for each in watches)):
            while not all(each.informer.synced or each.informer.failure for each in watches):
                context.report(
                    [
                        ReportedCondition(
                            CURRENT, False, ClusterCapabilityReason.STARTING, "The cluster is being listed."
                        )
                    ]
                )
                await asyncio.sleep(0.05)
            while True:
                current = _current_condition(watches, context.feed)
                context.feed.set_stale(not current.holds)
                context.feed.put(topology.SCOPE, msgspec.json.encode(_scope(watches, config)))
                if any(each.informer.synced for each in watches):
                    context.feed.complete(e.prefix for e in watches if not (e.informer.synced or e.is_missing))
                context.report([current, _complete_condition(watches, config)])
                await asyncio.sleep(0.5)


def _watches(client: Client, config: Config, feed: Feed) -> Iterator[_Watch]:
    others = ",".join(f"metadata.namespace!={name}" for name in config.exclude_namespaces)
    for source in config.sources():
        cls = type(source.kind.name, (_CachedItem,), {"KIND": source.kind})
        keep = functools.partial(_decode, source, cls)
        namespaces = config.chosen_namespaces() if source.kind.namespaced else []
        for namespace in namespaces or [""]:
            fields = others if source.kind.namespaced and not namespace else ""
            informer = Informer(client, cls, namespace=namespace, fields=fields, decode=keep, page_size=_PAGE_SIZE)
            informer.subscribe(functools.partial(_changed, source.kind.name, config, feed))
            yield _Watch(source, namespace, informer)


def _decode(source: Source, cls: type[_CachedItem], data: msgspec.Raw) -> _CachedItem:
    try:
        obj = decode_json(data, type=source.shape)
        item = msgspec.json.encode(source.item_of(obj))
    except (ValueError, RecursionError) as error:
        raise KubeError(f"Cannot read a {source.kind.name}: {error}") from None
    meta = obj.metadata
    kept = ObjectMeta(
        name=meta.name,
        namespace=meta.namespace,
        uid=meta.uid,
        resource_version=meta.resource_version,
        labels=_NO_KEYS,
        annotations=_NO_KEYS,
    )
    return cls(metadata=kept, item=item)


def _changed(kind: str, config: Config, feed: Feed, old: _CachedItem | None, new: _CachedItem | None) -> None:
    if (obj := new or old) and (kind != "Namespace" or config.covers(obj.name)):
        feed.put(topology.id_of(kind, obj.namespace, obj.name), new.item if new else None)


def _current_condition(watches: Sequence[_Watch], feed: Feed) -> ReportedCondition:
    if feed.too_large:
        limits = f"{MOST_ITEMS:,} objects or {DATA_LIMIT >> 20} MiB"
        return ReportedCondition(
            CURRENT,
            False,
            ClusterCapabilityReason.TOO_LARGE,
            f"The cluster is over the limit of {limits}. Leave namespaces out.",
        )
    readable = [each.informer for each in watches if not (each.is_missing or each.is_forbidden)]
    for informer in readable:
        if informer.error or informer.unwatched_seconds > _GAP_SECONDS:
            cause = informer.error or "The API server has not opened a watch."
            return ReportedCondition(
                CURRENT, False, ClusterCapabilityReason.NOT_WATCHING, f"The agent cannot watch its cluster: {cause}"
            )
    if not readable:
        return ReportedCondition(
            CURRENT,
            False,
            ClusterCapabilityReason.KIND_FORBIDDEN,
            "The agent may read none of the kinds. Apply its manifest again.",
        )
    return ReportedCondition(CURRENT, True, ClusterCapabilityReason.WATCHING)


def _scope(watches: Sequence[_Watch], config: Config) -> topology.Item:
    gaps = {each.kind.name: topology.LEFT_OUT for each in SOURCES if each not in config.sources()}
    gaps |= {each.source.kind.name: topology.FORBIDDEN for each in watches if each.is_forbidden}
    if config.namespaces or config.exclude_namespaces:
        gaps["Namespaces"] = topology.LEFT_OUT
    return topology.Item("Scope", "collection", details=gaps)


def _complete_condition(watches: Sequence[_Watch], config: Config) -> ReportedCondition:
    forbidden = ", ".join(dict.fromkeys(each.source.kind.plural for each in watches if each.is_forbidden))
    missing = ", ".join(dict.fromkeys(each.source.kind.plural for each in watches if each.is_missing))
    if not (forbidden or missing):
        return ReportedCondition(
            "Complete",
            True,
            ClusterCapabilityReason.ALL_KINDS if config == Config() else ClusterCapabilityReason.AS_CONFIGURED,
        )
    causes = []
    if forbidden:
        causes.append(f"The agent may not read {forbidden}; what was last seen of them is kept.")
    if missing:
        causes.append(f"The cluster does not serve {missing}.")
    advice = "Give it the right, or put them in excludeKinds." if forbidden else "Put them in excludeKinds."
    return ReportedCondition(
        "Complete",
        False,
        ClusterCapabilityReason.KIND_FORBIDDEN if forbidden else ClusterCapabilityReason.KIND_MISSING,
        " ".join([*causes, advice]),
    )


TOPOLOGY = Capability(
    Description(
        name=topology.NAME,
        summary="Shows what runs on each host, and what breaks if it goes.",
        config=Config,
        reads=tuple((each.kind.group, each.kind.plural) for each in SOURCES),
        check_item=topology.read_item,
    ),
    _run,
)
