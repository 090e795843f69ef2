"""Applies the `access` setting by running account syncs in a thread, one at a time.

The sync code is imported on first use, to save memory on a host that has never had a user.
"""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hostward.agent.threads import in_thread

if TYPE_CHECKING:
    from hostward.agent.access.desired import DesiredAccounts
    from hostward.agent.access.sync import AccountSync


class AccessApplier:
    """The `SettingApplier` for SSH accounts. It also removes a team's accounts during a clean-up."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = asyncio.Lock()
        self._sync: AccountSync | None = None
        self._desired: DesiredAccounts | None = None
        self._saved: DesiredAccounts | None = None
        self._interrupted = False

    def take(self, document: bytes) -> None:
        from hostward.agent.access.desired import parse_document

        self._desired, self._interrupted = parse_document(document), True

    def is_due(self) -> bool:
        return self._sync is not None and not self._lock.locked() and self._sync.is_due()

    async def apply(self, unsaved: str) -> bytes | None:
        if not self._is_in_use():
            return None
        sync, desired, saved = self._load()
        self._interrupted = False
        if not unsaved:
            self._saved = desired
        async with self._lock:
            if unsaved:
                return msgspec.json.encode(await in_thread(sync.run_unsaved, desired, saved, unsaved))
            caller = asyncio.current_task()
            assert caller is not None
            state = await in_thread(sync.run, desired, lambda: self._interrupted or bool(caller.cancelling()))
        return msgspec.json.encode(state)

    async def clean_up(self, claim: str) -> int:
        """Remove the accounts of the team that had this claim, and return how many there were."""
        if not self._is_in_use():
            return 0
        self._interrupted = True
        async with self._lock:
            sync, desired, _ = self._load()
            return await in_thread(sync.clean_up, desired, claim)

    def _is_in_use(self) -> bool:
        return self._desired is not None or self._folder.exists()

    def _load(self) -> "tuple[AccountSync, DesiredAccounts, DesiredAccounts]":
        from hostward.agent.access.desired import DesiredAccounts
        from hostward.agent.access.sync import AccountSync

        self._sync = self._sync or AccountSync(self._folder)
        return self._sync, self._desired or DesiredAccounts(), self._saved or DesiredAccounts()
