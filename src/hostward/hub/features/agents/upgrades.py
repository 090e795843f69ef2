"""Carries out AgentUpgrades. They may select the same hosts, so one pass serves them all."""

import secrets
from collections.abc import Iterable

from hostward.api.agents import AgentUpgrade, AgentUpgradePhase
from hostward.api.agents import AgentUpgradeReason as Reason
from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import ID, attempt_of, id_of, is_paused
from hostward.api.tasks import HostTask
from hostward.base.clock import now
from hostward.base.supervise import for_each_concurrently
from hostward.hub.features.agents.bundles import AgentBundles
from hostward.hub.features.agents.decide import Decision, new_task, newest_build, next_step
from hostward.hub.features.agents.owner import AgentUpgradeOwner
from hostward.hub.features.agents.upgrade_state import AgentState, ObservedAgent, observe_agent
from hostward.hub.gateway.task_types import TaskTypes
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import Cause, condition, save_status
from hostward.kube.cache import Index
from hostward.wire.builds import build_of

ALL_UPGRADES = Key("", "all")
"""The only key of the controller."""
UNSENT_TASKS = Index(HostTask, lambda task: [True] if task.upgrades_agent and not (task.ended or task.running) else [])

_BUNDLE_REASONS = (Reason.NO_BUNDLE, Reason.PREPARING_BUNDLE)


