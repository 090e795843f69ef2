"""What a page is given, and what it gives back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlencode

from hostward.api.meta import Resource
from hostward.hub.dashboard.directory import Directory
from hostward.hub.dashboard.viewers import Recent, Viewer
from hostward.hub.diagnosis.advice import command_line
from hostward.hub.diagnosis.fleet import AlertSource, DiagnosisPolicies, Fleet
from hostward.hub.features.access.revocation_cache import RevocationCache
from hostward.hub.features.capabilities.topology.queries import Topologies
from hostward.hub.runtime.caches import Context

T = TypeVar("T")

ROOT = "/ui"
PAGE_SIZE = 50


@dataclass
class Sources:
    """What all visits share."""

    context: Context
    topologies: Topologies
    revocations: RevocationCache
    policies: DiagnosisPolicies
    alert_sources: Sequence[AlertSource]
    recent: Recent = field(default_factory=Recent)

    @cached_property
    def directory(self) -> Directory:
        return Directory(self.context.caches.hosts)


@dataclass(frozen=True)
class Page:
    template: str
    title: str
    values: Mapping[str, Any] = field(default_factory=dict)
    status: int = 200


class NotShown(Exception):
    def __init__(self, status: int, title: str, message: str) -> None:
        self.page = Page("message", title, {"message": message}, status)


class Paged(NamedTuple):
    items: Sequence[Any]
    first: int
    total: int
    before: str
    after: str


@dataclass(frozen=True)
class Visit:
    sources: Sources
    viewer: Viewer
    team: str
    """Empty for all teams."""
    fleet: Fleet
    kinds: Collection[type[Resource]]
    path: str
    parts: Mapping[str, str]
    query: Mapping[str, str]

    def require(self, *kinds: type[Resource]) -> None:
        """Any one of them."""
        if not any(cls in self.kinds for cls in kinds):
            where = f"in the team {self.team}" if self.team else "in every team"
            message = f"{self.viewer.name} may not list {kinds[0].KIND.plural} {where}."
            raise NotShown(403, "Not allowed", f"{message} An administrator can bind you to the role hostward-team.")

    def found(self, resource: T | None, noun: str) -> T:
        """To a team, what is another's does not exist."""
        if resource is None:
            raise NotShown(404, "Not found", f"There is no such {noun}, or none that you may see.")
        return resource

    def link(self, *parts: str, **query: object) -> str:
        given = {name: value for name, value in {"team": self.team, **query}.items() if value}
        path = "/".join([ROOT, *(quote(part, safe="") for part in parts if part)])
        return f"{path if parts else f'{ROOT}/'}?{urlencode(given)}".rstrip("?")

    def again(self, **changes: object) -> str:
        """This page, with some of its query changed."""
        return self.link(*self.path.removeprefix(ROOT).split("/"), **{**self.query, "page": "", **changes})

    def link_to(self, kind: str, namespace: str, name: str) -> str:
        if kind in ("host", "upgrade"):
            return self.link(f"{kind}s", namespace, name)
        return self.link("why", kind, namespace, name)

    def command(self, *words: str, team: str | None = None) -> str:
        return command_line(self.fleet, *words, team=self.team if team is None else team)

    def paged(self, items: Sequence[Any], parameter: str = "page") -> Paged:
        """A page with a second list gives that another `parameter` for its page number."""
        asked, last = self.query.get(parameter, ""), max(1, -(-len(items) // PAGE_SIZE))
        number = min(max(int(asked), 1), last) if asked.isdecimal() and len(asked) < 9 else 1
        start = (number - 1) * PAGE_SIZE
        before = self._with_page(parameter, number - 1) if number > 1 else ""
        after = self._with_page(parameter, number + 1) if number < last else ""
        return Paged(items[start : start + PAGE_SIZE], start + 1, len(items), before, after)

    def _with_page(self, parameter: str, number: int) -> str:
        return self.again(**{"page": self.query.get("page"), parameter: number})
