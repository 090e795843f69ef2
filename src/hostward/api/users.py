"""HostUser declares a person's SSH access. HostUserID records the UID that was allocated to them."""

from typing import Annotated

from msgspec import Meta, field

from hostward.api.meta import Key, Model, Time
from hostward.api.names import REVOKE, SYSTEM_NAMESPACE, is_moving
from hostward.api.schema import (
    READY_COLUMNS,
    Column,
    Label,
    Name,
    OwnResource,
    Rule,
    Status,
    Writer,
    immutable,
    own_kind,
)
from hostward.api.selectors import Selector
from hostward.api.user_reasons import HostUserReason

LOGIN = r"^[a-z_][-a-z0-9_.]{0,31}$"
GROUP = r"^[A-Za-z_][-A-Za-z0-9_.]{0,31}$"
Login = Annotated[str, Meta(pattern=LOGIN, max_length=32)]
_Group = Annotated[str, Meta(pattern=GROUP, max_length=32)]
Groups = Annotated[tuple[_Group, ...], Meta(max_length=16)]
LineDigest = Annotated[str, Meta(max_length=21)]
PAST_LIMIT, PAST_SELECTORS_LIMIT = 256, 8
END_LOGINS, KEEP_LOGINS = "end-logins", "keep-logins"
"""Values of the annotation `hostward.dev/revoke`. Either overrides `spec.keepLogins`."""
_Fingerprint = Annotated[str, Meta(max_length=50)]


class HostUserSpec(Model):
    """Who may log in where."""

    # Keys are checked from here and not by a pattern of their own, whose refusal would quote them.
    RULES = (
        immutable("login"),
        Rule("self.login != 'root'", "root is the host's own account: give a personal login, with sudo"),
        Rule(
            "!has(self.keys) || self.keys.all(key, !key.contains('PRIVATE KEY') && !key.contains('PuTTY-User-Key'))",
            "keys holds a private key: give the public one, from the .pub file",
        ),
        Rule(
            r"!has(self.keys) || self.keys.all(key, key.matches(r'^[^\n\r]*\s*$'))",
            "each entry of keys must be one line",
        ),
        Rule(
            "!has(self.expiresAt) || (self.expiresAt > timestamp('1971-01-01T00:00:00Z')"
            " && self.expiresAt < timestamp('2200-01-01T00:00:00Z'))",
            "expiresAt must be between the years 1971 and 2199",
        ),
    )
    login: Login
    """The account's name on each host."""
    keys: Annotated[tuple[Annotated[str, Meta(max_length=8192)], ...], Meta(max_length=64)] = ()
    """Public keys, each a line as in an authorized_keys file, with any options. A bad one is left out, and named."""
    sudo: bool = False
    """Whether they may run anything as root, with no password."""
    groups: Groups = ()
    """Supplementary groups. A group that a host lacks is created."""
    host_selector: Selector = field(default_factory=Selector)
    """Narrows the hosts: those that the team holds or, in hostward-system, all. Left out: all of those."""
    expires_at: Time | None = None
    """When the keys and sudo stop working, by each host's own clock."""
    keep_logins: bool = False
    """Whether open logins and running programs go on when the user expires, is deleted, or loses a key, a group, sudo
    or a host. Left out: they are ended."""
    revoked_keys: Annotated[tuple[_Fingerprint, ...], Meta(max_length=64)] = ()
    """Fingerprints that `hostward user revoke --key` or `user add --replace` found on hosts but not in `keys`, as after
    a restore. A host that the restore holds loses these too."""


class HostProblem(Model):
    """A problem that keeps the user from being in effect on some hosts."""

    reason: str
    """The cause, in one word for programs."""
    message: str
    """The cause, for a person."""
    host: str
    """One of the hosts."""
    hosts: int = 1
    """How many hosts have the problem."""


