"""The drop-in that points sshd at Hostward's key files, and finding out whether sshd heeds it."""

import fnmatch
import glob
import re
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from hostward.agent.access import owned_files, programs
from hostward.agent.access.ledger import Ledger
from hostward.agent.access.places import DROP_IN, GROUP, KEYS, SSHD_CONFIG
from hostward.agent.access.programs import Trouble

# With any other source of keys, a user could add one that no audit shows, and a shared file would open their account.
_SETTINGS = {"AuthorizedKeysFile": f"{KEYS}/%u", "AuthorizedKeysCommand": "none", "TrustedUserCAKeys": "none"}
_TEXT = f"# Kept by Hostward. It concerns only the accounts that Hostward made.\nMatch Group {GROUP}\n" + "".join(
    f"    {name} {value}\n" for name, value in _SETTINGS.items()
)
_SERVICES = ("ssh.service", "sshd.service")
_SOCKETS = ("ssh.socket", "sshd.socket")
_INCLUDE = re.compile(r"^[ \t]*include[ \t=]+(.+)$", re.IGNORECASE | re.MULTILINE)
_MATCH = re.compile(r"^[ \t]*match\b", re.IGNORECASE | re.MULTILINE)

Effective = dict[str, list[str]]


class Sshd:
    """It remembers sshd's answers for as long as its configuration stays the same."""

    def __init__(self) -> None:
        self._files: dict[Path, str] = {}
        self._answers: dict[tuple[str, ...], Effective] = {}
        self._reads_utc = True

    def wire_in(self, ledger: Ledger) -> bool:
        """Put the drop-in in place. Whether it had been there, and was changed by someone else."""
        if not programs.find("sshd"):
            raise Trouble("NoSshd", "The host has no sshd. Install OpenSSH's server.")
        edited = False
        if not owned_files.holds(DROP_IN, _TEXT, 0o644):
            edited = ledger.common.sshd_has_read == _TEXT
            DROP_IN.parent.mkdir(mode=0o755, exist_ok=True)
            _try_out()
            ledger.note(sshd_has_read="")
            owned_files.write(DROP_IN, _TEXT, 0o644)
        return edited

    def take_effect(self, ledger: Ledger) -> None:
        if ledger.common.sshd_has_read != _TEXT:
            if not _reload():
                raise Trouble("SshdNotRunning", f"Neither {' nor '.join(_SERVICES)} runs, nor a socket of theirs.")
            ledger.note(sshd_has_read=_TEXT)

    def wire_out(self, ledger: Ledger) -> None:
        if owned_files.remove(DROP_IN) or ledger.common.sshd_has_read:
            ledger.note(sshd_has_read="")
            _reload()

    def look_again(self) -> None:
        files = _configuration()
        if files != self._files and programs.find("sshd"):
            self._files, self._answers = files, {}
            # Older ones know no -V, and give their version with the usage.
            version = re.search(r"OpenSSH_(\d+)\.(\d+)", programs.attempt("sshd", "-V").stderr)
            self._reads_utc = not version or (int(version[1]), int(version[2])) >= (9, 1)

    def expiry_option(self, expires: int) -> str:
        return expiry_option(expires, None if self._reads_utc else time.timezone)

    def check(self, login: str, groups: Iterable[str]) -> None:
        """Raise unless sshd's configuration lets this account in by its key file, and by no other keys."""
        groups = (login, GROUP, *groups)
        # With no Match block but ours, the answer is the same for every account.
        alike = not any(_MATCH.search(text) for path, text in self._files.items() if path != DROP_IN)
        question = () if alike else groups
        if question not in self._answers:
            self._answers[question] = parse_effective(_sshd("-T", "-C", f"user={login},host=localhost,addr=127.0.0.1"))
        effective = self._answers[question]
        if DROP_IN not in self._files:
            line = f"Include {DROP_IN.parent}/*.conf"
            raise Trouble("SshdIgnoresDropIn", f"Put `{line}` at the top of {SSHD_CONFIG}, and reload sshd.")
        if obstacle := obstacle_in(effective, login, groups):
            raise obstacle


