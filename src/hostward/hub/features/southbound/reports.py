"""Answers heartbeats. One that changes nothing is served from the caches, and any other rests on live reads."""

import asyncio
import logging
import time
from typing import Any

from hostward.api.host_reasons import HostEvent
from hostward.api.hosts import UNINSTALL_ASKED, UNINSTALL_WANTED, Host
from hostward.api.machines import HostwardMachine
from hostward.api.names import AGENT_STATUS, HOST_CLEANUP_FINALIZER
from hostward.base.clock import now
from hostward.hub.features.southbound import observe, runs
from hostward.hub.features.southbound.call_state import CallState, CallStates
from hostward.hub.features.southbound.callers import note_offer
from hostward.hub.features.southbound.decide import (
    NOTHING,
    Answer,
    Decision,
    InstallState,
    decide,
    footprint,
    has_joined,
    install_state,
    is_settling,
)
from hostward.hub.runtime.caches import Context
from hostward.kube.client import retry_on_conflict

log = logging.getLogger(__name__)

_CONTROLLER_WAIT = 2.0
"""Seconds for which an answer waits for the controller. The agent's next call would be ten later."""


class HeartbeatHandler:
    """Answers UpdateClusterStatus."""

    def __init__(self, context: Context, call_states: CallStates, pause: float) -> None:
        """`pause` is the seconds before an install's last run, so that one outage does not use up all of them."""
        self._pause = pause
        self._client = context.client
        self._caches = context.caches
        self._events = context.events
        self._call_states = call_states

    def is_routine(self, host: Host, code: int) -> bool:
        """Take note of a report, and say whether its answer is NONE with nothing to write."""
        calls = self._call_states[host.name]
        if calls.routine == code:
            return True
        calls.heard(code)
        observed = observe.cached(self._caches, host)
        state = install_state(observed)
        # After another report, or during an install, the caches may trail this replica's own writes.
        if calls.code != code or state is InstallState.DUE or decide(code, state, observed.machine) != NOTHING:
            return False
        if is_settling(observed, now()) or footprint(code, state, host) != host.status.footprint_claim_id:
            return False
        if self._caches.hosts.get(host.name) is host:  # it may have changed while the request was read
            calls.routine = code
        return True

    async def answer(self, host: Host, code: int) -> Answer.ActionRequest:
        """Decide the answer to a report that is not routine, and make the writes that follow from it."""
        calls = self._call_states[host.name]
        async with calls.serialised():
            deadline = time.monotonic() + _CONTROLLER_WAIT
            while is_settling(observe.cached(self._caches, host), now()) and time.monotonic() < deadline:
                await asyncio.sleep(0.05)
            action = await retry_on_conflict(lambda: self._answer(host, code, calls))
        calls.code = code
        return action

    async def _answer(self, host: Host, code: int, calls: CallState) -> Answer.ActionRequest:
        observed = await observe.live(self._client, host)
        state, machine, task = install_state(observed), observed.machine, observed.task
        if machine and state is not InstallState.FROZEN and (task or machine.spec.provider_id):
            observed = observed._replace(host=await note_offer(self._client, observed.host, machine.namespace))
        if state is InstallState.DUE and task and (progress := runs.reported(task, code, joined=has_joined(observed))):
            observed = observed._replace(task=await runs.save(self._client, task, progress))
            calls.last_run_due, state = time.monotonic() + self._pause, install_state(observed)
        if (found := footprint(code, state, observed.host)) != observed.host.status.footprint_claim_id:
            changes = {"status": {"footprintClaimID": found or None}}
            observed = observed._replace(host=await self._client.patch(observed.host, changes, status=True))
        decision = decide(code, state, observed.machine)
        if observed.machine:
            await self._update_machine(observed.machine, decision)
        if decision.action == Answer.DEREGISTER:
            annotations = {UNINSTALL_WANTED: None, UNINSTALL_ASKED: observed.host.spec.claim_id}
            await self._client.patch(observed.host, {"metadata": {"annotations": annotations}})
            log.info("Host %s is told to uninstall", host.name)
            self._events.normal(host, HostEvent.UNINSTALL_ASKED, "Its agent was told to run the uninstall command.")
        if decision.action == Answer.REGISTER and state is InstallState.INSTALLED and observed.machine:
            if calls.gives_up_confirming(time.monotonic()):
                message = f"Host {host.name} does not confirm its install. If it was wiped, delete this machine."
                self._events.warning(observed.machine, HostEvent.INSTALL_MISSING, f"{message} {runs.SEE_LOG}")
            if calls.is_backing_off(time.monotonic()):
                return Answer.NONE
        last_run = state is InstallState.DUE and task and len(task.status.steps) == runs.RUN_LIMIT - 1
        return Answer.NONE if last_run and time.monotonic() < calls.last_run_due else decision.action

    async def _update_machine(self, machine: HostwardMachine, decision: Decision) -> None:
        metadata: dict[str, Any] = {}
        if decision.agent_status:
            metadata["annotations"] = {AGENT_STATUS: decision.agent_status}
        if decision.lets_go:
            metadata["finalizers"] = [name for name in machine.metadata.finalizers if name != HOST_CLEANUP_FINALIZER]
        if metadata:
            await self._client.patch(machine, {"metadata": metadata}, checked=decision.lets_go)
