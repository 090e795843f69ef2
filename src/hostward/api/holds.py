"""Holds: what a restore keeps the hub from acting on, because the world may have moved on since the backup.

A hold is stored in three places:

- A marker on the object: an annotation whose value is the hold's reason. The marker alone holds the object. It is
  written with the object, so no reader ever sees a restored object without its hold.
- A RestoreHold with the details. Only a restore and the hub write that.
- A summary in the object's status, from which messages are taken.

A team ends the hold on its own resource by removing the marker. It cannot write Hosts or network definitions.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from hostward.api.meta import Model, Resource, Time
from hostward.api.reasons import Reason, ReasonDetails, needs_you, offline
from hostward.api.schema import HoldSummary, OwnResource
from hostward.base.json_text import decode_json
from hostward.base.text import shortened

HELD = "hostward.dev/held"
"""Annotation: marks a hold that pauses the object."""
RESTORED = "hostward.dev/restored"
"""Annotation: marks a hold under which the object goes on working, but gives out nothing new.

It is used on users, network definitions and clusters. On a cluster it is empty until something is found.
"""
UNHEARD = "hostward.dev/unheard"
"""Annotation: a host that is held for another reason than `Unheard` has also yet to be compared with the backup."""

_GO_ON = "To go on"
_UNHEARD_MESSAGE = "It has not connected since the restore. The hold ends by itself if it is then as the backup has it."
_UNREADABLE = "It has a hold that this hub cannot read."
_MAX_OLD_MESSAGE = 2000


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
    UNCHECKABLE = _held("Uncheckable", "The host cannot be compared with the backup, or the hub cannot read the hold.")
    HELD_ON_REQUEST = _held("HeldOnRequest", "The restore was run with `--hold-all`.")
    OLD_AGENT = _held(
        "OldAgent",
        "The host's agent was too old to clean up after its team. Only a restore by Hostward 0.1.0 made this hold.",
    )
    SEVERAL = _held("Several", "The hold has more than one cause. The message gives them all.")
    FIELD_LEFT_OUT = _held("FieldLeftOut", "A field in the backup could not be read, and was left out.")


class Cause(NamedTuple):
    """One finding that calls for a hold."""

    reason: HoldReason
    sentence: str
    purpose: str = _GO_ON
    """The words that lead up to the command that ends the hold."""


class Expected(Model):
    """How the backup has a host."""

    claim: str = ""
    """The id of the claim whose install is on the host."""
    accounts: str = ""
    """A digest of the host's SSH accounts."""
    pod_network: str = ""
    """The revision of the host's `pod-network` setting, if it is on a default pod network."""
    api_proxy: str = ""
    """The revision of the host's `api-proxy` setting, if its node uses that proxy."""


class Hold(Model):
    """The details of a hold."""

    reason: str = ""
    """The cause, in one word for programs. It is empty on a cluster in which nothing has been found."""
    causes: tuple[str, ...] = ()
    """Each cause, for a person."""
    purpose: str = _GO_ON
    """The words that lead up to the command that ends the hold."""
    expected: Expected | None = None
    """What a host is compared with when it first connects."""
    restored_at: Time | None = None
    """On a cluster, the time of the restore. A node that was drained before then may have lost its maintenance."""


class _JsonHold(Model):
    """What Hostward 0.1.0 stored in the marker itself."""

    format: Literal[1]
    reason: str = ""
    message: str = ""
    expected: Expected | None = None
    restored_at: Time | None = None


def new_hold(reason: HoldReason, cause: str, purpose: str = _GO_ON) -> Hold:
    """Make a hold that has one cause."""
    return Hold(reason=reason.value, causes=(cause,), purpose=purpose)


def unheard(expected: Expected | None) -> Hold:
    """Make the hold of a host that only has to be compared with the backup."""
    return Hold(reason=HoldReason.UNHEARD.value, expected=expected)


def with_causes(earlier: Hold | None, causes: Sequence[Cause]) -> Hold | None:
    """Add causes to a hold, or give None if there is no cause at all. The result expects nothing of a host.

    More than one cause makes the reason `Several`, so that resuming all holds of one reason lets no other through.
    """
    if earlier and earlier.reason == HoldReason.UNHEARD:
        earlier = None
    if not causes:
        return replace(earlier, expected=None) if earlier else None
    if earlier is None and len(causes) == 1:
        return new_hold(*causes[0])
    known = earlier.causes if earlier else ()
    new = tuple(cause.sentence for cause in causes if not any(cause.sentence in each for each in known))
    if earlier and len(known + new) == 1:
        return replace(earlier, expected=None)
    return Hold(reason=HoldReason.SEVERAL.value, causes=known + new, purpose="To go on despite all that")


