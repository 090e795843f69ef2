"""Parses one line of an `authorized_keys` file, as sshd does but more strictly.

No message here quotes the line: it may be a secret that was given by mistake.
"""

import base64
import binascii
import hashlib
import ipaddress
import re
import time
from dataclasses import dataclass

from hostward.base.errors import InputError

LINE_LIMIT = 8192
KEYS_LIMIT = 64
"""The most keys that one user may have."""
RSA_BITS = range(2048, 16385)

_TYPES = (
    *("ssh-ed25519", "ssh-rsa", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521"),
    *("sk-ssh-ed25519@openssh.com", "sk-ecdsa-sha2-nistp256@openssh.com"),
)
_SWITCHES = ("agent-forwarding", "port-forwarding", "pty", "user-rc", "x11-forwarding", "touch-required")
_FLAGS = {"restrict", "verify-required", *_SWITCHES, *(f"no-{switch}" for switch in _SWITCHES)}
_PORT = r"(\*|[1-9][0-9]{0,4}|[a-z][-a-z0-9]*)"
_HOST = r"([^\s:\[\]]+|\[[0-9A-Fa-f:.]+\])"
_VALUES = {
    "command": r".*",
    "from": r"[^\s\"]+",
    "environment": r"\w+=.*",
    "expiry-time": r"[0-9]{8}([0-9]{4}([0-9]{2})?)?[Zz]?",
    "permitopen": f"{_HOST}:{_PORT}",
    "permitlisten": f"({_HOST}:)?{_PORT}",
    "tunnel": r"[0-9]{1,9}|any",
}
_ONCE = ("command", "from")
_NO_AUTHORITY = "Hostward takes plain keys only, or it could not say who can log in."

_LOOKS_LIKE_TYPE = r"(?:ssh|ecdsa|sk|rsa)-[-a-z0-9@.]+"
_KEY = re.compile(rf"({_LOOKS_LIKE_TYPE})[ \t]+(\S+)[ \t]*(.*)")
_ANY_KEY = re.compile(r"(?:ssh-(?:ed25519|rsa|dss)|nistp\d{3})\S{0,40}[ \t]{1,9}(AAAA[A-Za-z0-9+/]{20,}+=*)")
_OPTION = re.compile(r'([-A-Za-z0-9]+)(?:="((?:\\"|\\(?!")|[^"\\])*+)")?(,|[ \t]+)')
# The headers of private keys, and the first characters of the bodies of OpenSSH's and PuTTY's.
_PRIVATE = re.compile(r"PRIVATE KEY|PuTTY-User-Key-File|Private-Lines:|b3BlbnNzaC1rZXktdjE")


@dataclass(frozen=True)
class PublicKey:
    """An SSH public key, with the options and the comment of its line."""

    type: str
    blob: bytes
    options: tuple[str, ...] = ()
    comment: str = ""

    @property
    def fingerprint(self) -> str:
        return _fingerprint(self.blob)

    @property
    def bare(self) -> str:
        return f"{self.type} {base64.b64encode(self.blob).decode()}"

    @property
    def line(self) -> str:
        return " ".join(filter(None, (",".join(self.options), self.bare, self.comment)))

    @property
    def line_digest(self) -> str:
        """A short name for the key together with its options, but not its comment. It begins with the `key_id`."""
        digest = hashlib.sha256(" ".join((*self.options, self.bare)).encode()).hexdigest()
        return f"{key_id(self.fingerprint)}.{digest[:12]}"

    @property
    def allows_everything(self) -> bool:
        """Whether no options could make the key give more. For a security key, `no-touch-required` does."""
        return not self.options and not self.type.startswith("sk-")


def key_id(fingerprint: str) -> str:
    return fingerprint.removeprefix("SHA256:")[:8]


def key_id_in(line_digest: str) -> str:
    return line_digest.partition(".")[0]


def looks_private(text: str) -> bool:
    return bool(_PRIVATE.search(text))


def read_key(line: str) -> PublicKey:
    """Check the line's form, and that the key itself is whole and strong."""
    # Imported here: an agent only needs `split_line`, and is kept small.
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
    from cryptography.hazmat.primitives.serialization import load_ssh_public_key

    key = split_line(line)
    try:
        loaded = load_ssh_public_key(key.bare.encode())
    except (ValueError, NotImplementedError, UnsupportedAlgorithm):
        raise _damaged() from None
    if isinstance(loaded, RSAPublicKey) and loaded.key_size not in RSA_BITS:
        if loaded.key_size > RSA_BITS[-1]:
            raise InputError(f"It is an RSA key of {loaded.key_size} bits, and sshd takes {RSA_BITS[-1]} at most.")
        raise _weak(f"an RSA key of {loaded.key_size} bits, and {RSA_BITS[0]} is the least")
    return key


def split_line(line: str) -> PublicKey:
    """Parse a line, and check only its form. The result can be written back as one line with the same meaning."""
    line = line.strip()
    if looks_private(line):
        raise InputError("It is a private key.")
    if len(line) > LINE_LIMIT:
        raise InputError(f"It is longer than the limit of {LINE_LIMIT} characters.")
    if not line.replace("\t", " ").isprintable():
        raise InputError("It has a line break or another character that cannot be shown.")
    options, rest = _options(line)
    if not (found := _KEY.fullmatch(rest)):
        raise _not_a_key()
    type_, data, comment = found.groups()
    _check_type(type_)
    try:
        blob = base64.b64decode(data, validate=True)
    except ValueError:
        raise _damaged() from None
    if type_in(blob) != type_:
        raise _damaged()
    if _ANY_KEY.search(comment):
        raise InputError("It has a second key, which sshd would take for a comment. Put each on a line of its own.")
    return PublicKey(type_, blob, options, comment)


def type_in(blob: bytes) -> str:
    """The type that a key names inside itself."""
    return blob[4 : 4 + min(int.from_bytes(blob[:4]), 64)].decode("ascii", errors="replace")


def fingerprints_in(text: str) -> list[str]:
    """Return the fingerprint of everything that looks like a key, in a file that anyone may have edited."""
    found = []
    for line in text.split("\n"):
        if line.lstrip().startswith("#"):
            continue
        for data in _ANY_KEY.findall(line):
            try:
                found.append(_fingerprint(base64.b64decode(data)))
            except binascii.Error:
                continue
    return list(dict.fromkeys(found))


def _fingerprint(blob: bytes) -> str:
    return "SHA256:" + base64.b64encode(hashlib.sha256(blob).digest()).decode().rstrip("=")


def _options(line: str) -> tuple[tuple[str, ...], str]:
    if re.match(_LOOKS_LIKE_TYPE, line):
        return (), line
    if not _ANY_KEY.search(line):
        raise _not_a_key()
    options: list[str] = []
    names: list[str] = []
    position = 0
    while found := _OPTION.match(line, position):
        name, value, separator = found[1].lower(), found[2], found[3]
        _check_option(name, value, len(options) + 1)
        if name in _ONCE and name in names:
            raise InputError(f"It has the option {name} twice, and sshd would refuse the key.")
        names.append(name)
        options.append(line[position : found.start(3)])
        position = found.end()
        if separator != ",":
            return tuple(options), line[position:]
    raise InputError('What stands before the key is not a list of options. Write them as: restrict,from="10.0.0.0/8"')


def _check_option(name: str, value: str | None, number: int) -> None:
    if name in ("cert-authority", "principals"):
        raise InputError(f"It has the option {name}. {_NO_AUTHORITY}")
    if name in _FLAGS:
        if value is not None:
            raise InputError(f"Its option {name} takes no value.")
    elif name not in _VALUES:
        raise InputError(f"Its option number {number} is not one that sshd knows, and sshd would refuse the key.")
    elif value is None or not re.fullmatch(_VALUES[name], value) or (name == "expiry-time" and not _is_date(value)):
        raise InputError(f"Its option {name} lacks a value that sshd would take.")
    elif name == "from" and not all(_is_network(each.lstrip("!")) for each in value.split(",") if "/" in each):
        raise InputError("Its option from has a network that sshd would refuse. Write it as 10.1.0.0/16.")


def _is_network(text: str) -> bool:
    try:
        return text.partition("/")[2].isdecimal() and bool(ipaddress.ip_network(text))
    except ValueError:
        return False


def _is_date(value: str) -> bool:
    try:
        return time.strptime(value.rstrip("Zz").ljust(14, "0"), "%Y%m%d%H%M%S").tm_year > 1970
    except ValueError:
        return False


def _check_type(type_: str) -> None:
    if "-cert-" in type_:
        raise InputError(f"It is a certificate. {_NO_AUTHORITY}")
    if type_ == "ssh-dss":
        raise _weak("a DSA key")
    if type_ not in _TYPES:
        raise InputError("Its type is not Ed25519, ECDSA or RSA.")


def _not_a_key() -> InputError:
    return InputError("It is not a public key, which begins with its type, such as ssh-ed25519.")


def _damaged() -> InputError:
    return InputError("The key is damaged: it was cut short, broken over lines, or changed.")


def _weak(what: str) -> InputError:
    return InputError(f"The key is weak: it is {what}. Make a new one with: ssh-keygen -t ed25519")
