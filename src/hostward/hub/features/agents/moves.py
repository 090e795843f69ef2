"""The setting that tells agents the hub's new address, and the count of who has it."""

from collections import Counter
from collections.abc import Callable
from typing import Generic

import msgspec
from msgspec.structs import replace

from hostward.api.agents import MOVE_NAME, MOVED, AgentMove, AgentMoveSpec
from hostward.api.meta import Condition, Key, find_condition
from hostward.api.names import is_paused
from hostward.hub.features.agents import progress
from hostward.hub.gateway.session import R
from hostward.hub.gateway.settings import revision_of
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import save_status
from hostward.kube.controller import Controller
from hostward.kube.informer import Informer
from hostward.wire import hub_move
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import MOVE_SETTING


class MoveSource(Generic[R]):
    """For hosts, or for clusters."""

    name = MOVE_SETTING

    def __init__(self, context: Context, subjects: Informer[R]) -> None:
        self._context = context
        self._subjects: Informer[R] = subjects

    def on_change(self, wake: Callable[[str], None]) -> None:
        def changed(old: AgentMove | None, new: AgentMove | None) -> None:
            if not (old and new and (old.spec, is_paused(old)) == (new.spec, is_paused(new))):
                for subject in self._subjects.all():
                    wake(str(subject.key))

        self._context.caches.agent_moves.subscribe(changed)

    def open(self, subject: R) -> "_Channel[R]":
        return _Channel(self._context)


class _Channel(Generic[R]):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._in_use = False
        self._target: AgentMoveSpec | None = None
        self._report: pb.SettingReport | None = None

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._in_use = True
        self._report = report if latest or report.error else self._report

    def document(self, subject: R) -> bytes | None:
        """An agent that has never heard of a move is sent nothing. One that has must hear that it is off."""
        move = self._context.caches.agent_moves.get(MOVE_NAME)
        self._target = to = move.spec if move else None
        self._in_use = self._in_use or to is not None
        place = hub_move.Place(to.host, to.link_port, to.web_port) if to else None
        document = msgspec.json.encode(hub_move.Document(hub_move.VERSION, place))
        if move and is_paused(move):  # as after a restore: no one is told, but those who were still show their arrival
            self._target = to if self._report and self._report.revision == revision_of(document) else None
            return None
        return document if self._in_use else None

    async def before_sending(self, subject: R) -> None:
        """Once it may have another address, nothing may go on saying that it has the last."""
        self._report = None
        await self._show(subject, None)

    async def record(self, subject: R) -> None:
        if not self._context.caches.agent_moves.get(MOVE_NAME):
            await self._show(subject, None)
        elif self._report and self._target:
            await self._show(subject, progress.reported(self._target, self._report))

    async def _show(self, subject: R, wanted: Condition | None) -> None:
        if wanted:
            await save_status(self._context.client, subject, [wanted])
        elif find_condition(subject.status.conditions, MOVED):
            others = tuple(each for each in subject.status.conditions if each.type != MOVED)
            await self._context.client.replace_status(subject, replace(subject.status, conditions=others))


def move_controller(context: Context) -> Controller:
    caches, the_move = context.caches, [Key("", MOVE_NAME)]

    async def reconcile(key: Key) -> None:
        move = caches.agent_moves.get(key.name)
        if move and not is_paused(move):
            agents = progress.with_agents(caches.hosts.all(), caches.clusters.all())
            tally = Counter(progress.of(each, move.spec).reason for each in agents)
            counts = {"moved": tally[progress.MOVED], "told": tally[progress.TOLD], "untold": tally[progress.UNTOLD]}
            await save_status(context.client, move, [progress.ready(move.spec, tally)], total=len(agents), **counts)

    controller = Controller("agent move", reconcile, workers=1, rest=0.5)
    controller.watch(caches.agent_moves)
    controller.watch(caches.hosts, lambda _: the_move, aspect=lambda host: (host.spec, host.status.conditions))
    controller.watch(caches.clusters, lambda _: the_move, aspect=lambda each: (each.spec, each.status.conditions))
    return controller
