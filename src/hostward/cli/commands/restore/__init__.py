"""Put a backup into an empty store."""

from typing import Any

from typer.core import TyperGroup

from hostward.cli.commands.restore import from_file, holds, identity
from hostward.cli.main import new_app
from hostward.cli.store import command


class _FileByDefault(TyperGroup):
    """A command group in which `restore FILE` is short for `restore from FILE`."""

    def parse_args(self, ctx: Any, args: list[str]) -> Any:
        spelled_out = not args or args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if spelled_out else ["from", *args])


app = new_app(
    cls=_FileByDefault,
    no_args_is_help=True,
    help="Put a backup into an empty store: hostward restore FILE [--data-dir D | --kubeconfig K]",
    epilog="For all of its flags: hostward restore from --help",
)
app.command("from")(from_file.restore_from)
app.command("identity")(identity.restore_identity)
command(app, "held")(holds.list_held)
command(app, "resume")(holds.resume)
