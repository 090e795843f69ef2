"""Writes and checks an account's sudo rule, for the original sudo and for sudo-rs."""

import functools
import os
import re
import time
from pathlib import Path

from hostward.agent import owned_files, programs
from hostward.agent.access import sudo_expiry
from hostward.agent.access.paths import SUDOERS, SUDOERS_FOLDER, SUDOERS_OF_SUDO_RS, VENDOR_SUDOERS, sudo_file
from hostward.agent.programs import ReasonedError
from hostward.wire.access import Account

_MODE = 0o440
_DRAFT = SUDOERS_FOLDER / ".hostward-draft"
"""sudo ignores a file with a dot in its name."""
_INCLUDE = re.compile(r'^[ \t]*[#@]include(dir)?[ \t]+"?([^"\n]*?)"?[ \t]*$', re.MULTILINE)


def rule(account: Account, *, by_timer: bool = False) -> str:
    """Return the text of the rule. It names the UID, which no later account of the same name will have.

    The rule has its own time limit, unless `by_timer` asks for the mark by which a timer removes the file.
    """
    heading, limit = f"# {account.login}, kept by Hostward.\n", ""
    if account.expires and by_timer:
        heading += sudo_expiry.mark(account.expires)
    elif account.expires:
        limit = time.strftime("NOTAFTER=%Y%m%d%H%M%SZ ", time.gmtime(account.expires))
    return f"{heading}#{account.uid} ALL=(ALL:ALL) {limit}NOPASSWD: ALL\n"


def ensure_rule(account: Account) -> bool:
    """Write or remove the account's rule, and return whether anything had to be changed."""
    path = sudo_file(account.uid)
    if not account.sudo:
        return owned_files.remove(path)
    by_timer = bool(account.expires) and is_sudo_rs()
    if by_timer and account.expires <= time.time():
        owned_files.remove(path)  # the timer does the same, so this is no repair
        return False
    text = rule(account, by_timer=by_timer)
    if owned_files.matches(path, text, _MODE):
        return False
    if not programs.find("visudo"):
        raise ReasonedError("NoSudo", "The host has no sudo.")
    try:
        _validate(text)
        if by_timer:
            sudo_expiry.ensure_timer(also=account.expires)  # first, so that the rule is never there without its timer
    except ReasonedError:
        owned_files.remove(path)  # it may lack the expiry that is now wanted
        raise
    owned_files.write(path, text, _MODE)
    return True


def check() -> None:
    """Raise unless sudo reads the folder that has the rules."""
    main = main_file(is_sudo_rs())
    if includes_folder(main, SUDOERS_FOLDER):
        return
    advice = f"Add `@includedir {SUDOERS_FOLDER}` to {main}, with visudo."
    if main == VENDOR_SUDOERS:
        advice = (
            f"{main} does not include {SUDOERS_FOLDER}. Copy it to {SUDOERS}, which sudo then reads in its place, "
            f"and add `@includedir {SUDOERS_FOLDER}` to the copy, with visudo."
        )
    raise ReasonedError("SudoIgnoresFolder", advice)


def main_file(of_sudo_rs: bool) -> Path:
    """Return the file that sudo reads first. Of its candidates it reads only the first that exists."""
    candidates = (SUDOERS_OF_SUDO_RS, SUDOERS) if of_sudo_rs else (SUDOERS, VENDOR_SUDOERS)
    return next(filter(Path.exists, candidates), SUDOERS)


def includes_folder(main: Path, folder: Path) -> bool:
    """Whether a sudoers file includes this folder, by itself or through the files that it includes."""
    waiting, seen = [main], set()
    while waiting:
        path = waiting.pop().resolve()
        if path in seen or not path.is_file():
            continue
        seen.add(path)
        for is_folder, name in _INCLUDE.findall(path.read_text(errors="replace")):
            target = path.parent / name
            if not is_folder:
                waiting.append(target)
            elif target.resolve() == folder.resolve():
                return True
            elif target.is_dir():
                waiting += [each for each in target.iterdir() if "." not in each.name and not each.name.endswith("~")]
    return False


def is_sudo_rs() -> bool:
    """Whether `sudo` is sudo-rs, which has no NOTAFTER. An upgrade of the host may swap one for the other."""
    program = programs.find("sudo")
    return program is not None and _is_sudo_rs(os.path.realpath(program), os.stat(program).st_ctime_ns)


@functools.lru_cache(maxsize=1)
def _is_sudo_rs(program: str, changed: int) -> bool:
    """The arguments are only the cache's key, so that each sudo is asked once."""
    done = programs.try_run("sudo", "--version")
    return "sudo-rs" in (done.stdout or done.stderr).partition("\n")[0]


def _validate(text: str) -> None:
    """Have visudo check a rule, since one bad rule would take sudo from everyone on the host.

    It is given a file, because the visudo of sudo-rs reads standard input only from version 0.2.11.
    """
    SUDOERS_FOLDER.mkdir(mode=0o750, exist_ok=True)
    try:
        owned_files.write(_DRAFT, text, _MODE)
        checked = programs.try_run("visudo", "-c", "-f", str(_DRAFT))
    finally:
        _DRAFT.unlink(missing_ok=True)
    if checked.returncode:
        raise ReasonedError("SudoRefused", f"visudo does not accept the rule: {programs.error_text(checked)}")
