"""The options that many commands share, and the question that a destructive command asks."""

import contextlib
import re
import sys
import threading
from enum import StrEnum
from typing import Annotated

from typer import Option

from hostward.api.schema import DNS_LABEL
from hostward.base.errors import HostwardError, InputError
from hostward.base.supervise import unwinding_on_signals
from hostward.base.text import quoted


class Format(StrEnum):
    """The values of --output."""

    TEXT = "text"
    JSON = "json"
    YAML = "yaml"


class Architecture(StrEnum):
    """The values of --arch."""

    AMD64 = "amd64"
    ARM64 = "arm64"


Output = Annotated[Format, Option("--output", "-o", help="The form of the output.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be done, and change nothing.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
NoWait = Annotated[bool, Option("--no-wait", help="Return once the request is stored.")]
Timeout = Annotated[str, Option(metavar="DURATION", help="How long to wait. The work goes on after it.")]
AllTeams = Annotated[bool, Option("--all-namespaces", "-A", help="Of every team.")]
HostSelector = Annotated[str, Option("--selector", "-l", help="Only hosts with these labels, as in kubectl.")]
NoticePeriod = Annotated[
    str | None,
    Option(metavar="DURATION", help="How long workloads have before evictions. Default: 30s, if any pod runs there."),
]
DrainTimeout = Annotated[
    str | None, Option(metavar="DURATION", help="How long evictions may take before the node is put back. Default: 10m")
]
NoDrain = Annotated[bool, Option("--no-drain", help="Stop pods with no notice, whatever their disruption budgets say.")]
NoPrepare = Annotated[
    bool, Option("--no-prepare", help="Bring no container runtime, and change no kernel setting or swap.")
]
AllowOutage = Annotated[
    bool, Option("--allow-outage", help="Go on even if the cluster's API or etcd's quorum goes with a control plane.")
]


def confirm(question: str, yes: bool) -> None:
    """Ask before going on, if there is a terminal to ask in."""
    if not yes and sys.stdin.isatty():
        answer = _ask(question)
        if answer.strip().lower() not in ("y", "yes"):
            raise HostwardError("Nothing was changed.")


def _ask(question: str) -> str:
    """Read an answer. Ctrl-C must interrupt the read, where asyncio would only cancel at the next await."""
    is_main = threading.current_thread() is threading.main_thread()
    with unwinding_on_signals() if is_main else contextlib.nullcontext():
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline()


def checked_name(name: str, noun: str) -> str:
    if len(name) > 63 or not re.fullmatch(DNS_LABEL, name):
        rule = "Use at most 63 lower-case letters, digits and '-', with a letter or digit at each end."
        raise InputError(f"{quoted(name)} cannot name a {noun}. {rule}")
    return name
