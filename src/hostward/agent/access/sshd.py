"""Installs the drop-in that points sshd at Hostward's key files, and checks that sshd obeys it."""

import contextlib
import re
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from hostward.agent import owned_files, programs
from hostward.agent.access import sshd_files, sshd_policy
from hostward.agent.access.ledger import Ledger
from hostward.agent.access.paths import DROP_IN, GROUP, KEYS, SSHD_CONFIG, VENDOR_SSHD_CONFIG
from hostward.agent.access.sshd_policy import Effective
from hostward.agent.programs import ReasonedError
from hostward.base.files import read_or_empty
from hostward.wire.access import Account
from hostward.wire.ssh_keys import PublicKey

# With any other source of keys, a user could add one that no audit shows, and a shared file would open their account.
_SETTINGS = {"AuthorizedKeysFile": f"{KEYS}/%u", "AuthorizedKeysCommand": "none", "TrustedUserCAKeys": "none"}
_TEXT = f"# Kept by Hostward. It concerns only the accounts that Hostward made.\nMatch Group {GROUP}\n" + "".join(
    f"    {name} {value}\n" for name, value in _SETTINGS.items()
)
_SERVICES = ("ssh.service", "sshd.service")
_SOCKETS = ("ssh.socket", "sshd.socket")


class Sshd:
    """The host's sshd. The output of `sshd -T` is cached for as long as the configuration stays the same."""

    def __init__(self) -> None:
        self._main = SSHD_CONFIG
        self._flags: tuple[str, ...] = ()
        self._files: dict[Path, str] = {}
        self._effective_cache: dict[tuple[str, ...], Effective] = {}
        self._has_other_match = False
        self._reads_utc = True

    def install_drop_in(self, ledger: Ledger) -> bool:
        """Write the drop-in. Return whether this repaired someone else's change to it."""
        if not programs.find("sshd"):
            raise ReasonedError("NoSshd", "The host has no sshd. Install OpenSSH's server.")
        edited = False
        if not owned_files.matches(DROP_IN, _TEXT, 0o644):
            edited = ledger.common.sshd_has_read == _TEXT
            DROP_IN.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
            _validate()
            ledger.note(sshd_has_read="")
            owned_files.write(DROP_IN, _TEXT, 0o644)
        return edited

    def reload_if_needed(self, ledger: Ledger, accounts: Iterable[Account]) -> None:
        """Reload sshd if the drop-in is new, or if a setting that overrode the drop-in has been removed."""
        exposed = tuple(sorted(account.uid for account in accounts if self.exposure(account)))
        is_stale = ledger.common.sshd_has_read != _TEXT or set(ledger.common.exposed) - set(exposed)
        if is_stale and not _reload():
            raise ReasonedError("SshdNotRunning", f"Neither {' nor '.join(_SERVICES)} runs, nor a socket of theirs.")
        ledger.note(sshd_has_read=_TEXT, exposed=exposed)

    def remove_drop_in(self, ledger: Ledger) -> None:
        if owned_files.remove(DROP_IN) or ledger.common.sshd_has_read:
            ledger.note(sshd_has_read="", exposed=())
            with contextlib.suppress(ReasonedError):  # the Match block that sshd has loaded now matches no account
                _reload()

    def clear_cache(self) -> None:
        """Forget the cached settings. Call this when an account's groups change, since other Match blocks may apply."""
        if not self.is_plain:
            self._effective_cache = {}

    def reread_config(self) -> None:
        """Read sshd's files and flags again, and clear the cache if they have changed."""
        main, flags = _how_started()
        files = sshd_files.read(main)
        if (files, flags) != (self._files, self._flags) and programs.find("sshd"):
            self._main, self._flags, self._files, self._effective_cache = main, flags, files, {}
            self._has_other_match = any(sshd_files.has_match(text) for path, text in files.items() if path != DROP_IN)
            # Older versions have no -V, and print their version with the usage text.
            version = re.search(r"OpenSSH_(\d+)\.(\d+)", programs.try_run("sshd", "-V").stderr)
            self._reads_utc = not version or (int(version[1]), int(version[2])) >= (9, 1)

    def expiry_option(self, expires: int) -> str:
        return expiry_option(expires, None if self._reads_utc else time.timezone)

    @property
    def is_plain(self) -> bool:
        """Whether sshd includes the drop-in and has no other Match block, so all accounts get the same settings."""
        return DROP_IN in self._files and not self._has_other_match

    def exposure(self, account: Account) -> ReasonedError | None:
        """Return why keys that Hostward does not manage could open this existing account, or None."""
        if DROP_IN not in self._files:
            return ReasonedError("SshdIgnoresDropIn", include_advice(self._main))
        effective = self._effective(account)
        name = next((key for key, value in _SETTINGS.items() if effective.get(key.lower(), ["none"]) != [value]), "")
        if not (name or self.is_plain):
            who = account.login, _groups_of(account)
            name = sshd_files.set_for_some_callers(self._files, self._main, DROP_IN, _SETTINGS, *who)
        if name:
            return ReasonedError("SshdOverridden", f"A Match block before {DROP_IN} sets {name} for this account.")
        return None

    def check(self, account: Account, keys: Sequence[PublicKey]) -> None:
        """Raise unless sshd's configuration lets this account in by each of these keys, and by no others."""
        if error := self.exposure(account):
            raise error
        effective = self._effective(account)
        error = (
            sshd_policy.obstacle_in(effective, account.login, _groups_of(account))
            or sshd_policy.folder_obstacle(effective, KEYS)
            or sshd_policy.key_obstacle_in(effective, keys)
        )
        if error:
            raise error

    def _effective(self, account: Account) -> Effective:
        question = () if self.is_plain else _groups_of(account)
        if question not in self._effective_cache:
            caller = f"user={account.login},host=localhost,addr=127.0.0.1"
            self._effective_cache[question] = sshd_policy.parse_effective(_sshd(*self._flags, "-T", "-C", caller))
        return self._effective_cache[question]


