"""`hostward token`."""

import secrets
import sys
from typing import Annotated

from typer import Option

from hostward.api.meta import ObjectMeta
from hostward.api.selectors import parse_labels
from hostward.api.tokens import JoinToken, JoinTokenSpec
from hostward.base.clock import format_duration, now, parse_duration
from hostward.base.errors import InputError
from hostward.base.text import counted
from hostward.cli import changes, output
from hostward.cli.arguments import TokenName
from hostward.cli.main import new_app
from hostward.cli.options import DryRun, Format, Output, Yes
from hostward.cli.store import Store, command
from hostward.wire.paste import paste_line
from hostward.wire.token import HubAddress, Token, secret_hash

app = new_app(no_args_is_help=True)


@command(app, "create")
async def create(
    store: Store,
    uses: Annotated[int, Option(min=1, max=10**6, help="How many hosts may enrol with it.")] = 1,
    ttl: Annotated[str, Option(metavar="DURATION", help="How long it works, such as 90m or 14d.")] = "24h",
    label: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="A label for its hosts. Repeatable.")] = None,
    auto_approve: Annotated[bool, Option("--auto-approve", help="Approve its hosts as they enrol.")] = False,
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Make a join token, and print the line to paste on a host."""
    lifetime = parse_duration(ttl)
    if lifetime.total_seconds() < 1:
        raise InputError("--ttl must be at least 1s.")
    name, secret = secrets.token_hex(4), secrets.token_urlsafe(24)
    spec = JoinTokenSpec(
        secret_hash=secret_hash(secret),
        expires_at=(now() + lifetime).replace(microsecond=0),
        uses=uses,
        labels=parse_labels(label or ()),
        auto_approve=auto_approve,
    )
    resource, hub = JoinToken(metadata=ObjectMeta(name=name), spec=spec), await store.hub()
    terms = f"{counted(uses, 'host')}, for {format_duration(lifetime.total_seconds())}"
    if await changes.previewed(store, [resource], form, f"make a token for {terms}"):
        return
    await store.client.create(resource)
    token = Token(HubAddress(hub.host, hub.link_port, hub.web_port, hub.ca), name, secret)
    if form is not Format.TEXT:
        output.document({"token": token.encode(), "command": paste_line(token)}, form)
        return
    print(f"Token {name} enrols {terms}. Paste this on the host; it is not shown again:\n", file=sys.stderr, flush=True)
    print(paste_line(token), flush=True)
    if not auto_approve:
        output.note("\nThen: hostward host approve NAME")


@command(app, "list")
async def list_tokens(store: Store, form: Output = Format.TEXT) -> None:
    """List join tokens. Their secrets are not stored."""

    def row(token: JoinToken) -> dict[str, object]:
        spec = token.spec
        return {
            "NAME": token.name,
            "USED": f"{spec.used}/{spec.uses}",
            "EXPIRES": f"in {output.age(spec.expires_at)}" if spec.expires_at > now() else "expired",
            "APPROVES": "yes" if spec.auto_approve else "no",
            "FOR": f"cluster {spec.cluster.key}" if spec.cluster else "hosts",
            "LABELS": ",".join(f"{key}={value}" for key, value in spec.labels.items()),
        }

    await output.list_kind(store, JoinToken, form, row, "There are no tokens. Make one: hostward token create")


@command(app, "delete")
async def delete(store: Store, name: TokenName, dry_run: DryRun = False, yes: Yes = False) -> None:
    """Withdraw a join token."""
    await changes.delete(store, JoinToken, name, "token", "Hosts that enrolled with it stay.", dry_run, yes)
