"""Runs one scenario: its hubs and agents, the fault that waits for its point, and the checks after each stage."""

import asyncio
import collections
import contextlib
import json
import os
import time
from dataclasses import dataclass, field

from hostward.base.supervise import cancel
from hostward.kube.errors import ApiError, Conflict, NotFound
from tests.faults.sweep import interceptor, invariants, states
from tests.faults.sweep.faults import FAULTS
from tests.faults.sweep.hubs import Hub
from tests.faults.sweep.recorder import KINDS, MERGE, TEAM, at, key_of, path_of

STAGE_TIMEOUT = float(os.environ.get("SWEEP_STAGE_TIMEOUT", "90"))
"""The seconds that a stage may take, and that the state may then take to converge."""
_CLEAN_REST = 2.5
_LEASE = "/apis/coordination.k8s.io/v1/namespaces/hostward-system/leases/hub-leader"
_BY_PLURAL = {kind.plural: name for name, kind in KINDS.items()}


@dataclass
class StageRecord:
    """What a stage did: its end state, its counted changes, and its points."""

    state: collections.Counter
    changes: collections.Counter
    points: dict = field(default_factory=dict)
    """Maps each point to whether the hub takes part in it or is told of it."""
    made_again: bool = False


class Uncertain(Exception):
    """An agent died in a step that is not safe to repeat, and said so. A person has to decide what follows."""


