"""Defines the six faults. Each fires at one write of a hub, or just before one effect of an agent."""

import asyncio
import contextlib
import json

from hostward.api.names import PAUSED
from hostward.kube.errors import ApiError, Unreachable
from tests.faults.sweep import interceptor, states
from tests.faults.sweep.hubs import WatchDelay
from tests.faults.sweep.recorder import at, key_of

OTHER_CONTROLLER = "sweep.hostward.dev/rival"


class Fault:
    """A fault that is armed for one point of one stage."""

    def __init__(self, world):
        self.world = world
        self.fired = False

    async def at_write(self, hub, request, send):
        """Return the answer that the hub gets. If the store refuses the write first, the next write is tried."""
        raise NotImplementedError

    async def at_effect(self, agent):
        """Return whether the agent dies in place of the effect."""
        raise NotImplementedError

    async def after_the_stage(self):
        pass

    def allowed_extra_changes(self):
        """Return the changes that are allowed on top of the clean run's."""


class Crash(Fault):
    """The hub dies just after its write, or the agent just before its effect."""

    async def at_write(self, hub, request, send):
        answer = await send()
        self.fired = hub.dead = True
        self.world.run_during_stage(self.world.replace_hub())
        return answer

    async def at_effect(self, agent):
        self.fired = True
        return True


class LostReply(Fault):
    """The write or the effect happens, and its sender never learns that."""

    async def at_write(self, hub, request, send):
        await send()
        self.fired = True
        raise Unreachable("Cannot reach the API server: it timed out.")

    async def at_effect(self, agent):
        async def cut():
            await self.world.quiet(0.3)
            agent.relay.cut()

        self.fired = agent.relay.drops_upstream = True
        self.world.run_during_stage(cut())
        return False


class Conflict(Fault):
    """Another controller adds a finalizer and an annotation, which must survive, or creates the object first."""

    async def at_write(self, hub, request, send):
        if request.method == "POST":
            self.fired = True
            await send()
        elif obj := self.world.object_of(request):
            self.fired = True
            # The writer may be cancelled meanwhile, and the edit must still be taken back.
            await asyncio.shield(self.world.run_during_stage(self._edit(obj, holds=request.method != "DELETE")))
        return await send()

    async def at_effect(self, agent):
        for obj in self.world.objects_of(agent):
            self.fired = True
            await self._edit(obj, holds=True)
        return False

    async def _edit(self, obj, *, holds):
        def add(live):
            finalizers = at(live, "metadata/finalizers", [])
            more = [OTHER_CONTROLLER] if holds and not at(live, "metadata/deletionTimestamp") else []
            return {"annotations": {OTHER_CONTROLLER: "yes"}, "finalizers": [*finalizers, *more]}

        async def undo_edit():
            def remove(live):
                if live["metadata"]["uid"] == edited["metadata"]["uid"] and marks_of(live) != marks_of(edited):
                    self.world.report_problem(f"Another's edit of {key_of(live)} was written over.")
                rest = [name for name in at(live, "metadata/finalizers", []) if name != OTHER_CONTROLLER]
                return {"annotations": {OTHER_CONTROLLER: None}, "finalizers": rest}

            await self.world.quiet(0.3)
            if not await self.world.edit(obj, remove) and OTHER_CONTROLLER in at(edited, "metadata/finalizers", []):
                self.world.report_problem(f"Another's finalizer on {key_of(obj)} was written over.")

        def marks_of(each):
            return OTHER_CONTROLLER in at(each, "metadata/finalizers", []), OTHER_CONTROLLER in at(
                each, "metadata/annotations", {}
            )

        if edited := await self.world.edit(obj, add):
            self.world.run_during_stage(undo_edit())


class StaleView(Fault):
    """The hub's watch of a kind is delayed until the hub is idle and has reconciled again from its old cache."""

    loses = False

    async def at_write(self, hub, request, send):
        plural, obj = interceptor.target_of(request)[0], self.world.object_of(request)
        self._delay_watch(plural if plural in hub.watched else "", [obj] if obj else [])
        return await send()

    async def at_effect(self, agent):
        self._delay_watch("", self.world.objects_of(agent))
        return False

    def _delay_watch(self, plural, objects):
        async def release():
            await self.world.quiet(0.3)
            await self.during_delay(objects)
            hub.reconcile_everything()
            await self.world.quiet(0.3)
            delay.over.set()

        self.fired, hub = True, self.world.hub
        hub.watch_delay = delay = WatchDelay(plural, loses=self.loses)
        self.world.run_during_stage(release())

    async def during_delay(self, objects):
        pass


class MissedState(StaleView):
    """Like `StaleView`, but the objects are paused and resumed meanwhile, and the delayed events are lost."""

    loses = True

    async def during_delay(self, objects):
        for obj in objects:
            for value in "", None:
                await self.world.edit(obj, lambda _, value=value: {"annotations": {PAUSED: value}})


class TwoLeaders(Fault):
    """The leader freezes with a write in flight, and another hub finishes the stage.

    Then the write arrives, and for a second the old hub carries on from its stale caches, believing that it still
    leads.
    """

    _late = None

    async def at_write(self, hub, request, send):
        self._late = request
        self._freeze()
        await hub.awake.wait()
        raise Unreachable("Cannot reach the API server: it timed out.")

    async def at_effect(self, agent):
        self._freeze()
        return False

    def _freeze(self):
        self.fired, self._old = True, self.world.hub
        self._old.pause()
        self.world.run_during_stage(self.world.add_hub())

    def allowed_extra_changes(self):
        """Allow a late create, which Kubernetes cannot refuse. The object must have no effect, and be deleted."""
        made = (json.loads(each.body) for each in (self._old.written if self.fired else ()) if each.method == "POST")
        spare = (each for each in made if each["kind"] in ("HostTask", "NodeMaintenance"))
        return states.count_changes((deed, each) for each in spare for deed in ("ADDED", "DELETED"))

    async def after_the_stage(self):
        world, old, late = self.world, self._old, self._late
        old.written.clear()
        if late:
            with contextlib.suppress(ApiError):
                await interceptor.send(world.client.transport, late)
                old.written.append(late)
        old.watch_delay = WatchDelay("", loses=False)
        old.awake.set()
        old.reconcile_everything()
        await world.quiet(0.4)
        old.watch_delay.over.set()
        await world.quiet(0.4)
        await old.stop()


FAULTS = {
    "crash": Crash,
    "lost-reply": LostReply,
    "conflict": Conflict,
    "stale-view": StaleView,
    "missed-state": MissedState,
    "two-leaders": TwoLeaders,
}
