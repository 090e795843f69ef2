"""A HostUser as the account that hosts are sent."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from hostward.api import rosters
from hostward.api.holds import Hold, hold_of
from hostward.api.names import SYSTEM_NAMESPACE, is_paused
from hostward.api.users import HostUser
from hostward.base.errors import InputError
from hostward.wire import access
from hostward.wire.ssh_keys import read_key


@dataclass(frozen=True)
class Wanted:
    account: access.Account
    encoded: msgspec.Raw
    listed: rosters.Account
    """What a host reports once it is in place."""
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
            keys[key.line] = key.fingerprint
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
        *_forms(account, keys.values()),
        bad_keys=tuple(bad),
        since=created.timestamp() if created else 0,
        hold=hold_of(user),
        is_paused=is_paused(user),
        keeps_logins=spec.keep_logins,
    )


def no_more_than(wanted: Wanted, held: rosters.Account) -> Wanted:
    """With only the keys and rights that the host's account has too."""
    new = wanted.account
    keys = {line: found for line in new.keys if (found := read_key(line).fingerprint) in held.keys}
    less = replace(
        new,
        keys=tuple(keys),
        sudo=new.sudo and held.sudo,
        groups=tuple(each for each in new.groups if each in held.groups),
        expires=min(filter(None, (new.expires, held.expires)), default=0),
    )
    account, encoded, listed = _forms(less, keys.values())
    return dataclasses.replace(wanted, account=account, encoded=encoded, listed=listed, is_reduced=True)


def _forms(account: access.Account, fingerprints: Iterable[str]) -> tuple[access.Account, msgspec.Raw, rosters.Account]:
    held = access.held(account, tuple(dict.fromkeys(fingerprints)))
    return (
        account,
        msgspec.Raw(msgspec.json.encode(account)),
        msgspec.convert(msgspec.to_builtins(held), rosters.Account),
    )