class ScenarioRun:
    """The state of one run, which stages and faults get as `world`."""

    def __init__(self, worker):
        self.worker, self.client, self.recorder = worker, worker.client, worker.recorder
        self.agents, self.secrets, self.watchers = [], [worker.kubeconfig_key], []
        self.problems_found, self.trace, self.token = [], [], None
        self.last_write, self.fault, self.listing = time.monotonic(), None, False
        self._hubs, self._agent_tasks, self._stage_tasks = [], [], []
        self._counts, self._in_flight = collections.Counter(), collections.Counter()
        self._points, self._target_point, self._writes = {}, None, 0

    async def __aenter__(self):
        await self._start_hub("a")
        return self

    async def __aexit__(self, *_):
        for task in self._stage_tasks + self._agent_tasks:
            with contextlib.suppress(Exception):  # it is among the problems_found
                await cancel(task)
        await asyncio.gather(*(hub.stop() for hub in self._hubs), return_exceptions=True)
        await self.recorder.wipe()

    # For scenarios

    async def create(self, kind, name, metadata=None, **fields):
        manifest = {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}}
        made = json.loads(await self.client.request("POST", KINDS[kind].path(TEAM), manifest | fields))
        self.last_write = time.monotonic()
        return made

    async def change(self, kind, name, subresource="", **changes):
        await self.client.request("PATCH", path_of(kind, TEAM, name) + subresource, changes, content_type=MERGE)
        self.last_write = time.monotonic()

    async def delete(self, kind, name):
        await self.client.request("DELETE", path_of(kind, TEAM, name), {"gracePeriodSeconds": 0})
        await self.until(f"{kind} {name} to go", lambda: not self.recorder.get(kind, name))

    async def reaches(self, kind, name, reason):
        def has_it():
            conditions = at(self.recorder.get(kind, name), "status/conditions", ())
            return any((each["type"], each["reason"]) == ("Ready", reason) for each in conditions)

        await self.until(f"{kind} {name} to be {reason}", has_it)

    async def until(self, what, check):
        deadline = time.monotonic() + STAGE_TIMEOUT
        while not check():
            assert not self.problems_found, "\n".join(self.problems_found)
            assert time.monotonic() < deadline, f"Timed out waiting for {what}.\n{self._ready_conditions()}"
            if any(at(task, "status/phase") == "Uncertain" for task in self.recorder.all("HostTask")):
                raise Uncertain
            await asyncio.sleep(0.03)

    def add(self, agent):
        self.agents.append(agent)
        self._agent_tasks.append(self._background(agent.run()))
        return agent

    # For faults

    def run_during_stage(self, job):
        """Start a background task that must finish before the stage ends."""
        self._stage_tasks.append(self._background(job))
        return self._stage_tasks[-1]

    async def quiet(self, seconds):
        """Wait until nothing has been written for `seconds`, or for at most eight times that long."""
        began = time.monotonic()
        while self._in_flight.total() or time.monotonic() < max(began, self.last_write) + seconds:
            if time.monotonic() > began + 8 * seconds:
                return
            await asyncio.sleep(0.03)

    async def replace_hub(self):
        await self.hub.stop()
        await self._start_hub(self.hub.replica)

    async def add_hub(self):
        await self._start_hub(f"{self.hub.replica}a")

    def object_of(self, request):
        plural, name, _ = interceptor.target_of(request)
        kind = _BY_PLURAL.get(plural)
        is_of_all = request.method == "DELETE" and not name
        return next(iter(self.recorder.all(kind)), None) if is_of_all else self.recorder.get(kind, name)

    def objects_of(self, agent):
        tasks = (task for task in self.recorder.all("HostTask") if task["spec"]["host"] == agent.name)
        own = self.recorder.get("Host", agent.name) or self.recorder.get("HostwardCluster", agent.name)
        return [own, *(task for task in tasks if at(task, "status/phase") != "Succeeded")] if own else []

    async def edit(self, obj, changes_for):
        """Change an object's metadata by compare-and-swap. Return the result, or None if the object is gone."""
        path = path_of(*key_of(obj))
        while True:
            try:
                live = json.loads(await self.client.request("GET", path))
                metadata = changes_for(live) | {"resourceVersion": live["metadata"]["resourceVersion"]}
                self.last_write = time.monotonic()
                return json.loads(await self.client.request("PATCH", path, {"metadata": metadata}, content_type=MERGE))
            except Conflict:
                continue
            except NotFound:
                return None

    # For hubs and agents

    def report_problem(self, problem):
        self.problems_found.append(problem)

    def look_for_secrets(self, data):
        if data and any(secret.encode() in data for secret in self.secrets):
            self.report_problem(f"A secret shows in: {data[:200]}")

    async def write(self, hub, transport, request):
        plural, name, subresource = interceptor.target_of(request)
        name = name or at(json.loads(request.body or "{}"), "metadata/name", "")
        what = states.masked(" ".join(filter(None, (request.method, plural, name, subresource))))
        self.look_for_secrets(request.body)

        async def send():
            self._in_flight[what] += 1
            try:
                answer = await interceptor.send(transport, request)
            except ApiError as error:
                self._note(hub.replica, what, f"refused: {error.reason}")
                raise
            finally:
                self._in_flight[what] -= 1
            self._writes += 1
            self._note(hub.replica, what, (request.body or b"").decode())
            self._reach(what, is_visible_to_hub=True)
            return answer

        return await (self.fault.at_write(hub, request, send) if self._is_next(what) else send())

    async def effect(self, agent, verb, target, *, is_visible_to_hub):
        """Record an agent's next effect, and return whether the agent is to die in place of it."""
        what = states.masked(f"{agent.name}: {verb} {target}")
        for watcher in self.watchers:
            watcher()
        self._note(what)
        dies = self._is_next(what) and await self.fault.at_effect(agent)
        self._reach(what, is_visible_to_hub=is_visible_to_hub)
        return dies

    # For the sweep

    async def run_stage(self, stage, clean=None, injection=None):
        """Run a stage and its checks. `clean` is its record with no fault; `injection` is a fault's name and point."""
        self._counts, self._points, self.listing = collections.Counter(), {}, True
        self.fault, self._target_point = (FAULTS[injection[0]](self), injection[1]) if injection else (None, None)
        before = states.count_changes(self.recorder.history())
        self._note(f"--- {stage.__name__}", injection)
        try:
            await stage(self)
            await self._settle(clean)
            self.listing = False
            if self.fault and self.fault.fired and len(self._live_hubs()) > 1:
                await self.fault.after_the_stage()
                await self._settle(clean)
            await self._check_idempotent()
        finally:
            self._check_invariants()
        record = StageRecord(self.state(), states.count_changes(self.recorder.history()) - before, self._points)
        if clean:
            if (spare := self.fault and self.fault.allowed_extra_changes()) and record.changes == clean.changes + spare:
                record.changes, record.made_again = clean.changes, True
            assert record.changes == clean.changes, (
                f"Other changes:\n{states.difference(clean.changes, record.changes)}"
            )
        return record

    async def _settle(self, clean):
        deadline = time.monotonic() + STAGE_TIMEOUT
        while True:
            await self.until("the hub to come to rest", self._is_idle)
            await self.quiet(0.3 if clean else _CLEAN_REST)
            assert not self.problems_found, "\n".join(self.problems_found)
            if not all(task.done() for task in self._stage_tasks) or self._in_flight.total():
                problem = "The fault has not ended."
            elif not clean and (orphans := self.recorder.orphans()):
                problem = f"These have outlived their owners: {orphans}"
            elif clean and (differing := states.difference(clean.state, self.state())):
                problem = f"The end state differs:\n{differing}"
            elif not (problem := self._stale_cache()):
                return
            assert time.monotonic() < deadline, problem

    async def _check_idempotent(self):
        writes, since = self._writes, len(self.trace)
        self.hub.reconcile_everything()
        await self.until("the hub to go through everything", self._is_idle)
        await self.quiet(0.2)
        assert self._writes == writes, "Reconciling again wrote:\n" + "\n".join(self.trace[since:])

    def _check_invariants(self):
        for agent in self.agents:
            self.look_for_secrets(agent.log.encode())
            assert "Traceback" not in agent.log, agent.log[-3000:]
        problems = self.problems_found + invariants.violations(self.recorder.history())
        assert not problems, "\n".join(problems)

    def _stale_cache(self):
        for informer in (each for each in self.hub.caches[0].informers if each.cls.KIND.name in KINDS):
            kind = informer.cls.KIND.name
            cached = {obj.metadata.resource_version for obj in informer.all()}
            if cached != {obj["metadata"]["resourceVersion"] for obj in self.recorder.all(kind)}:
                return f"The hub's cache of {kind} differs from the store."
        return ""

    def state(self):
        return states.snapshot(self.recorder.objects, self.agents)

    def _ready_conditions(self):
        ready = ((key, each) for key, obj in self.recorder.objects.items() for each in at(obj, "status/conditions", ()))
        return "\n".join(f"  {key}: {c.get('reason')} {c.get('message')}" for key, c in ready if c["type"] == "Ready")

    def _is_next(self, what):
        armed = self.fault and self.listing and not self.fault.fired
        return bool(armed) and self._target_point == f"{what} #{self._counts[what] + self._in_flight[what] + 1}"

    def _reach(self, what, *, is_visible_to_hub):
        self._counts[what] += 1
        if self.listing:
            self._points[f"{what} #{self._counts[what]}"] = is_visible_to_hub

    def _note(self, *words):
        self.last_write = time.monotonic()
        self.trace.append(f"{self.last_write % 1000:7.2f} {' '.join(map(str, words))}"[:400])

    def _is_idle(self):
        """Return whether the hub that is now in service is idle."""
        return self.hub.is_idle()

    def _live_hubs(self):
        return [hub for hub in self._hubs if not hub.dead]

    def _background(self, job):
        def ended(task):
            if not task.cancelled() and task.exception():
                self.report_problem(f"In the sweep itself: {task.exception()!r}")

        task = interceptor.start_as(None, job)
        task.add_done_callback(ended)
        return task

    async def _start_hub(self, replica):
        """Start a hub, clear the lease and cut the agents' connections, since those time-outs are not under test."""
        with contextlib.suppress(NotFound):
            await self.client.request("PATCH", _LEASE, {"spec": {"holderIdentity": None}}, content_type=MERGE)
        self.hub = Hub(self, replica, self.worker.next_address())
        self._hubs.append(self.hub)
        self._note("a hub starts:", replica)
        for agent in self.agents:
            agent.relay.cut()
        await self.until("a hub to start", self.hub.ready.is_set)
