"""An account's sudo rule."""

import re
import time

from hostward.agent import owned_files, programs
from hostward.agent.access.places import SUDOERS, SUDOERS_FOLDER, sudo_file
from hostward.agent.programs import Trouble
from hostward.wire.access import Account

_MODE = 0o440
_INCLUDED = re.compile(rf"^[ \t]*[#@]includedir[ \t]+{re.escape(str(SUDOERS_FOLDER))}/?[ \t]*$", re.MULTILINE)


def rule(account: Account) -> str:
    """It names the UID, which no later account of the same name will have."""
    limit = time.strftime("NOTAFTER=%Y%m%d%H%M%SZ ", time.gmtime(account.expires)) if account.expires else ""
    return f"# {account.login}, kept by Hostward.\n#{account.uid} ALL=(ALL:ALL) {limit}NOPASSWD: ALL\n"


def keep(account: Account) -> bool:
    """Whether anything had to be changed."""
    path = sudo_file(account.uid)
    if not account.sudo:
        return owned_files.remove(path)
    if owned_files.holds(path, text := rule(account), _MODE):
        return False
    if not programs.find("visudo"):
        raise Trouble("NoSudo", "The host has no sudo.")
    # One bad rule would take sudo from everyone on the host.
    if (checked := programs.attempt("visudo", "-c", "-f", "-", given=text)).returncode:
        owned_files.remove(path)  # it may lack the expiry that is now wanted
        raise Trouble("SudoRefused", f"visudo does not accept the rule: {programs.said(checked)}")
    owned_files.write(path, text, _MODE)
    return True


def check() -> None:
    if not _INCLUDED.search(SUDOERS.read_text(errors="replace")):
        raise Trouble("SudoIgnoresFolder", f"Add `@includedir {SUDOERS_FOLDER}` to {SUDOERS}, with visudo.")
