"""Lets one hub run the AgentUpgrades, where hubs of several scopes lead side by side on one store.

Hosts belong to no scope, so the scopes' leaders hold a second election. A hub stays out of it while the newest upgrade
asks for a build that only another hub has.
"""

import asyncio
import logging
import secrets
from collections.abc import Callable, Collection, Iterable

from hostward.api.agents import AgentUpgrade
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.base.supervise import Job, until_first
from hostward.hub.features.agents.decide import newest_build
from hostward.hub.gateway.replicas import Replicas
from hostward.hub.runtime.scope import Scope
from hostward.kube.client import Client
from hostward.kube.informer import Informer
from hostward.kube.lease import Election, LeadershipLost

log = logging.getLogger(__name__)

LEASE = "hub-agent-upgrades"
_POLL_SECONDS = 1.0


def is_for_another_hub(upgrades: Iterable[AgentUpgrade], own_build: str, other_builds: Collection[str]) -> bool:
    """Whether the newest upgrade asks for a build that only another live hub has."""
    wanted = newest_build(upgrades)
    return wanted != own_build and wanted in other_builds


class AgentUpgradeOwner:
    """Holds the lease that lets one hub run the AgentUpgrades."""

    def __init__(
        self, lease_client: Client, upgrades: Informer[AgentUpgrade], replicas: Replicas, scope: Scope, build: str
    ) -> None:
        self._upgrades = upgrades
        self._replicas = replicas
        self._scope = scope
        self.build = build
        identity = f"{scope.lease}/{secrets.token_hex(4)}"
        self._election = Election(
            lease_client, SYSTEM_NAMESPACE, LEASE, identity, duration=30, renew_deadline=20, retry=5
        )

    def is_for_another_hub(self) -> bool:
        return is_for_another_hub(self._upgrades.all(), self.build, self._replicas.builds_outside(self._scope.lease))

    def check(self) -> None:
        """Raise unless this hub may write for the upgrades now."""
        self._election.check()

    async def run(self, job: Callable[[], Job]) -> None:
        """Run `job` whenever this hub is the owner. Only the leader of a scope may call this."""
        while True:
            await self._until(for_another=False)
            try:
                leading = self._election.lead(job, is_dead=self._was_of_this_scope)
                await until_first(leading, self._until(for_another=True))
            except LeadershipLost as lost:
                log.warning("%s", lost)

    def _was_of_this_scope(self, holder: str) -> bool:
        """Whether the holder is of this scope. It has then lost the scope's lease, and need not be waited for."""
        return holder.partition("/")[0] == self._scope.lease

    async def _until(self, *, for_another: bool) -> None:
        while self.is_for_another_hub() != for_another:
            await asyncio.sleep(_POLL_SECONDS)
