"""Reads SSH public keys from files, standard input and arguments, in OpenSSH's form or PuTTY's."""

import base64
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from hostward.base.errors import InputError
from hostward.base.files import decode_text, read_input
from hostward.base.text import exact_size
from hostward.wire.ssh_keys import KEYS_LIMIT, PublicKey, looks_private, read_key, type_in

FILE_LIMIT = 2**20

_BEGIN, _END = (re.compile(f"-+ ?{word} SSH2 PUBLIC KEY ?-+", re.IGNORECASE) for word in ("BEGIN", "END"))
_PEM = re.compile(r"-----BEGIN (RSA )?PUBLIC KEY-----")
_FINGERPRINT = re.compile(r"(?:SHA256:)?([A-Za-z0-9+/]{43})=?", re.IGNORECASE)


def read_all(sources: Iterable[str]) -> list[PublicKey]:
    """Read the keys of each source, which is a file, `-` for standard input, or a key itself."""
    return distinct(key for source in sources for key in _read(source))


def read_input_if_any() -> list[PublicKey]:
    """Read the keys on standard input, which may be empty."""
    return parse(text, "Standard input") if (text := _standard_input()).strip() else []


def read_fingerprints(sources: Iterable[str]) -> set[str]:
    """Give the fingerprints of the keys of each source. A source may also be a fingerprint."""
    found: set[str] = set()
    for source in sources:
        if (printed := _FINGERPRINT.fullmatch(source.strip())) and not os.path.exists(source):
            found.add(f"SHA256:{printed[1]}")
        elif source.upper().startswith(("SHA256:", "MD5:")):
            raise InputError("That is not a whole SHA256 fingerprint. Get one with: ssh-keygen -l -f FILE")
        else:
            found.update(key.fingerprint for key in _read(source))
    return found


def distinct(keys: Iterable[PublicKey]) -> list[PublicKey]:
    """Drop repeated keys. sshd tries each line, so one key with two sets of options counts as two."""
    found: dict[tuple[bytes, tuple[str, ...]], PublicKey] = {}
    for key in keys:
        found.setdefault((key.blob, key.options), key)
        if len(found) > KEYS_LIMIT:
            raise InputError(f"That is more than the limit of {KEYS_LIMIT} keys for one user.")
    return list(found.values())


def parse(text: str, what: str) -> list[PublicKey]:
    """Parse the keys in a text. `what` names the text in errors."""
    if looks_private(text):
        raise InputError(
            f"{what} holds a private key, which was not used and must stay secret. Give the public one: the file that "
            "ends in .pub, or what PuTTYgen's 'Save public key' writes."
        )
    if _PEM.search(text):
        raise InputError(f"{what} holds a key in PEM form. Convert it with: ssh-keygen -i -m PKCS8 -f FILE")
    keys = distinct(_keys(text, what))
    if not keys:
        raise InputError(f"{what} holds no key.")
    return keys


def _standard_input() -> str:
    data = sys.stdin.buffer.read(FILE_LIMIT + 1)
    if len(data) > FILE_LIMIT:
        raise InputError(f"Standard input is larger than the limit of {exact_size(FILE_LIMIT)}.")
    return decode_text(data, "Standard input")


def _read(source: str) -> list[PublicKey]:
    if source == "-":
        return parse(_standard_input(), "Standard input")
    # What is not a plausible path is never quoted as one.
    is_text = "AAAA" in source or "\n" in source or len(source) > 1024 or looks_private(source)
    if is_text and not os.path.exists(source):
        return parse(decode_text(source.encode(errors="replace"), "--key"), "--key")
    return parse(decode_text(read_input(Path(source).expanduser(), FILE_LIMIT), source), source)


def _keys(text: str, what: str) -> Iterator[PublicKey]:
    # Files that were joined keep their byte-order marks, and web pages and chats turn spaces into no-break ones.
    lines = enumerate((line.lstrip("\ufeff").replace("\xa0", " ").strip() for line in text.split("\n")), 1)
    for number, line in lines:
        try:
            if _BEGIN.fullmatch(line):
                yield read_key(_from_rfc_4716(each for _, each in lines))
            elif line and not line.startswith("#"):
                yield read_key(line)
        except InputError as error:
            raise InputError(f"{what}, line {number}: {error}") from None


def _from_rfc_4716(lines: Iterator[str]) -> str:
    """Take the lines of one block, up to its end, and give it as an OpenSSH line."""
    comment = ""
    body: list[str] = []
    for line in lines:
        if _END.fullmatch(line):
            try:
                blob = base64.b64decode("".join(body), validate=True)
            except ValueError:
                break
            return f"{type_in(blob)} {''.join(body)} {comment}"
        if ":" not in line:
            body.append(line)
            continue
        pieces = [line]
        while pieces[-1].endswith("\\"):
            pieces[-1:] = [pieces[-1][:-1], next(lines, "")]
        name, _, value = "".join(pieces).partition(":")
        if name.lower() == "comment":
            comment = value.strip().removeprefix('"').removesuffix('"')
        elif name.lower() == "x-command":
            raise InputError('Its x-command header would be lost. Give the key as a line that begins command="...".')
    raise InputError("The key that begins here is damaged, or lacks its last line.")
