"""Host: one physical or virtual computer that runs an agent. Its reported facts are in `host_facts.py`."""

import re
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, field

from hostward.api.host_facts import Facts, Findings
from hostward.api.host_reasons import HostReason
from hostward.api.links import Link, MoveAnswer
from hostward.api.meta import Condition, Key, Model, Time
from hostward.api.names import ARCHITECTURE_LABEL, HOST_NAME_LABEL
from hostward.api.reasons import Health, Severity
from hostward.api.schema import (
    DNS_LABEL,
    READY_COLUMNS,
    Column,
    OwnResource,
    PublicKey,
    Rule,
    Sha256,
    Status,
    condition_column,
    immutable,
    own_kind,
)

INSTALLED_FOR = "hostward.dev/installed-for"
"""Annotation on a southbound host: the team and claim, as `team/claim`, whose install it was last offered."""
UNINSTALL_ASKED = "hostward.dev/uninstall-asked"
"""Annotation on a southbound host: the last claim whose install its agent was told to undo."""
UNINSTALL_WANTED = "hostward.dev/uninstall"
"""Annotation on a southbound host that no machine holds: the claim whose uninstall command it is to run once more."""
SHUTDOWN_LIMITED = "ShutdownLimited"
"""The condition that warns that the graceful shutdown of a host's node is off or capped."""
WARNINGS = ("Cloned", "DuplicateHardware", "ClockSkew", "FilesDamaged", SHUTDOWN_LIMITED)
"""The conditions of which True is a warning."""

_GUID = r"^[{]?[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}[}]?$"
_is_guid = re.compile(_GUID).fullmatch


def canonical_guid(text: str) -> str:
    """Give a GUID in lower case and without braces. Empty if the text is no GUID."""
    return text.strip("{}").lower() if _is_guid(text) else ""


class HostPhase(StrEnum):
    """Where a host is in its life."""

    PENDING = "Pending"
    AVAILABLE = "Available"
    CLAIMED = "Claimed"
    INSTALLING = "Installing"
    RUNNING = "Running"
    CLEANING = "Cleaning"
    QUARANTINED = "Quarantined"


class Holder(Model):
    """Names what holds a host, in a way that outlives a restore."""

    namespace: str
    """The team."""
    name: str
    """The holder's name."""
    id: str
    """The holder's hostward.dev/id annotation."""

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


class Kept(Model):
    """Why a host goes to no other team, until an administrator wipes or releases it. Set by the hub."""

    team: str = ""
    """The team that may take it. Left out: the hub does not know whose the findings are."""
    findings: Findings = field(default_factory=Findings)


class HostWipe(StrEnum):
    """What a clean-up deletes beyond the install."""

    VOLUMES = "Volumes"
    NODE_AND_VOLUMES = "NodeAndVolumes"


class ReleaseRequest(StrEnum):
    """What an administrator asks for in a Host's annotation hostward.dev/release."""

    CLEAN = "clean"
    WIPE = "wipe"
    UNCHECKED = "unchecked"


