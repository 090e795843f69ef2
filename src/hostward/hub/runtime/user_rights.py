"""Compares a HostUser with its own past, and its key lines with those of an account on a host."""

import contextlib
import functools
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.rosters import Account
from hostward.api.selectors import Selector
from hostward.api.users import PAST_LIMIT, PAST_SELECTORS_LIMIT, Grants, HostUser, HostUserSpec
from hostward.base.errors import InputError
from hostward.wire import access
from hostward.wire.ssh_keys import PublicKey, key_id, key_id_in, split_line


class Withdrawn(NamedTuple):
    """What a user once had and has no longer. After a restore, it holds only what was taken away since."""

    key_lines: frozenset[str]
    sudo: bool
    groups: frozenset[str]
    has_earlier_expiry: bool
    selectors: tuple[Selector, ...]


def grants_of(spec: HostUserSpec) -> Grants:
    return Grants(
        key_lines=tuple(dict.fromkeys(key.line_digest for key in _parsed(spec.keys))),
        sudo=spec.sudo,
        groups=spec.groups,
        expires_at=spec.expires_at,
        host_selectors=(spec.host_selector,),
    )


def ever_granted(user: HostUser) -> Grants:
    """Add what the user has now to what its status says that it has had. Past a limit, the oldest is forgotten."""
    past, present = user.status.ever_granted, grants_of(user.spec)
    if past is None:
        return present
    selectors = [each for each in past.host_selectors if each != user.spec.host_selector]
    return Grants(
        key_lines=_appended(past.key_lines, present.key_lines),
        sudo=past.sudo or present.sudo,
        groups=_appended(past.groups, present.groups),
        expires_at=max(past.expires_at, present.expires_at) if past.expires_at and present.expires_at else None,
        host_selectors=(*selectors, *present.host_selectors)[-PAST_SELECTORS_LIMIT:],
    )


def withdrawn_from(user: HostUser) -> Withdrawn:
    ever, present = ever_granted(user), grants_of(user.spec)
    return Withdrawn(
        key_lines=frozenset(ever.key_lines) - set(present.key_lines),
        sudo=ever.sudo and not present.sudo,
        groups=frozenset(ever.groups) - set(present.groups),
        has_earlier_expiry=ever.expires_at != present.expires_at,
        selectors=ever.host_selectors[:-1],
    )


def is_deselected(user: HostUser, labels: Mapping[str, str]) -> bool:
    """Whether an earlier selector of the user fits a host with these labels, and its present one does not."""
    past = user.status.ever_granted.host_selectors if user.status.ever_granted else ()
    return any(each.matches(labels) for each in past) and not user.spec.host_selector.matches(labels)


def keys_with_old_options(account: Account, user: HostUser) -> tuple[str, ...]:
    """Give the fingerprints of the user's keys that may allow more on the host than their lines in the store do."""
    keys = _parsed(user.spec.keys)
    on_host = _exact_lines(account, user)
    if on_host is None:
        on_host = frozenset(ever_granted(user).key_lines)
    differing = {key_id_in(digest) for digest in on_host - {key.line_digest for key in keys}}
    if not differing:
        return ()
    restricted = {key.fingerprint for key in keys} - {key.fingerprint for key in keys if key.allows_everything}
    return tuple(each for each in account.keys if each in restricted and key_id(each) in differing)


def lines_within(account: Account, user: HostUser) -> list[PublicKey]:
    """Give the user's key lines that allow nothing which the host's account does not allow already."""
    on_host = _exact_lines(account, user)
    if on_host is None:
        ever = ever_granted(user).key_lines
        versions = Counter(map(key_id_in, ever))
        on_host = frozenset(digest for digest in ever if versions[key_id_in(digest)] == 1)

    def is_within(key: PublicKey) -> bool:
        plain = PublicKey(key.type, key.blob)
        return key.line_digest in on_host or (plain.allows_everything and plain.line_digest in on_host)

    return [key for key in _parsed(user.spec.keys) if key.fingerprint in account.keys and is_within(key)]


def _exact_lines(account: Account, user: HostUser) -> frozenset[str] | None:
    """Give the digests of the account's key lines, or None if they are not known.

    A host reports none for an account that is not wholly in place, nor does an agent of 0.1.0. The account's revision
    is a hash over its lines, so it may still prove that they are those in the store.
    """
    if account.key_lines:
        return frozenset(account.key_lines)
    keys = [key for key in _parsed(user.spec.keys) if key.fingerprint in account.keys]
    lines = tuple(dict.fromkeys(key.line for key in keys))
    rights = (account.sudo, account.groups, account.expires)
    rebuilt = access.Account(
        account.user, account.login, account.uid, lines, *rights, user.namespace != SYSTEM_NAMESPACE
    )
    return frozenset(key.line_digest for key in keys) if rebuilt.revision == account.revision else None


def _appended(past: tuple[str, ...], present: tuple[str, ...]) -> tuple[str, ...]:
    return (*(each for each in past if each not in present), *dict.fromkeys(present))[-PAST_LIMIT:]


@functools.lru_cache(2048)
def _parsed(lines: tuple[str, ...]) -> tuple[PublicKey, ...]:
    keys = []
    for line in lines:
        with contextlib.suppress(InputError):
            keys.append(split_line(line.strip().removeprefix("\ufeff")))
    return tuple(keys)
