"""Finds what looks secret in the files and commands of the data. It goes by shape and by name, so it can miss."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from hostward.wire.link_pb2 import WriteFile

_SHORTEST = 4  # blanking less would make output unreadable
_NAME = r"(?:token|passw(?:or)?d|passphrase|secret|credential|key)[\w-]{0,32}+"
_VALUE = r"""(?:\\?"([^"\n]+)"|'([^'\n]+)'|([^\s"']+))"""
_PATTERNS = (
    re.compile(r"\b([a-z0-9]{6}\.([a-z0-9]{16}))\b"),  # a bootstrap token, and its secret half
    re.compile(rf"""{_NAME}\\?["']?[ \t]*+[:=][ \t]*+{_VALUE}""", re.IGNORECASE),
    re.compile(rf"""(?<![\w-])--[\w-]{{0,32}}?{_NAME}'?[ \t]++(?!'?--){_VALUE}""", re.IGNORECASE),
    re.compile(rf"""^[ \t-]*+[\w.-]{{0,32}}?{_NAME}:[ \t]++([^"'\n]+)$""", re.IGNORECASE | re.MULTILINE),
    re.compile(r"://[^\s/:@]*+:([^\s/@]++)@"),
    re.compile(r"\bAuthorization: *+\w++ ++([\w.~+/=-]+)", re.IGNORECASE),
)
_HARMLESS = re.compile(r"true|false|null|none|\$\w+|\$[({].*|(?:/[a-z0-9._-]++)++/?|[\w.-]*(?:kubernetes|k8s)\.io/.*")
_SECRET_FILE = re.compile(r"token|passw(?:or)?d|secret|\.key$", re.IGNORECASE)
_KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{8,}")


def find_secrets(files: Iterable[WriteFile], scripts: Iterable[str], known: Iterable[str]) -> list[str]:
    """Return the secrets, longest first, so that redacting one never leaves part of another."""
    found = {secret for secret in known if len(secret) >= _SHORTEST}
    texts = [(file.path, file.content.decode(errors="replace")) for file in files] + [("", text) for text in scripts]
    for path, text in texts:
        values = [group for pattern in _PATTERNS for match in pattern.finditer(text) for group in match.groups()]
        if _SECRET_FILE.search(posixpath.basename(path)) and "\n" not in text.strip():
            values.append(text)
        cleaned = (value.strip().rstrip("\\,;") for value in values if value)
        found.update(value for value in cleaned if len(value) >= _SHORTEST and not _HARMLESS.fullmatch(value))
        found.update(_private_key_lines(text))
    return sorted(found, key=lambda secret: (-len(secret), secret))


def _private_key_lines(text: str) -> Iterator[str]:
    pieces = text.replace("\\n", "\n").split("-----")
    for label, body in pairwise(pieces):
        if label.startswith("BEGIN ") and "PRIVATE KEY" in label:
            yield from _KEY_LINE.findall(body)
