"""`hostward host approve` and `revoke`."""

from typing import Annotated

from typer import Option

from hostward.api.hosts import Host
from hostward.api.selectors import parse_selector
from hostward.base.errors import InputError
from hostward.cli import changes, output
from hostward.cli.arguments import HostName, HostNames
from hostward.cli.host.records import audit
from hostward.cli.options import DryRun, HostSelector, Yes, confirm
from hostward.cli.store import Store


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
    hosts = [await store.require(Host, name, "host") for name in names or ()]
    if not names:
        wanted = parse_selector(selector)
        hosts = [
            h for h in await store.client.list(Host) if wanted.matches(h.labels) and (unrevoke or not h.spec.revoked)
        ]
    if not hosts:
        raise InputError("No host has those labels. See: hostward host list")
    if not unrevoke and (revoked := [host.name for host in hosts if host.spec.revoked]):
        raise InputError(f"The key of {', '.join(revoked)} is revoked. To trust it again, add --unrevoke.")
    for host in hosts:
        if not host.trusted:
            change = {"approved": True, **({"revoked": False} if unrevoke else {})}
            await store.client.patch(host, {"spec": change}, checked=False)
        output.say(f"host {host.name} {'would be' if dry_run and not host.trusted else 'is'} approved")


async def revoke(store: Store, name: HostName, dry_run: DryRun = False, yes: Yes = False) -> None:
    """Refuse a host's key or token, and cut its connection. What runs on it goes on running."""
    host = await store.require(Host, name, "host")
    if dry_run:
        await changes.require_right(store, "patch", host)
        output.say(f"Would revoke the {host.credential} of {name}.")
        return
    if not host.spec.revoked:
        confirm(f"Revoke the {host.credential} of {name}? The hub can then neither change nor clean it.", yes)
        tokens = {"southboundTokenHash": None, "southboundOldTokenHash": None}  # or --unrevoke would bring them back
        await store.client.patch(host, {"spec": {"revoked": True, **tokens}}, checked=False)
        await audit(store, host, "Revoked", f"Its {host.credential} was revoked")
    output.say(f"host {name} is revoked")
    if host.spec.machine:
        output.say(f"Its kubelet still has access to its cluster. To delete its Node too: hostward host retire {name}")
