"""Defines what a page function is given, and what it gives back."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode

from hostward.api.meta import Resource
from hostward.hub.dashboard.host_search import HostSearchIndex
from hostward.hub.dashboard.viewers import TtlCache, Viewer
from hostward.hub.diagnosis.advice import suggested_command
from hostward.hub.diagnosis.fleet import AlertSource, DiagnosisPolicies, Fleet
from hostward.hub.features.access.revocation_cache import RevocationCache
from hostward.hub.features.capabilities.topology.queries import Topologies
from hostward.hub.runtime.caches import Context

T = TypeVar("T")

ROOT = "/ui"
PAGE_SIZE = 50


@dataclass
class SharedState:
    """What all requests to the dashboard share."""

    context: Context
    topologies: Topologies
    revocations: RevocationCache
    policies: DiagnosisPolicies
    alert_sources: Sequence[AlertSource]
    cache: TtlCache = field(default_factory=TtlCache)

    @cached_property
    def host_search(self) -> HostSearchIndex:
        return HostSearchIndex(self.context.caches.hosts)


@dataclass(frozen=True)
class Page:
    """A template's name, and the values to render it with."""

    template: str
    title: str
    values: Mapping[str, Any] = field(default_factory=dict)
    status: int = 200


class PageError(Exception):
    """Raised by a page function to show a message in place of its page."""

    def __init__(self, status: int, title: str, message: str) -> None:
        self.page = Page("message", title, {"message": message}, status)


class Paged(NamedTuple):
    """One page of a long list, with the links to its neighbours."""

    items: Sequence[Any]
    first: int
    """The number of the first item, counted from 1."""
    total: int
    previous_link: str
    next_link: str


@dataclass(frozen=True)
class PageContext:
    """One request for a page: who asks, what they may see, and the address that they asked for."""

    shared_state: SharedState
    viewer: Viewer
    team: str
    """Empty for all teams."""
    fleet: Fleet
    kinds: Collection[type[Resource]]
    """The kinds that the viewer may list."""
    path: str
    path_params: Mapping[str, str]
    query: Mapping[str, str]

    def require(self, *kinds: type[Resource]) -> None:
        """Refuse the page unless the viewer may list at least one of these kinds."""
        if not any(cls in self.kinds for cls in kinds):
            where = f"in the team {self.team}" if self.team else "in every team"
            message = f"{self.viewer.name} may not list {kinds[0].KIND.plural} {where}."
            raise PageError(403, "Not allowed", f"{message} An administrator can bind you to the role hostward-team.")

    def or_not_found(self, resource: T | None, noun: str) -> T:
        """Give the resource, or show "Not found". Another team's resource gets the same answer as a missing one."""
        if resource is None:
            raise PageError(404, "Not found", f"There is no such {noun}, or none that you may see.")
        return resource

    def link(self, *parts: str, **query: object) -> str:
        """Give the address of a page, in the current team. Query values that are empty are left out."""
        given = {name: value for name, value in {"team": self.team, **query}.items() if value}
        path = "/".join([ROOT, *(quote(part, safe="") for part in parts if part)])
        if not parts:
            path += "/"
        return f"{path}?{urlencode(given)}" if given else path

    def link_here(self, **changes: object) -> str:
        """Give the address of the current page, with some of its query changed."""
        return self.link(*self.path.removeprefix(ROOT).split("/"), **{**self.query, "page": "", **changes})

    def link_to(self, kind: str, namespace: str, name: str) -> str:
        """Give the address of the page that shows one resource."""
        if kind in ("host", "upgrade"):
            return self.link(f"{kind}s", namespace, name)
        return self.link("why", kind, namespace, name)

    def command(self, *words: str, team: str | None = None) -> str:
        """Give a `hostward` command for the viewer to copy. By default it names the current team."""
        return suggested_command(self.fleet, *words, team=self.team if team is None else team)

    def paged(self, items: Sequence[Any], parameter: str = "page") -> Paged:
        """Cut a list to the page that the query asks for. A second list on the same page needs another `parameter`."""
        asked = self.query.get(parameter, "")
        last = max(1, math.ceil(len(items) / PAGE_SIZE))
        number = min(max(int(asked), 1), last) if asked.isdecimal() and len(asked) < 9 else 1
        start = (number - 1) * PAGE_SIZE
        previous_link = self._with_page(parameter, number - 1) if number > 1 else ""
        next_link = self._with_page(parameter, number + 1) if number < last else ""
        return Paged(items[start : start + PAGE_SIZE], start + 1, len(items), previous_link, next_link)

    def _with_page(self, parameter: str, number: int) -> str:
        return self.link_here(**{"page": self.query.get("page"), parameter: number})
