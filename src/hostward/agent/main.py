"""The `hostward agent` commands. They use argparse, because the bundle on a host lacks the full CLI's libraries."""

import argparse
import asyncio
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from hostward import __version__
from hostward.agent.record import Record
from hostward.agent.state import DEFAULT_PATH, StateDir
from hostward.base.errors import HostwardError, InputError, exit_on_error
from hostward.base.terminal import escaping_output
from hostward.base.text import is_utf8


def main(argv: Sequence[str] | None = None) -> None:
    with escaping_output(), exit_on_error(debug=bool(os.environ.get("HOSTWARD_DEBUG"))):
        arguments = _parser().parse_args(argv)
        arguments.command(arguments)


class _StoreOnce(argparse.Action):
    """Store an option's value. argparse itself would keep the last of several."""

    def __call__(self, _: argparse.ArgumentParser, found: argparse.Namespace, value: Any, flag: Any = None) -> None:
        if vars(found).setdefault(f"first_{self.dest}", value) != value:
            raise InputError(f"{flag} takes one value, and was given several. Give it once.")
        if isinstance(value, str) and not is_utf8(value):
            raise InputError(f"The value of {flag} is not UTF-8 text. Check the encoding of your terminal or script.")
        setattr(found, self.dest, value)


def _parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="hostward", description="This host has only the agent's commands.")
    root.add_argument("--version", action="version", version=f"hostward {__version__}")
    agent = root.add_subparsers(required=True).add_parser("agent", help="Run, inspect or remove the agent.")
    commands = agent.add_subparsers(required=True)

    run = commands.add_parser("run", help="Run the agent in the foreground. It changes this host, as root.")
    install = commands.add_parser("install", help="Set up the agent's service. The pasted line does this.")
    status = commands.add_parser("status", help="Show the link to the hub, and what is installed here.")
    uninstall = commands.add_parser("uninstall", help="Remove the agent and its key from this host.")
    for parser, command in ((run, _run), (install, _install), (status, _status), (uninstall, _uninstall)):
        parser.set_defaults(command=command)
        parser.register("action", None, _StoreOnce)
    for parser in (run, status):
        parser.add_argument("--state-dir", type=Path, default=DEFAULT_PATH, help="Default: %(default)s")
    for parser in (run, install):
        parser.add_argument("--token-file", type=Path, required=parser is install, help="A file with a join token.")
        parser.add_argument("--name", help="The name to ask for when enrolling. Default: the host name.")
    status.add_argument("-o", "--output", choices=["text", "json"], default="text")
    uninstall.add_argument("--force", action="store_true", help="Also while it is a node, or has SSH users.")
    uninstall.add_argument("-y", "--yes", action="store_true", help="Do not ask first.")
    uninstall.add_argument("--dry-run", action="store_true", help="Say what would be done, and change nothing.")
    return root


def _run(arguments: argparse.Namespace) -> None:
    # Before grpc is imported: its fork handlers can crash a child that is started beside a live channel.
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    from hostward.agent.daemon import run_agent

    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    asyncio.run(run_agent(StateDir(arguments.state_dir), arguments.token_file, arguments.name or "", os.environ))


def _install(arguments: argparse.Namespace) -> None:
    from hostward.agent import service

    service.install(arguments.token_file, arguments.name, os.environ)


def _uninstall(arguments: argparse.Namespace) -> None:
    from hostward.agent import service

    what = f"the agent's service and program, and this host's key in {DEFAULT_PATH}"
    if arguments.dry_run:
        service.check_uninstall(arguments.force)
        print(f"Would remove {what}.")
    elif arguments.yes or not sys.stdin.isatty() or input(f"Remove {what}? [y/N] ").strip().lower() in ("y", "yes"):
        service.uninstall(arguments.force)
    else:
        raise HostwardError("Nothing was changed.")


def _status(arguments: argparse.Namespace) -> None:
    from hostward.agent.access.ledger import logins_in
    from hostward.agent.access.paths import LEDGER
    from hostward.agent.status_file import StatusFile

    state, users = StateDir(arguments.state_dir), logins_in(LEDGER)
    link, footprint = StatusFile(state.status_file).read(), Record(state.record).footprint()
    hub, host = state.hub(), state.host()
    if arguments.output == "json":
        view = {"link": link, "hub": hub.link if hub else None, "host": host, "installed": footprint, "users": users}
        print(msgspec.json.format(msgspec.json.encode(view)).decode())
        return
    print(link.message if link else "The agent is not running.")
    if hub:
        print(f"Hub: {hub.link}")
    if host and host.machine:
        print(f"Held by machine {host.team}/{host.machine}, in pool {host.pool}.")
    if users:
        print(f"SSH accounts: {', '.join(users)}")
    if footprint:
        print("Clean-up will remove:", *footprint, sep="\n  ")
