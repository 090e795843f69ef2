"""Run a hub, or install it as a service."""

from hostward.cli.commands.hub import serve, service
from hostward.cli.main import new_app

app = new_app(subcommand_metavar="[install | uninstall]")
app.callback(invoke_without_command=True)(serve.hub)
app.command()(service.install)
app.command()(service.uninstall)
