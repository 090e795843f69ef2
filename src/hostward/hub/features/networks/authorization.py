"""Decides what a caller of the broker may do.

Only a user that the definition lists gets anything new. Whoever has bound a pool can still see and release it after
being removed from that list.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from hostward.api.meta import Kind
from hostward.api.network_definitions import NetworkDefinition, User
from hostward.api.networks import Network
from hostward.hub.features.networks.binding_tables import NetworkState
from hostward.wire.broker import Pool, Refusal


class Caller(Protocol):
    """An authenticated caller, whose rights in the store can be checked."""

    @property
    def name(self) -> str: ...

    @property
    def groups(self) -> Collection[str]: ...

    async def may(self, verb: str, kind: Kind, namespace: str = "", name: str = "") -> bool: ...


@dataclass(frozen=True)
class LocalTeam:
    """The caller that this hub is when it acts on the Network of one of its own teams."""

    namespace: str
    name: str = ""
    groups: tuple[str, ...] = ()

    async def may(self, verb: str, kind: Kind, namespace: str = "", name: str = "") -> bool:
        return (kind, namespace) == (Network.KIND, self.namespace)


class Authorizer:
    """Answers questions about one caller's rights on one network."""

    def __init__(self, caller: Caller, hub: str, network: str) -> None:
        self._caller = caller
        self._hub = hub
        self._network = network
        self._is_team_member: dict[str, bool] = {}

    async def user_for(self, definition: NetworkDefinition, poolname: str) -> str:
        """Give the user as whom the caller may attach this pool, or "" if the caller may not."""
        hub, team, _ = Pool.of(poolname)
        if hub == self._hub and team in definition.spec.teams and await self._acts_as(f"Team:{team}"):
            return f"Team:{team}"
        return f"User:{self._caller.name}" if self._is_listed(definition) else ""

    async def owns(self, state: NetworkState, poolname: str) -> bool:
        """Say whether the caller is the user that bound this pool."""
        attachment = state.bindings.pools.get(poolname)
        return attachment is not None and await self._acts_as(attachment.user)

    async def is_administrator(self) -> bool:
        """Say whether the caller may edit the definition."""
        return await self._caller.may("update", NetworkDefinition.KIND, name=self._network)

    async def may_see(self, state: NetworkState) -> bool:
        """Say whether the caller may learn that the network exists."""
        if self._is_listed(state.definition) or await self.is_administrator():
            return True
        users = {attachment.user for attachment in state.bindings.pools.values()}
        for user in users | {f"Team:{team}" for team in state.definition.spec.teams}:
            if await self._acts_as(user):
                return True
        return False

    async def refusal(self, state: NetworkState, message: str, status: int = 403) -> Refusal:
        """Make a refusal with this message, or `not_found` for a caller who may not see the network."""
        return Refusal(status, message) if await self.may_see(state) else self.not_found()

    def not_found(self) -> Refusal:
        """Make the refusal for a network that does not exist, which is also that for a network of someone else's."""
        return Refusal(404, f"There is no network {self._network} that you are a user of.")

    def _is_listed(self, definition: NetworkDefinition) -> bool:
        groups = {User(kind="Group", name=group) for group in self._caller.groups}
        return not {User(kind="User", name=self._caller.name), *groups}.isdisjoint(definition.spec.users)

    async def _acts_as(self, user: str) -> bool:
        kind, _, name = user.partition(":")
        if kind != "Team":
            return name == self._caller.name
        if name not in self._is_team_member:
            self._is_team_member[name] = await self._caller.may("create", Network.KIND, name)
        return self._is_team_member[name]
