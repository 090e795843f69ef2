"""What a caller of the broker may do.

Only a listed user gets anything new. Whoever has bound a pool can still see it and give it up after being taken out.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from hostward.api.meta import Kind
from hostward.api.network_bindings import bindings_of
from hostward.api.network_definitions import NetworkDefinition, User
from hostward.api.networks import Network
from hostward.wire.broker import Pool, Refusal


class Caller(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def groups(self) -> Collection[str]: ...

    async def may(self, verb: str, kind: Kind, namespace: str = "", name: str = "") -> bool: ...


@dataclass(frozen=True)
class OwnTeam:
    """This hub, when it acts on a team's Network."""

    namespace: str
    name: str = ""
    groups: tuple[str, ...] = ()

    async def may(self, verb: str, kind: Kind, namespace: str = "", name: str = "") -> bool:
        return (kind, namespace) == (Network.KIND, self.namespace)


class Rights:
    def __init__(self, caller: Caller, hub: str, network: str) -> None:
        self._caller = caller
        self._hub = hub
        self._network = network
        self._teams: dict[str, bool] = {}

    async def user_for(self, definition: NetworkDefinition, poolname: str) -> str:
        """As whom the caller may attach this pool, or nothing."""
        hub, team, _ = Pool.of(poolname)
        if hub == self._hub and team in definition.spec.teams and await self._is(f"Team:{team}"):
            return f"Team:{team}"
        return f"User:{self._caller.name}" if self._is_listed(definition) else ""

    def _is_listed(self, definition: NetworkDefinition) -> bool:
        names = {User(kind="User", name=self._caller.name), *(User(kind="Group", name=g) for g in self._caller.groups)}
        return not names.isdisjoint(definition.spec.users)

    async def has(self, definition: NetworkDefinition, poolname: str) -> bool:
        attachment = bindings_of(definition).pools.get(poolname)
        return attachment is not None and await self._is(attachment.user)

    async def _is(self, user: str) -> bool:
        kind, _, name = user.partition(":")
        if kind != "Team":
            return name == self._caller.name
        if name not in self._teams:
            self._teams[name] = await self._caller.may("create", Network.KIND, name)
        return self._teams[name]

    async def is_administrator(self) -> bool:
        return await self._caller.may("update", NetworkDefinition.KIND, name=self._network)

    async def is_known(self, definition: NetworkDefinition) -> bool:
        if self._is_listed(definition) or await self.is_administrator():
            return True
        users = {each.user for each in bindings_of(definition).pools.values()}
        for user in users | {f"Team:{team}" for team in definition.spec.teams}:
            if await self._is(user):
                return True
        return False

    async def not_yours(self, definition: NetworkDefinition, message: str, status: int = 403) -> Refusal:
        return Refusal(status, message) if await self.is_known(definition) else self.unknown()

    def unknown(self) -> Refusal:
        """A stranger cannot tell a network that is not there from one that is not theirs."""
        return Refusal(404, f"There is no network {self._network} that you are a user of.")
