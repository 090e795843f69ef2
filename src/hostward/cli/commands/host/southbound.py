"""`hostward host add`, which adds a host that runs Intel's cluster agent."""

import sys
from typing import Annotated

from typer import Option

from hostward.api.names import ARCHITECTURE_LABEL
from hostward.api.selectors import parse_labels
from hostward.cli import changes, output
from hostward.cli.arguments import HostName
from hostward.cli.options import Architecture, DryRun, Format, Output, checked_name
from hostward.cli.store import Store
from hostward.hub.features.southbound.actions import add_host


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
    labels = parse_labels(label or ())
    if arch:
        labels[ARCHITECTURE_LABEL] = arch.value
    wanted, token, found = await add_host(store.client, name, guid, labels, with_token=not no_token)
    if dry_run:
        verb = "update" if found else "add"
        return changes.preview([wanted], form, f"{verb} host {name}, with the GUID {wanted.spec.southbound_guid}")
    if form is not Format.TEXT:
        return output.document({"token": token}, form)
    headline = f"Host {name} is {'there already' if found else 'added'}."
    if not token:
        return output.say(f"{headline} No Hostward token speaks for it.")
    replaces = " The old token works until this one is used." if found and found.spec.southbound_token_hash else ""
    advice = "Put this in the file that its agent's jwt.accessTokenPath names; it is not shown again"
    print(f"{headline}{replaces} {advice}:\n", file=sys.stderr, flush=True)
    return output.say(token)
