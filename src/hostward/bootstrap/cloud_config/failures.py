"""Names commands without their arguments, and reads back from a script's output which of them failed."""

import re
from collections.abc import Iterable

from hostward.base.text import looks_like_name
from hostward.bootstrap.cloud_config.shell import Command

_ASSIGNMENT = re.compile(r"\w+=")
_PROGRAM = re.compile(r"""["']?(?:[\w./+-]*/)?([A-Za-z_][\w.+-]{0,31})["']?""", re.ASCII)
_WRAPPERS = ("sudo", "env", "exec")
_VERBS = {
    "kubeadm": ("init", "join", "reset", "config", "upgrade"),
    "systemctl": ("start", "restart", "stop", "enable", "disable", "mask", "daemon-reload"),
}
_NAMED_PROGRAMS = 3

_FAILURE = re.compile(
    r"(?:run|boot)cmd entr(?:y \d+|ies \d+ to \d+)(?: \([\w .,+\[\]-]{1,200}\))?, (?:exit \d+|stopped)"
)
_REPORT = re.compile(r"Failed( on the way)?: (.*)")


def failed_commands(output: str) -> list[str]:
    """Return the failures in the output of `runcmd` or `bootcmd`, such as `runcmd entry 3 (systemctl start), exit 5`.

    A name holds the entry's number and its programs, and none of their arguments.
    """
    reports = _REPORT.findall(output)
    # A script that was killed had no time to sum up.
    chosen = [text for is_summary, text in reports if is_summary][-1:] or [text for _, text in reports]
    return list(dict.fromkeys(name for text in chosen for name in _FAILURE.findall(text)))


def name_of_entries(key: str, first: int, last: int, commands: Iterable[Command]) -> str:
    """Return a name for the entries `first` to `last`, with their programs and without any arguments."""
    programs = list(dict.fromkeys(filter(None, map(program_of, commands))))
    informative = [program for program in programs if program != "echo"] or programs
    numbers = f"entry {last}" if first == last else f"entries {first} to {last}"
    return f"{key} {numbers}" + (f" ({', '.join(informative[:_NAMED_PROGRAMS])})" if informative else "")


def program_of(command: Command) -> str:
    """Return a command's program, with its verb if that is a known one.

    Return "" if the program is not a plain name or path.
    """
    words = [word for word in command.words if not _ASSIGNMENT.match(word) and word.strip("'") not in _WRAPPERS]
    if not words or not (program := _PROGRAM.fullmatch(words[0])) or not looks_like_name(program[1]):
        return ""
    verb = words[1].strip("'") if words[1:] else ""
    return f"{program[1]} {verb}" if verb in _VERBS.get(program[1], ()) else program[1]
