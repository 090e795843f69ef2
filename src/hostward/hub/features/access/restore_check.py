"""Checks a restored user against what hosts report. This module does no I/O.

A user that was revoked after the backup is gone from the hosts that were online then.
"""

import functools
from collections.abc import Callable, Collection

from hostward.api.holds import Hold, HoldReason, is_unheard, new_hold
from hostward.api.hosts import AccessStatus, Host
from hostward.api.rosters import AccessRosterSpec
from hostward.api.schema import HoldSummary
from hostward.api.users import HostUser
from hostward.hub.features.access.desired import DesiredAccount


def hold_after(
    user: HostUser, desired: DesiredAccount, hosts: Collection[Host], roster: Callable[[str], AccessRosterSpec | None]
) -> Hold | HoldSummary | None:
    """Give a restored user's new hold, or None if its hold ends, or `desired.hold` if nothing changes.

    The hold ends once all of the user's hosts have connected and have its account. If one lacks the account, only a
    person can end the hold. `roster` gives None for a roster that the cache does not show yet.
    """
    if desired.hold is None or desired.hold.reason != HoldReason.UNCONFIRMED:
        return desired.hold

    @functools.cache
    def roster_has_account(name: str) -> bool | None:
        found = roster(name)
        return (
            any(a.revision == desired.roster_entry.revision and not a.locked for a in found.accounts) if found else None
        )

    def host_has_account(host: Host) -> bool | None:
        """Give None if that is not known yet."""
        if is_unheard(host):
            return None
        return roster_has_account((host.status.access or AccessStatus()).confirmed)

    answers = {host.name: host_has_account(host) for host in hosts}
    if lacking := [name for name, answer in answers.items() if answer is False]:
        cause = f"Host {min(lacking)} does not have it as the backup does, so it may have been revoked or changed."
        return new_hold(HoldReason.MAYBE_REVOKED, cause, "Revoke it or, to give its keys out again")
    return None if answers and all(answers.values()) else desired.hold
