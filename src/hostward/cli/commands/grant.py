"""Let a team take hosts."""

import contextlib
from typing import Annotated

from typer import Option

from hostward.api.core import Namespace
from hostward.api.pools import MOST_HOSTS, HostGrant, HostGrantSpec
from hostward.api.selectors import parse_selector
from hostward.cli import changes, output
from hostward.cli.arguments import GrantName
from hostward.cli.main import new_app
from hostward.cli.options import DryRun, Format, HostSelector, Output, Yes, checked_name
from hostward.cli.store import Store, command
from hostward.hub.features.pools import actions
from hostward.kube.errors import Forbidden

app = new_app(no_args_is_help=True)


@command(app, "create")
async def create(
    store: Store,
    name: GrantName,
    team: Annotated[str | None, Option(help="The namespace that may take hosts. Default: that of -n.")] = None,
    selector: HostSelector = "",
    max_hosts: Annotated[
        int | None, Option(min=0, max=MOST_HOSTS, help="How many of them it may hold. Default: no limit.")
    ] = None,
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Let a team take hosts. Run it again to set the grant anew."""
    namespace = checked_name(team or store.namespace, "team")
    spec = HostGrantSpec(namespace=namespace, selector=parse_selector(selector), max_hosts=max_hosts)
    grant = actions.new_grant(checked_name(name, "grant"), spec)
    which = f"hosts with {spec.selector}" if selector.strip() else "any host"
    limit = "" if max_hosts is None else f", up to {max_hosts:,}"
    stored = await actions.set_grant(store.client, grant)
    changes.report_stored(store, grant, stored, "grant", form, f"{namespace} may take {which}{limit}")
    with contextlib.suppress(Forbidden):
        if await store.client.get(Namespace, namespace) is None:
            output.warn(f"There is no team {namespace} yet. Make it with: kubectl create namespace {namespace}")
    if max_hosts is not None and form is Format.TEXT:
        held = await actions.count_held_under(store.client, grant)
        if held > max_hosts:
            output.say(f"The team holds {held:,} such hosts, {held - max_hosts:,} over. None is taken away.")


@command(app, "list")
async def list_grants(store: Store, form: Output = Format.TEXT) -> None:
    """List grants."""

    def row(grant: HostGrant) -> dict[str, object]:
        spec, held = grant.spec, grant.status.hosts
        cells = {"NAME": grant.name, "TEAM": spec.namespace, "HOSTS": str(spec.selector) or "any"}
        counts = {"HELD": "" if held is None else held, "MAX": "" if spec.max_hosts is None else spec.max_hosts}
        return cells | counts | output.readiness(grant.status.conditions)

    await output.list_kind(store, HostGrant, form, row, "There are no grants. Make one: hostward grant create NAME")


@command(app, "delete")
async def delete(store: Store, name: GrantName, dry_run: DryRun = False, yes: Yes = False) -> None:
    """Delete a grant."""
    effect = "The team keeps the hosts that it holds."
    grant = await store.find(HostGrant, name)
    if grant and (uncovered := await actions.count_uncovered_without(store.client, grant)):
        effect += f" No other grant covers {uncovered:,} of them."
    await changes.confirm_and_delete(store, HostGrant, name, "grant", effect, yes, actions.delete_grant)
