"""The `hub-move` setting. The link follows it; this keeps the hub told of how that goes."""

from hostward.agent.state import StateDir
from hostward.link.move import HubMove


class MoveApplier:
    def __init__(self, move: HubMove, state: StateDir) -> None:
        self._move = move
        self._state = state
        self._told: bytes | None = None
        self._in_use = False

    def take(self, document: bytes) -> None:
        self._move.take(document)
        self._in_use = True

    async def apply(self, unsaved: str) -> bytes | None:
        self._told = self._now()
        return self._told

    def is_due(self) -> bool:
        return self._now() != self._told

    def _now(self) -> bytes | None:
        return self._move.state(self._state.hub()) if self._in_use else None
