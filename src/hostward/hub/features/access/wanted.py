"""A HostUser as the account that hosts are sent."""

from dataclasses import dataclass

import msgspec

from hostward.api import rosters
from hostward.api.holds import Hold, hold_of
from hostward.api.names import SYSTEM_NAMESPACE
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
    held = access.held(account, tuple(dict.fromkeys(keys.values())))
    created = user.metadata.creation_timestamp
    return Wanted(
        account=account,
        encoded=msgspec.Raw(msgspec.json.encode(account)),
        listed=msgspec.convert(msgspec.to_builtins(held), rosters.Account),
        bad_keys=tuple(bad),
        since=created.timestamp() if created else 0,
        hold=hold_of(user),
    )
