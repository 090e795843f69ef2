"""Builds shell scripts that carry out a task's steps on a host without Hostward's agent."""

import hashlib
from collections.abc import Sequence
from shlex import quote

from hostward.bootstrap import posix
from hostward.bootstrap.steps import script
from hostward.wire import link_pb2 as pb

HOME = "/var/lib/hostward-standalone"
"""The folder with the undo record and `uninstall.sh`, with which an operator can undo an install by hand."""


def plain_script(steps: Sequence[pb.Step]) -> str:
    """Return a script that only runs the steps.

    It has no undo record and no time limits, and needs no extra programs.
    """
    body = posix.library("files.sh", "plain.sh", "actions.sh") + "".join(posix.lines_of(steps, recorded=False))
    note = "# Made by `hostward bootstrap render`. Run it as root, once. It holds the secrets of the data.\n"
    return f"#!/bin/sh\n{note}{posix.as_one_group(body)}"


def install_script(task: pb.Task, home: str = HOME) -> str:
    """Return the script for an install. It does nothing once it has succeeded, and first undoes a failed attempt.

    The text holds the task's secrets, so give it to the shell on standard input or in a private file.
    """
    lines = {line for secret in task.secrets for line in secret.split("\n") if line and "\0" not in line}
    secrets = "".join(f"{line}\n" for line in sorted(lines, key=lambda line: (-len(line), line)))
    parts = [
        script(),
        f'uninstaller={quote(_undo_library(task.record, home))}\neval "$uninstaller"\n',
        posix.compact_library("actions.sh", "install.sh"),
        posix.call("start", secrets, task.id, *(["retry"] if task.preempts else [])),
        *posix.lines_of(task.steps, recorded=True),
        "finish\n",
    ]
    return "#!/bin/sh\n" + posix.as_one_group("".join(parts))


def uninstall_script(record: str, home: str = HOME) -> str:
    """Return the script that undoes and checks the install of this name. It leaves any other install alone."""
    return "#!/bin/sh\n" + posix.as_one_group(_undo_library(record, home) + "uninstall\n")


def confirm_script(record: str, home: str = HOME) -> str:
    """Return a script that changes nothing, and exits 0 only if the install of this name has succeeded on the host."""
    folder = quote(f"{home}/record")
    done = f'[ -e {folder}/done ] && [ "$(cat {folder}/name)" = {quote(record)} ]'
    return f"#!/bin/sh\n{done} || {{ echo 'hostward: the install is not on this host.' >&2; exit 1; }}\n"


def _undo_library(record: str, home: str) -> str:
    tag = hashlib.sha256(record.encode()).hexdigest()[:12]  # the same each time, so a draft that was cut off is found
    return f"home={quote(home)} claim={quote(record)} tag={tag}\n" + posix.compact_library(
        "files.sh", "session.sh", "undo.sh"
    )