class HostSpec(Model):
    """Who the host is, whether it is trusted, and who holds it."""

    RULES = (
        Rule(
            "has(self.publicKey) != has(self.southboundGUID)",
            "publicKey is required, or southboundGUID in its place, and never both",
        ),
        immutable("publicKey"),
        immutable("southboundGUID"),
        Rule(
            "!has(oldSelf.claimID) || has(self.claimID)",
            "leaving claimID out would make the hub forget what is on the host; use kubectl apply, not replace",
        ),
        Rule(
            "!has(oldSelf.revoked) || !oldSelf.revoked || has(self.revoked)",
            "leaving revoked out would trust the host again; to do that, set it to false",
        ),
        Rule("!has(self.machine) || has(self.pool)", "a host that has a machine must have a pool"),
    )
    public_key: PublicKey = ""
    """The agent's Ed25519 public key, in base64."""
    southbound_guid: Annotated[str, Meta(pattern=_GUID, max_length=38)] = field(name="southboundGUID", default="")
    """For a host that runs Intel's cluster agent and not Hostward's: the GUID in that agent's configuration."""
    southbound_token_hash: Sha256 = ""
    """The SHA-256 of the token that speaks for that GUID. Without one, only an OIDC token does."""
    southbound_old_token_hash: Sha256 = ""
    """The same for the token before it, which works until the new one is first used."""
    approved: bool = False
    """Whether the host may be given work."""
    revoked: bool | None = None
    """Whether its key or token is refused. Setting this cuts a live connection."""
    pool: Holder | None = None
    """The pool that holds it. Set by the hub."""
    machine: Holder | None = None
    """The machine that holds it. Set by the hub."""
    last_pool: Holder | None = None
    """The pool that gave it back, until it is clean. It keeps that pool's addresses so long. Set by the hub."""
    claim_id: str = field(name="claimID", default="")
    """Names its latest claim, and so the tasks that install and clean it. Set by the hub."""
    waived_claim_id: str = field(name="waivedClaimID", default="")
    """The claim whose install an administrator let stay on it, by `host release`. Set by the hub."""
    dirty: bool = False
    """Whether a team's files may be on it. Set with a claim; cleared by a checked clean-up or by `host release`."""
    kept: Kept | None = None
    findings_waived: bool = False
    """Whether `host release` has let what was found on it pass, until its next clean-up. Set by the hub."""
    owner_unknown: bool = False
    """Whether it has an install or data from a claim that the hub does not know, as after a restore. What its next
    clean-up finds is then kept for no team. Set by the hub."""
    examined: bool = False
    """Whether a clean-up has examined it, if its agent is too old to report findings. Set by the hub."""
    wipe: HostWipe | None = None
    """What its next clean-up deletes beyond the install, as its pool or `host wipe` has asked. Set by the hub."""
    retiring: bool = False
    """Whether `host retire` has begun. Its install is stopped, and it gets no new task."""


class Clone(Model):
    """The last refused connection that showed this host's key."""

    seen_at: Time
    """When."""
    address: str = ""
    """From where."""


class Repair(Model):
    """The last time that the agent found Hostward's accounts or their files changed by someone else."""

    at: Time
    """When, by the host's clock."""
    what: str
    """What it put right."""


class AccessStatus(Model):
    """Who can log in. `hostward user audit` shows it."""

    confirmed: str = ""
    """The AccessRoster of the accounts that the host last reported. Left out: it has none."""
    offered: str = ""
    """The AccessRoster of those that it was sent and has not confirmed. It may have them by now."""
    error: str = ""
    """Why the host could not use what it was last sent."""
    repair: Repair | None = None


class LeasedAddress(Model):
    """An address that the host has from a Network. The lending hub's AddressLease is what counts."""

    team: str
    """The team whose pool it was lent to."""
    pool: str
    """That pool."""
    definition: str
    """The NetworkDefinition."""
    address: str
    """The address."""
    prefix_length: int
    """The network's prefix length."""
    mac: str
    """The NIC's hardware address."""
    broker: str = ""
    """The NetworkBroker that lent it. Left out: this hub."""
    gateway: str = ""
    """The network's gateway."""
    dns: tuple[str, ...] = ()
    """The network's name servers."""
    interface: str = ""
    """The NIC's name."""
    detached: bool = False
    """Whether its pool has been unbound. The address is then only kept from others, until the machine has gone."""


class HostStatus(Status):
    """What the hub has observed."""

    phase: HostPhase | None = None
    """Where the host is in its life. Whether it is online is the condition Connected."""
    facts: Facts = field(default_factory=Facts)
    link: Link | None = None
    move: MoveAnswer | None = None
    clock_skew_seconds: int = 0
    """The host's clock less the hub's; left out while they are within two minutes."""
    footprint: tuple[str, ...] = ()
    """What clean-up would remove, as the host last reported."""
    footprint_claim_id: str = field(name="footprintClaimID", default="")
    """The claim whose install that is."""
    clone: Clone | None = None
    access: AccessStatus | None = None
    addresses: tuple[LeasedAddress, ...] = ()
    """Its addresses on the networks of its pool."""
    same_hardware_as: str = ""
    """Another host that reports the same UUID, serial number or machine id."""