class AgentUpgradeReconciler:
    """Makes and drops the tasks of all AgentUpgrades, and keeps their statuses true."""

    def __init__(
        self, context: Context, bundles: AgentBundles, owner: AgentUpgradeOwner, task_types: TaskTypes
    ) -> None:
        self._client = context.client
        self._caches = context.caches
        self._events = context.events
        self._bundles = bundles
        self._owner = owner
        self._task_types = task_types
        self._confirmed: set[str] = set()
        """The UIDs of ended tasks that disagree with their host's build, also after a live read of the host."""

    def _is_done(self, host: Host) -> bool:
        """Whether the host runs the hub's build, and no upgrade of its agent is still open."""
        tasks = self._caches.tasks_of_host(host.name)
        on_trial = any(task.upgrades_agent and not task.ended for task in tasks)
        return build_of(host.status.facts.agent_version) == self._bundles.build and not on_trial

    def host_aspect(self, host: Host) -> object:
        """Give what must change on a host for a new pass. A pass is costly, so upgraded hosts seldom cause one."""
        aspect = host.metadata.labels, host.status.facts.agent_version
        if self._is_done(host):
            return aspect
        return aspect, host.spec, is_paused(host), host.status.link is None

    def keys_for_task(self, task: HostTask) -> list[Key]:
        """Start a pass for an agent's upgrade, and for any task that may keep a host from being upgraded."""
        host = self._caches.hosts.get(task.spec.host)
        return [ALL_UPGRADES] if task.upgrades_agent or (host and not self._is_done(host)) else []

    async def reconcile(self, _: Key) -> float | None:
        """Run one pass over all upgrades."""
        if self._owner.is_for_another_hub():  # it is about to hand over
            return 1
        upgrades = sorted(self._caches.agent_upgrades.all(), key=lambda each: each.name)
        decided: list[tuple[AgentUpgrade, Decision]] = []
        for upgrade in upgrades:
            if is_paused(upgrade):
                continue
            if not (upgrade.spec.build and id_of(upgrade)):
                await self._pin_build(upgrade)
            elif upgrade.spec.build != self._bundles.build:
                await self._supersede(upgrade)
            elif upgrade.has_ended and newest_build(upgrades) != upgrade.spec.build:
                continue  # the hub with the newer build is only away, and its hosts must not be taken back
            else:
                decided.append((upgrade, await self._decide(upgrade)))

        # No upgrade's own attempt is higher, so none takes a new failure for one that it was told to try again.
        await self._sync_tasks(decided, attempt=max(map(attempt_of, upgrades), default=1))
        for upgrade, decision in decided:
            await self._save(upgrade, decision)
        return 1 if any(decision.why.reason in _BUNDLE_REASONS for _, decision in decided) else None

    async def _sync_tasks(self, decided: list[tuple[AgentUpgrade, Decision]], attempt: int) -> None:
        """Give a task to each host that an upgrade starts, and drop every other task that has not been sent."""
        wanted = {agent.host.name: (upgrade, agent) for upgrade, decision in decided for agent in decision.start}
        kept = {agent.task.key for _, agent in wanted.values() if agent.task}
        for task in list(self._caches.tasks.lookup(UNSENT_TASKS, True)):
            if task.key not in kept:
                await self._client.delete(task, checked=True)  # fails if it has been sent meanwhile
        await self._create(
            new_task(upgrade, agent.host, attempt)
            for upgrade, agent in wanted.values()
            if agent.task is None or agent.task.ended
        )

    async def _pin_build(self, upgrade: AgentUpgrade) -> None:
        """Write the hub's build into an upgrade that names none, so that a later hub upgrades no host unasked."""
        annotations = {ID: id_of(upgrade) or secrets.token_hex(6)}
        build = upgrade.spec.build or self._bundles.build
        await self._client.patch(upgrade, {"metadata": {"annotations": annotations}, "spec": {"build": build}})

    async def _supersede(self, upgrade: AgentUpgrade) -> None:
        if upgrade.status.phase is not AgentUpgradePhase.SUCCEEDED:
            message = f"The hub has build {self._bundles.build} now. To install that: hostward agents upgrade --all"
            ready = condition("Ready", False, Reason.SUPERSEDED, message)
            await save_status(self._client, upgrade, [ready], phase=AgentUpgradePhase.SUPERSEDED)

    async def _decide(self, upgrade: AgentUpgrade) -> Decision:
        hosts = [host for host in self._caches.hosts_matching(upgrade.spec.selector) if not host.southbound]
        agents = [self._observe(upgrade, host) for host in hosts]
        for index, agent in enumerate(agents):
            # The cache of hosts may trail that of tasks, and show the build from before the task ended.
            task = agent.task
            if task is None or not task.ended or task.metadata.uid in self._confirmed:
                continue
            if task.succeeded != (agent.state is AgentState.CURRENT):
                live = await self._client.get(Host, agent.host.name)
                agents[index] = self._observe(upgrade, live or agent.host)
                if agents[index].state is agent.state:
                    self._confirmed.add(task.metadata.uid)
        return next_step(upgrade, agents, self._lacking_bundles(agents), now())

    def _observe(self, upgrade: AgentUpgrade, host: Host) -> ObservedAgent:
        tasks = self._caches.tasks_of_host(host.name)
        return observe_agent(host, tasks, upgrade.spec.build, attempt_of(upgrade), self._task_types.is_due)

    def _lacking_bundles(self, agents: list[ObservedAgent]) -> dict[str, Cause]:
        """Say why there is no bundle, for each architecture that a waiting host needs and the hub lacks."""
        lacking = {}
        for architecture in {
            agent.host.status.facts.architecture for agent in agents if agent.state is AgentState.BEHIND
        }:
            if message := self._bundles.why_missing(architecture):
                reason = Reason.NO_BUNDLE if self._bundles.has_failed(architecture) else Reason.PREPARING_BUNDLE
                lacking[architecture] = Cause(reason, message)
        return lacking

    async def _create(self, tasks: Iterable[HostTask]) -> None:
        """Create tasks, and delete the ended upgrade tasks of their hosts."""
        versions = []

        async def create(task: HostTask) -> None:
            earlier = [each for each in self._caches.tasks_of_host(task.spec.host) if each.upgrades_agent]
            versions.append((await self._client.create(task)).metadata.resource_version)
            for each in earlier:
                if each.ended:
                    await self._client.delete(each)

        await for_each_concurrently(create, tasks)
        await self._caches.tasks.catch_up(*versions)  # or the next pass would give their places away again

    async def _save(self, upgrade: AgentUpgrade, decision: Decision) -> None:
        ready = condition("Ready", decision.phase is AgentUpgradePhase.SUCCEEDED, *decision.why)
        fields = {**decision.counts, "phase": decision.phase, "attempt": attempt_of(upgrade)}
        await save_status(self._client, upgrade, [ready], **fields)
        if decision.phase is AgentUpgradePhase.HALTED and upgrade.status.phase is not decision.phase:
            self._events.warning(upgrade, *decision.why)
