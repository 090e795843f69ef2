"""Reading the agents and the build that the hub has for them, and storing what is wished of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from hostward.api.agents import AgentMove, AgentUpgrade
from hostward.api.hosts import Host
from hostward.api.names import attempt_of
from hostward.api.selectors import Selector
from hostward.api.tasks import HostTask
from hostward.base.errors import HostwardError
from hostward.cli.hub_port import call_hub
from hostward.cli.store import Store
from hostward.hub.features.agents.upgrade_state import AgentState, ObservedAgent, observe_agent
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.errors import Forbidden

Wish = TypeVar("Wish", AgentUpgrade, AgentMove)


class HubBuild(msgspec.Struct, frozen=True):
    version: str
    build: str


async def hub_build(store: Store) -> HubBuild:
    return await call_hub(store, "GET", "/agent/build", HubBuild)


async def upgrades_of(store: Store) -> list[AgentUpgrade]:
    """Each command reads these first, so that a user who lacks the right hears it in plain words."""
    try:
        return await store.client.list(AgentUpgrade)
    except Forbidden as error:
        if error.code != 403:
            raise
        raise HostwardError("Agents are for the hub's administrators: this needs the role hostward-admin.") from None


@dataclass(frozen=True)
class Fleet:
    hosts: list[Host]
    tasks: list[HostTask]

    @staticmethod
    async def read(store: Store, selector: Selector) -> "Fleet":
        hosts = [
            host for host in await store.client.list(Host) if not host.southbound and selector.matches(host.labels)
        ]
        return Fleet(hosts, await store.client.list(HostTask))

    def standings(self, build: str, upgrades: Iterable[AgentUpgrade]) -> list[ObservedAgent]:
        by_host = defaultdict(list)
        for task in self.tasks:
            by_host[task.spec.host].append(task)
        retrying = [each for each in upgrades if each.spec.build == build and attempt_of(each) > 1]

        def attempt(host: Host) -> int:
            return max((attempt_of(each) for each in retrying if each.spec.selector.matches(host.labels)), default=1)

        return [observe_agent(host, by_host[host.name], build, attempt(host)) for host in self.hosts]


async def put(store: Store, wanted: Wish) -> Wish:
    if not (found := await store.client.get(type(wanted), wanted.name)):
        return await store.client.create(wanted)
    spec = merge_patch(to_json(found.spec), to_json(wanted.spec))
    return await store.client.patch(found, {"metadata": {"annotations": wanted.metadata.annotations}, "spec": spec})


def tally(standings: Iterable[ObservedAgent]) -> str:
    counts = Counter(each.state for each in standings)
    return ", ".join(f"{counts[state]:,} {state.lower()}" for state in AgentState if counts[state])