class Host(OwnResource):
    """One box, known by its agent's key or GUID."""

    KIND = own_kind("Host", namespaced=False)
    STATE_IF_UNKNOWN = "held"
    FOLLOWS_A_MOVE = True
    REASONS = HostReason
    RULES = (
        Rule(
            f"size(self.metadata.name) <= 63 && self.metadata.name.matches('{DNS_LABEL}')",
            "the name becomes a node's name, so it must be a DNS label of at most 63 characters",
        ),
    )
    COLUMNS = (
        Column("Phase", ".status.phase"),
        condition_column("Connected", "Connected"),
        Column("Team", ".spec.pool.namespace"),
        Column("Machine", ".spec.machine.name"),
        Column("Pool", ".spec.pool.name", wide=True),
        Column("Leased", ".status.addresses[*].address", wide=True),
        *READY_COLUMNS,
    )
    spec: HostSpec
    status: HostStatus = field(default_factory=HostStatus)

    @property
    def trusted(self) -> bool:
        """Whether the hub may give the host work."""
        return self.spec.approved and not self.spec.revoked and not self.deleting

    @property
    def idle(self) -> bool:
        """Whether a pool holds it and no machine does.

        Nothing is installed on it, though its team's users may log in.
        """
        return self.spec.pool is not None and self.spec.machine is None

    @property
    def findings(self) -> Findings:
        """What its last clean-up found, with what its agent reports now. For a node, the agent's report decides."""
        kept = self.spec.kept.findings if self.spec.kept else Findings()
        reported = self.status.facts.findings
        if reported is None or self.spec.findings_waived:
            return kept
        data = kept if kept.volumes else reported
        return Findings(
            node=reported.node,
            volumes=data.volumes,
            more_volumes=data.more_volumes,
            accounts=kept.accounts or reported.accounts,
            images=kept.images,
        )

    @property
    def needs_examination(self) -> bool:
        """Whether nothing has looked for a node or data on it, because its agent is too old to do that by itself."""
        facts, spec = self.status.facts, self.spec
        has_old_agent = facts.findings is None and bool(facts.agent_version) and not self.southbound
        return has_old_agent and not (spec.examined or spec.findings_waived or spec.kept)

    @property
    def is_kept(self) -> bool:
        """Whether something on it keeps it from teams other than `kept_for`."""
        return self.spec.kept is not None or bool(self.findings)

    @property
    def kept_for(self) -> str:
        """The one team that may take it with its findings. Empty if there is none."""
        return self.spec.kept.team if self.spec.kept else ""

    @property
    def southbound(self) -> bool:
        """Whether it runs Intel's cluster agent, which reports no facts and checks no clean-up."""
        return bool(self.spec.southbound_guid)

    @property
    def offered_by(self) -> str | None:
        """The team whose install a southbound host may have from its latest claim. None if it was offered none."""
        team, _, claim_id = self.metadata.annotations.get(INSTALLED_FOR, "").partition("/")
        return team if claim_id and claim_id == self.spec.claim_id else None

    @property
    def credential(self) -> str:
        """What a message calls the secret by which its agent proves itself."""
        return "token" if self.southbound else "key"

    @property
    def labels(self) -> dict[str, str]:
        """What selectors see: its labels, with its name and architecture always among them."""
        architecture = "amd64" if self.southbound else self.status.facts.architecture
        return {ARCHITECTURE_LABEL: architecture, **self.metadata.labels, HOST_NAME_LABEL: self.name}

    @property
    def visible_to_teams(self) -> tuple[str, ...]:
        return (self.spec.pool.namespace,) if self.spec.pool else ()

    def health_despite_ready(self, ready: Condition) -> Health | None:
        for each in self.conditions:
            if each.type in WARNINGS and each.status == "True":
                return Health(Severity.NEEDS_YOU, "warning", each.type, each.message)
        if ready.reason in (HostReason.INSTALLING, HostReason.DRAINING):
            return self.health_when_not_ready(ready)
        return None
