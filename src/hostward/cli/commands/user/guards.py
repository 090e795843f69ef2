"""Asks before `user add` or `user revoke` takes the last user with sudo off a host."""

import sys

from hostward.api.host_access import AccessOverview
from hostward.api.meta import Key
from hostward.api.users import HostUser
from hostward.base.errors import InputError
from hostward.cli.options import confirm
from hostward.cli.store import Store
from hostward.hub.features.access import actions, findings


async def confirm_losing_last_sudo(
    store: Store, overview: AccessOverview, user: Key, after: HostUser | None, *, yes: bool, dry_run: bool
) -> bool:
    """Ask if need be, and say whether that was so. Unlike other questions, this one is not skipped in a script."""
    hosts = await actions.hosts_losing_last_sudo(store.client, overview, user, after)
    if not hosts:
        return False
    warning = f"{user.name} is the last user with sudo that Hostward keeps on {findings.name_some(hosts)}."
    if yes or dry_run:
        print(f"Warning: {warning}", file=sys.stderr)
    elif not sys.stdin.isatty():
        raise InputError(f"{warning} If there is another way in, add --yes.")
    else:
        confirm(f"{warning} Go on?", yes=False)
    return True
