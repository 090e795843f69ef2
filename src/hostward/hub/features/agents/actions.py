"""The verbs for agent upgrades and moves, which the CLI and the dashboard share."""

import contextlib
import hashlib
import ipaddress
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from hostward.api.agents import MOVE_NAME, AgentMove, AgentMoveSpec, AgentUpgrade, AgentUpgradeSpec
from hostward.api.hosts import Host
from hostward.api.hub_address import PublishedAddress
from hostward.api.meta import ObjectMeta
from hostward.api.names import ATTEMPT, HOST_NAME_LABEL, attempt_of
from hostward.api.selectors import Requirement, Selector
from hostward.api.tasks import HostTask
from hostward.base.clock import go_duration, parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.base.text import first_few
from hostward.hub.features.agents.upgrade_state import AgentState, ObservedAgent, observe_agent
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.errors import AlreadyExists, Forbidden

T = TypeVar("T", AgentUpgrade, AgentMove)

_MOST_NAMES = 256


@dataclass(frozen=True)
class HostSelection:
    """The hosts that an upgrade is for: some by name, those with some labels, or all."""

    selector: Selector
    names: Sequence[str] = ()
    is_all: bool = False

    @classmethod
    def named(cls, names: Sequence[str]) -> "HostSelection":
        if len(names) > _MOST_NAMES:
            raise InputError(f"That is more than the limit of {_MOST_NAMES} names. Use -l SELECTOR.")
        values = tuple(sorted(set(names)))
        return cls(
            Selector(match_expressions=(Requirement(key=HOST_NAME_LABEL, operator="In", values=values),)), values
        )

    @property
    def upgrade_name(self) -> str:
        """The name of its AgentUpgrade. The same selection always has the same one, so a verb can be repeated."""
        return "all" if self.is_all else f"hosts-{hashlib.sha256(str(self.selector).encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class UpgradeOptions:
    """The limits of an upgrade. None keeps what the upgrade has already, or else the default."""

    max_parallel: int | None = None
    max_failed: int | None = None
    connect_timeout: str | None = None
    retry: bool = False
    """Whether the hosts that have failed are tried once more."""

    def __post_init__(self) -> None:
        if self.connect_timeout is not None and not 15 <= parse_duration(self.connect_timeout).total_seconds() <= 3600:
            raise InputError("--connect-timeout must be between 15s and 1h.")


@dataclass(frozen=True)
class Inventory:
    """Hosts that run Hostward's agent, and the tasks of all hosts."""

    hosts: list[Host]
    tasks: list[HostTask]

    def agents(self, build: str, upgrades: Iterable[AgentUpgrade]) -> list[ObservedAgent]:
        """Compare each host's agent with a build. A failure that one of `upgrades` is told to retry does not count."""
        tasks_by_host = defaultdict(list)
        for task in self.tasks:
            tasks_by_host[task.spec.host].append(task)
        retrying = [upgrade for upgrade in upgrades if upgrade.spec.build == build and attempt_of(upgrade) > 1]

        def attempt(host: Host) -> int:
            selecting = (upgrade for upgrade in retrying if upgrade.spec.selector.matches(host.labels))
            return max(map(attempt_of, selecting), default=1)

        return [observe_agent(host, tasks_by_host[host.name], build, attempt(host)) for host in self.hosts]


@dataclass(frozen=True)
class StartedUpgrade:
    """The result of `start_upgrade`."""

    wanted: AgentUpgrade
    stored: AgentUpgrade
    agents: list[ObservedAgent]
    """The selected agents, as they were before it began."""


async def list_upgrades(client: Client) -> list[AgentUpgrade]:
    """List the AgentUpgrades. Each command does this first, so that a user who lacks the role is told so plainly."""
    try:
        return await client.list(AgentUpgrade)
    except Forbidden as error:
        if error.code != 403:
            raise
        raise HostwardError("Agents are for the hub's administrators: this needs the role hostward-admin.") from None


async def read_inventory(client: Client, selector: Selector) -> Inventory:
    """Read the hosts that a selector matches."""
    hosts = [host for host in await client.list(Host) if not host.southbound and selector.matches(host.labels)]
    return Inventory(hosts, await client.list(HostTask))


