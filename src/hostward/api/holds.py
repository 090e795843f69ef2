"""What a restore keeps the hub from acting on, because the world may have moved on since the backup.

A team can edit the holds on its own resources. That frees only its own: Hosts and networks are not its to write.
"""

from enum import StrEnum
from typing import Literal, NamedTuple

import msgspec

from hostward.api.meta import Model, Resource, Time
from hostward.base.json_text import decode_json

HELD = "hostward.dev/held"
"""Annotation: a `Hold` that pauses the object."""
RESTORED = "hostward.dev/restored"
"""Annotation: a `Hold` under which the object goes on working, but gives out nothing new. On users, network
definitions and clusters."""

NOUNS = {
    "Host": "host",
    "HostwardMachine": "machine",
    "HostwardCluster": "cluster",
    "HostPool": "pool",
    "HostGrant": "grant",
    "HostTask": "task",
    "HostUser": "user",
    "NodeMaintenance": "maintenance",
    "ClusterUpgrade": "upgrade",
    "ClusterCapability": "capability",
    "NetworkDefinition": "definition",
    "AgentUpgrade": "agent-upgrade",
    "AgentMove": "agent-move",
}


class HoldReason(StrEnum):
    UNHEARD = "Unheard"
    INSTALLED_SINCE = "InstalledSince"
    CLEANED_SINCE = "CleanedSince"
    USERS_CHANGED = "UsersChanged"
    NODES_CHANGED = "NodesChanged"
    LENT_SINCE = "LentSince"
    DRAINED_SINCE = "DrainedSince"
    UNDER_WAY = "UnderWay"
    BEING_DELETED = "BeingDeleted"
    UNCONFIRMED = "Unconfirmed"
    MAYBE_REVOKED = "MaybeRevoked"
    UNCHECKABLE = "Uncheckable"
    HELD_ON_REQUEST = "HeldOnRequest"
    OLD_AGENT = "OldAgent"
    SEVERAL = "Several"
    FIELD_LEFT_OUT = "FieldLeftOut"


class Cause(NamedTuple):
    reason: HoldReason
    words: str
    to: str = "To go on"


class Expected(Model):
    """How the backup has a host."""

    claim: str = ""
    """Whose install is on it."""
    accounts: str = ""
    """From `host_access.digest_of`."""
    pod_network: str = ""
    """The revision of that setting, on a default pod network."""


class Hold(Model):
    format: Literal[1]
    reason: str = ""
    """Empty on a cluster in which nothing has been found."""
    message: str = ""
    expected: Expected | None = None
    """On a host, until its agent has been compared with this."""
    restored_at: Time | None = None

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def noun_of(kind: str) -> str:
    return NOUNS.get(kind, kind.lower())


def resume_command(resource: Resource) -> str:
    team = f" -n {resource.namespace}" if resource.namespace not in ("", "default") else ""
    return f"hostward restore resume {noun_of(resource.KIND.name)} {resource.name}{team}"


def new_hold(resource: Resource, reason: HoldReason, cause: str, to: str = "To go on") -> Hold:
    return Hold(format=1, reason=reason.value, message=f"{cause} {to}: {resume_command(resource)}")


def hold_for(resource: Resource, causes: list[Cause]) -> Hold | None:
    """Several causes have a reason of their own, so that resuming all that have one cause lets no other through."""
    if causes[1:]:
        return new_hold(
            resource, HoldReason.SEVERAL, " ".join(each.words for each in causes), "To go on despite all that"
        )
    return new_hold(resource, *causes[0]) if causes else None


def cause_of(hold: Hold) -> str:
    """Its message without the command."""
    words, found, _ = hold.message.partition(": hostward ")
    return f"{words.rpartition('. ')[0]}." if found else words


def unheard(expected: Expected) -> Hold:
    message = "It has not connected since the restore. The hold ends by itself if it is then as the backup has it."
    return Hold(format=1, reason=HoldReason.UNHEARD.value, message=message, expected=expected)


def hold_of(resource: Resource) -> Hold | None:
    """One that cannot be read, as from a newer release, holds all the same."""
    notes = resource.metadata.annotations
    if (text := notes.get(HELD, notes.get(RESTORED))) is None:
        return None
    try:
        return decode_json(text, type=Hold)
    except ValueError:
        return new_hold(resource, HoldReason.UNCHECKABLE, "It has a hold that this hub cannot read.")


def is_unheard(host: Resource) -> bool:
    """What its status says of it is the backup's word, and not its own."""
    hold = hold_of(host)
    return hold is not None and hold.expected is not None
