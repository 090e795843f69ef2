"""Get a link that signs you in to the dashboard."""

import sys
import webbrowser
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hostward.api.dashboard_links import LINK_SECONDS, LINKS_PATH, Link, LinkRequest
from hostward.base.clock import format_duration
from hostward.base.files import write_atomic
from hostward.base.net import host_port
from hostward.cli import output
from hostward.cli.hub_port import call_hub
from hostward.cli.main import new_app
from hostward.cli.options import Format, Output
from hostward.cli.shared.fleet import team_asked_for
from hostward.cli.store import Store, command

app = new_app()


@command(app, "dashboard")
async def dashboard(
    store: Store,
    ctx: typer.Context,
    open_it: Annotated[bool, Option("--open", help="Also open it in your browser.")] = False,
    ca_file: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the hub's CA certificate, for a browser to trust.")
    ] = None,
    form: Output = Format.TEXT,
) -> None:
    """Print a link that signs you in to the dashboard, once. With -o json: {"url", "expiresAt"}."""
    hub = await store.hub()
    if ca_file:
        write_atomic(ca_file, hub.ca.encode(), mode=0o644)
    team = team_asked_for(store, ctx)
    link = await call_hub(store, "POST", LINKS_PATH, Link, LinkRequest(team=team or store.namespace, only=bool(team)))
    url = f"https://{host_port(hub.host, hub.web_port)}{link.path}"
    if form is not Format.TEXT:
        output.document({"url": url, "expiresAt": link.expires_at}, form)
    else:
        output.say(url)
        print(
            f"It works once, within {format_duration(LINK_SECONDS)}, and shows what you may see.\n"
            "A browser warns until it trusts the hub's CA, which --ca-file writes out.",
            file=sys.stderr,
        )
    if open_it and not webbrowser.open(url):
        output.warn("No browser was found. Open the link yourself.")
