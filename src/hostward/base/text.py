"""Makes text from elsewhere safe to show, and words counts and lists."""

import re
from collections.abc import Sequence

CUT = "..."
"""Stands where text was left out."""

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_CONTROL = re.compile(rf"\x1b\[[0-9;?]*[A-Za-z]|{_CONTROL_CHARACTER.pattern}")
_UNDECODED_BYTE = re.compile(r"[\ud800-\udfff]")
_Y = re.compile(r"(?<![aeiou])y$")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.+-]{0,47}")
_TERM = re.compile(r"(?:[Kk][38]s|RKE2|[Rr]ke2|EC2|[Ee]c2|(?:IP|[Ii]p)v[46]|SHA256|[Ss]ha256|[Bb]ase64)(?![a-z0-9])")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NUMBERED = re.compile(r"[a-z]*\d{1,3}[a-z]*|[A-Z]*\d{1,3}[A-Z]*")
_UNSPEAKABLE = re.compile(r"[^aeiouy]{8}|.{21}", re.IGNORECASE)


def printable(text: str) -> str:
    """Drop what could steer a terminal. Line ends and tabs stay."""
    return _CONTROL.sub("", text)


def escaped(text: str) -> str:
    """Write what could steer a terminal as `\\u001b`. JSON reads that as the character, so documents stay whole."""
    return _CONTROL_CHARACTER.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def is_utf8(word: str) -> bool:
    """Whether a word of the command line was UTF-8. Python passes other bytes on as surrogates."""
    return not _UNDECODED_BYTE.search(word)


def shortened(text: str, most: int) -> str:
    """Keep the start of the text, in at most `most` characters with the mark."""
    return text if len(text) <= most else text[: most - len(CUT)] + CUT


def ending(text: str, most: int) -> str:
    """Keep the end of the text, in at most `most` characters with the mark."""
    return text if len(text) <= most else CUT + text[len(text) - most + len(CUT) :]


def quoted(text: str, most: int = 80) -> str:
    """Quote a value for a message: escaped, and with a mark if it is cut."""
    return repr(shortened(text, most))


def exact_size(count: int) -> str:
    """Write a size in the largest unit that divides it, as the reference writes limits."""
    for unit, size in ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10):
        if count % size == 0:
            return f"{count // size:,} {unit}"
    return f"{count:,} bytes"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {_Y.sub('ie', noun)}s"


def first_few(names: Sequence[str], most: int, *, unnamed: int = 0) -> str:
    more = len(names[most:]) + unnamed
    return ", ".join(names[:most]) + (f" and {more:,} more" if more else "")


def looks_like_name(text: str) -> bool:
    """Whether this is plausibly the name of a program, key or variable, and not a piece of a secret.

    It goes by shape, so a password such as `hunter2` passes, as `python3` must.
    """
    if not _NAME.fullmatch(text):
        return False
    plain = _TERM.sub("_", text)
    return len(re.findall(r"\d+", plain)) <= 2 and all(map(_is_wordy, re.findall(r"[A-Za-z0-9]+", plain)))


def _is_wordy(part: str) -> bool:
    if not part.isalpha():
        return len(part) <= 12 and bool(_NUMBERED.fullmatch(part))
    words = _WORD.findall(part)
    # Random letters change case far more often than camelCase does.
    is_choppy = len(words) > 1 and (len(part) < 3 * len(words) or any(len(word) == 1 for word in words[:-1]))
    return not is_choppy and not any(map(_UNSPEAKABLE.search, words))
