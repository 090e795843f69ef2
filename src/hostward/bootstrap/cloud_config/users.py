"""Compiles the `users` module.

As in cloud-init, an existing user gets only its password, lock, sudo rules and keys set.
"""

import posixpath
from collections.abc import Iterator

from hostward.base.bounded_yaml import Map
from hostward.bootstrap.cloud_config.fields import Fields
from hostward.bootstrap.cloud_config.groups import NAME, NAMES
from hostward.bootstrap.cloud_config.host_scripts import script_with_notes, undoable
from hostward.bootstrap.cloud_config.limits import MAX_SUBJECTS, check_count, entries_of, mapping_of, refusal
from hostward.wire.link_pb2 import Step, WriteFile

SUDOERS = "/etc/sudoers.d/90-cloud-init-users"
MAX_KEYS = 64

_PATH = (r"(/[^:]*)?", "an absolute path")
_OPTIONS = {
    "gecos": ("--comment", r"[^:]*", "one line of text with no colon"),
    "homedir": ("--home-dir", *_PATH),
    "shell": ("--shell", *_PATH),
    "primary_group": ("--gid", rf"({NAME}|\d+)?", "the name or number of a group"),
    "uid": ("--uid", r"\d{0,10}", "a number"),
    "expiredate": ("--expiredate", r"(\d{4}-\d\d-\d\d)?", "a date such as 2030-12-31"),
}
_SWITCHES = {"system": "--system", "no_user_group": "--no-user-group", "no_log_init": "--no-log-init"}
_PASSWORDS = ("passwd", "hashed_passwd", "plain_text_passwd")
_KEYS = (
    *("name", "groups", "create_groups", "no_create_home", "inactive", "lock_passwd", "sudo", "ssh_authorized_keys"),
    *(*_OPTIONS, *_SWITCHES, *_PASSWORDS),
)
_SSH_KEY = r"(?:[^#].*[ \t])?(?:ssh|ecdsa|sk)-[\w@.-]{1,64}[ \t]++AAAA[A-Za-z0-9+/=]++(?:[ \t].*)?"


def compile_accounts(document: Map) -> Iterator[Step]:
    """Yield the steps that create the users."""
    return (_account(name, user) for name, user in _users(document).items())


def compile_access(document: Map) -> Iterator[Step]:
    """Yield the steps that add the users' SSH keys and sudo rules."""
    users = _users(document)
    for name, user in users.items():
        yield from _keys(name, user)
    yield from _sudo({name: rules for name, user in users.items() if (rules := _sudo_rules(name, user))})


def accounts(document: Map) -> tuple[set[str], set[str]]:
    """Return the names of the users, and of the groups that may be created with them."""
    users = _users(document) if "users" in document else {}
    groups = {group for user in users.values() for group in (*_groups(user), user.word("primary_group")) if group}
    return set(users), groups | set(users)


def _groups(user: Fields) -> list[str]:
    return user.words("groups", rf"{NAME}|\d+", NAMES, ",")


def passwords(document: Map) -> list[str]:
    users = _users(document).values() if "users" in document else ()
    return [password for user in users for key in _PASSWORDS if (password := _password(user, key))]


def _users(document: Map) -> dict[str, Fields]:
    line, users = document.lines["users"], {}
    for entry in entries_of(document, "users", MAX_SUBJECTS):
        if isinstance(entry, Map):
            mappings = [_with_underscores(entry)]
        else:
            names = Fields(mapping_of(line, users=entry), ["users"], "").words("users", NAME, NAMES, ",")
            # `default` asks to keep the image's own user, and a host keeps all of its users anyway.
            mappings = [mapping_of(line, name=name) for name in names if name != "default"]
        for mapping in mappings:
            user = Fields(mapping, _KEYS, "in an entry of users")
            name = user.word("name", NAME, "at most 32 letters, digits, `_`, `.` and `-`, and begin with a letter")
            if name == "default":
                raise user.refusal("name", "is `default`, but a host has no default user. Name the user")
            if name in users:
                raise user.refusal("name", "is that of an earlier user. Make one entry of the two")
            users[name] = user
            check_count(len(users), "users", line, MAX_SUBJECTS)
    return users


