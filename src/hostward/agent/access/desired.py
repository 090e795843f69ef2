"""Parses and checks the hub's `access` document. No value reaches a file on the host without passing through here."""

from dataclasses import dataclass, field

import msgspec

from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.json_text import decode_json
from hostward.wire.access import Account, Document, ObservedAccount, Problem, held
from hostward.wire.ssh_keys import PublicKey, split_line

VERSION = 1


@dataclass(frozen=True)
class DesiredAccount:
    """One account that should exist, with its keys parsed."""

    account: Account
    keys: tuple[PublicKey, ...]
    observed: ObservedAccount
    """What the agent reports once the account is in place."""


@dataclass(frozen=True)
class DesiredAccounts:
    """The checked form of `wire.access.Document`, which describes the fields."""

    accounts: dict[int, DesiredAccount] = field(default_factory=dict)
    claim: str = ""
    keep: frozenset[int] | None = None
    """The UIDs to leave as they are. None means all, because there is no document yet."""
    end_logins: frozenset[int] = frozenset()
    problems: tuple[Problem, ...] = ()
    keep_logins: frozenset[int] = frozenset()
    end_old_logins: frozenset[int] = frozenset()


class _AccountOwner(msgspec.Struct):
    user: str
    uid: int


def desired_account(account: Account) -> DesiredAccount:
    keys = tuple(map(split_line, account.keys))
    return DesiredAccount(account, keys, held(account, keys))


def parse_document(document: bytes) -> DesiredAccounts:
    """Parse a document. An account that cannot be parsed is left as it is on the host, and becomes a problem."""
    try:
        found = decode_json(document, type=Document)
        owners = [decode_json(raw, type=_AccountOwner) for raw in found.accounts]
    except msgspec.MsgspecError as error:
        raise HostwardError(f"The hub's list of users is damaged, and was not used: {error}") from None
    if found.version > VERSION:
        raise HostwardError(f"The hub's list of users has version {found.version}. Install the agent from this hub.")
    accounts, keep, problems = {}, set(found.keep), list(found.left_out)
    for raw, owner in zip(found.accounts, owners, strict=True):
        try:
            accounts[owner.uid] = desired_account(decode_json(raw, type=Account))
        except (msgspec.MsgspecError, InputError) as error:
            keep.add(owner.uid)
            problems.append(Problem("NotUnderstood", f"The agent cannot use this user: {describe(error)}", owner.user))
    end_logins, keep_logins = frozenset(found.end_logins), frozenset(found.keep_logins)
    end_old_logins = frozenset(found.end_old_logins)
    return DesiredAccounts(
        accounts, found.claim, frozenset(keep), end_logins, tuple(problems), keep_logins, end_old_logins
    )
