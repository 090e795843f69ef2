"""The six faults. Each strikes at one write of a hub, or just before one effect of an agent."""

import asyncio
import contextlib
import json

from hostward.api.names import PAUSED
from hostward.kube.errors import ApiError, Unreachable
from tests.faults.sweep import interceptor, states
from tests.faults.sweep.hubs import WatchDelay
from tests.faults.sweep.recorder import at, key_of

RIVAL = "sweep.hostward.dev/rival"


class Fault:
    def __init__(self, world):
        self.world = world
        self.fired = False

    async def at_write(self, hub, request, send):
        """Give the answer that the hub gets. If the write is refused before the fault has fired, the next is tried."""
        raise NotImplementedError

    async def at_effect(self, agent):
        """Whether the agent dies."""
        raise NotImplementedError

    async def after_the_stage(self):
        pass

    def spare_deeds(self):
        """What may be done beyond the clean run's deeds."""


class Crash(Fault):
    async def at_write(self, hub, request, send):
        answer = await send()
        self.fired = hub.dead = True
        self.world.meanwhile(self.world.replace_hub())
        return answer

    async def at_effect(self, agent):
        self.fired = True
        return True


class LostReply(Fault):
    async def at_write(self, hub, request, send):
        await send()
        self.fired = True
        raise Unreachable("Cannot reach the API server: it timed out.")

    async def at_effect(self, agent):
        async def cut():
            await self.world.quiet(0.3)
            agent.relay.cut()

        self.fired = agent.relay.swallows = True
        self.world.meanwhile(cut())
        return False


class Conflict(Fault):
    """Another controller adds its finalizer and annotation, which must survive. Or a twin creates the object first."""

    async def at_write(self, hub, request, send):
        if request.method == "POST":
            self.fired = True
            await send()
        elif obj := self.world.object_of(request):
            self.fired = True
            # The writer may be cancelled meanwhile, and the edit must still be taken back.
            await asyncio.shield(self.world.meanwhile(self._edit(obj, holds=request.method != "DELETE")))
        return await send()

    async def at_effect(self, agent):
        for obj in self.world.objects_of(agent):
            self.fired = True
            await self._edit(obj, holds=True)
        return False

    async def _edit(self, obj, *, holds):
        def add(live):
            finalizers = at(live, "metadata/finalizers", [])
            more = [RIVAL] if holds and not at(live, "metadata/deletionTimestamp") else []
            return {"annotations": {RIVAL: "yes"}, "finalizers": [*finalizers, *more]}

        async def take_back():
            def remove(live):
                if live["metadata"]["uid"] == edited["metadata"]["uid"] and marks_of(live) != marks_of(edited):
                    self.world.complain(f"Another's edit of {key_of(live)} was written over.")
                rest = [name for name in at(live, "metadata/finalizers", []) if name != RIVAL]
                return {"annotations": {RIVAL: None}, "finalizers": rest}

            await self.world.quiet(0.3)
            if not await self.world.edit(obj, remove) and RIVAL in at(edited, "metadata/finalizers", []):
                self.world.complain(f"Another's finalizer on {key_of(obj)} was written over.")

        def marks_of(each):
            return RIVAL in at(each, "metadata/finalizers", []), RIVAL in at(each, "metadata/annotations", {})

        if edited := await self.world.edit(obj, add):
            self.world.meanwhile(take_back())


class StaleView(Fault):
    """The hub hears nothing of the kind until all has come to rest, and has been reconciled again with the old view."""

    loses = False

    async def at_write(self, hub, request, send):
        plural, obj = interceptor.target_of(request)[0], self.world.object_of(request)
        self._hold(plural if plural in hub.watched else "", [obj] if obj else [])
        return await send()

    async def at_effect(self, agent):
        self._hold("", self.world.objects_of(agent))
        return False

    def _hold(self, plural, objects):
        async def release():
            await self.world.quiet(0.3)
            await self.while_held(objects)
            hub.reconcile_everything()
            await self.world.quiet(0.3)
            hold.over.set()

        self.fired, hub = True, self.world.hub
        hub.hold = hold = WatchDelay(plural, loses=self.loses)
        self.world.meanwhile(release())

    async def while_held(self, objects):
        pass


class MissedState(StaleView):
    """The same, but the objects are also paused and let go again, and all that was held is lost."""

    loses = True

    async def while_held(self, objects):
        for obj in objects:
            for value in "", None:
                await self.world.edit(obj, lambda _, value=value: {"annotations": {PAUSED: value}})


class TwoLeaders(Fault):
    """The leader freezes with its write on the way. Another ends the stage. Then the write arrives, and for a second
    the first goes on from its old caches, as one whose clock stood still would, in the belief that it leads."""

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
        self.world.meanwhile(self.world.add_hub())

    def spare_deeds(self):
        """Kubernetes has no precondition for a create. A late task or maintenance must have no effect, and go again."""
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
        old.hold = WatchDelay("", loses=False)
        old.awake.set()
        old.reconcile_everything()
        await world.quiet(0.4)
        old.hold.over.set()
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
