"""Turns a HostUser into the account that hosts are sent. This module does no I/O."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from hostward.api import rosters
from hostward.api.holds import hold_of
from hostward.api.names import SYSTEM_NAMESPACE, is_paused
from hostward.api.schema import HoldSummary
from hostward.api.users import HostUser
from hostward.base.errors import InputError
from hostward.hub.runtime.user_rights import lines_within
from hostward.wire import access
from hostward.wire.ssh_keys import PublicKey, read_key


@dataclass(frozen=True)
class DesiredAccount:
    """One user's account as the hub wants it, in each form that the hub needs."""

    account: access.Account
    encoded: msgspec.Raw
    roster_entry: rosters.Account
    """What a host reports once the account is in place."""
    user: HostUser
    bad_keys: tuple[str, ...]
    created_at: float
    hold: HoldSummary | None = None
    """The hold of a restore: the user may have been revoked since the backup."""
    is_paused: bool = False
    keeps_logins: bool = False
    is_reduced: bool = False
    """Whether the account was cut down to what a host has already, and so grants nothing new."""


def desired_account(user: HostUser, uid: int) -> DesiredAccount:
    """Make a user's account. A key that cannot be read is left out, and the others still work."""
    spec = user.spec
    keys: dict[str, PublicKey] = {}
    bad_keys = []
    for number, line in enumerate(spec.keys):
        try:
            key = read_key(line.strip().removeprefix("\ufeff"))
            keys[key.line] = key
        except InputError as error:
            bad_keys.append(f"keys[{number}] is left out. {error}")
    account = access.Account(
        user=str(user.key),
        login=spec.login,
        uid=uid,
        keys=tuple(keys),
        sudo=spec.sudo,
        groups=tuple(sorted(set(spec.groups))),
        expires=int(spec.expires_at.timestamp()) if spec.expires_at else 0,
        of_team=user.namespace != SYSTEM_NAMESPACE,
    )
    created = user.metadata.creation_timestamp
    return DesiredAccount(
        *_representations(account, list(keys.values())),
        user=user,
        bad_keys=tuple(bad_keys),
        created_at=created.timestamp() if created else 0,
        hold=hold_of(user),
        is_paused=is_paused(user),
        keeps_logins=spec.keep_logins,
    )


def limited_to(desired: DesiredAccount, on_host: rosters.Account) -> DesiredAccount:
    """Cut the account down to the key lines and rights that the host's account has too."""
    new = desired.account
    rights = replace(
        on_host,
        sudo=new.sudo and on_host.sudo,
        groups=tuple(each for each in new.groups if each in on_host.groups),
        expires=earlier_expiry(new.expires, on_host.expires),
    )
    return with_rights(desired, on_host, rights)


def with_rights(desired: DesiredAccount, on_host: rosters.Account, rights: rosters.Account) -> DesiredAccount:
    """Rebuild the host's account with these rights, and with those of the user's key lines that grant no more than it
    has.
    """
    keys = {key.line: key for key in lines_within(on_host, desired.user) if key.line in desired.account.keys}
    reduced = replace(
        desired.account,
        keys=tuple(keys),
        sudo=rights.sudo,
        groups=rights.groups,
        expires=rights.expires,
    )
    account, encoded, roster_entry = _representations(reduced, list(keys.values()))
    return dataclasses.replace(desired, account=account, encoded=encoded, roster_entry=roster_entry, is_reduced=True)


def earlier_expiry(first: int, second: int) -> int:
    """Give the earlier of two expiries in Unix time, where 0 stands for never."""
    return min(filter(None, (first, second)), default=0)


def _representations(
    account: access.Account, keys: Sequence[PublicKey]
) -> tuple[access.Account, msgspec.Raw, rosters.Account]:
    entry = access.held(account, keys)
    return (
        account,
        msgspec.Raw(msgspec.json.encode(account)),
        msgspec.convert(msgspec.to_builtins(entry), rosters.Account),
    )
