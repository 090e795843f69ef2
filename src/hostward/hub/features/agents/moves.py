"""Sends agents the hub's new address as a setting, and counts the agents that have it."""

from collections import Counter
from collections.abc import Callable
from typing import Generic

import msgspec
from msgspec.structs import replace

from hostward.api.agents import MOVE_NAME, MOVED, AgentMove, AgentMoveSpec, MoveReason
from hostward.api.meta import find_condition
from hostward.api.names import is_paused
from hostward.hub.features.agents import move_progress
from hostward.hub.gateway.session import R
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import save_status
from hostward.kube.informer import Informer
from hostward.wire import hub_move
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import MOVE_SETTING, revision_of


class MoveSource(Generic[R]):
    """The source of the setting, for the agents of either hosts or clusters."""

    name = MOVE_SETTING

    def __init__(self, context: Context, subjects: Informer[R]) -> None:
        self._context = context
        self._subjects: Informer[R] = subjects

    def on_change(self, wake: Callable[[str], None]) -> None:
        def changed(old: AgentMove | None, new: AgentMove | None) -> None:
            if old and new and old.spec == new.spec and is_paused(old) == is_paused(new):
                return
            for subject in self._subjects.all():
                wake(str(subject.key))

        self._context.caches.agent_moves.subscribe(changed)

    def open(self, subject: R) -> "_Channel[R]":
        return _Channel(self._context)


class _Channel(Generic[R]):
    """The setting on one agent's connection."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._in_use = False
        self._target: AgentMoveSpec | None = None
        self._report: pb.SettingReport | None = None

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._in_use = True
        if latest or report.error:
            self._report = report

    def document(self, subject: R) -> bytes | None:
        """Give the setting.

        An agent that has never heard of a move gets none; one that has must hear that it is off.
        """
        move = self._context.caches.agent_moves.get(MOVE_NAME)
        target = move.spec if move else None
        self._target = target
        self._in_use = self._in_use or target is not None
        place = hub_move.Destination(target.host, target.link_port, target.web_port) if target else None
        document = msgspec.json.encode(hub_move.Document(hub_move.VERSION, place))
        if move and is_paused(move):  # as after a restore: no agent is told, but those that were still report
            was_told = self._report is not None and self._report.revision == revision_of(document)
            self._target = target if was_told else None
            return None
        return document if self._in_use else None

    async def before_sending(self, subject: R) -> None:
        """Clear the agent's last answer, which may be about another address."""
        self._report = None
        await self._clear_answer(subject)

    async def record(self, subject: R) -> None:
        if not self._context.caches.agent_moves.get(MOVE_NAME):
            await self._clear_answer(subject)
        elif self._report and self._target:
            moved, answer = move_progress.status_from_report(self._target, self._report)
            await save_status(self._context.client, subject, [moved], move=answer)

    async def _clear_answer(self, subject: R) -> None:
        if find_condition(subject.status.conditions, MOVED):
            others = tuple(each for each in subject.status.conditions if each.type != MOVED)
            await self._context.client.replace_status(subject, replace(subject.status, conditions=others, move=None))


async def reconcile_move(context: Context, move: AgentMove) -> None:
    """Count the agents that have moved, have been told, or have not, in the AgentMove's status."""
    caches = context.caches
    agents = move_progress.with_agents(caches.hosts.all(), caches.clusters.all())
    counts = Counter(move_progress.progress_of(agent, move.spec).reason for agent in agents)
    await save_status(
        context.client,
        move,
        [move_progress.ready_condition(move.spec, counts)],
        total=len(agents),
        moved=counts[MoveReason.MOVED],
        told=counts[MoveReason.TOLD],
        untold=counts[MoveReason.NOT_TOLD],
    )
