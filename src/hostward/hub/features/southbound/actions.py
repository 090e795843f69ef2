"""Adds a host that runs Intel's cluster agent, or gives it a new token."""

import secrets
from typing import NamedTuple

from hostward.api.hosts import Host, HostSpec, canonical_guid
from hostward.api.meta import ObjectMeta
from hostward.api.names import HOST_NAME_LABEL, ID
from hostward.base.errors import HostwardError, InputError
from hostward.base.text import quoted
from hostward.kube.client import Client, retry_on_conflict
from hostward.wire.token import secret_hash


class AddedHost(NamedTuple):
    """The result of `add_host`."""

    wanted: Host
    token: str | None
    """Its new token, which is stored nowhere."""
    earlier: Host | None
    """The Host as it was, if it was there already."""


async def add_host(client: Client, name: str, guid: str, labels: dict[str, str], *, with_token: bool) -> AddedHost:
    """Add an approved host with this GUID. If it is there already, add the labels and replace its token."""
    canonical = canonical_guid(guid.strip().removeprefix("\ufeff"))
    if not canonical:
        raise InputError(f"{quoted(guid)} is not a GUID, which is hex digits in groups of 8-4-4-4-12.")
    token = f"hws1_{secrets.token_hex(32)}" if with_token and not client.dry_run else None
    wanted = Host(
        metadata=ObjectMeta(
            name=name, labels={**labels, HOST_NAME_LABEL: name}, annotations={ID: secrets.token_hex(8)}
        ),
        spec=HostSpec(
            southbound_guid=canonical, southbound_token_hash=secret_hash(token) if token else "", approved=True
        ),
    )
    earlier = await _find_same_host(client, name, canonical)
    if earlier:
        await retry_on_conflict(lambda: _replace_token(client, wanted))
    else:
        await client.create(wanted)
    return AddedHost(wanted, token, earlier)


async def _find_same_host(client: Client, name: str, guid: str) -> Host | None:
    """Give the Host with this name and GUID. Raises if another has only one of the two, or the Host is revoked."""
    found = None
    for other in await client.list(Host):
        has_guid = canonical_guid(other.spec.southbound_guid) == guid
        if other.name == name and not has_guid:
            known_by = f"the GUID {other.spec.southbound_guid}" if other.southbound else "Hostward's own agent"
            raise InputError(f"There is a host {name} already, with {known_by}. Choose another name, or retire it.")
        if has_guid and other.name != name:
            raise InputError(f"Host {other.name} has the GUID {guid} already.")
        if has_guid:
            found = other
    if found and found.spec.revoked:
        raise InputError(f"Host {name} is revoked. To trust it again, first: hostward host approve {name} --unrevoke")
    return found


async def _replace_token(client: Client, wanted: Host) -> None:
    """Store the new token. The token that the agent uses stays valid, and one that was never used is dropped."""
    host = await client.get(Host, wanted.name)
    if host is None:
        raise HostwardError(f"Host {wanted.name} was deleted meanwhile. Run the command again.")
    spec: dict[str, str | None] = {"southboundTokenHash": None, "southboundOldTokenHash": None}
    if new := wanted.spec.southbound_token_hash:
        in_use = host.spec.southbound_old_token_hash or host.spec.southbound_token_hash
        spec = {"southboundTokenHash": new, "southboundOldTokenHash": in_use or None}
    await client.patch(host, {"metadata": {"labels": wanted.metadata.labels}, "spec": spec})
