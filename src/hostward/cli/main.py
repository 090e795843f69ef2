"""The entry point. A noun's module is imported only when it is used, which keeps every command quick to start."""

import importlib
import os
import pkgutil
import sys
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from hostward import __version__
from hostward.base.errors import InputError, exit_on_error
from hostward.base.terminal import escaping_output
from hostward.base.trust import use_system_authorities
from hostward.cli.argument_checks import CheckedApp, CheckedGroup

_COMMANDS = Path(__file__).with_name("commands")
NOUNS = sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules([str(_COMMANDS)]))
SHARED_FLAGS = ("--kubeconfig", "--context", "--namespace", "-n")


class _Nouns(TyperGroup):
    """The top-level group, which imports a noun only when that is run."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(NOUNS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """Give only what the list in `--help` needs."""
        return TyperCommand(cmd_name, help=summary_of(cmd_name)) if cmd_name in NOUNS else None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        return name, name and command_of(name), rest


def summary_of(noun: str) -> str:
    """Read the first line of a noun's docstring. Importing every noun for that would make `--help` slow."""
    package = _COMMANDS / noun.replace("-", "_")
    source = package / "__init__.py" if package.is_dir() else package.with_suffix(".py")
    with source.open(encoding="utf-8") as file:
        return file.readline().strip().strip('"')


def command_of(noun: str) -> Any:
    """Import a noun, and give its command or its group of commands."""
    command = typer.main.get_command(importlib.import_module(f"hostward.cli.commands.{noun.replace('-', '_')}").app)
    command.help = command.help or summary_of(noun)
    return command


def new_app(**options: Any) -> typer.Typer:
    """Make the app for a noun's commands, with plain help. If it gets only one command, the noun is that command."""
    options.setdefault("cls", CheckedGroup)
    return CheckedApp(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, **options)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hostward {__version__}")
        raise typer.Exit


app = new_app(cls=_Nouns, no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]})


@app.callback()
def _root(version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version.")) -> None:
    """Run the whole life of Kubernetes nodes on machines that you own."""


def _with_shared_options_last(arguments: list[str]) -> list[str]:
    """As in kubectl, --kubeconfig, --context and -n may also stand before the command."""
    words: list[str] = []
    shared: list[str] = []
    rest = list(arguments)
    while rest and len(words) < 2:
        if rest[0].partition("=")[0] in SHARED_FLAGS:
            size = 1 if "=" in rest[0] else 2
            shared, rest = [*shared, *rest[:size]], rest[size:]
        elif rest[0].startswith("-"):
            break
        else:
            words.append(rest.pop(0))
    return [*words, *shared, *rest]


def main() -> None:
    if sys.argv[1:2] == ["agent"]:
        from hostward.agent.main import main as agent_main

        return agent_main()
    use_system_authorities()
    with escaping_output(), exit_on_error(debug=bool(os.environ.get("HOSTWARD_DEBUG"))):
        if any("PRIVATE KEY--" in word or "PuTTY-User-Key-File" in word for word in sys.argv[1:]):
            # Before the parser, whose errors quote what they do not understand.
            raise InputError("A private key is on the command line. It was not used. Give the public key.")
        app(_with_shared_options_last(sys.argv[1:]), prog_name="hostward")
    return None
