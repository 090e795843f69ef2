"""What a restore keeps the hub from acting on, because the world may have moved on since the backup.

A team can edit the holds on its own resources. That frees only its own: Hosts and networks are not its to write.
"""

from typing import Literal, NamedTuple

import msgspec

from hostward.api.meta import Model, Resource, Time
from hostward.api.reasons import Reason, ReasonDetails, needs_you, offline
from hostward.api.schema import OwnResource
from hostward.base.json_text import decode_json

HELD = "hostward.dev/held"
"""Annotation: a `Hold` that pauses the object."""
RESTORED = "hostward.dev/restored"
"""Annotation: a `Hold` under which the object goes on working, but gives out nothing new. On users, network
definitions and clusters."""


def _held(text: str, meaning: str) -> ReasonDetails:
    return needs_you(text, meaning, state="held")


class HoldReason(Reason):
    """Why a restore holds a resource."""

    UNHEARD = offline(
        "Unheard",
        "The host has not connected since the restore. The hold ends by itself if it is then as the backup has it.",
    )
    INSTALLED_SINCE = _held("InstalledSince", "The host has an install, a node or data that the backup does not know.")
    CLEANED_SINCE = _held("CleanedSince", "The install that the backup has on the host was removed since.")
    USERS_CHANGED = _held("UsersChanged", "The host's SSH accounts are not as the backup has them.")
    NODES_CHANGED = _held("NodesChanged", "The host's pod network has other nodes than the backup has.")
    LENT_SINCE = _held("LentSince", "The host serves DHCP for a network that the backup lacks.")
    DRAINED_SINCE = _held("DrainedSince", "A node of the cluster was taken out of service after the backup.")
    UNDER_WAY = _held(
        "UnderWay", "Work was under way when the backup was taken, and may have ended or been called off."
    )
    BEING_DELETED = _held("BeingDeleted", "The resource was being deleted when the backup was taken.")
    UNCONFIRMED = _held(
        "Unconfirmed",
        "The user may have been revoked, or the network may have lent addresses, since the backup. "
        "The hold ends by itself if the hosts confirm the backup.",
    )
    MAYBE_REVOKED = _held("MaybeRevoked", "A host does not have the user as the backup does.")
    UNCHECKABLE = _held(
        "Uncheckable", "The host's agent cannot be compared with the backup, or the hub cannot read the hold."
    )
    HELD_ON_REQUEST = _held("HeldOnRequest", "The restore was run with `--hold-all`.")
    OLD_AGENT = _held(
        "OldAgent",
        "The host's agent was too old to clean up after its team. Only a restore by Hostward 0.1.0 made this hold.",
    )
    SEVERAL = _held("Several", "The hold has more than one cause. The message gives them all.")
    FIELD_LEFT_OUT = _held("FieldLeftOut", "A field in the backup could not be read, and was left out.")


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


def noun_of(resource: Resource) -> str:
    """Give the word that commands use for a resource's kind."""
    return resource.noun() if isinstance(resource, OwnResource) else resource.KIND.name.lower()


def resume_command(resource: Resource) -> str:
    team = f" -n {resource.namespace}" if resource.namespace not in ("", "default") else ""
    return f"hostward restore resume {noun_of(resource)} {resource.name}{team}"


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
