"""Decides from the output of `sshd -T` whether an account can log in, and with which of its keys."""

import fnmatch
import stat
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from hostward.agent import programs
from hostward.agent.access.paths import GROUP
from hostward.agent.programs import ReasonedError
from hostward.wire.ssh_keys import PublicKey

Effective = dict[str, list[str]]

_RSA = "ssh-rsa"
_RSA_SIGNATURES = ("rsa-sha2-512", "rsa-sha2-256", "ssh-rsa")
"""An RSA key can sign in three ways, and sshd's list names those. Every other key signs by its type's name."""
_KRL_MAGIC = b"SSHKRL\n\0"


def parse_effective(output: str) -> Effective:
    effective: Effective = {}
    for name, _, value in (line.partition(" ") for line in output.splitlines()):
        effective.setdefault(name.lower(), []).append(value)
    return effective


def obstacle_in(effective: Mapping[str, list[str]], login: str, groups: Iterable[str]) -> ReasonedError | None:
    """Return the reason why sshd refuses this account with any key, or None."""

    def names(setting: str, candidates: Iterable[str], *, from_anywhere: bool = False) -> bool:
        patterns = [each.partition("@") for each in effective.get(setting, ())]
        usable = [pattern for pattern, _, where in patterns if not from_anywhere or where in ("", "*")]
        return any(fnmatch.fnmatchcase(candidate, pattern) for candidate in candidates for pattern in usable)

    refusals = {
        "PubkeyAuthentication is off": effective.get("pubkeyauthentication") == ["no"],
        "RefuseConnection is on": effective.get("refuseconnection") == ["yes"],
        "MaxSessions is 0": effective.get("maxsessions") == ["0"],
        "MaxAuthTries is 0": effective.get("maxauthtries") == ["0"],
        "DenyUsers names it": names("denyusers", [login], from_anywhere=True),
        "AllowUsers does not name it": "allowusers" in effective and not names("allowusers", [login]),
        "DenyGroups names a group of it": names("denygroups", groups),
        f"AllowGroups lacks {GROUP}": "allowgroups" in effective and not names("allowgroups", groups),
    }
    causes = [words for words, applies in refusals.items() if applies]
    return _refusal("; ".join(causes)) if causes else None


def key_obstacle_in(effective: Mapping[str, list[str]], keys: Sequence[PublicKey]) -> ReasonedError | None:
    """Return which of an account's keys sshd would not take, or that keys alone are not enough for it."""
    refused = {key.fingerprint: cause for key in keys if (cause := _why_refused(effective, key))}
    usable = len({key.fingerprint for key in keys} - refused.keys())
    if refused:
        fingerprint, cause = next(iter(refused.items()))
        more = f" and {len(refused) - 1} more" if len(refused) > 1 else ""
        rest = "It takes the user's other keys." if usable else "Add a key that it takes."
        return ReasonedError("SshdRefusesKey", f"The host's sshd refuses the key {fingerprint}{more}: {cause}. {rest}")

    methods = _first(effective, "authenticationmethods") or "any"
    sequences = [sequence.split(",") for sequence in methods.split()]
    keys_needed = [len(steps) for steps in sequences if set(steps) == {"publickey"}]
    if methods == "any" or not keys or (keys_needed and min(keys_needed) <= usable):
        return None
    if keys_needed:
        return _refusal(f"AuthenticationMethods asks for {min(keys_needed)} keys, and it has {usable}")
    return _refusal(
        f"AuthenticationMethods is `{methods[:80]}`, and the account has keys only. "
        f"Set `AuthenticationMethods publickey` under `Match Group {GROUP}`"
    )


def folder_obstacle(effective: Mapping[str, list[str]], keys_folder: Path) -> ReasonedError | None:
    """Return which folder above the key files makes sshd ignore them, or None. sshd reads the key files with the
    account's own rights.
    """
    for folder in keys_folder.resolve().parents:
        found = folder.stat()
        if not found.st_mode & stat.S_IXOTH:
            return _refusal(f"the account cannot enter {folder}, where its keys are. Run: chmod o+x {folder}")
        is_unsafe = found.st_uid != 0 or found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        if is_unsafe and _first(effective, "strictmodes") != "no":
            return _refusal(f"others than root can write in {folder}. Run: chown root {folder}; chmod go-w {folder}")
    return None


def is_revoked(key: PublicKey, path: Path) -> bool:
    """Whether a file of RevokedKeys has this key. It is a binary revocation list, or a key on each line."""
    content = path.read_bytes()
    if content.startswith(_KRL_MAGIC):
        # It also fails for a damaged list, with which sshd takes no key either.
        return programs.try_run("ssh-keygen", "-Q", "-f", str(path), "/dev/stdin", given=key.bare).returncode != 0
    lines = content.decode(errors="replace").splitlines()
    return any(line.split()[:2] == key.bare.split() for line in lines)


def rsa_bits(blob: bytes) -> int:
    """Return the size of an RSA key, whose fields are its type, exponent and modulus, each after its length."""
    field = b""
    for _ in range(3):
        length = int.from_bytes(blob[:4])
        field, blob = blob[4 : 4 + length], blob[4 + length :]
    return int.from_bytes(field).bit_length()


def _why_refused(effective: Mapping[str, list[str]], key: PublicKey) -> str:
    # OpenSSH 8.4 prints the setting's older name.
    accepted = _first(effective, "pubkeyacceptedalgorithms") or _first(effective, "pubkeyacceptedkeytypes")
    signatures = _RSA_SIGNATURES if key.type == _RSA else (key.type,)
    if accepted and not set(signatures) & set(accepted.split(",")):
        plain = [name for name in accepted.split(",") if "-cert-" not in name and "@" not in name]
        return f"it is {key.type}, and PubkeyAcceptedAlgorithms has {', '.join(plain[:4]) or 'no plain key'}"

    least_bits = _first(effective, "requiredrsasize")
    if key.type == _RSA and least_bits.isdecimal() and rsa_bits(key.blob) < int(least_bits):
        return f"it has {rsa_bits(key.blob)} bits, and RequiredRSASize is {least_bits}"

    for name in _first(effective, "revokedkeys").split():
        try:
            if name != "none" and is_revoked(key, Path(name)):
                return f"RevokedKeys {name} has it"
        except OSError:
            return f"RevokedKeys {name} cannot be read, which revokes every key"
    return ""


def _first(effective: Mapping[str, list[str]], setting: str) -> str:
    return effective.get(setting, [""])[0]


def _refusal(cause: str) -> ReasonedError:
    end = "" if "Run: " in cause else "."
    return ReasonedError("SshdRefuses", f"The host's sshd refuses this account: {cause}{end}")
