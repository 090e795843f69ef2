"""Keeps each Host's phase and conditions true."""

import itertools
import logging
import time

from hostward.api.host_reasons import HostReason
from hostward.api.hosts import SHUTDOWN_LIMITED, WARNINGS, Host, HostPhase
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Condition, Key, find_condition, is_condition_true
from hostward.api.names import is_paused_on_request
from hostward.api.tasks import clean_up_key
from hostward.base.clock import now
from hostward.hub.features.enrolment import first_status, phases, shutdown
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import condition, save_status
from hostward.kube.cache import Index

log = logging.getLogger(__name__)

HOSTS_BY_HARDWARE_ID = Index(Host, phases.hardware_ids)
HOSTS_BY_DUPLICATE = Index(Host, lambda host: [host.status.same_hardware_as] if host.status.same_hardware_as else [])
"""Hosts by the name of the other host that their status says has the same hardware."""

_CLONE_RECHECK_SECONDS = 60


class HostStatusReconciler:
    """Writes each Host's phase, conditions and warnings."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._hosts = context.caches.hosts
        self._debouncer = shutdown.Debouncer()

    def keys_of_duplicates(self, host: Host) -> list[Key]:
        """Give the other hosts whose warning DuplicateHardware may change with this host."""
        others = (*self._some_duplicates(host), *self._hosts.lookup(HOSTS_BY_DUPLICATE, host.name))
        return [other.key for other in others]

    def forget(self, key: Key) -> None:
        self._debouncer.wait(key.name, False, time.monotonic())

    async def reconcile_if_held(self, host: Host) -> float | None:
        """Reconcile a host that only a restore's hold pauses, so that its status shows the hold."""
        return None if is_paused_on_request(host) else await self.reconcile(host)

    async def reconcile(self, host: Host) -> float | None:
        if wait := first_status.time_to_link(host, now()):
            return wait
        caches = self._context.caches
        machine = caches.machine_named_by(host)
        task_key = clean_up_key(host)
        clean_up = caches.tasks.get(task_key.name, task_key.namespace)
        decision = phases.decide_phase(host, machine, clean_up, caches.pool_named_by(host))
        duplicate = self._duplicate_of(host)
        shutdown_limited, recheck = self._shutdown_warning(host, machine)
        conditions = [*phases.conditions(host, decision, duplicate, now()), shutdown_limited]
        saved = await save_status(
            self._context.client, host, conditions, phase=decision.phase, same_hardware_as=duplicate
        )
        self._announce_changes(host, saved, decision)
        return _CLONE_RECHECK_SECONDS if is_condition_true(saved.status.conditions, "Cloned") else recheck

    def _some_duplicates(self, host: Host) -> list[Host]:
        """Give a few hosts with the same hardware ids. A vendor may give thousands of boards one UUID."""
        groups = (self._hosts.lookup(HOSTS_BY_HARDWARE_ID, value) for value in phases.hardware_ids(host))
        return [other for group in groups for other in itertools.islice(group, 2) if other.name != host.name]

    def _duplicate_of(self, host: Host) -> str:
        """Name one host with the same hardware. The one that the status names already is preferred."""
        named = self._hosts.get(host.status.same_hardware_as)
        if named and set(phases.hardware_ids(named)) & set(phases.hardware_ids(host)):
            return named.name
        return next((other.name for other in self._some_duplicates(host)), "")

    def _shutdown_warning(self, host: Host, machine: HostwardMachine | None) -> tuple[Condition, float | None]:
        """Give the condition ShutdownLimited, and the seconds until it must be decided again.

        A warning that shows already stays through each step of the repair, until no problem is left.
        """
        problem = shutdown.find_problem(host, machine)
        is_shown = is_condition_true(host.status.conditions, SHUTDOWN_LIMITED)
        in_doubt = problem is not None and problem.may_pass and not is_shown
        node_runs = bool(host.status.link and machine and is_condition_true(machine.status.conditions, "Ready"))
        wait = self._debouncer.wait(host.name, in_doubt and node_runs, time.monotonic())
        if problem is None or (in_doubt and wait != 0):
            return condition(SHUTDOWN_LIMITED, False, HostReason.NOT_SEEN), wait
        return condition(SHUTDOWN_LIMITED, True, problem.reason, problem.message), None

    def _announce_changes(self, before: Host, after: Host, decision: phases.PhaseDecision) -> None:
        """Log a new phase, and record an Event for a quarantine or a new warning."""
        events = self._context.events
        if before.status.phase != decision.phase:
            log.info("Host %s is %s", after.name, decision.phase)
            if decision.phase is HostPhase.QUARANTINED:
                events.warning(after, decision.reason, decision.message)
        for type_ in WARNINGS:
            warning = find_condition(after.status.conditions, type_)
            if warning and warning.status == "True" and not is_condition_true(before.status.conditions, type_):
                log.warning("Host %s: %s", after.name, warning.message)
                events.warning(after, type_, warning.message)
