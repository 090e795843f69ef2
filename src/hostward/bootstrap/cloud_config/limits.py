"""The limits on bootstrap data, and the checks that all modules share. Errors give a line, and quote no content."""

import gzip
import io
import zlib
from collections.abc import Collection
from typing import Any

from hostward.base.bounded_yaml import Map, name_of
from hostward.base.errors import InputError
from hostward.base.text import first_few

WHAT = "The bootstrap data"
LIMIT = 2**20
MAX_ENTRIES = 5000
MAX_SUBJECTS = 100
"""The most users, groups, mounts, disks or file systems, each of which takes a script."""


def refusal(line: int, problem: str) -> InputError:
    """Return the error for a problem at this line of the data."""
    return InputError(f"{WHAT}, line {line}: {problem}")


def check_size(size: int) -> None:
    if size > LIMIT:
        raise InputError(f"{WHAT} is larger than the limit of 1 MiB after unpacking. Have a command download the rest.")


def check_keys(mapping: Map, supported: Collection[str], where: str) -> None:
    others = [f"{name_of(key)} (line {mapping.lines[key]})" for key in mapping if key not in supported]
    if others:
        named = first_few(others, 10)
        raise InputError(f"{WHAT} has {named} {where}, where only these are supported: {', '.join(supported)}.")


def check_count(count: int, key: str, line: int, limit: int) -> None:
    if count > limit:
        raise refusal(line, f"`{key}` has more than the limit of {limit:,} entries.")


def mapping_of(line: int, **values: object) -> Map:
    """Return the mapping that a short form in the data stands for."""
    mapping = Map(line)
    mapping.update(values)
    mapping.lines = dict.fromkeys(values, line)
    return mapping


def entries_of(document: Map, key: str, limit: int = MAX_ENTRIES) -> list[Any]:
    """Return the entries of a module that is a list."""
    entries = document[key]
    if entries is None:
        return []
    if not isinstance(entries, list):
        raise refusal(document.lines[key], f"`{key}` must be a list.")
    check_count(len(entries), key, document.lines[key], limit)
    return entries


def gunzip(data: bytes) -> bytes | None:
    """Decompress up to the size limit. Return None if the data is not complete gzip."""
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)).read(LIMIT + 1)
    except (OSError, EOFError, zlib.error):
        return None
    check_size(len(unpacked))
    return unpacked
