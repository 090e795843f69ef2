"""`hostward host approve` and `revoke`, which decide whether the hub trusts a host."""

from typing import Annotated

from typer import Option

from hostward.api.hosts import Host
from hostward.api.selectors import parse_selector
from hostward.base.errors import InputError
from hostward.cli import output
from hostward.cli.arguments import HostName, HostNames
from hostward.cli.commands.host.consent import confirm_and_apply
from hostward.cli.options import DryRun, HostSelector, Yes
from hostward.cli.store import Store
from hostward.hub.features.enrolment.actions import trust


async def approve(
    store: Store,
    names: HostNames = None,
    selector: HostSelector = "",
    unrevoke: Annotated[bool, Option("--unrevoke", help="Also trust a revoked key again.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Let hosts be given work."""
    if bool(names) == bool(selector.strip()):
        raise InputError("Name the hosts to approve, or give --selector.")
    if names:
        hosts = [await store.require(Host, name, "host") for name in names]
    else:
        hosts = await trust.hosts_to_approve(store.client, parse_selector(selector), unrevoke=unrevoke)
    if not unrevoke:
        trust.refuse_revoked(hosts)
    for host in hosts:
        await trust.approve(store.client, host, unrevoke=unrevoke)
        output.say(f"host {host.name} {'would be' if dry_run and not host.trusted else 'is'} approved")


async def revoke(store: Store, name: HostName, dry_run: DryRun = False, yes: Yes = False) -> None:
    """Refuse a host's key or token, and cut its connection. What runs on it goes on running."""
    host = await store.require(Host, name, "host")
    question = f"Revoke the {host.credential} of {name}? The hub can then neither change nor clean it."
    change = trust.plan_revocation(host)
    if change and not await confirm_and_apply(store, change, yes, question):
        return
    output.say(f"host {name} is revoked")
    if host.spec.machine:
        output.say(f"Its kubelet still has access to its cluster. To delete its Node too: hostward host retire {name}")
