"""Rounds of making the host's accounts agree with what is wished. Whatever takes access away comes first, and one
account's trouble holds up no other."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from hostward.agent.access import keeping, leaving, logins, places, processes, sudo_expiry, withdrawal
from hostward.agent.access.ledger import Ledger
from hostward.agent.access.reporting import short, state_of
from hostward.agent.access.scene import Scene
from hostward.agent.access.sshd import Sshd
from hostward.agent.access.wishes import Wish, Wishes
from hostward.base.errors import HostwardError
from hostward.wire.access import Problem, Repair, State


class Rounds:
    """Its methods block, and only one may run at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sshd = Sshd()
        self._marks: list[object] = []
        self._awaited: list[list[int]] = []
        """For each locked account and each login to one, the processes whose end changes something."""
        self._next_expiry = float("inf")

    def play(self, wishes: Wishes, superseded: Callable[[], bool]) -> State:
        """Once `superseded` it makes no further accounts, so that a revocation never waits behind hundreds."""
        self._marks, self._awaited, self._next_expiry = self._marks_now(), [], float("inf")
        scene = Scene(Ledger(self._folder), self._sshd, wishes)
        if not scene.ledger.exists and places.KEYS.is_dir() and any(places.KEYS.iterdir()):
            raise HostwardError(
                f"{self._folder} is lost, so no account is changed. Restore it, or empty {places.KEYS}."
            )
        unwanted = scene.unwanted()
        leaving.shut_out(scene, unwanted)
        leaving.see_off(scene, unwanted, wishes.end_logins)
        with scene.noting():
            leaving.sweep(scene)
        logins.note_old_logins(scene)
        wired = bool(scene.wanted) and keeping.wire_in(scene)
        for wish in sorted(scene.wanted.values(), key=lambda wish: _urgency(scene, wish)):
            if scene.accounts.exists(wish.account) or (wired and not superseded()):
                with scene.noting(wish.account):
                    keeping.keep(scene, wish)
        withdrawal.withdraw(scene)
        now = time.time()
        logins.end_expired(scene, now)
        self._next_expiry = logins.next_expiry(scene, now)
        with scene.noting():
            sudo_expiry.keep()
        with scene.noting():
            leaving.tidy(scene)
            if scene.repairs:
                scene.ledger.note(repair=Repair(int(time.time()), short("; ".join(scene.repairs))))
        for running in filter(None, scene.running.values()):
            self._awaited.append([process.pid for process in running if not process.is_manager])
            self._awaited += [[process.pid] for process in running if process.is_login]
        return state_of(scene)

    def play_unsaved(self, wishes: Wishes, saved: Wishes, error: str) -> State:
        """For wishes that could not be put on disk. Keys are taken away at once, but are still reported: an agent
        that started now would put them back."""
        self._marks, now = self._marks_now(), time.time()
        scene = Scene(Ledger(self._folder), self._sshd, wishes)
        leaving.shut_out(scene, scene.unwanted())
        for account in (entry.account for entry in scene.unwanted()):
            if account.uid in wishes.end_logins:
                with scene.noting(account):
                    processes.end(account.uid)
        withdrawal.withdraw(scene)
        logins.end_expired(scene, now)
        self._next_expiry = logins.next_expiry(scene, now)
        scene.wanted |= Scene(scene.ledger, self._sshd, saved).wanted
        scene.problems.append(Problem("Failed", error))
        return state_of(scene)

    def clean_up(self, wishes: Wishes, claim: str) -> int:
        ledger = Ledger(self._folder)
        if not (ledger.entries or wishes.accounts):
            return 0
        ledger.note(ended_claims=tuple(dict.fromkeys((*ledger.common.ended_claims, claim)))[-8:])
        self._marks = []
        return leaving.clean_up(Scene(ledger, self._sshd, wishes), claim)

    def is_due(self) -> bool:
        """A quick look at whether anything has happened since the last round began."""
        ended = (pids for pids in self._awaited if not any(os.path.exists(f"/proc/{pid}") for pid in pids))
        has_expired = time.time() >= self._next_expiry
        return has_expired or self._marks != self._marks_now() or next(ended, None) is not None

    def _marks_now(self) -> list[object]:
        marks: list[object] = []
        paths = [places.PASSWD, places.SHADOW, places.GROUPS, places.SSHD_CONFIG, places.VENDOR_SSHD_CONFIG]
        paths += [places.SUDOERS, places.VENDOR_SUDOERS, places.SUDOERS_OF_SUDO_RS, sudo_expiry.TIMER, places.SSHD_PID]
        with contextlib.suppress(OSError):
            paths += [*places.DROP_IN.parent.glob("*.conf"), *places.sudo_files(), *places.KEYS.glob("[!.]*")]
            marks.append((places.KEYS.stat().st_mode, places.KEYS.stat().st_uid))
        for path in paths:
            with contextlib.suppress(OSError):
                found = path.lstat()
                marks.append((path, found.st_ino, found.st_ctime_ns))
        return marks


def _urgency(scene: Scene, wish: Wish) -> int:
    """Changed accounts go before those that only need a look, and new ones last."""
    entry = scene.ledger.entries.get(wish.account.uid)
    return 2 if entry is None or entry.stage == "gone" else int(entry.account == wish.account)