async def start_upgrade(
    client: Client, upgrades: Sequence[AgentUpgrade], selection: HostSelection, build: str, options: UpgradeOptions
) -> StartedUpgrade:
    """Create or update the selection's upgrade to the hub's `build`, and delete the `upgrades` to any other build."""
    inventory = await read_inventory(client, selection.selector)
    if missing := sorted(set(selection.names) - {host.name for host in inventory.hosts}):
        raise InputError(f"No host named {first_few(missing, 5)} runs Hostward's agent. See: hostward agents list")
    if not inventory.hosts:
        labels = "" if selection.is_all else f" with the labels {selection.selector}"
        raise InputError(f"There is no host{labels}. See: hostward host list")

    wanted = _wanted_upgrade(upgrades, selection, build, options, inventory)
    stale = [upgrade for upgrade in upgrades if upgrade.spec.build not in ("", build)]
    for upgrade in stale:
        await client.delete(upgrade)
    stored = wanted
    if client.dry_run and any(upgrade.name == wanted.name for upgrade in stale):
        with contextlib.suppress(AlreadyExists):  # the stale one is still there; the store makes its other checks first
            await client.create(wanted)
    else:
        stored = await retry_on_conflict(lambda: _put(client, wanted))
    return StartedUpgrade(wanted, stored, inventory.agents(build, [wanted]))


def _wanted_upgrade(
    upgrades: Sequence[AgentUpgrade],
    selection: HostSelection,
    build: str,
    options: UpgradeOptions,
    inventory: Inventory,
) -> AgentUpgrade:
    name = selection.upgrade_name
    found = next((upgrade for upgrade in upgrades if upgrade.name == name and upgrade.spec.build == build), None)
    given = {
        "max_parallel": options.max_parallel,
        "max_failed": options.max_failed,
        "connect_timeout": go_duration(options.connect_timeout) if options.connect_timeout else None,
    }
    spec = found.spec if found else AgentUpgradeSpec(build=build)
    spec = replace(
        spec, selector=selection.selector, **{key: value for key, value in given.items() if value is not None}
    )

    attempt = attempt_of(found) if found else 1
    if options.retry:
        for agent in inventory.agents(build, ()):
            if agent.state is not AgentState.CURRENT and agent.task and agent.task.ended:
                attempt = max(attempt, agent.task.spec.attempt + 1)
    return AgentUpgrade(metadata=ObjectMeta(name=name, annotations={ATTEMPT: str(attempt)}), spec=spec)


async def cancel_upgrades(
    client: Client, upgrades: Sequence[AgentUpgrade], selection: HostSelection
) -> list[AgentUpgrade]:
    """Delete the selection's upgrade, or every one if it selects all hosts. Gives those that were deleted."""
    cancelled = [upgrade for upgrade in upgrades if selection.is_all or upgrade.name == selection.upgrade_name]
    if not cancelled:  # a mistyped name must not look like an upgrade that is cancelled already
        for name in selection.names:
            if await client.get(Host, name) is None:
                raise InputError(f"There is no host {name}. See: hostward host list")
    for upgrade in cancelled:
        await client.delete(upgrade)
    return cancelled


def new_move(hub: PublishedAddress, host: str, link_port: int | None, web_port: int | None) -> AgentMove:
    """Check the hub's new address, and give the move for `start_move`. A port that is not given stays as it is."""
    spec = AgentMoveSpec(host=host, link_port=link_port or hub.link_port, web_port=web_port or hub.web_port)
    if spec.link_port == spec.web_port:
        raise InputError(f"{spec.link_port} is the HTTPS port. Give the link port, or another --web-port.")
    if _is_loopback(spec.host) and not _is_loopback(hub.host):
        raise InputError(f"To a host, {spec.host} is the host itself. Give the address by which hosts reach the hub.")
    return AgentMove(metadata=ObjectMeta(name=MOVE_NAME), spec=spec)


async def start_move(client: Client, move: AgentMove) -> AgentMove:
    """Create the AgentMove, or point it at another address."""
    return await retry_on_conflict(lambda: _put(client, move))


async def cancel_move(client: Client) -> AgentMove | None:
    """Delete the AgentMove, and give it. Agents that have moved stay at the new address."""
    move = await client.get(AgentMove, MOVE_NAME)
    if move:
        await client.delete(move)
    return move


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _put(client: Client, wanted: T) -> T:
    """Create the object, or give it the spec and annotations of `wanted`."""
    found = await client.get(type(wanted), wanted.name)
    if found is None:
        return await client.create(wanted)
    spec = merge_patch(to_json(found.spec), to_json(wanted.spec))
    return await client.patch(found, {"metadata": {"annotations": wanted.metadata.annotations}, "spec": spec})
