"""AccessRoster lists the SSH accounts that hosts have.

Hosts with the same accounts refer to one roster, so a Host stays small however many people can log in to it.
"""

import hashlib
from typing import Annotated

import msgspec
from msgspec import Meta

from hostward.api.meta import Key, Model, ObjectMeta
from hostward.api.schema import OwnResource, own_kind
from hostward.api.users import Groups, LineDigest

_User = Annotated[str, Meta(pattern=r"^([-a-z0-9]{1,63}/[-.a-z0-9]{1,253})?$")]
_Count = Annotated[int, Meta(ge=0, le=2**33)]


class Account(Model):
    """One account."""

    user: _User
    """The account's HostUser, as namespace/name."""
    login: Annotated[str, Meta(max_length=32)]
    """The account's name."""
    uid: _Count
    """The account's UID."""
    keys: tuple[Annotated[str, Meta(max_length=50)], ...] = ()
    """The fingerprints of the keys that open it; `unknown` if the host could not read them."""
    sudo: bool = False
    """Whether it has Hostward's sudo rule."""
    groups: Groups = ()
    """Its further groups."""
    expires: _Count = 0
    """When its keys stop working, in Unix time. Left out: never."""
    revision: Annotated[str, Meta(max_length=16)] = ""
    """The HostUser's revision that is wholly in place, if one is."""
    locked: bool = False
    """Whether it is revoked, and stays only because something of it still runs or it could not be removed."""
    logins: _Count = 0
    """The open SSH logins of a locked account."""
    running: bool = False
    """Whether a locked account has any process."""
    key_lines: tuple[LineDigest, ...] = ()
    """A digest of each key together with its options. Left out: the host has not said."""
    ends_logins: bool = False
    """Whether the agent ends the account's logins when it expires or loses access. The agent of 0.1.0 does not."""
    old_logins: bool = False
    """Whether it lost a key, a group or sudo under an agent that left its logins open. An upgraded agent ends them."""

    @property
    def key(self) -> Key:
        namespace, _, name = self.user.partition("/")
        return Key(namespace, name)

    @property
    def opens(self) -> bool:
        """Whether the account grants any access, leaving expiry aside."""
        return bool(self.keys or self.sudo)


class Problem(Model):
    """Why an account is not as it is wanted."""

    reason: Annotated[str, Meta(pattern=r"^[A-Za-z]{1,40}$")]
    """The cause, in one word for programs."""
    message: Annotated[str, Meta(max_length=300)]
    """The cause, for a person."""
    user: _User = ""
    """The HostUser, as namespace/name. Left out: all of them."""
    revision: Annotated[str, Meta(max_length=16)] = ""
    """The HostUser's revision with which the problem occurred."""


class AccessRosterSpec(Model):
    """The accounts."""

    accounts: tuple[Account, ...] = ()
    """One for each UID."""
    problems: tuple[Problem, ...] = ()
    """What the hosts could not do."""


class AccessRoster(OwnResource):
    """A list of SSH accounts, named after its content. The hub makes it, and deletes it when no Host names it."""

    KIND = own_kind("AccessRoster", namespaced=False)
    spec: AccessRosterSpec


def roster_of(spec: AccessRosterSpec) -> AccessRoster:
    """Make a roster, which is named after a hash of its content."""
    return AccessRoster(metadata=ObjectMeta(name=hashlib.sha256(msgspec.json.encode(spec)).hexdigest()[:24]), spec=spec)
