"""Builds steps from the files in `scripts/`. Values reach a script only as quoted variables and arguments.

Whether a step changes anything is known only on the host: the user may be there already. So a step writes notes of
what it found, and its undo script takes back only what the notes say.
"""

import functools
from collections.abc import Sequence
from importlib import resources
from shlex import join, quote

from hostward.wire.link_pb2 import Run, Step, Undo, UndoScript

NOTES = "/var/lib/hostward-cloud-config"
_NOTES_FORMAT = 1
_TIMEOUT_SECONDS = 300


@functools.cache
def source(name: str) -> str:
    return resources.files(__package__).joinpath("scripts", f"{name}.sh").read_text()


def assignments(**variables: str | bool) -> str:
    """Return shell that sets these variables. True becomes `yes`, and False becomes empty."""
    values = {name: "yes" if value is True else value or "" for name, value in variables.items()}
    return "".join(f"{name}={quote(value)}\n" for name, value in values.items())


def script(*names: str, arguments: Sequence[str] = (), **variables: str | bool) -> str:
    return assignments(**variables) + f"set -- {join(arguments)}\n" + "".join(map(source, ("common", *names)))


def script_with_notes(subject: str, *names: str, arguments: Sequence[str] = (), **variables: str | bool) -> str:
    """Return a script that can write and read the notes on one subject, such as a user."""
    return script("notes", *names, arguments=arguments, notes=f"{NOTES}/{subject}", **variables)


def undoable(name: str, run: str, undone: str, undo: str) -> Step:
    """Build a step with an undo script.

    `undone` says what that script removes. The script fails if anything is left, so it needs no separate check.
    """
    entry = Undo(script=UndoScript(name=undone, run=undo))
    return Step(name=name, repeatable=True, timeout_seconds=_TIMEOUT_SECONDS, undo=[entry], run=Run(script=run))


def needs_notes(step: Step) -> bool:
    """Return whether a step's undo script reads notes."""
    return any(undo.script.run.startswith(f"notes={NOTES}/") for undo in step.undo)


def start_notes(instance_id: str) -> Step:
    """Build the step that creates the folder of notes for this install."""
    run = script("start-notes", folder=NOTES, owner=f"{_NOTES_FORMAT} {instance_id}")
    return undoable("start the notes for clean-up", run, NOTES, f"rm -rf {NOTES}\n")
