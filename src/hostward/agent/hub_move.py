"""Applies the `hub-move` setting, and reports the move's progress to the hub."""

from hostward.agent.state import StateDir
from hostward.link.move import HubMove


class MoveApplier:
    """The `SettingApplier` for a move. It hands the document to `HubMove`, which the redial loop follows."""

    def __init__(self, move: HubMove, state: StateDir) -> None:
        self._move = move
        self._state = state
        self._reported: bytes | None = None
        self._in_use = False

    def take(self, document: bytes) -> None:
        self._move.take(document)
        self._in_use = True

    async def apply(self, unsaved: str) -> bytes | None:
        self._reported = self._current_state()
        return self._reported

    def is_due(self) -> bool:
        return self._current_state() != self._reported

    def _current_state(self) -> bytes | None:
        return self._move.state(self._state.hub()) if self._in_use else None
