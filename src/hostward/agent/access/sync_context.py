"""What the parts of one round share: the host as it is, who is wanted on it, and what the round has found."""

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
    def __init__(self, ledger: Ledger, sshd: Sshd, wishes: DesiredAccounts) -> None:
        self.ledger = ledger
        self.sshd = sshd
        self.wishes = wishes
        self.accounts = Accounts(ledger)
        self.wanted, refused = choose_accounts(wishes, ledger.present(), ledger.common.ended_claims)
        self.logins = {wish.account.login for wish in self.wanted.values()}
        self.logins |= {entry.account.login for entry in ledger.present()}
        self.problems = [*wishes.problems, *refused]
        self.problems += [Problem("Failed", f"Its account is left as it is. {why}") for why in ledger.damaged.values()]
        self.sshd_is_current = False
        self.repairs: list[str] = []
        self.in_place: set[int] = set()
        self.running: dict[int, list[Process]] = {}
        """Of the accounts that are leaving."""

    def unwanted(self) -> list[Entry]:
        return [entry for entry in self.ledger.present() if entry.account.uid not in self.wanted]

    def has_passed_on(self, account: Account) -> bool:
        """Whether its login, and so its key file, is a later account's now."""
        later = self.ledger.entries.get(self.accounts.uid_of(account.login))
        return later is not None and later.account.uid != account.uid and later.account.login == account.login

    @contextlib.contextmanager
    def noting(self, account: Account | None = None) -> Iterator[None]:
        """Turn a failure into a problem of that account, or of all, and go on."""
        try:
            yield
        except (HostwardError, OSError) as error:
            whose = (account.user, account.revision) if account else ()
            self.problems.append(Problem(getattr(error, "reason", "Failed"), describe(error), *whose))


def choose_accounts(
    wishes: DesiredAccounts, present: list[Entry], ended: tuple[str, ...]
) -> tuple[dict[int, DesiredAccount], list[Problem]]:
    """The accounts that are to be there. A claim that has been cleaned up brings none back, whatever is on disk."""
    wanted, refused = {}, []
    for uid, wish in wishes.accounts.items():
        if wish.account.of_team and wishes.claim in ended:
            refused.append(Problem("Cleaning", "The host is being taken back.", wish.account.user))
        else:
            wanted[uid] = wish
    logins = {wish.account.login for wish in wanted.values()}
    for entry in present:
        account, kept = entry.account, wishes.keep is None or entry.account.uid in wishes.keep
        if kept and entry.wanted and account.login not in logins and entry.claim not in ended:
            wanted.setdefault(account.uid, desired_account(account))
    return wanted, refused
