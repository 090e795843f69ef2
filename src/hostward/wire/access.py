"""The `access` setting, which says who may log in to a host, and the host's report on it."""

import hashlib
from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

from hostward.wire.ssh_keys import KEYS_LIMIT, PublicKey

UIDS = range(70_000, 100_000)
"""Above what `useradd` and systemd give out, and below the subordinate ids that a local user may act as."""
GROUPS_LIMIT = 16
ACCOUNTS_LIMIT = 1000
HOST_KEYS_LIMIT = 5000
BYTES_LIMIT = 3 * 2**20
"""This limit and the two before it apply to each host."""
MESSAGE_LIMIT = 300
UNKNOWN_KEYS = "unknown"
"""This takes the place of the fingerprints of a key file that could not be read."""

_Name = Annotated[str, Meta(pattern=r"\A[a-z_][-a-z0-9_.]{0,31}\Z")]
_Group = Annotated[str, Meta(pattern=r"\A[A-Za-z_][-A-Za-z0-9_.]{0,31}\Z")]
_User = Annotated[str, Meta(pattern=r"\A[-a-z0-9]{1,63}/[-.a-z0-9]{1,253}\Z")]


class _Part(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    pass


class Account(_Part, frozen=True):
    """An SSH account that should exist on a host."""

    user: _User
    """The HostUser, as `namespace/name`."""
    login: _Name
    uid: Annotated[int, Meta(ge=UIDS.start, lt=UIDS.stop)]
    keys: Annotated[tuple[str, ...], Meta(max_length=KEYS_LIMIT)] = ()
    sudo: bool = False
    groups: Annotated[tuple[_Group, ...], Meta(max_length=GROUPS_LIMIT)] = ()
    expires: Annotated[int, Meta(ge=0, lt=2**33)] = 0
    """Unix time, or 0 for never."""
    of_team: bool = False
    """Whether the account belongs to the team that has the host, and is removed when the claim ends."""

    @property
    def revision(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:12]


class Problem(_Part, frozen=True):
    """A reason why an account is not in place."""

    reason: str
    message: str
    user: str = ""
    """The HostUser, or "" if the problem affects all users."""
    revision: str = ""


class Document(_Part, frozen=True):
    """The setting that the hub sends."""

    version: int
    accounts: tuple[msgspec.Raw, ...]
    """Each `Account` is parsed separately, so that a bad one blocks no other.

    An account that is neither here nor in `keep` is removed.
    """
    claim: str = ""
    keep: tuple[int, ...] = ()
    """The UIDs of accounts that are to stay as they are, because the hub cannot say whether they are wanted."""
    end_logins: tuple[int, ...] = ()
    """The UIDs of accounts that go, and whose processes are to be ended."""
    left_out: tuple[Problem, ...] = ()
    """Why users that select the host are not among `accounts`. The host repeats these in its report."""
    keep_logins: tuple[int, ...] = ()
    """The UIDs of accounts whose processes go on when they expire, or lose a key, a group or sudo. This is no field of
    the Account, because an agent that did not know the field would work out another revision."""
    end_old_logins: tuple[int, ...] = ()
    """The UIDs of accounts that lost access under an agent which left their logins open. Each one's processes are
    ended once, and the account stays."""


class ObservedAccount(_Part, frozen=True):
    """An account as it is on a host, or as it will be once it is in place."""

    user: str
    login: str
    uid: int
    keys: tuple[str, ...] = ()
    """The keys' fingerprints."""
    sudo: bool = False
    groups: tuple[str, ...] = ()
    expires: int = 0
    revision: str = ""
    """The `Account.revision` that is fully in place, or ""."""
    locked: bool = False
    logins: int = 0
    running: bool = False
    """The agent fills in this field and `logins` only for a revoked account."""
    key_lines: tuple[str, ...] = ()
    """Each key's `line_digest`, if the account is wholly in place."""
    ends_logins: bool = False
    """Whether the agent ends the account's logins when it expires, or loses a key, a group or sudo."""


class Repair(_Part, frozen=True):
    """The agent's repair of someone else's change, with its Unix time."""

    at: int
    what: str


class State(_Part, frozen=True):
    """The host's report."""

    accounts: tuple[ObservedAccount, ...] = ()
    coming: tuple[ObservedAccount, ...] = ()
    """The accounts that the agent is still trying to put in place. It may succeed at any time, even without a hub."""
    problems: tuple[Problem, ...] = ()
    repair: Repair | None = None
    """The last time that a change by someone else was put right."""
    ended_old_logins: tuple[int, ...] = ()
    """Those of the document's `end_old_logins` that are done."""


def held(account: Account, keys: Sequence[PublicKey]) -> ObservedAccount:
    """Return what a host reports of an account that is fully in place."""
    fingerprints = tuple(dict.fromkeys(key.fingerprint for key in keys))
    lines = tuple(dict.fromkeys(key.line_digest for key in keys))
    granted = (fingerprints, account.sudo, account.groups, account.expires)
    return ObservedAccount(
        account.user, account.login, account.uid, *granted, account.revision, key_lines=lines, ends_logins=True
    )


def base_claim_id(claim: str) -> str:
    """Return a claim's id without the suffix that a restore adds. The team's accounts and homes belong to this id."""
    return claim[:10]
