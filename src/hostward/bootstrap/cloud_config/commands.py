"""Turns `runcmd` or `bootcmd` into one script that continues after errors and exits with its last command's code.

A line between entries reports each failure. Entries are only lines of one script, so a here-document, an `if` or a
pipeline may span several. Those are reported together, since a line between them would change what they do.
"""

from bisect import bisect_left
from itertools import accumulate

from hostward.base.bounded_yaml import Map
from hostward.bootstrap.cloud_config.failures import name_of_entries, program_of
from hostward.bootstrap.cloud_config.host_scripts import assignments, source
from hostward.bootstrap.cloud_config.limits import entries_of, refusal
from hostward.bootstrap.cloud_config.shell import Command, scan

TIMEOUT_SECONDS = 15 * 60

# A shell with empty input exits 0, so the failure of `curl ... | sh` would go unnoticed.
_DOWNLOADERS = ("curl", "wget")


def entries(document: Map, key: str) -> list[str]:
    """Return each entry of `runcmd` or `bootcmd` as the lines that it adds to the script."""
    found = entries_of(document, key) if key in document else []
    return [_lines(entry, f"entry {number} of `{key}`", document.lines[key]) for number, entry in enumerate(found, 1)]


def script(key: str, lines: list[str], *, sentinel: str = "", exported: str = "") -> str:
    """Return the script. `sentinel` is a file that the commands must write, and `exported` sets their environment."""
    variables = assignments(_hostward_sentinel=sentinel, _hostward_commands=_with_failure_reports(key, lines))
    return "#!/bin/sh\n" + (f"export {exported}" if exported else "") + variables + source("commands")


def _lines(entry: object, what: str, line: int) -> str:
    if entry is None:  # an entry that is only a YAML comment
        return ""
    if isinstance(entry, list) and all(isinstance(word, str | int | float) for word in entry):
        # Not shlex.quote, which leaves `A=b` and `if` bare for the shell to act on.
        entry = " ".join("'" + str(word).replace("'", r"'\''") + "'" for word in entry)
    if not isinstance(entry, str):
        problem = f"{what} must be text or a list of words. Put it in quotes."
        raise refusal(entry.line if isinstance(entry, Map) else line, problem)
    if "\0" in entry:
        raise refusal(line, f"{what} holds a NUL character.")
    return entry + "\n"


def _with_failure_reports(key: str, lines: list[str]) -> str:
    text = "".join(lines)
    ends, commands = scan(text)
    starts = [command.start for command in commands]
    parts, first, start, has_command = [], 0, 0, False
    for number, (entry, end) in enumerate(zip(lines, accumulate(map(len, lines)), strict=True), 1):
        if not has_command:
            first = number
            has_command = any(line.strip(" \t")[:1] not in ("", "#") for line in entry.split("\n"))
        if has_command and (end in ends or number == len(lines)):
            own = commands[bisect_left(starts, start) : bisect_left(starts, end)]
            # `&& :` keeps `set -e` from acting on the code that is handed on.
            parts.append(f'_hostward_next $? "{name_of_entries(key, first, number, own)}" && :\n')
            for command in filter(_is_piped_download, own):
                name = name_of_entries(key, first, number, [command])
                download = text[command.start : command.pipe]
                parts += [text[start : command.start], f'{{ {download} || _hostward_failed "{name}" $?; }} ']
                start = command.pipe
            parts.append(text[start:end])
            start, has_command = end, False
    return "".join(parts) + text[start:]


def _is_piped_download(command: Command) -> bool:
    return bool(command.pipe) and program_of(command) in _DOWNLOADERS