class Grants(Model):
    """What the versions of a user have given, taken together."""

    key_lines: Annotated[tuple[LineDigest, ...], Meta(max_length=PAST_LIMIT)] = ()
    """A digest of each key together with its options."""
    sudo: bool = False
    """Whether any version had sudo."""
    groups: Annotated[tuple[_Group, ...], Meta(max_length=PAST_LIMIT)] = ()
    """The groups of all versions."""
    expires_at: Time | None = None
    """The latest expiry. Left out: some version had none."""
    host_selectors: Annotated[tuple[Selector, ...], Meta(max_length=PAST_SELECTORS_LIMIT)] = ()
    """The last few selectors."""


class HostUserStatus(Status):
    """What the hub has observed."""

    uid: int = 0
    """The account's UID on every host."""
    revision: str = ""
    """A hash of the desired account. Hosts report the revision that they have."""
    hosts: int = 0
    """How many hosts it applies to."""
    confirmed: int = 0
    """How many of those have confirmed this revision."""
    stale: int = 0
    """How many other hosts may still accept its keys."""
    problems: tuple[HostProblem, ...] = ()
    """The first ten kinds of problem that hosts report."""
    ever_granted: Grants | None = None
    """All that the user has had since it was made or restored. A host that a restore holds loses only what is here and
    no longer in the spec."""


class HostUser(OwnResource):
    """A person's SSH access. Deleting it revokes that; `hostward user audit` shows where the keys still work."""

    KIND = own_kind("HostUser", namespaced=True)
    NOUN = "user"
    STATE_IF_UNKNOWN = "failed"
    WRITER = Writer.TEAM
    FOLLOWS_A_MOVE = True
    REASONS = HostUserReason
    COLUMNS = (
        Column("Login", ".spec.login"),
        Column("Sudo", ".spec.sudo", "boolean"),
        Column("Hosts", ".status.hosts", "integer"),
        Column("Confirmed", ".status.confirmed", "integer"),
        *READY_COLUMNS,
    )
    spec: HostUserSpec
    status: HostUserStatus = field(default_factory=HostUserStatus)

    @property
    def revoked(self) -> bool:
        """Whether the user is marked as revoked, or is being deleted other than by a move to another store."""
        return REVOKE in self.metadata.annotations or (self.deleting and not is_moving(self))

    @property
    def ends_logins(self) -> bool:
        """Whether a loss of access ends the user's logins and processes."""
        asked = self.metadata.annotations.get(REVOKE)
        if asked in (END_LOGINS, KEEP_LOGINS):
            return asked == END_LOGINS
        return not self.spec.keep_logins

    def selects(self, team: str, labels: dict[str, str]) -> bool:
        """Say whether the user applies to a host with these labels, which this team has. `team` may be empty."""
        return self.namespace in (SYSTEM_NAMESPACE, team) and self.spec.host_selector.matches(labels)


class HostUserIDSpec(Model):
    """Whose UID it is or was."""

    RULES = (Rule("!oldSelf.revoked || self.revoked", "a revocation cannot be taken back"),)
    namespace: Label
    """The HostUser's namespace."""
    name: Name
    """The HostUser's name."""
    revoked: bool = False
    """Whether the user was revoked. Hosts keep the account of a user who is only missing, as after a restore."""
    end_logins: bool = False
    """Whether hosts also end what the revoked user has running."""
    from_backup: bool = False
    """Whether the revocation is older than a restore. It then covers only this UID, because the name may have been
    given to a new user since. Any other revocation also covers that name's accounts with a UID that the store lacks."""


class HostUserID(OwnResource):
    """A UID, named by its number. Only the hub writes these. It outlives its user, so that no UID is given twice."""

    KIND = own_kind("HostUserID", namespaced=False)
    FOLLOWS_A_MOVE = True
    RULES = (Rule("self.metadata.name.matches('^[1-9][0-9]{0,9}$')", "the name must be the UID"),)
    COLUMNS = (
        Column("Team", ".spec.namespace"),
        Column("User", ".spec.name"),
        Column("Revoked", ".spec.revoked", "boolean"),
    )
    spec: HostUserIDSpec

    @property
    def uid(self) -> int:
        return int(self.name)

    @property
    def user(self) -> Key:
        return Key(self.spec.namespace, self.spec.name)
