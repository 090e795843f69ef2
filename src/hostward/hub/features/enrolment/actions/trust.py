"""Approves hosts, and revokes their keys."""

from collections.abc import Sequence

from hostward.api.host_reasons import HostEvent
from hostward.api.hosts import Host
from hostward.api.selectors import Selector
from hostward.base.errors import InputError
from hostward.hub.features.enrolment.actions.changes import Audit, HostChange
from hostward.kube.client import Client


async def hosts_to_approve(client: Client, selector: Selector, *, unrevoke: bool) -> list[Host]:
    """Give the hosts that a selector matches. Revoked hosts are left out, unless `unrevoke` is set."""
    matching = [host for host in await client.list(Host) if selector.matches(host.labels)]
    hosts = [host for host in matching if unrevoke or not host.spec.revoked]
    if not hosts:
        raise InputError("No host has those labels. See: hostward host list")
    return hosts


def refuse_revoked(hosts: Sequence[Host]) -> None:
    """Raise if any of the hosts is revoked, so that none of a group is approved by halves."""
    if revoked := [host.name for host in hosts if host.spec.revoked]:
        raise InputError(f"The key of {', '.join(revoked)} is revoked. To trust it again, add --unrevoke.")


async def approve(client: Client, host: Host, *, unrevoke: bool) -> None:
    """Let a host be given work. Its key stays revoked unless `unrevoke` is set."""
    if host.trusted:
        return
    spec = {"approved": True, "revoked": False} if unrevoke else {"approved": True}
    await client.patch(host, {"spec": spec}, checked=False)


def plan_revocation(host: Host) -> HostChange | None:
    """Plan to refuse a host's key or token. Gives None if it is revoked already."""
    if host.spec.revoked:
        return None
    # The tokens go too, or --unrevoke would bring them back.
    spec = {"revoked": True, "southboundTokenHash": None, "southboundOldTokenHash": None}
    return HostChange(
        host,
        f"revoke the {host.credential} of {host.name}",
        {"spec": spec},
        Audit(HostEvent.REVOKED, f"Its {host.credential} was revoked"),
        unconditional=True,
    )
