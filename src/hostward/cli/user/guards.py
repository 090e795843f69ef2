"""What `add` and `revoke` check before they change anything."""

import contextlib
import re
import sys

from hostward.api.host_access import AccessOverview
from hostward.api.meta import Key
from hostward.api.users import HostUser
from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.base.text import quoted
from hostward.cli.options import confirm
from hostward.cli.store import Store
from hostward.cli.user import findings
from hostward.kube.errors import Forbidden
from hostward.wire.ssh_keys import looks_private

_NAME = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*"


def checked_user_name(name: str) -> str:
    if len(name) > 63 or not re.fullmatch(_NAME, name):
        rule = "Use at most 63 lower-case letters, digits, '-' and '.', with a letter or digit at each end."
        raise InputError(f"{shown(name)} cannot name a user. {rule}")
    return name


def shown(text: str) -> str:
    return "That" if looks_private(text) else quoted(text, 40)


async def guard_last_sudo(
    store: Store, overview: AccessOverview, user: Key, after: HostUser | None, *, yes: bool, dry_run: bool
) -> bool:
    """Unlike other questions, this one is not passed over in a script. Gives whether it was put."""
    others = {found.account.key for found in findings.findings(overview, lambda account: account.sudo)}
    declared: dict[Key, HostUser | None] = {}
    for namespace in {key.namespace for key in others} if user in others else ():
        with contextlib.suppress(Forbidden):
            listed = {each.key: each for each in await store.client.list(HostUser, namespace)}
            declared |= {key: listed.get(key) for key in others if key.namespace == namespace}
    if not (hosts := findings.left_without_sudo(overview, user, after, declared, now())):
        return False
    warning = f"{user.name} is the last user with sudo that Hostward keeps on {findings.named(hosts)}."
    if yes or dry_run:
        print(f"Warning: {warning}", file=sys.stderr)
    elif not sys.stdin.isatty():
        raise InputError(f"{warning} If there is another way in, add --yes.")
    else:
        confirm(f"{warning} Go on?", yes=False)
    return True
