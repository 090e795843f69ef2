"""Keeps each Host's phase and conditions true."""

import itertools
import logging
import time

from hostward.api.hosts import SHUTDOWN_LIMITED, WARNINGS, Host, HostPhase
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Condition, Key, find_condition, is_condition_true
from hostward.api.names import id_of, is_paused_on_request
from hostward.api.tasks import clean_up_key
from hostward.base.clock import now
from hostward.hub.features.enrolment import first_status, phases, shutdown
from hostward.hub.runtime.caches import Context, host_of
from hostward.hub.runtime.status import condition, save_status
from hostward.kube.controller import Controller

log = logging.getLogger(__name__)


class HostStatusReconciler:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._patience = shutdown.Debouncer()
        self._hosts = hosts = context.caches.hosts
        hosts.add_index("hardware", phases.hardware_ids)
        hosts.add_index("twin", lambda host: filter(None, [host.status.same_hardware_as]))
        self.controller = Controller("hosts", self._reconcile, workers=16)
        self.controller.watch(hosts, self._concerned)
        self.controller.watch(context.caches.machines, context.caches.hosts_of_machine)
        self.controller.watch(
            context.caches.pools, lambda pool: [h.key for h in context.caches.hosts_of_pool(pool.key)], aspect=id_of
        )
        self.controller.watch(context.caches.tasks, host_of)

    def _concerned(self, host: Host) -> list[Key]:
        """Itself, the twin that may have had none until now, and those that name it."""
        others = (*self._some_twins(host), *self._hosts.by_index("twin", host.name))
        return [host.key, *(other.key for other in others)]

    def _some_twins(self, host: Host) -> list[Host]:
        """A vendor may give thousands of boards one UUID, so only the first of each group are looked at."""
        groups = (self._hosts.by_index("hardware", value) for value in phases.hardware_ids(host))
        return [other for group in groups for other in itertools.islice(group, 2) if other.name != host.name]

    def _twin(self, host: Host) -> str:
        named = self._hosts.get(host.status.same_hardware_as)
        if named and set(phases.hardware_ids(named)) & set(phases.hardware_ids(host)):
            return named.name
        return next((other.name for other in self._some_twins(host)), "")

    async def _reconcile(self, key: Key) -> float | None:
        caches, host = self._context.caches, self._hosts.get(key.name)
        if host is None or is_paused_on_request(host):
            self._patience.wait(key.name, False, time.monotonic())
            return None
        if wait := first_status.time_to_link(host, now()):
            return wait
        task, machine = clean_up_key(host), caches.machine_named_by(host)
        where = phases.decide_phase(
            host, machine, caches.tasks.get(task.name, task.namespace), caches.pool_named_by(host)
        )
        twin = self._twin(host)
        limited, again = self._shutdown_warning(host, machine)
        conditions = [*phases.conditions(host, where, twin, now()), limited]
        saved = await save_status(self._context.client, host, conditions, phase=where.phase, same_hardware_as=twin)
        self._announce(host, saved, where)
        return 60 if is_condition_true(saved.status.conditions, "Cloned") else again

    def _shutdown_warning(self, host: Host, machine: HostwardMachine | None) -> tuple[Condition, float | None]:
        """And when to look again. A warning that is up stays until all is well, through each step of the mending."""
        trouble = shutdown.find_problem(host, machine)
        in_doubt = bool(trouble and trouble.may_pass) and not is_condition_true(
            host.status.conditions, SHUTDOWN_LIMITED
        )
        runs = bool(host.status.link and machine and is_condition_true(machine.status.conditions, "Ready"))
        wait = self._patience.wait(host.name, in_doubt and runs, time.monotonic())
        if trouble is None or (in_doubt and wait != 0):
            return condition(SHUTDOWN_LIMITED, False, "NotSeen"), wait
        return condition(SHUTDOWN_LIMITED, True, trouble.reason, trouble.message), None

    def _announce(self, before: Host, after: Host, where: phases.PhaseDecision) -> None:
        events = self._context.events
        if before.status.phase != where.phase:
            log.info("Host %s is %s", after.name, where.phase)
            if where.phase is HostPhase.QUARANTINED:
                events.warning(after, where.reason, where.message)
        for type_ in WARNINGS:
            warning = find_condition(after.status.conditions, type_)
            if warning and warning.status == "True" and not is_condition_true(before.status.conditions, type_):
                log.warning("Host %s: %s", after.name, warning.message)
                events.warning(after, type_, warning.message)
