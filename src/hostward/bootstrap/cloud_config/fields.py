"""Reads typed values from one mapping of the data. An error names the key and its line, and never the value."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from hostward.base.bounded_yaml import Map
from hostward.base.errors import InputError
from hostward.bootstrap.cloud_config.limits import MAX_ENTRIES, check_count, check_keys, entries_of, refusal

_TRUE = ("true", "yes", "on", "1")
_FALSE = ("false", "no", "off", "0", "none", "")


class Fields:
    """One mapping of the data, whose keys have been checked against the supported ones."""

    def __init__(self, mapping: Map, supported: Collection[str], where: str) -> None:
        check_keys(mapping, supported, where)
        self.line = mapping.line
        self._mapping = mapping

    def get(self, key: str) -> Any:
        return self._mapping.get(key)

    def is_octal(self, key: str) -> bool:
        return key in self._mapping.octal

    def refusal(self, key: str, problem: str) -> InputError:
        return refusal(self._mapping.lines.get(key, self.line), f"`{key}` {problem}.")

    def flag(self, key: str, default: bool = False) -> bool:
        if key not in self._mapping:
            return default
        word = str(self.get(key)).strip().lower()
        if word not in _TRUE + _FALSE:
            raise self.refusal(key, "must be true or false")
        return word in _TRUE

    def text(self, key: str) -> str:
        value = self.get(key)
        if not isinstance(value, str | None):
            raise self.refusal(key, "must be text. Put it in quotes")
        return value or ""

    def word(self, key: str, pattern: str = ".*", meaning: str = "one line of text") -> str:
        """Return a text or an integer that matches the pattern. A missing key gives "", if the pattern allows that."""
        return self._checked(key, self.get(key), pattern, meaning)

    def words(self, key: str, pattern: str = ".*", meaning: str = "lines of text", separator: str = "\n") -> list[str]:
        """Return a list, or one text split at the separator. Empty items, which templates leave, are dropped."""
        value = self.get(key)
        if isinstance(value, str):
            value = value.split(separator)
        items = value if isinstance(value, list) else [value]
        check_count(len(items), key, self._mapping.lines.get(key, self.line), MAX_ENTRIES)
        given = (item for item in items if item is not None and str(item).strip())
        return [self._checked(key, item, pattern, meaning) for item in given]

    def _checked(self, key: str, value: object, pattern: str, meaning: str) -> str:
        word = word_of(value)
        if word is None or not re.fullmatch(pattern, word, re.ASCII):
            raise self.refusal(key, f"must be {meaning}")
        return word


def word_of(value: object) -> str | None:
    """Return a text or an integer as one printable line, or None for any other value."""
    if value is None:
        return ""
    if type(value) not in (str, int):
        return None
    word = str(value).strip()
    return word if word.replace("\t", " ").isprintable() else None


def mappings_of(document: Map, key: str, supported: Collection[str], limit: int = MAX_ENTRIES) -> Iterator[Fields]:
    """Yield each entry of a module that is a list of mappings."""
    for number, entry in enumerate(entries_of(document, key, limit), 1):
        if not isinstance(entry, Map):
            raise refusal(document.lines[key], f"entry {number} of `{key}` must be a mapping.")
        yield Fields(entry, supported, f"in an entry of {key}")
