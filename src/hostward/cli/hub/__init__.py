"""Defines `hostward hub`, which runs a hub, and its subcommands `install` and `uninstall`."""

from hostward.cli.hub import serve, service
from hostward.cli.main import new_app

app = new_app(subcommand_metavar="[install | uninstall]")
app.callback(invoke_without_command=True)(serve.hub)
app.command()(service.install)
app.command()(service.uninstall)
