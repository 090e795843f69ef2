"""Parses sshd's configuration files, for what `sshd -T` cannot answer because it assumes one client address."""

import fnmatch
import glob
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from hostward.agent.access.paths import SSHD_CONFIG, VENDOR_SSHD_CONFIG

_LINE = re.compile(r"^[ \t]*([A-Za-z]+)[ \t=]+(.*?)[ \t\r]*$", re.MULTILINE)
_BY_CONNECTION = {"address", "host", "localaddress", "localport", "rdomain", "version"}


def main_file() -> Path:
    """Return the file that sshd reads when its command line names none."""
    if VENDOR_SSHD_CONFIG.exists() and not SSHD_CONFIG.exists():
        return VENDOR_SSHD_CONFIG
    return SSHD_CONFIG


def command_line_settings(title: str) -> tuple[Path | None, tuple[str, ...]]:
    """Return the file (-f) and the settings (-o) that a running sshd was started with.

    sshd replaces its command line by a title with the words joined by spaces, so only a setting of the form Name=value
    can be told from what follows it.
    """
    files = re.findall(r" -f ?(/\S+)", title)
    settings = re.findall(r" -o ?([A-Za-z]+=\S+)", title)
    return Path(files[-1]) if files else None, tuple(settings)


def read(top: Path) -> dict[Path, str]:
    """Return the text of a configuration file and of every file that it includes, by path."""
    files: dict[Path, str] = {}
    waiting = [top]
    while waiting:
        if (path := waiting.pop()) not in files and path.is_file():
            files[path] = path.read_text(errors="replace")
            includes = (value for name, value in _LINE.findall(files[path]) if name.lower() == "include")
            waiting += [found for value in includes for found in _included(value)]
    return files


def has_match(text: str) -> bool:
    return any(name.lower() == "match" for name, _ in _LINE.findall(text))


def set_for_some_callers(
    files: Mapping[Path, str], top: Path, before: Path, settings: Collection[str], login: str, groups: Collection[str]
) -> str:
    """Return a setting that a Match block ahead of `before` sets for this account on some connections, or ""."""
    names = {setting.lower(): setting for setting in settings}
    for path, matches, name in _lines(files, top, ()):
        if path == before:
            break
        criteria = [pair for words in matches for pair in zip(words[::2], words[1::2], strict=False)]
        if name in names and any(kind.lower() in _BY_CONNECTION for kind, _ in criteria):
            subjects = {"user": [login], "group": groups}
            if all(
                _matches_patterns(patterns, subjects[kind.lower()])
                for kind, patterns in criteria
                if kind.lower() in subjects
            ):
                return names[name]
    return ""


def _lines(
    files: Mapping[Path, str], path: Path, outer: tuple[list[str], ...], above: tuple[Path, ...] = ()
) -> Iterator[tuple[Path, tuple[list[str], ...], str]]:
    """Yield each keyword in sshd's order, with the Match lines that it is under. A Match block ends with its file."""
    matches = outer
    for name, value in _LINE.findall("" if path in above else files.get(path, "")):
        if name.lower() == "match":
            matches = (*outer, value.replace("=", " ").replace('"', "").split())
        elif name.lower() == "include":
            for found in _included(value):
                yield from _lines(files, found, matches, (*above, path))
        yield path, matches, name.lower()


def _included(value: str) -> list[Path]:
    """Return the files that an Include names. A relative name is in /etc/ssh, wherever the file that has it is."""
    patterns = (str(SSHD_CONFIG.parent / word.strip("\"'")) for word in value.split())
    return [Path(found) for pattern in patterns for found in sorted(glob.glob(pattern))]


def _matches_patterns(patterns: str, subjects: Collection[str]) -> bool:
    hits = [each for each in patterns.split(",") if any(fnmatch.fnmatchcase(s, each.lstrip("!")) for s in subjects)]
    return bool(hits) and not any(each.startswith("!") for each in hits)
