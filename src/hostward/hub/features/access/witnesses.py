"""What hosts show of a restored user. One that was revoked after the backup is gone from those that were online."""

import functools
from collections.abc import Callable, Collection

from hostward.api.holds import Hold, HoldReason, is_unheard, new_hold
from hostward.api.hosts import AccessStatus, Host
from hostward.api.rosters import AccessRosterSpec
from hostward.api.users import HostUser
from hostward.hub.features.access.wanted import Wanted


def hold_after(
    user: HostUser, wanted: Wanted, hosts: Collection[Host], roster: Callable[[str], AccessRosterSpec | None]
) -> Hold | None:
    """The hold ends once all of its hosts have been heard, and have it. After one that lacks it, only a person ends it.

    `roster` gives None for one that the cache does not show yet.
    """
    if wanted.hold is None or wanted.hold.reason != HoldReason.UNCONFIRMED:
        return wanted.hold

    @functools.cache
    def has_it(name: str) -> bool | None:
        found = roster(name)
        return any(a.revision == wanted.listed.revision and not a.locked for a in found.accounts) if found else None

    said = {h.name: None if is_unheard(h) else has_it((h.status.access or AccessStatus()).confirmed) for h in hosts}
    if lacking := [name for name, word in said.items() if word is False]:
        cause = f"Host {min(lacking)} does not have it as the backup does, so it may have been revoked or changed."
        return new_hold(user, HoldReason.MAYBE_REVOKED, cause, "Revoke it or, to give its keys out again")
    return None if said and all(said.values()) else wanted.hold
