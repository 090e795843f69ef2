"""The entry point. A noun's module is imported only when it is used, which keeps every command quick to start."""

import importlib
import os
import sys
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from hostward import __version__
from hostward.base.errors import InputError, exit_on_error
from hostward.base.terminal import escaping_output
from hostward.base.trust import use_system_authorities
from hostward.cli.argument_checks import CheckedApp, CheckedGroup

NOUNS = {
    "status": "See what needs you, grouped by cause.",
    "why": "Find the real reason that something is stuck.",
    "dashboard": "Get a link that signs you in to the dashboard.",
    "hub": "Run a hub, or install it as a service.",
    "token": "Make and withdraw the tokens that hosts enrol with.",
    "host": "Approve, inspect, mend and retire hosts.",
    "cluster": "Make or register workload clusters, and reach them.",
    "release": "Say where Kubernetes binaries come from.",
    "machine": "Turn hosts into nodes, and take them back.",
    "bootstrap": "Check cloud-config, or print it as a shell script.",
    "maintenance": "Warn a node's workloads, drain it, reboot it, and put it back.",
    "upgrade": "Upgrade Kubernetes, or run a script, on one node after another.",
    "user": "Let people log in to hosts by SSH, and see where their keys work.",
    "node-state": "Tell workloads that their node is going away.",
    "grant": "Let a team take hosts.",
    "pool": "Manage a team's pools of hosts.",
    "network": "Lend networks, and attach pools to them.",
    "capability": "Turn add-ons on and off in clusters.",
    "topology": "See what runs on each host, and what breaks if it goes.",
    "cluster-agent": "Run a cluster's capabilities, in it or beside it.",
    "agents": "Upgrade the hosts' agents, or move them to the hub's new address.",
    "backup": "Write everything that a hub holds to one file.",
    "restore": "Put a backup into an empty store.",
    "fetch": "Download all that a site with no internet needs.",
    "completion": "Print the script that completes commands in your shell.",
    "agent": "Run, inspect or remove the agent on this host.",
    "lab": "Run real test hosts and a real cluster on this machine.",
    "demo": "Watch three hosts enrol, join a cluster and come back clean.",
}
SHARED_FLAGS = ("--kubeconfig", "--context", "--namespace", "-n")


class _Nouns(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(NOUNS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """Only what the list in `--help` needs."""
        return TyperCommand(cmd_name, help=NOUNS[cmd_name]) if cmd_name in NOUNS else None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        return name, name and command_of(name), rest


def command_of(noun: str) -> Any:
    """A command, or a group of them."""
    command = typer.main.get_command(importlib.import_module(f"hostward.cli.{noun.replace('-', '_')}").app)
    command.help = command.help or NOUNS[noun]
    return command


def new_app(**options: Any) -> typer.Typer:
    """A noun's commands, with plain help. With one command only, the noun itself is that command."""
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
