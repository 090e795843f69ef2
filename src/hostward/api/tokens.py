"""JoinToken: who may enrol."""

from typing import Annotated

from msgspec import Meta, field

from hostward.api.meta import Key, Model, Time
from hostward.api.reasons import Reason, healthy
from hostward.api.schema import (
    READY_COLUMNS,
    Column,
    Label,
    Name,
    OwnResource,
    Rule,
    Sha256,
    Status,
    immutable,
    own_kind,
)
from hostward.api.selectors import Labels


class TokenCluster(Model):
    """The HostwardCluster whose agent may enrol. Such a token enrols no host, and is deleted when it expires."""

    namespace: Label
    """The team."""
    name: Name
    """The cluster."""
    uid: str = ""
    """Its UID, so that the token is no good for a later cluster of that name."""

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


class JoinTokenSpec(Model):
    """Who may enrol with this token."""

    RULES = (
        immutable("secretHash"),
        Rule("self.used >= oldSelf.used", "used cannot be lowered; to let more hosts enrol, raise uses"),
    )
    secret_hash: Sha256
    """The SHA-256 of the token's secret, in hex. The secret itself is not stored."""
    expires_at: Time
    """When the token stops working. Hosts that have enrolled are not affected."""
    uses: Annotated[int, Meta(ge=1)] = 1
    """How many hosts may enrol with it."""
    labels: Labels = field(default_factory=dict)
    """Labels that each of its hosts gets."""
    auto_approve: bool = False
    """Whether its hosts are approved as they enrol."""
    cluster: TokenCluster | None = None
    used: Annotated[int, Meta(ge=0)] = 0
    """How many hosts have enrolled with it. Set by the hub."""
    reserved: tuple[str, ...] = ()
    """Fingerprints of keys that were counted and whose Host may not exist yet. Set by the hub."""


class TokenReason(Reason):
    """Why a JoinToken can be used or not."""

    USABLE = healthy("Usable", "An agent can enrol with the token.")
    SPENT = healthy(
        "Spent", "As many agents have enrolled as the token allows.", state="ended", conditions=("Ready=False",)
    )
    EXPIRED = healthy("Expired", "The token's time has passed.", state="ended", conditions=("Ready=False",))


class JoinToken(OwnResource):
    """Lets a number of hosts enrol, for a time."""

    KIND = own_kind("JoinToken", namespaced=False)
    REASONS = TokenReason
    COLUMNS = (
        Column("Used", ".spec.used", "integer"),
        Column("Uses", ".spec.uses", "integer"),
        Column("Expires", ".spec.expiresAt"),
        *READY_COLUMNS,
    )
    spec: JoinTokenSpec
    status: Status = field(default_factory=Status)
