"""`hostward host add`: a host that runs Intel's cluster agent."""

import secrets
import sys
from typing import Annotated

from typer import Option

from hostward.api.hosts import Host, HostSpec, canonical_guid
from hostward.api.meta import ObjectMeta
from hostward.api.names import ARCHITECTURE_LABEL, HOST_NAME_LABEL, ID
from hostward.api.selectors import parse_labels
from hostward.base.errors import InputError
from hostward.base.text import quoted
from hostward.cli import changes, output
from hostward.cli.arguments import HostName
from hostward.cli.options import Architecture, DryRun, Format, Output, checked_name
from hostward.cli.store import Store
from hostward.kube.client import retry_on_conflict
from hostward.wire.token import secret_hash


async def add(
    store: Store,
    name: HostName,
    guid: Annotated[str, Option(help="The GUID in the agent's configuration.")],
    label: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="A label for the host. Repeatable.")] = None,
    arch: Annotated[Architecture | None, Option(case_sensitive=False, help="Its processor. Default: amd64")] = None,
    no_token: Annotated[bool, Option("--no-token", help="Leave it with no token: it uses OIDC.")] = False,
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Add a host that runs Intel's cluster agent, and print its token. Run it again for a new token."""
    checked_name(name, "host")
    if not (plain := canonical_guid(guid.strip().removeprefix("\ufeff"))):
        raise InputError(f"{quoted(guid)} is not a GUID, which is hex digits in groups of 8-4-4-4-12.")
    labels = {**parse_labels(label or ()), **({ARCHITECTURE_LABEL: arch.value} if arch else {}), HOST_NAME_LABEL: name}
    token = None if no_token or dry_run else f"hws1_{secrets.token_hex(32)}"
    wanted = Host(
        metadata=ObjectMeta(name=name, labels=labels, annotations={ID: secrets.token_hex(8)}),
        spec=HostSpec(southbound_guid=plain, southbound_token_hash=secret_hash(token) if token else "", approved=True),
    )
    found = await _find(store, wanted)
    if await changes.previewed(
        store, [wanted], form, f"{'update' if found else 'add'} host {name}, with the GUID {plain}"
    ):
        return None
    if found:
        await retry_on_conflict(lambda: _update(store, wanted))
    else:
        await store.client.create(wanted)
    if form is not Format.TEXT:
        return output.document({"token": token}, form)
    headline = f"Host {name} is {'there already' if found else 'added'}."
    if not token:
        return output.say(f"{headline} No Hostward token speaks for it.")
    replaces = " The old token works until this one is used." if found and found.spec.southbound_token_hash else ""
    advice = "Put this in the file that its agent's jwt.accessTokenPath names; it is not shown again"
    print(f"{headline}{replaces} {advice}:\n", file=sys.stderr, flush=True)
    return output.say(token)


async def _find(store: Store, wanted: Host) -> Host | None:
    name, guid = wanted.name, wanted.spec.southbound_guid
    for other in await store.client.list(Host):
        same_guid = canonical_guid(other.spec.southbound_guid) == guid
        if other.name == name and not same_guid:
            known_by = f"the GUID {other.spec.southbound_guid}" if other.southbound else "Hostward's own agent"
            raise InputError(f"There is a host {name} already, with {known_by}. Choose another name, or retire it.")
        if same_guid and other.name != name:
            raise InputError(f"Host {other.name} has the GUID {guid} already.")
    found = await store.find(Host, name)
    if found and found.spec.revoked:
        raise InputError(f"Host {name} is revoked. To trust it again, first: hostward host approve {name} --unrevoke")
    return found


async def _update(store: Store, wanted: Host) -> None:
    """A new token that was never used is dropped, and the one before it, which the agent has, stays."""
    host = await store.require(Host, wanted.name, "host")
    spec: dict[str, str | None] = {"southboundTokenHash": None, "southboundOldTokenHash": None}
    if new := wanted.spec.southbound_token_hash:
        in_use = host.spec.southbound_old_token_hash or host.spec.southbound_token_hash
        spec = {"southboundTokenHash": new, "southboundOldTokenHash": in_use or None}
    await store.client.patch(host, {"metadata": {"labels": wanted.metadata.labels}, "spec": spec})