def hold_of(resource: Resource) -> HoldSummary | None:
    """Give the reason and message of an object's hold, from the object alone."""
    marker = _marker(resource)
    if marker is None:
        return None
    summary = resource.hold_summary if isinstance(resource, OwnResource) else None
    if summary and summary.reason == marker:
        return summary
    hold = hold_details(resource, None)
    assert hold is not None
    return HoldSummary(reason=hold.reason, message=message_of(resource, hold))


def is_unheard(host: Resource) -> bool:
    """Whether a host has yet to connect after a restore. Until then its status is the backup's, not its own report."""
    marker = _marker(host)
    if marker is None:
        return False
    if has_json_hold(host):
        return _from_json(host, marker).expected is not None
    return marker == HoldReason.UNHEARD or UNHEARD in host.metadata.annotations


def has_json_hold(resource: Resource) -> bool:
    """Whether an object's hold is still in the form that Hostward 0.1.0 stored."""
    return (_marker(resource) or "").startswith("{")


def hold_details(resource: Resource, stored: Hold | None) -> Hold | None:
    """Give an object's hold, from its marker and from what its RestoreHold has stored, if it has a RestoreHold.

    The marker decides whether and why the object is held. A marker that cannot be read holds all the same.
    """
    marker = _marker(resource)
    if marker is None:
        return None
    if has_json_hold(resource):
        return _from_json(resource, marker)
    stored = stored or Hold()
    expected = stored.expected if is_unheard(resource) else None
    reason = HoldReason.from_text(marker)
    if reason is HoldReason.UNHEARD:
        return unheard(expected)
    if not marker and HELD not in resource.metadata.annotations:
        return Hold(restored_at=stored.restored_at)
    if reason is None:
        return replace(new_hold(HoldReason.UNCHECKABLE, _UNREADABLE), expected=expected)
    return replace(stored, reason=reason.value, causes=stored.causes or (reason.details.meaning,), expected=expected)


def marker_of(annotation: str, hold: Hold | None) -> dict[str, str | None]:
    """Give the annotations that mark a hold, with None for each that must be absent."""
    marker: dict[str, str | None] = dict.fromkeys((HELD, RESTORED, UNHEARD))
    if hold is not None:
        marker[annotation] = hold.reason
        if hold.expected is not None and hold.reason != HoldReason.UNHEARD:
            marker[UNHEARD] = "true"
    return marker


def summary_of(resource: Resource, hold: Hold) -> HoldSummary | None:
    """Give the summary for an object's status, or None if the marker alone says everything."""
    return HoldSummary(reason=hold.reason, message=message_of(resource, hold)) if hold.causes else None


def message_of(resource: Resource, hold: Hold) -> str:
    """Give a hold's causes, followed by the command that ends it."""
    if hold.reason == HoldReason.UNHEARD:
        return _UNHEARD_MESSAGE
    if not hold.reason:
        return ""
    team = f" -n {resource.namespace}" if resource.namespace not in ("", "default") else ""
    return f"{' '.join(hold.causes)} {hold.purpose}: hostward restore resume {noun_of(resource)} {resource.name}{team}"


def noun_of(resource: Resource) -> str:
    """Give the word that commands use for a resource's kind."""
    return resource.noun() if isinstance(resource, OwnResource) else resource.KIND.name.lower()


def _marker(resource: Resource) -> str | None:
    annotations = resource.metadata.annotations
    return annotations.get(HELD, annotations.get(RESTORED))


def _from_json(resource: Resource, marker: str) -> Hold:
    """Convert a hold of Hostward 0.1.0, whose message ended in a purpose and a command."""
    try:
        old = decode_json(marker, type=_JsonHold)
    except ValueError:
        return new_hold(HoldReason.UNCHECKABLE, _UNREADABLE)
    if not old.reason and HELD not in resource.metadata.annotations:
        return Hold(restored_at=old.restored_at)
    reason = HoldReason.from_text(old.reason)
    if reason is HoldReason.UNHEARD and old.expected:
        return unheard(old.expected)
    if reason in (None, HoldReason.UNHEARD):
        return replace(new_hold(HoldReason.UNCHECKABLE, _UNREADABLE), expected=old.expected)
    assert reason is not None
    before_command = old.message.partition(": hostward ")[0]
    cause, _, purpose = shortened(before_command, _MAX_OLD_MESSAGE).rpartition(". ")
    # A team may have written the message on its own resource, and an administrator will paste the command in it.
    if not cause or (resource.namespace and "hostward" in before_command):
        hold = new_hold(reason, reason.details.meaning)
    else:
        hold = new_hold(reason, f"{cause}.", purpose)
    return replace(hold, expected=old.expected, restored_at=old.restored_at)
