"""Runs real hubs in the sweep's process, whose access to the store can be cut, paused, or delayed for one kind."""

import asyncio
import functools
import importlib
import time
from datetime import timedelta

from hostward.base.backoff import Backoff
from hostward.base.supervise import cancel
from hostward.cluster.capabilities import DESCRIPTIONS
from hostward.hub import main
from hostward.hub.gateway.links import LinkTracker
from hostward.hub.runtime import store_setup
from hostward.hub.runtime.addresses import LINK_PORT, ListenOptions
from hostward.hub.runtime.caches import Caches
from hostward.kube.controller import Controller
from hostward.kube.errors import Forbidden, Gone, Unreachable
from tests.faults.sweep import interceptor
from tests.support.store import CACHE

SHORTER_WAITS = {
    "kube.informer.RECONNECT": Backoff(0.05, 0.5),
    "hub.features.enrolment.tokens._SETTLE": 0.2,
    "hub.features.access.rosters.GRACE": 1.0,
    "hub.features.pools.limits.RESERVATION_LIFETIME": timedelta(seconds=3),
    **{f"hub.features.pools.{module}.RECOUNT_SECONDS": 1.0 for module in ("claims", "grants", "pools", "setup")},
}
"""Constants of the hub that the sweep shortens, by their dotted names below `hostward`."""
_NOT_SWEPT = ("leases", "events")


def patch_hub():
    """Patch the hub to skip the store's set-up, which is already done, and to expose its controllers and caches."""

    async def done_already(*_):
        pass

    def remembered(cls, place):
        init = cls.__init__

        @functools.wraps(init)
        def remember(made, *arguments, **options):
            init(made, *arguments, **options)
            getattr(interceptor.OWNER.get(), place).append(made)

        cls.__init__ = remember

    store_setup.install_kinds = store_setup.publish_address = store_setup.install_policies_if_allowed = done_already
    remembered(Controller, "controllers")
    remembered(Caches, "caches")
    remembered(LinkTracker, "links")
    for name, value in SHORTER_WAITS.items():
        module, _, constant = f"hostward.{name}".rpartition(".")
        assert hasattr(importlib.import_module(module), constant), name
        setattr(importlib.import_module(module), constant, value)


class WatchDelay:
    """Delays a hub's watch events of one kind, or of all kinds if `plural` is empty. With `loses`, they are lost."""

    def __init__(self, plural, *, loses):
        self.plural, self.loses = plural, loses
        self.over = asyncio.Event()


class Hub:
    """One hub, all of whose requests to the store pass through `exchange`."""

    def __init__(self, world, replica, address):
        self.world, self.replica, self.link = world, replica, (address, LINK_PORT)
        self.controllers, self.caches, self.links, self.watched = [], [], [], set()
        self.watch_delay, self.dead = None, False
        self.written = []
        """The requests that the store has accepted."""
        self.awake, self.may_renew, self.ready = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.awake.set()
        self.may_renew.set()
        options = main.HubOptions(
            world.worker.hub_access,
            ListenOptions(bind=address),
            CACHE,
            replica,
            capabilities=DESCRIPTIONS,
            release_mirror="none",
        )
        self.task = interceptor.start_as(self, main.run_hub(options, lambda _: self.ready.set()))
        self.task.add_done_callback(
            lambda task: task.cancelled() or world.report_problem(f"A hub ended: {task.exception()!r}")
        )

    def pause(self):
        self.awake.clear()
        self.may_renew.clear()

    async def stop(self):
        """Stop the hub as a crash would: cut off the store first, so that its shutdown cannot write."""
        self.dead = True
        self.awake.set()
        self.may_renew.set()
        if self.watch_delay:
            self.watch_delay.over.set()
        await cancel(self.task)

    def reconcile_everything(self):
        for controller in self.controllers:
            controller.resync()
        for links in self.links:
            for name in links.sessions:
                links.wake(name)

    def is_idle(self):
        """Return whether the hub leads, and no controller has a key queued or in progress."""
        return all(each._subscriptions and not (each.depth or each._queue._processing) for each in self.controllers)

    async def exchange(self, transport, request):
        plural = interceptor.target_of(request)[0]
        await self._wait_until_allowed(plural)
        try:
            if request.watch_seconds:
                async with interceptor.pieces(transport, request) as pieces:
                    async for piece in pieces:
                        self.watched.add(plural)
                        await self._wait_out_delay(plural)
                        yield piece
                return
            if request.method == "GET" or plural in _NOT_SWEPT:
                self.world.look_for_secrets(request.body)
                answer = await interceptor.send(transport, request)
            else:
                answer = await self.world.write(self, transport, request)
                self.written.append(request)
        except Forbidden as error:
            self.world.report_problem(f"The chart's role lacks a right: {error}")
            raise
        await self._wait_until_allowed(plural)
        yield b""
        yield answer

    async def _wait_until_allowed(self, plural):
        await (self.may_renew if plural == "leases" else self.awake).wait()
        if self.dead:
            raise Unreachable("This hub is dead.")

    async def _wait_out_delay(self, plural):
        if (delay := self.watch_delay) and delay.plural in ("", plural) and not delay.over.is_set():
            self.world.last_write = time.monotonic()
            await delay.over.wait()
            if delay.loses:
                raise Gone(410, "Expired", "too old resource version")
        await self._wait_until_allowed("")