def _with_underscores(entry: Map) -> Map:
    """Replace hyphens in known keys, because cloud-init reads `lock-passwd` as `lock_passwd`."""
    plain = Map(entry.line)
    for key, value in entry.items():
        known = key.replace("-", "_") if key.replace("-", "_") in _KEYS else key
        if known in plain:
            raise refusal(entry.lines[key], f"a user has `{known}` twice.")
        plain[known], plain.lines[known] = value, entry.lines[key]
    return plain


def _account(name: str, user: Fields) -> Step:
    values = {key: user.word(key, pattern, meaning) for key, (_, pattern, meaning) in _OPTIONS.items()}
    groups = _groups(user)
    options = [f"{_OPTIONS[key][0]}={value}" for key, value in values.items() if value]
    options += [f"--groups={','.join(groups)}"] if groups else []
    options += [switch for key, switch in _SWITCHES.items() if user.flag(key)]
    options += ["-m" if _has_home(user) else "-M"]
    # The kubeadm provider writes `inactive: true`, with which cloud-init does nothing.
    if not isinstance(user.get("inactive"), bool) and (days := user.word("inactive", r"-1|\d*", "a number of days")):
        options += [f"--inactive={days}"]
    made = [group for group in (*groups, values["primary_group"]) if group and not group.isdecimal()]
    run = script_with_notes(
        f"user-{name}",
        *("make-group", "add-user"),
        arguments=options,
        user=name,
        groups=" ".join(made) if user.flag("create_groups", True) else "",
        home=values["homedir"] and posixpath.normpath(values["homedir"]),
        makes_home=_has_home(user),
        first_hash=_password(user, "passwd"),
        hash=_password(user, "hashed_passwd"),
        plain=_password(user, "plain_text_passwd"),
        lock=user.flag("lock_passwd", True),
    )
    undo = script_with_notes(f"user-{name}", "remove-user", "remove-groups", user=name)
    return undoable(f"add the user {name}", run, f"the user {name} or the changes to it", undo)


def _has_home(user: Fields) -> bool:
    return not (user.flag("no_create_home") or user.flag("system"))


def _password(user: Fields, key: str) -> str:
    if key != "plain_text_passwd":
        return user.word(key, r"[^:\s]*", "a password hash")
    if not user.text(key).isprintable():
        raise user.refusal(key, "must be one line of text")
    return user.text(key)


def _keys(name: str, user: Fields) -> Iterator[Step]:
    keys = list(dict.fromkeys(user.words("ssh_authorized_keys", _SSH_KEY, "OpenSSH public keys, each on one line")))
    if not keys:
        return
    if len(keys) > MAX_KEYS:
        raise user.refusal("ssh_authorized_keys", f"has more than the limit of {MAX_KEYS} keys")
    if not _has_home(user):
        raise user.refusal("ssh_authorized_keys", "needs a home, so it cannot go with `system` or `no_create_home`")
    run = script_with_notes(f"keys-{name}", "add-lines", "authorize-keys", arguments=keys, user=name)
    undo = script_with_notes(f"keys-{name}", "remove-lines") + "remove_lines\n"
    count = "1 SSH key" if len(keys) == 1 else f"{len(keys)} SSH keys"
    yield undoable(f"authorize {count} for {name}", run, f"the new SSH keys of {name}", undo)


def _sudo_rules(name: str, user: Fields) -> str:
    rules = [] if user.get("sudo") is False else user.words("sudo", r".*[^\\]", "sudo rules, each on one line")
    who = f'"{name}"' if name.isupper() else name  # bare, sudo would take it for an alias such as ALL
    return "".join(f"{who} {rule}\n" for rule in rules)


def _sudo(rules: dict[str, str]) -> Iterator[Step]:
    if not rules:
        return
    run = script_with_notes(
        "sudo", "add-lines", "check-sudo", arguments=[word for pair in rules.items() for word in pair]
    )
    undo = script_with_notes("sudo", "remove-lines") + "remove_lines\n"
    yield undoable(f"check the sudo rules of {', '.join(rules)}", run, "any new line in /etc/sudoers", undo)
    content = "".join(f"\n# User rules for {name}\n{lines}" for name, lines in rules.items())
    file = WriteFile(path=SUDOERS, content=content.encode(), mode=0o440, append=True)
    yield Step(name=f"write {SUDOERS}", write_file=file)
