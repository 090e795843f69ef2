"""Make and withdraw the tokens that hosts enrol with."""

import sys
from typing import Annotated

from typer import Option

from hostward.api.selectors import parse_labels
from hostward.api.tokens import JoinToken
from hostward.base.clock import format_duration, now, parse_duration
from hostward.base.text import counted
from hostward.cli import changes, output
from hostward.cli.arguments import TokenName
from hostward.cli.main import new_app
from hostward.cli.options import DryRun, Format, Output, Yes
from hostward.cli.store import Store, command
from hostward.hub.features.enrolment.actions import tokens
from hostward.wire.paste import paste_line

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
    lifetime, labels = parse_duration(ttl), parse_labels(label or ())
    resource, token = await tokens.create_token(
        store.client, await store.hub(), uses=uses, lifetime=lifetime, labels=labels, auto_approve=auto_approve
    )
    terms = f"{counted(uses, 'host')}, for {format_duration(lifetime.total_seconds())}"
    if dry_run:
        changes.preview([resource], form, f"make a token for {terms}")
        return
    if form is not Format.TEXT:
        output.document({"token": token.encode(), "command": paste_line(token)}, form)
        return
    print(
        f"Token {resource.name} enrols {terms}. Paste this on the host; it is not shown again:\n",
        file=sys.stderr,
        flush=True,
    )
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
    await changes.confirm_and_delete(
        store, JoinToken, name, "token", "Hosts that enrolled with it stay.", yes, tokens.delete_token
    )
