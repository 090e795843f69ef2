"""Answers heartbeats. One that changes nothing is served from the caches, and any other rests on live reads."""

import asyncio
import logging
import time
from typing import Any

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

_PATIENCE = 2.0
"""Seconds for which an answer waits for the controller. The agent's next call would be ten later."""


class HeartbeatHandler:
    def __init__(self, context: Context, memories: CallStates, pause: float) -> None:
        """`pause` is the seconds before an install's last run, so that one outage does not use up all of them."""
        self._pause = pause
        self._client = context.client
        self._caches = context.caches
        self._events = context.events
        self._memories = memories

    def is_routine(self, host: Host, code: int) -> bool:
        """Take note of a report, and say whether its answer is NONE with nothing to write."""
        memory = self._memories[host.name]
        if memory.routine == code:
            return True
        memory.heard(code)
        seen = observe.cached(self._caches, host)
        where = install_state(seen)
        # After another report, or during an install, the caches may trail this replica's own writes.
        if memory.code != code or where is InstallState.DUE or decide(code, where, seen.machine) != NOTHING:
            return False
        if is_settling(seen, now()) or footprint(code, where, host) != host.status.footprint_claim_id:
            return False
        if self._caches.hosts.get(host.name) is host:  # it may have changed while the request was read
            memory.routine = code
        return True

    async def answer(self, host: Host, code: int) -> Answer.ActionRequest:
        memory = self._memories[host.name]
        async with memory.turn():
            deadline = time.monotonic() + _PATIENCE
            while is_settling(observe.cached(self._caches, host), now()) and time.monotonic() < deadline:
                await asyncio.sleep(0.05)
            action = await retry_on_conflict(lambda: self._answer(host, code, memory))
        memory.code = code
        return action

    async def _answer(self, host: Host, code: int, memory: CallState) -> Answer.ActionRequest:
        seen = await observe.live(self._client, host)
        where, machine, task = install_state(seen), seen.machine, seen.task
        if machine and where is not InstallState.HELD and (task or machine.spec.provider_id):
            seen = seen._replace(host=await note_offer(self._client, seen.host, machine.namespace))
        if where is InstallState.DUE and task and (progress := runs.reported(task, code, joined=has_joined(seen))):
            seen = seen._replace(task=await runs.save(self._client, task, progress))
            memory.last_run_due, where = time.monotonic() + self._pause, install_state(seen)
        if (found := footprint(code, where, seen.host)) != seen.host.status.footprint_claim_id:
            changes = {"status": {"footprintClaimID": found or None}}
            seen = seen._replace(host=await self._client.patch(seen.host, changes, status=True))
        decision = decide(code, where, seen.machine)
        if seen.machine:
            await self._mark(seen.machine, decision)
        if decision.action == Answer.DEREGISTER:
            notes = {UNINSTALL_WANTED: None, UNINSTALL_ASKED: seen.host.spec.claim_id}
            await self._client.patch(seen.host, {"metadata": {"annotations": notes}})
            log.info("Host %s is told to uninstall", host.name)
            self._events.normal(host, "UninstallAsked", "Its agent was told to run the uninstall command.")
        if decision.action == Answer.REGISTER and where is InstallState.INSTALLED and seen.machine:
            if memory.gives_up_confirming(time.monotonic()):
                message = f"Host {host.name} does not confirm its install. If it was wiped, delete this machine."
                self._events.warning(seen.machine, "InstallMissing", f"{message} {runs.SEE_LOG}")
            if memory.rests(time.monotonic()):
                return Answer.NONE
        last_run = where is InstallState.DUE and task and len(task.status.steps) == runs.RUN_LIMIT - 1
        return Answer.NONE if last_run and time.monotonic() < memory.last_run_due else decision.action

    async def _mark(self, machine: HostwardMachine, decision: Decision) -> None:
        metadata: dict[str, Any] = {}
        if decision.agent_status:
            metadata["annotations"] = {AGENT_STATUS: decision.agent_status}
        if decision.lets_go:
            metadata["finalizers"] = [name for name in machine.metadata.finalizers if name != HOST_CLEANUP_FINALIZER]
        if metadata:
            await self._client.patch(machine, {"metadata": metadata}, checked=decision.lets_go)
