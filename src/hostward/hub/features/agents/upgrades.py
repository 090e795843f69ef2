"""Carries out AgentUpgrades. They may select the same hosts, so one pass serves them all."""

import secrets
from collections.abc import Iterable

from hostward.api.agents import AgentUpgrade, AgentUpgradePhase
from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import ID, attempt_of, id_of, is_paused
from hostward.api.tasks import HostTask
from hostward.base.supervise import for_each_concurrently
from hostward.hub.features.agents.bundles import AgentBundles
from hostward.hub.features.agents.decide import Decision, new_task, newest_build, next_step
from hostward.hub.features.agents.owner import AgentUpgradeOwner
from hostward.hub.features.agents.upgrade_state import Standing, State, standing
from hostward.hub.gateway import task_order
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import Cause, condition, save_status
from hostward.kube.controller import Controller
from hostward.wire.builds import build_of

_ALL = Key("", "all")

_NO_BUNDLE, _PREPARING_BUNDLE = "NoBundle", "PreparingBundle"
_ENDED = (AgentUpgradePhase.SUCCEEDED, AgentUpgradePhase.SUPERSEDED)


class AgentUpgrades:
    def __init__(self, context: Context, supply: AgentBundles, owner: AgentUpgradeOwner) -> None:
        self._client, self._caches, self._events = context.client, context.caches, context.events
        self._supply, self._owner = supply, owner
        self._confirmed: set[str] = set()
        caches = context.caches
        caches.tasks.add_index("unsent agent upgrade", lambda task: [""] if _is_unsent(task) else [])
        self.controller = Controller("agent upgrades", self._reconcile, workers=1, rest=0.5)
        self.controller.watch(caches.agent_upgrades, lambda _: [_ALL])
        self.controller.watch(caches.hosts, lambda _: [_ALL], aspect=self._what_counts)
        self.controller.watch(caches.tasks, self._concerned, aspect=lambda task: (task.status.phase, is_paused(task)))

    def _is_done(self, host: Host) -> bool:
        """A pass looks at every selected host. So once a fleet is upgraded, its daily life must not cause any."""
        tasks = self._caches.tasks_of_host(host.name)
        on_trial = any(task_order.upgrades_agent(task) and not task.ended for task in tasks)
        return build_of(host.status.facts.agent_version) == self._supply.build and not on_trial

    def _what_counts(self, host: Host) -> object:
        version = host.status.facts.agent_version
        return host.metadata.labels, version, self._is_done(host) or (host.spec, is_paused(host), not host.status.link)

    def _concerned(self, task: HostTask) -> list[Key]:
        host = self._caches.hosts.get(task.spec.host)
        return [_ALL] if task_order.upgrades_agent(task) or (host and not self._is_done(host)) else []

    async def _reconcile(self, _: Key) -> float | None:
        if self._owner.is_for_another_hub():  # it is about to hand over
            return 1
        upgrades = sorted(self._caches.agent_upgrades.all(), key=lambda each: each.name)
        # Above every upgrade's own, so that none of them takes a failure for one that it was told to try again.
        attempt = max(map(attempt_of, upgrades), default=1)
        decided: list[tuple[AgentUpgrade, Decision]] = []
        for upgrade in (each for each in upgrades if not is_paused(each)):
            if not (upgrade.spec.build and id_of(upgrade)):
                await self._settle(upgrade)
            elif upgrade.spec.build != self._supply.build:
                await self._supersede(upgrade)
            elif upgrade.status.phase in _ENDED and newest_build(upgrades) != upgrade.spec.build:
                continue  # the hub with the newer build is only away, and its hosts must not be taken back
            else:
                decided.append((upgrade, await self._decide(upgrade)))

        wanted = {each.host.name: (upgrade, each) for upgrade, decision in decided for each in decision.turns}
        kept = {each.task.key for _, each in wanted.values() if each.task}
        for task in list(self._caches.tasks.by_index("unsent agent upgrade", "")):
            if task.key not in kept:
                await self._client.delete(task, checked=True)  # fails if it has been sent meanwhile
        fresh = [(upgrade, each.host) for upgrade, each in wanted.values() if not each.task or each.task.ended]
        await self._create(new_task(upgrade, host, attempt) for upgrade, host in fresh)
        for upgrade, decision in decided:
            await self._save(upgrade, decision)
        return 1 if any(decision.why.reason in (_NO_BUNDLE, _PREPARING_BUNDLE) for _, decision in decided) else None

    async def _settle(self, upgrade: AgentUpgrade) -> None:
        """The build is fixed now, so that a later hub does not upgrade the fleet unasked."""
        notes = {ID: id_of(upgrade) or secrets.token_hex(6)}
        build = upgrade.spec.build or self._supply.build
        await self._client.patch(upgrade, {"metadata": {"annotations": notes}, "spec": {"build": build}})

    async def _supersede(self, upgrade: AgentUpgrade) -> None:
        if upgrade.status.phase is not AgentUpgradePhase.SUCCEEDED:
            message = f"The hub has build {self._supply.build} now. To install that: hostward agents upgrade --all"
            ready = condition("Ready", False, "Superseded", message)
            await save_status(self._client, upgrade, [ready], phase=AgentUpgradePhase.SUPERSEDED)

    async def _decide(self, upgrade: AgentUpgrade) -> Decision:
        def look(host: Host) -> Standing:
            return standing(host, self._caches.tasks_of_host(host.name), upgrade.spec.build, attempt_of(upgrade))

        hosts = [look(host) for host in self._caches.hosts_matching(upgrade.spec.selector) if not host.southbound]
        for index, each in enumerate(hosts):
            # The cache of hosts may trail that of tasks, and show the build from before the task ended.
            task = each.task
            odd = task and task.ended and task.succeeded != (each.state is State.CURRENT)
            if task and odd and task.metadata.uid not in self._confirmed:
                hosts[index] = look(await self._client.get(Host, each.host.name) or each.host)
                if hosts[index].state is each.state:
                    self._confirmed.add(task.metadata.uid)
        needed = {each.host.status.facts.architecture for each in hosts if each.state is State.BEHIND}
        lacking = {
            name: Cause(_NO_BUNDLE if self._supply.has_failed(name) else _PREPARING_BUNDLE, lack)
            for name in needed
            if (lack := self._supply.lack(name))
        }
        return next_step(upgrade, hosts, lacking)

    async def _create(self, tasks: Iterable[HostTask]) -> None:
        versions = []

        async def create(task: HostTask) -> None:
            earlier = [each for each in self._caches.tasks_of_host(task.spec.host) if task_order.upgrades_agent(each)]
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


def _is_unsent(task: HostTask) -> bool:
    return task_order.upgrades_agent(task) and not task.ended and not task_order.is_under_way(task)
