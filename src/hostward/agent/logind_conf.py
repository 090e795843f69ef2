"""Reads InhibitDelayMaxSec from logind's configuration files, by systemd's rules.

As in systemd, names are case-sensitive, a comment takes a whole line, and a value that cannot be read is passed over.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

DEFAULT_SECONDS = 5
FOREVER = 2**32 - 1

FOLDERS = ("etc/systemd", "run/systemd", "usr/local/lib/systemd", "usr/lib/systemd", "lib/systemd")
"""A file in an earlier folder hides the files of the same name in later folders."""

_FILE_LIMIT = 1024 * 1024
_BLANKS = " \t"
_MICROSECONDS = {
    name: size
    for names, size in {
        "us usec µs μs": 1,
        "ms msec": 10**3,
        "s sec second seconds": 10**6,
        "m min minute minutes": 60 * 10**6,
        "h hr hour hours": 3600 * 10**6,
        "d day days": 86400 * 10**6,
        "w week weeks": 604800 * 10**6,
        "M month months": 2629800 * 10**6,
        "y year years": 31557600 * 10**6,
    }.items()
    for name in names.split()
}
_PART = re.compile(r"(?:\+?([0-9]{1,18}+)|(?=\.))(?:\.([0-9]{1,18}+))?+(?:[ \t]*+([^0-9.+ \t]++)|(?![^ \t]))[ \t]*+")


def delays(root: Path) -> list[tuple[str, int]]:
    """Return each file that sets the delay, with its seconds, in the order that logind reads them.

    The last one wins.
    """
    found = ((f"/{path.relative_to(root)}", delay_in(read_text(path))) for path in _files(root))
    return [(path, seconds) for path, seconds in found if seconds is not None]


def delay_in(text: str) -> int | None:
    """Return the delay that one file's text sets, or None."""
    section, delay = "", None
    for line in _lines(text):
        if line.startswith("["):
            if not line.endswith("]"):
                break  # systemd gives up on the rest of the file
            section = line[1:-1]
        elif section == "Login":
            key, _, value = line.partition("=")
            if key.rstrip(_BLANKS) == "InhibitDelayMaxSec" and (seconds := seconds_in(value)) is not None:
                delay = seconds
    return delay


def seconds_in(span: str) -> int | None:
    """Return the whole seconds in a time span such as `90`, `1min 30s` or `infinity`, or None if it is invalid."""
    span, total, at = span.strip(_BLANKS), 0, 0
    if span == "infinity":
        return FOREVER
    while part := _PART.match(span, at):
        whole, fraction, unit = part.groups("")
        if (size := _MICROSECONDS.get(unit or "s")) is None:
            return None
        total += int(whole + fraction) * size // 10 ** len(fraction)
        at = part.end()
    return min(total // 10**6, FOREVER) if span and at == len(span) and total < 2**64 - 1 else None


def read_text(path: Path) -> str:
    """Return a regular file's text, or "". A link to /dev/null masks a file, and reading a pipe would block."""
    try:
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_FILE_LIMIT).decode("utf-8-sig", errors="replace")
    except OSError:
        pass
    return ""


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _files(root: Path) -> list[Path]:
    """Return the main file and the drop-ins, in reading order.

    The main file may be outside /etc only since systemd 256, and older versions ship none there.
    """
    mains = [path for folder in FOLDERS if os.path.lexists(path := root / folder / "logind.conf")]
    drop_ins: dict[bytes, Path] = {}
    for folder in (root / each / "logind.conf.d" for each in FOLDERS):
        for name in names_in(folder):
            if name.endswith(".conf") and not name.startswith("."):
                drop_ins.setdefault(os.fsencode(name), folder / name)
    return [*mains[:1], *(drop_ins[name] for name in sorted(drop_ins))]


def _lines(text: str) -> Iterator[str]:
    """Yield the lines without comments. A line that ends in a backslash is joined to the next."""
    begun = ""
    for line in re.split("\r\n|[\r\n\0]", text):
        if line.lstrip(_BLANKS).startswith(("#", ";")):
            continue
        if (len(line) - len(line.rstrip("\\"))) % 2:
            begun += f"{line[:-1]} "
        else:
            yield (begun + line).strip(_BLANKS)
            begun = ""
    yield begun.strip(_BLANKS)