def expiry_option(expires: int, seconds_west: int | None) -> str:
    """sshd before 9.1 reads only local time, and takes it for standard time all year."""
    stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime(expires - (seconds_west or 0)))
    return f'expiry-time="{stamp}{"Z" if seconds_west is None else ""}"'


def parse_effective(output: str) -> Effective:
    effective: Effective = {}
    for name, _, value in (line.partition(" ") for line in output.splitlines()):
        effective.setdefault(name.lower(), []).append(value)
    return effective


def obstacle_in(effective: Mapping[str, list[str]], login: str, groups: Iterable[str]) -> Trouble | None:
    for name, value in _SETTINGS.items():
        if effective.get(name.lower(), ["none"]) != [value]:
            return Trouble("SshdOverridden", f"A Match block before {DROP_IN} sets {name} for this account.")

    def names(setting: str, candidates: Iterable[str], *, from_anywhere: bool = False) -> bool:
        patterns = [each.partition("@") for each in effective.get(setting, ())]
        usable = [pattern for pattern, _, where in patterns if not from_anywhere or where in ("", "*")]
        return any(fnmatch.fnmatchcase(candidate, pattern) for candidate in candidates for pattern in usable)

    refusals = {
        "PubkeyAuthentication is off": effective.get("pubkeyauthentication") == ["no"],
        "DenyUsers names it": names("denyusers", [login], from_anywhere=True),
        "AllowUsers does not name it": "allowusers" in effective and not names("allowusers", [login]),
        "DenyGroups names a group of it": names("denygroups", groups),
        f"AllowGroups lacks {GROUP}": "allowgroups" in effective and not names("allowgroups", groups),
    }
    cause = next((words for words, applies in refusals.items() if applies), "")
    return Trouble("SshdRefuses", f"The host's sshd refuses this account: {cause}.") if cause else None


def _try_out() -> None:
    """Have sshd check the drop-in together with the host's configuration, before either can be loaded with it."""
    draft, trial = (SSHD_CONFIG.with_name(f".hostward-{name}") for name in ("draft", "trial"))
    try:
        owned_files.write(draft, _TEXT, 0o600)
        owned_files.write(trial, f"Include {draft}\nInclude {SSHD_CONFIG}\n", 0o600)
        if DROP_IN.exists() and programs.attempt("sshd", "-t").returncode:
            owned_files.write(DROP_IN, _TEXT, 0o644)  # what was put in it may be the very thing that sshd refuses
        _sshd("-t", "-f", str(trial))
    finally:
        draft.unlink(missing_ok=True)
        trial.unlink(missing_ok=True)


def _sshd(*arguments: str) -> str:
    done = programs.attempt("sshd", *arguments)
    if done.returncode and "directory: /run/sshd" in done.stderr:  # Debian makes it only when sshd starts
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        done = programs.attempt("sshd", *arguments)
    if done.returncode:
        raise Trouble("SshdConfigBad", f"sshd does not accept the host's configuration: {programs.said(done)}")
    return done.stdout


def _reload() -> bool:
    """Whether there is an sshd to take logins. One that a socket starts reads its files then."""
    states = programs.attempt("systemctl", "is-active", *_SERVICES, *_SOCKETS).stdout.split()
    active = [unit for unit, state in zip((*_SERVICES, *_SOCKETS), states, strict=False) if state == "active"]
    if active and active[0] in _SERVICES:
        programs.run("systemctl", "reload", active[0], reason="SshdNotReloaded")
    return bool(active)


def _configuration() -> dict[Path, str]:
    """sshd's file, and all that it includes."""
    files: dict[Path, str] = {}
    waiting = [SSHD_CONFIG]
    while waiting:
        if (path := waiting.pop()) not in files and path.is_file():
            files[path] = path.read_text(errors="replace")
            patterns = (word.strip("\"'") for line in _INCLUDE.findall(files[path]) for word in line.split())
            waiting += [Path(found) for pattern in patterns for found in glob.glob(str(SSHD_CONFIG.parent / pattern))]
    return files