def _groups_of(account: Account) -> tuple[str, ...]:
    return account.login, GROUP, *account.groups


def include_advice(main: Path) -> str:
    """Say how to make sshd read the drop-in. A new sshd_config with only that line would hide all of a vendor's."""
    line = f"`Include {DROP_IN.parent}/*.conf`"
    if main == VENDOR_SSHD_CONFIG:
        return f"Copy {main} to {SSHD_CONFIG}, which sshd then reads in its place, and put {line} at the copy's top."
    return f"Put {line} at the top of {main}."


def _how_started() -> tuple[Path, tuple[str, ...]]:
    """Return sshd's main file, and those flags of the running service that change its settings."""
    pids = programs.try_run("systemctl", "show", "--value", "--property=MainPID", *_SERVICES).stdout.split()
    pid = next((each for each in pids if each != "0"), None)
    title = read_or_empty(f"/proc/{pid}/cmdline").replace("\0", " ") if pid else ""
    file, settings = sshd_files.command_line_settings(title)
    flags = [f"-o{setting}" for setting in settings]
    if file:
        flags += ["-f", str(file)]
    return file or sshd_files.main_file(), tuple(flags)


def expiry_option(expires: int, seconds_west: int | None) -> str:
    """Return the key option that makes a key expire. sshd before 9.1 reads only local standard time, for which
    `seconds_west` is the host's offset.

    None gives UTC.
    """
    stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime(expires - (seconds_west or 0)))
    return f'expiry-time="{stamp}{"Z" if seconds_west is None else ""}"'


def _validate() -> None:
    """Have sshd check the drop-in together with the host's configuration, before either can be loaded with it."""
    main, flags = _how_started()
    draft, trial = (SSHD_CONFIG.with_name(f".hostward-{name}") for name in ("draft", "trial"))
    try:
        owned_files.write(draft, _TEXT, 0o600)
        owned_files.write(trial, f"Include {draft}\nInclude {main}\n", 0o600)
        if DROP_IN.exists() and programs.try_run("sshd", *flags, "-t").returncode:
            owned_files.write(DROP_IN, _TEXT, 0o644)  # someone's edit of the drop-in may be what sshd refuses
        _sshd(*flags, "-t", "-f", str(trial))  # of two -f, the last counts
    finally:
        draft.unlink(missing_ok=True)
        trial.unlink(missing_ok=True)


def _sshd(*arguments: str) -> str:
    done = programs.try_run("sshd", *arguments)
    if done.returncode and "directory: /run/sshd" in done.stderr:  # Debian makes it only when sshd starts
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        done = programs.try_run("sshd", *arguments)
    if done.returncode:
        raise ReasonedError(
            "SshdConfigBad", f"sshd does not accept the host's configuration: {programs.error_text(done)}"
        )
    return done.stdout


def _reload() -> bool:
    """Reload sshd, and return whether there is an sshd to accept logins. A socket-activated sshd needs no reload."""
    states = programs.try_run("systemctl", "is-active", *_SERVICES, *_SOCKETS).stdout.split()
    active = [unit for unit, state in zip((*_SERVICES, *_SOCKETS), states, strict=False) if state == "active"]
    if active and active[0] in _SERVICES:
        _, flags = _how_started()
        _sshd(*flags, "-t")  # not every unit checks first, and sshd ends if it is told to read a bad file
        programs.run("systemctl", "reload", active[0], reason="SshdNotReloaded")
    return bool(active)
