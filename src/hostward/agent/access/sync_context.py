"""The state that the parts of one account sync share."""

import contextlib
from collections.abc import Iterator

from hostward.agent.access.accounts import Accounts
from hostward.agent.access.desired import DesiredAccount, DesiredAccounts, desired_account
from hostward.agent.access.ledger import Entry, Ledger
from hostward.agent.access.processes import Process
from hostward.agent.access.sshd import Sshd
from hostward.base.errors import HostwardError, describe
from hostward.wire.access import Account, Problem


class SyncContext:
    """The host's accounts, the desired accounts, and the problems and repairs that one sync has found so far."""

    def __init__(self, ledger: Ledger, sshd: Sshd, desired: DesiredAccounts) -> None:
        self.ledger = ledger
        self.sshd = sshd
        self.desired = desired
        self.accounts = Accounts(ledger)
        self.wanted, refused = choose_accounts(desired, ledger.present(), ledger.common.ended_claims)
        self.logins = {target.account.login for target in self.wanted.values()}
        self.logins |= {entry.account.login for entry in ledger.present()}
        self.problems = [*desired.problems, *refused]
        self.problems += [Problem("Failed", f"Its account is left as it is. {why}") for why in ledger.damaged.values()]
        self.sshd_is_current = False
        self.repairs: list[str] = []
        self.in_place: set[int] = set()
        self.running: dict[int, list[Process]] = {}
        """The processes of the accounts that are being removed, by UID."""

    def unwanted(self) -> list[Entry]:
        """Return the ledger entries of the accounts that have to be removed."""
        return [entry for entry in self.ledger.present() if entry.account.uid not in self.wanted]

    def is_login_reused(self, account: Account) -> bool:
        """Return whether the account's login, and so its key file, now belongs to a later account."""
        later = self.ledger.entries.get(self.accounts.uid_of(account.login))
        return later is not None and later.account.uid != account.uid and later.account.login == account.login

    @contextlib.contextmanager
    def collecting_problems(self, account: Account | None = None) -> Iterator[None]:
        """Record a failure as a problem of this account, or of all accounts, and continue."""
        try:
            yield
        except (HostwardError, OSError) as error:
            whose = (account.user, account.revision) if account else ()
            self.problems.append(Problem(getattr(error, "reason", "Failed"), describe(error), *whose))


def choose_accounts(
    desired: DesiredAccounts, present: list[Entry], ended: tuple[str, ...]
) -> tuple[dict[int, DesiredAccount], list[Problem]]:
    """Return the accounts that should exist, and a problem for each that is refused.

    A claim that has been cleaned up gets no accounts, even if the saved document still lists them.
    """
    wanted, refused = {}, []
    for uid, target in desired.accounts.items():
        if target.account.of_team and desired.claim in ended:
            refused.append(Problem("Cleaning", "The host is being taken back.", target.account.user))
        else:
            wanted[uid] = target
    logins = {target.account.login for target in wanted.values()}
    for entry in present:
        account = entry.account
        kept = desired.keep is None or account.uid in desired.keep
        if kept and entry.wanted and account.login not in logins and entry.claim not in ended:
            wanted.setdefault(account.uid, desired_account(account))
    return wanted, refused
