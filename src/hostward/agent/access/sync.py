"""Makes the host's accounts match the desired accounts.

A sync revokes access before it grants any, and one account's failure blocks no other account.
"""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from hostward.agent.access import ensure, logins, paths, processes, removal, revocation, sudo_expiry
from hostward.agent.access.desired import DesiredAccount, DesiredAccounts
from hostward.agent.access.ledger import Ledger
from hostward.agent.access.report import state_of, truncated
from hostward.agent.access.sshd import Sshd
from hostward.agent.access.sync_context import SyncContext
from hostward.base.errors import HostwardError
from hostward.wire.access import Problem, Repair, State


class AccountSync:
    """Runs syncs, and knows when the next one is due. Its methods block, and only one may run at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sshd = Sshd()
        self._fingerprint: list[object] = []
        self._watched_pids: list[list[int]] = []
        """Groups of processes of locked accounts. A sync is due when all processes of one group have ended."""
        self._next_expiry = float("inf")

    def run(self, desired: DesiredAccounts, superseded: Callable[[], bool]) -> State:
        """Run one sync, and return its report.

        Once `superseded` returns true, no more accounts are created, so that a revocation never waits for hundreds of
        them.
        """
        self._fingerprint = self._current_fingerprint()
        self._watched_pids = []
        self._next_expiry = float("inf")
        context = SyncContext(Ledger(self._folder), self._sshd, desired)
        if not context.ledger.exists and paths.KEYS.is_dir() and any(paths.KEYS.iterdir()):
            raise HostwardError(f"{self._folder} is lost, so no account is changed. Restore it, or empty {paths.KEYS}.")
        unwanted = context.unwanted()
        removal.remove_keys_and_sudo(context, unwanted)
        removal.remove_accounts(context, unwanted, desired.end_logins)
        with context.collecting_problems():
            removal.remove_stray_files(context)
        logins.mark_old_logins(context)
        is_set_up = bool(context.wanted) and ensure.set_up_sshd(context)
        for target in sorted(context.wanted.values(), key=lambda target: _priority(context, target)):
            if context.accounts.exists(target.account) or (is_set_up and not superseded()):
                with context.collecting_problems(target.account):
                    ensure.ensure_account(context, target)
        revocation.revoke_lost_access(context)
        now = time.time()
        logins.end_expired(context, now)
        self._next_expiry = logins.next_expiry(context, now)
        with context.collecting_problems():
            sudo_expiry.ensure_timer()
        with context.collecting_problems():
            removal.tear_down_sshd(context)
            if context.repairs:
                context.ledger.note(repair=Repair(int(time.time()), truncated("; ".join(context.repairs))))
        for running in filter(None, context.running.values()):
            self._watched_pids.append([process.pid for process in running if not process.is_manager])
            self._watched_pids += [[process.pid] for process in running if process.is_login]
        return state_of(context)

    def run_unsaved(self, desired: DesiredAccounts, saved: DesiredAccounts, error: str) -> State:
        """Run a sync that only revokes, for a document that could not be saved to disk.

        The revoked keys are still reported as present, because a restarted agent would restore them from the saved
        document.
        """
        self._fingerprint = self._current_fingerprint()
        now = time.time()
        context = SyncContext(Ledger(self._folder), self._sshd, desired)
        removal.remove_keys_and_sudo(context, context.unwanted())
        for account in (entry.account for entry in context.unwanted()):
            if account.uid in desired.end_logins:
                with context.collecting_problems(account):
                    processes.end(account.uid)
        revocation.revoke_lost_access(context)
        logins.end_expired(context, now)
        self._next_expiry = logins.next_expiry(context, now)
        context.wanted |= SyncContext(context.ledger, self._sshd, saved).wanted
        context.problems.append(Problem("Failed", error))
        return state_of(context)

    def clean_up(self, desired: DesiredAccounts, claim: str) -> int:
        """Record that a claim has ended, remove its team's accounts, and return how many there were."""
        ledger = Ledger(self._folder)
        if not (ledger.entries or desired.accounts):
            return 0
        ledger.note(ended_claims=tuple(dict.fromkeys((*ledger.common.ended_claims, claim)))[-8:])
        self._fingerprint = []
        return removal.clean_up(SyncContext(ledger, self._sshd, desired), claim)

    def is_due(self) -> bool:
        """Return whether a relevant file has changed, an account has expired or a watched process has ended."""
        ended = (pids for pids in self._watched_pids if not any(os.path.exists(f"/proc/{pid}") for pid in pids))
        has_expired = time.time() >= self._next_expiry
        return has_expired or self._fingerprint != self._current_fingerprint() or next(ended, None) is not None

    def _current_fingerprint(self) -> list[object]:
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


def _priority(context: SyncContext, target: DesiredAccount) -> int:
    """Return an account's place in a sync: changed accounts first, then unchanged ones, and new ones last."""
    entry = context.ledger.entries.get(target.account.uid)
    if entry is None or entry.stage == "gone":
        return 2
    return 1 if entry.account == target.account else 0
