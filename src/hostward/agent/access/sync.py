"""Rounds of making the host's accounts agree with what is wished. Whatever takes access away comes first, and one
account's trouble holds up no other."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from hostward.agent.access import ensure, logins, paths, processes, removal, revocation, sudo_expiry
from hostward.agent.access.desired import DesiredAccount, DesiredAccounts
from hostward.agent.access.ledger import Ledger
from hostward.agent.access.report import short, state_of
from hostward.agent.access.sshd import Sshd
from hostward.agent.access.sync_context import SyncContext
from hostward.base.errors import HostwardError
from hostward.wire.access import Problem, Repair, State


class AccountSync:
    """Its methods block, and only one may run at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sshd = Sshd()
        self._marks: list[object] = []
        self._awaited: list[list[int]] = []
        """For each locked account and each login to one, the processes whose end changes something."""
        self._next_expiry = float("inf")

    def play(self, wishes: DesiredAccounts, superseded: Callable[[], bool]) -> State:
        """Once `superseded` it makes no further accounts, so that a revocation never waits behind hundreds."""
        self._marks, self._awaited, self._next_expiry = self._marks_now(), [], float("inf")
        scene = SyncContext(Ledger(self._folder), self._sshd, wishes)
        if not scene.ledger.exists and paths.KEYS.is_dir() and any(paths.KEYS.iterdir()):
            raise HostwardError(f"{self._folder} is lost, so no account is changed. Restore it, or empty {paths.KEYS}.")
        unwanted = scene.unwanted()
        removal.remove_keys_and_sudo(scene, unwanted)
        removal.remove_accounts(scene, unwanted, wishes.end_logins)
        with scene.noting():
            removal.remove_stray_files(scene)
        logins.note_old_logins(scene)
        wired = bool(scene.wanted) and ensure.set_up_sshd(scene)
        for wish in sorted(scene.wanted.values(), key=lambda wish: _urgency(scene, wish)):
            if scene.accounts.exists(wish.account) or (wired and not superseded()):
                with scene.noting(wish.account):
                    ensure.ensure_account(scene, wish)
        revocation.revoke_lost_access(scene)
        now = time.time()
        logins.end_expired(scene, now)
        self._next_expiry = logins.next_expiry(scene, now)
        with scene.noting():
            sudo_expiry.ensure_timer()
        with scene.noting():
            removal.tear_down_sshd(scene)
            if scene.repairs:
                scene.ledger.note(repair=Repair(int(time.time()), short("; ".join(scene.repairs))))
        for running in filter(None, scene.running.values()):
            self._awaited.append([process.pid for process in running if not process.is_manager])
            self._awaited += [[process.pid] for process in running if process.is_login]
        return state_of(scene)

    def play_unsaved(self, wishes: DesiredAccounts, saved: DesiredAccounts, error: str) -> State:
        """For wishes that could not be put on disk. Keys are taken away at once, but are still reported: an agent
        that started now would put them back."""
        self._marks, now = self._marks_now(), time.time()
        scene = SyncContext(Ledger(self._folder), self._sshd, wishes)
        removal.remove_keys_and_sudo(scene, scene.unwanted())
        for account in (entry.account for entry in scene.unwanted()):
            if account.uid in wishes.end_logins:
                with scene.noting(account):
                    processes.end(account.uid)
        revocation.revoke_lost_access(scene)
        logins.end_expired(scene, now)
        self._next_expiry = logins.next_expiry(scene, now)
        scene.wanted |= SyncContext(scene.ledger, self._sshd, saved).wanted
        scene.problems.append(Problem("Failed", error))
        return state_of(scene)

    def clean_up(self, wishes: DesiredAccounts, claim: str) -> int:
        ledger = Ledger(self._folder)
        if not (ledger.entries or wishes.accounts):
            return 0
        ledger.note(ended_claims=tuple(dict.fromkeys((*ledger.common.ended_claims, claim)))[-8:])
        self._marks = []
        return removal.clean_up(SyncContext(ledger, self._sshd, wishes), claim)

    def is_due(self) -> bool:
        """A quick look at whether anything has happened since the last round began."""
        ended = (pids for pids in self._awaited if not any(os.path.exists(f"/proc/{pid}") for pid in pids))
        has_expired = time.time() >= self._next_expiry
        return has_expired or self._marks != self._marks_now() or next(ended, None) is not None

    def _marks_now(self) -> list[object]:
        marks: list[object] = []
        watched = [paths.PASSWD, paths.SHADOW, paths.GROUPS, paths.SSHD_CONFIG, paths.VENDOR_SSHD_CONFIG]
        watched += [paths.SUDOERS, paths.VENDOR_SUDOERS, paths.SUDOERS_OF_SUDO_RS, sudo_expiry.TIMER, paths.SSHD_PID]
        with contextlib.suppress(OSError):
            watched += [*paths.DROP_IN.parent.glob("*.conf"), *paths.sudo_files(), *paths.KEYS.glob("[!.]*")]
            marks.append((paths.KEYS.stat().st_mode, paths.KEYS.stat().st_uid))
        for path in watched:
            with contextlib.suppress(OSError):
                found = path.lstat()
                marks.append((path, found.st_ino, found.st_ctime_ns))
        return marks


def _urgency(scene: SyncContext, wish: DesiredAccount) -> int:
    """Changed accounts go before those that only need a look, and new ones last."""
    entry = scene.ledger.entries.get(wish.account.uid)
    return 2 if entry is None or entry.stage == "gone" else int(entry.account == wish.account)
