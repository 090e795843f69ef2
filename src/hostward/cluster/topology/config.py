"""The topology capability's settings: which namespaces and kinds it collects."""

from typing import Annotated

import msgspec
from msgspec import Meta

from hostward.base.text import quoted
from hostward.cluster.topology.items import SOURCES, Source
from hostward.wire.patterns import LABEL, whole

_Namespace = Annotated[str, Meta(pattern=whole(LABEL))]


class Config(msgspec.Struct, frozen=True, rename="camel"):
    """The namespaces and kinds to collect. An empty `namespaces` or `kinds` means all."""

    namespaces: Annotated[tuple[_Namespace, ...], Meta(max_length=32)] = ()
    """Each of these namespaces gets watches of its own, so the agent needs no rights in any other."""
    exclude_namespaces: Annotated[tuple[_Namespace, ...], Meta(max_length=64)] = ()
    kinds: tuple[str, ...] = ()
    exclude_kinds: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.sources():
            raise ValueError("it leaves no kind to collect")
        if self.namespaces and not self.chosen_namespaces():
            raise ValueError("it leaves no namespace to collect")

    def sources(self) -> list[Source]:
        """Give the kinds to collect. Services bring their EndpointSlices."""
        wanted = {_source(name) for name in self.kinds} or set(SOURCES)
        if _source("Service") in wanted:
            wanted.add(_source("EndpointSlice"))
        wanted -= {_source(name) for name in self.exclude_kinds}
        return [each for each in SOURCES if each in wanted]

    def chosen_namespaces(self) -> list[str]:
        """Give the namespaces to watch one by one. An empty list means all but the excluded ones."""
        return sorted({*self.namespaces} - {*self.exclude_namespaces})

    def covers(self, namespace: str) -> bool:
        return namespace not in self.exclude_namespaces and (not self.namespaces or namespace in self.namespaces)


def _source(name: str) -> Source:
    for source in SOURCES:
        if name.strip().lower() in (source.kind.name.lower(), source.kind.plural):
            return source
    raise ValueError(f"there is no kind {quoted(name)}. There are: {', '.join(each.kind.name for each in SOURCES)}")
