"""Asks the user about a planned change to a Host, and applies it."""

from hostward.api.hosts import Host
from hostward.cli import output
from hostward.cli.options import confirm
from hostward.cli.store import Store
from hostward.hub.features.enrolment.actions.changes import HostChange, apply_change


async def confirm_and_apply(store: Store, change: HostChange, yes: bool, question: str = "") -> Host | None:
    """Give the changed Host. A dry run has the store check the write, says what it would do, and gives None."""
    dry_run = store.client.dry_run
    confirm(question or f"This will {change.description}. Go on?", yes or dry_run)
    host, warning = await apply_change(store.client, change)
    if warning:
        output.note(warning)
    if dry_run:
        output.say(f"Would {change.description}.")
        return None
    return host
