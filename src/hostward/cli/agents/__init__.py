"""`hostward agents`."""

from hostward.cli.agents import listing, moving, upgrading
from hostward.cli.main import new_app
from hostward.cli.store import command

app = new_app(no_args_is_help=True)

command(app, "list")(listing.list_agents)
command(app, "upgrade")(upgrading.upgrade)
command(app, "move")(moving.move)
