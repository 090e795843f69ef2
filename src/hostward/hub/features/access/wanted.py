"""A HostUser as the account that hosts are sent."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from hostward.api import rosters
from hostward.api.holds import Hold, hold_of
from hostward.api.names import SYSTEM_NAMESPACE, is_paused
from hostward.api.users import HostUser
from hostward.base.errors import InputError
from hostward.hub.runtime.user_rights import lines_within
from hostward.wire import access
from hostward.wire.ssh_keys import PublicKey, read_key


@dataclass(frozen=True)
class Wanted:
    account: access.Account
    encoded: msgspec.Raw
    listed: rosters.Account
    """What a host reports once it is in place."""
    user: HostUser
    bad_keys: tuple[str, ...]
    since: float
    hold: Hold | None = None
    """From a restore: it may have been revoked since the backup."""
    is_paused: bool = False
    keeps_logins: bool = False
    is_reduced: bool = False
    """Whether it was cut down to what a host has already, and so gives nothing."""


def wanted_of(user: HostUser, uid: int) -> Wanted:
    """A bad key is left out, and the others still work."""
    spec, keys, bad = user.spec, {}, []
    for number, line in enumerate(spec.keys):
        try:
            key = read_key(line.strip().removeprefix("\ufeff"))
            keys[key.line] = key
        except InputError as error:
            bad.append(f"keys[{number}] is left out. {error}")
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
    return Wanted(
        *_forms(account, list(keys.values())),
        user=user,
        bad_keys=tuple(bad),
        since=created.timestamp() if created else 0,
        hold=hold_of(user),
        is_paused=is_paused(user),
        keeps_logins=spec.keep_logins,
    )


def no_more_than(wanted: Wanted, held: rosters.Account) -> Wanted:
    """Cut the account down to the key lines and rights that the host's account has too."""
    new = wanted.account
    rights = replace(
        held,
        sudo=new.sudo and held.sudo,
        groups=tuple(each for each in new.groups if each in held.groups),
        expires=earlier_expiry(new.expires, held.expires),
    )
    return with_rights(wanted, held, rights)


def with_rights(wanted: Wanted, held: rosters.Account, rights: rosters.Account) -> Wanted:
    """Make the host's account anew with these rights, and with those of the user's key lines that give it no more."""
    keys = {key.line: key for key in lines_within(held, wanted.user) if key.line in wanted.account.keys}
    less = replace(
        wanted.account,
        keys=tuple(keys),
        sudo=rights.sudo,
        groups=rights.groups,
        expires=rights.expires,
    )
    account, encoded, listed = _forms(less, list(keys.values()))
    return dataclasses.replace(wanted, account=account, encoded=encoded, listed=listed, is_reduced=True)


def earlier_expiry(first: int, second: int) -> int:
    """0 stands for never."""
    return min(filter(None, (first, second)), default=0)


def _forms(account: access.Account, keys: Sequence[PublicKey]) -> tuple[access.Account, msgspec.Raw, rosters.Account]:
    held = access.held(account, keys)
    return (
        account,
        msgspec.Raw(msgspec.json.encode(account)),
        msgspec.convert(msgspec.to_builtins(held), rosters.Account),
    )
