"""Runs the rounds off the event loop, one at a time. A host that has never had a user does not even load them."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hostward.agent.threads import in_thread

if TYPE_CHECKING:
    from hostward.agent.access.desired import DesiredAccounts
    from hostward.agent.access.sync import AccountSync


class AccessApplier:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._turn = asyncio.Lock()
        self._rounds: AccountSync | None = None
        self._wishes: DesiredAccounts | None = None
        self._saved: DesiredAccounts | None = None
        self._interrupted = False

    def take(self, document: bytes) -> None:
        from hostward.agent.access.desired import parse_document

        self._wishes, self._interrupted = parse_document(document), True

    def is_due(self) -> bool:
        return self._rounds is not None and not self._turn.locked() and self._rounds.is_due()

    async def apply(self, unsaved: str) -> bytes | None:
        if not self._is_in_use():
            return None
        rounds, wishes, saved = self._load()
        self._interrupted = False
        if not unsaved:
            self._saved = wishes
        async with self._turn:
            if unsaved:
                return msgspec.json.encode(await in_thread(rounds.play_unsaved, wishes, saved, unsaved))
            caller = asyncio.current_task()
            assert caller is not None
            state = await in_thread(rounds.play, wishes, lambda: self._interrupted or bool(caller.cancelling()))
        return msgspec.json.encode(state)

    async def clean_up(self, claim: str) -> int:
        """Remove the accounts of the team that had this claim, and give their number."""
        if not self._is_in_use():
            return 0
        self._interrupted = True
        async with self._turn:
            rounds, wishes, _ = self._load()
            return await in_thread(rounds.clean_up, wishes, claim)

    def _is_in_use(self) -> bool:
        return self._wishes is not None or self._folder.exists()

    def _load(self) -> "tuple[AccountSync, DesiredAccounts, DesiredAccounts]":
        from hostward.agent.access.desired import DesiredAccounts
        from hostward.agent.access.sync import AccountSync

        self._rounds = self._rounds or AccountSync(self._folder)
        return self._rounds, self._wishes or DesiredAccounts(), self._saved or DesiredAccounts()
