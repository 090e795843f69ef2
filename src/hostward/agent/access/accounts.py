"""Reads the host's accounts and groups from /etc, and changes them only with the host's own tools, such as useradd."""

import grp
import os
import pwd
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from hostward.agent import programs
from hostward.agent.access.ledger import Entry, Ledger
from hostward.agent.access.paths import GROUP, GROUPS, PASSWD, SHADOW
from hostward.agent.programs import ReasonedError
from hostward.wire.access import Account

K = TypeVar("K")
V = TypeVar("V")

_NO_PASSWORD = "*"
"""This is not useradd's `!`, because an sshd without PAM takes `!` as a lock on key logins too."""
_DAY = 86400
_LONG_AGO = "1"


class Accounts:
    """A view of /etc/passwd, /etc/shadow and /etc/group, which is read again after each change."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._read()

    def exists(self, account: Account) -> bool:
        """Return whether the login exists with this UID. The same name with another UID is someone else's account."""
        return self.uid_of(account.login) == account.uid

    def is_set_up(self, account: Account) -> bool:
        """Return whether the account exists and is in the group that sshd's drop-in matches."""
        return self.exists(account) and GROUP in self.groups_of(account.login)

    def uid_of(self, login: str) -> int:
        """Return the login's UID, or -1 if there is no such account."""
        number = self._users.get(login, [""] * 3)[2]
        return int(number) if number.isdecimal() else -1

    def is_shared_group(self, name: str) -> bool:
        """Return whether the group exists and is not the private group of an account that Hostward made."""
        gid = self._groups.get(name, [""] * 3)[2]
        return gid.isdecimal() and int(gid) not in self._ledger.entries

    def groups_of(self, login: str) -> set[str]:
        return self._memberships.get(login, set())

    def check_free(self, account: Account) -> None:
        """Raise if the login or the UID belongs to anyone else, including users in a directory such as LDAP."""
        login, uid, earlier = account.login, account.uid, self._ledger.entries.get(account.uid)
        if _look_up(pwd.getpwnam, login):
            raise ReasonedError(
                "Conflict", f"The host has an account {login} that Hostward did not make. It is left alone."
            )
        if other := _look_up(pwd.getpwuid, uid):
            raise ReasonedError("Conflict", f"The UID {uid} is that of the host's account {other.pw_name}.")
        if earlier and earlier.account.user != account.user:
            raise ReasonedError(
                "Conflict", f"The UID {uid} was another user's on this host. Revoke and add the user again."
            )
        if login in self._ledger.common.groups and login in self._groups:
            raise ReasonedError("Conflict", f"The group {login} was made for other users. Choose another login.")
        for group in filter(None, (_look_up(grp.getgrnam, login), _look_up(grp.getgrgid, uid))):
            if not (earlier and (group.gr_name, group.gr_gid) == (login, uid)):
                raise ReasonedError("Conflict", f"The host's group {group.gr_name} has this account's name or number.")

    def create(self, entry: Entry) -> None:
        account, uid = entry.account, str(entry.account.uid)
        if account.login not in self._groups:
            self._change("groupadd", "--gid", uid, account.login)
        # A host's rule that passwords age would one day stop key logins, and ask for a password that does not exist.
        defaults = ("-K", "PASS_MAX_DAYS=-1", "-K", "UMASK=077", "-K", "HOME_MODE=0700", "--inactive", "-1")
        home = ("--home-dir", entry.home, "--no-create-home" if os.path.lexists(entry.home) else "--create-home")
        settings = self._wanted(account, {GROUP}) | ({"--expiredate": _LONG_AGO} if entry.shut else {})
        wanted = [word for pair in settings.items() for word in pair]
        self._change("useradd", "--uid", uid, "--no-log-init", *defaults, *home, *wanted, account.login)

    def update(self, account: Account, groups: set[str]) -> bool:
        """Set the account's groups, shell, password and expiry. Return whether anything had to be changed."""
        user, shadow = self._users[account.login], self._shadow.get(account.login, [""] * 8)
        found = {"--gid": user[3], "--shell": user[6], "--password": shadow[1], "--expiredate": shadow[7]}
        found["--groups"] = ",".join(sorted(self.groups_of(account.login)))
        wrong = [word for pair in self._wanted(account, groups).items() if pair not in found.items() for word in pair]
        if wrong:
            self._change("usermod", *wrong, account.login)
        return bool(wrong)

    def lock(self, account: Account) -> None:
        """Expire the account, and remove its extra groups.

        Expiry blocks key logins too, which a locked password does not. The account stays in the group that sshd's
        drop-in matches.
        """
        expired = self._shadow.get(account.login, [""] * 8)[7] == _LONG_AGO
        if not expired or self.groups_of(account.login) - {GROUP}:
            groups = GROUP if GROUP in self._groups else ""
            self._change("usermod", "--expiredate", _LONG_AGO, "--groups", groups, account.login)
            # Lingering and cron jobs would start new processes, also for a later account of this name.
            if Path("/var/lib/systemd/linger", account.login).exists():
                programs.try_run("loginctl", "disable-linger", account.login)
            if programs.find("crontab"):
                programs.try_run("crontab", "-r", "-u", account.login)

    def remove(self, account: Account) -> None:
        if self.exists(account):
            self._change("userdel", account.login)
        gid = str(account.uid)
        if self._groups.get(account.login, [""] * 3)[2] == gid and not self._is_primary(gid):
            self._change("groupdel", account.login)

    def ensure_group(self, name: str) -> None:
        """Create a system group if it is missing, after recording it in the ledger."""
        if name == GROUP and name in self._groups and name not in self._ledger.common.groups:
            raise ReasonedError("Conflict", f"The host has a group {GROUP} that Hostward did not make. Rename it.")
        if name not in self._groups:
            if _look_up(grp.getgrnam, name):
                raise ReasonedError(
                    "Conflict", f"The group {name} is in a directory, whose members Hostward cannot change."
                )
            self._ledger.note(groups=tuple({*self._ledger.common.groups, name}))
            self._change("groupadd", "--system", name)

    def foreign_group_members(self) -> list[str]:
        """Return the members of Hostward's SSH group whose accounts Hostward did not make."""
        ours = {entry.account.login for entry in self._ledger.present()} | self.unrecorded().keys()
        return [login for login, groups in self._memberships.items() if GROUP in groups and login not in ours]

    def unrecorded(self) -> dict[str, int]:
        """Return the UID of each account whose ledger entry is damaged, by login."""
        if not self._ledger.damaged:
            return {}
        return {login: self.uid_of(login) for login in self._users if self.uid_of(login) in self._ledger.damaged}

    def remove_from_group(self, login: str) -> None:
        self._change("gpasswd", "--delete", login, GROUP)

    def remove_group(self, name: str) -> None:
        """Remove a group that Hostward made, unless the host's own accounts now use it."""
        ours = {entry.account.login for entry in self._ledger.present()}
        if group := self._groups.get(name):
            members = set(filter(None, group[3].split(",")))
            if (name != GROUP and members - ours) or self._is_primary(group[2]):
                return
            self._change("groupdel", name)
        self._ledger.note(groups=tuple(made for made in self._ledger.common.groups if made != name))

    def _is_primary(self, gid: str) -> bool:
        return any(user[3] == gid for user in self._users.values())

    def _wanted(self, account: Account, groups: set[str]) -> dict[str, str]:
        return {
            "--gid": str(account.uid),
            "--groups": ",".join(sorted(groups)),
            "--shell": "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh",
            "--password": _NO_PASSWORD,
            # An account expires by the day. The key file and the sudo rule carry the exact second.
            "--expiredate": str(account.expires // _DAY + 1) if account.expires else "",
        }

    def _change(self, program: str, *arguments: str) -> None:
        try:
            programs.run(program, *arguments)
        finally:
            self._read()

    def _read(self) -> None:
        self._users, self._shadow, self._groups = _table(PASSWD, 7), _table(SHADOW, 9), _table(GROUPS, 4)
        self._memberships: dict[str, set[str]] = {}
        for name, group in self._groups.items():
            for member in filter(None, group[3].split(",")):
                self._memberships.setdefault(member, set()).add(name)


def _table(path: Path, columns: int) -> dict[str, list[str]]:
    """Read a colon-separated file into rows by name. Of two rows with one name the first counts, as in libc."""
    rows = (line.split(":") for line in path.read_text(errors="replace").split("\n"))
    return {row[0]: row for row in reversed(list(rows)) if len(row) == columns}


def _look_up(find: Callable[[K], V], key: K) -> V | None:
    try:
        return find(key)
    except KeyError:
        return None
