"""`hostward user add`."""

import asyncio
import contextlib
import os
import re
import stat
import sys
from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec.structs import replace
from typer import Argument, Option

from hostward.api.meta import ObjectMeta
from hostward.api.selectors import parse_selector
from hostward.api.users import GROUP, LOGIN, HostUser, HostUserSpec
from hostward.base.clock import now, parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.base.text import counted
from hostward.cli import output
from hostward.cli.changes import patch_as_read
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout, Yes
from hostward.cli.store import Store
from hostward.cli.user import findings, key_files
from hostward.cli.user.arrival import follow_arrival
from hostward.cli.user.guards import checked_user_name, guard_last_sudo, shown
from hostward.cli.user.overview import read_overview
from hostward.kube.codec import merge_patch, to_json
from hostward.wire.access import GROUPS_LIMIT, UNKNOWN_KEYS
from hostward.wire.ssh_keys import KEYS_LIMIT, PublicKey, fingerprints_in, split_line

_KEY_HELP = (
    "A .pub or authorized_keys file, PuTTY's public key file, the key itself, or - for standard input. Repeatable."
)


async def add(
    store: Store,
    name: Annotated[str, Argument(help="The user, and by default their login.")],
    key: Annotated[list[str] | None, Option("--key", "-k", metavar="FILE", help=_KEY_HELP)] = None,
    replace_keys: Annotated[bool, Option("--replace", help="Remove the keys that are not given.")] = False,
    login: Annotated[str | None, Option(help="The account's name, if it is not NAME.")] = None,
    sudo: Annotated[bool | None, Option("--sudo/--no-sudo", help="Let them run anything as root.")] = None,
    group: Annotated[list[str] | None, Option(help="Their further groups. Repeatable; '' for none.")] = None,
    selector: Annotated[
        str | None, Option("--selector", "-l", help="Only hosts with these labels; '' for all.")
    ] = None,
    expires: Annotated[
        str | None, Option(metavar="WHEN", help="When the keys stop working: 14d, 2030-01-31T18:00Z, or never.")
    ] = None,
    keep_logins: Annotated[
        bool | None,
        Option("--keep-logins/--end-logins", help="Whether their logins go on when they expire or lose access."),
    ] = None,
    no_wait: NoWait = False,
    timeout: Timeout = "1m",
    dry_run: DryRun = False,
    yes: Yes = False,
    form: Output = Format.TEXT,
) -> None:
    """Let a person log in to the team's hosts or, with -n hostward-system, to any. Run it again to add keys or change
    a setting: what is not given stays."""
    seconds, name = parse_duration(timeout).total_seconds(), checked_user_name(name)
    given = key_files.read_all(key or ())
    changes: dict[str, object] = {} if sudo is None else {"sudo": sudo}
    changes |= {} if group is None else {"groups": _groups(group)}
    changes |= {} if selector is None else {"host_selector": parse_selector(selector)}
    changes |= {} if keep_logins is None else {"keep_logins": keep_logins}
    changes |= {} if expires is None else {"expires_at": expiry(expires, now())}

    found = await _find_once_revocation_is_done(store, name)
    if not (given or (found and not replace_keys)):
        if sys.stdin.isatty():
            raise InputError("Give the user's public key: --key FILE")
        given = key_files.read_all(["-"])
    elif not (given or changes or sys.stdin.isatty()):
        given = key_files.read_input_if_any()
    elif not given and _is_piped():  # in a loop, the input is likelier to be the loop's own
        print("Note: standard input was not read. To take a key from it, add: --key -", file=sys.stderr)
    _refuse_expired(given)
    if found and login not in (None, found.spec.login):
        raise InputError(f"The login of {name} is {found.spec.login}, and cannot be changed. Revoke the user first.")
    spec = found.spec if found else HostUserSpec(login=_login(login or name))
    spec = replace(spec, keys=merge_keys(() if replace_keys else spec.keys, given), **changes)
    if found and replace_keys:
        newer = await _keys_newer_than_backup(store, found) - {each.fingerprint for each in given}
        spec = replace(spec, revoked_keys=(*spec.revoked_keys, *sorted(newer - set(spec.revoked_keys)))[-KEYS_LIMIT:])
    wanted = HostUser(metadata=ObjectMeta(name=name, namespace=store.namespace), spec=spec)

    patch = merge_patch(to_json(found.spec), to_json(spec)) if found else {}
    if found and "spec.expiresAt" in found.metadata.unreadable:
        if expires is None:
            raise InputError(f"{found.why_unreadable} Set the expiry again, with --expires.")
        patch["expiresAt"] = to_json(spec.expires_at)
    if found and patch and found.spec.sudo:
        await guard_last_sudo(store, await read_overview(store), found.key, wanted, yes=yes, dry_run=dry_run)
    if found is None:
        stored, verb = await store.client.create(wanted), "Created"
    else:
        stored, verb = (await patch_as_read(store, found, {"spec": patch}), "Changed") if patch else (found, "Kept")
    if dry_run:  # the store has checked the write, and kept nothing
        stored, verb = wanted, "Would set"
    if form is Format.TEXT:
        _describe(verb, wanted)
    else:
        output.manifests([stored], form)
    if not (dry_run or no_wait):
        await follow_arrival(store, stored, seconds, quiet=form is not Format.TEXT)


async def _keys_newer_than_backup(store: Store, user: HostUser) -> set[str]:
    """Give the keys that held hosts have and the store lacks. Those hosts lose such a key only if it is named."""
    try:
        on_hosts = findings.of_user(await read_overview(store), user.key)
    except HostwardError:  # that a team cannot reach the hub's port must not keep it from replacing a key
        return set()
    keys = {key for each in on_hosts if each.host.may_be_newer for key in each.account.keys}
    return keys - {UNKNOWN_KEYS, *fingerprints_in("\n".join(user.spec.keys))}


def _is_piped() -> bool:
    with contextlib.suppress(OSError):
        return stat.S_IFMT(os.fstat(sys.stdin.fileno()).st_mode) in (stat.S_IFIFO, stat.S_IFREG)
    return False


def _refuse_expired(keys: list[PublicKey]) -> None:
    """With no zone the time is the host's own, which is at most half a day behind UTC."""
    for key in keys:
        for stamp, zone in re.findall(r'(?im)^expiry-time="(\d+)(z?)"$', "\n".join(key.options)):
            if stamp.ljust(14, "0") <= f"{now() - timedelta(hours=0 if zone else 12):%Y%m%d%H%M%S}":
                raise InputError(f"The expiry-time of the key {key.fingerprint} has passed, and sshd would refuse it.")


async def _find_once_revocation_is_done(store: Store, name: str) -> HostUser | None:
    for _ in range(50):
        if not ((found := await store.find(HostUser, name)) and found.revoked):
            return found
        await asyncio.sleep(0.1)
    raise HostwardError(f"The user {name} is still being revoked. Is the hub running?")


def merge_keys(stored: tuple[str, ...], given: list[PublicKey]) -> tuple[str, ...]:
    """A key that is given again takes its old line's place, unless that would lose one of its options."""
    lines: list[str] = []
    for line in stored:
        again = [key for key in given if key.fingerprint in fingerprints_in(line)]
        if again and (old := _split(line)) and not any({*old.options} <= {*key.options} for key in again):
            raise InputError(
                f"The key {old.fingerprint} has the options {','.join(old.options)}, which would be lost. "
                "To set all of the user's keys anew, add --replace."
            )
        lines += [key.line for key in again] or [line]
    merged = tuple(dict.fromkeys((*lines, *(key.line for key in given))))
    if len(merged) > KEYS_LIMIT:
        raise InputError(f"That makes {len(merged)} keys, and the limit for one user is {KEYS_LIMIT}.")
    return merged


def expiry(text: str, at: datetime) -> datetime | None:
    """A date is its first moment. With no zone, it is UTC."""
    if text.strip().lower() == "never":
        return None
    try:
        if re.match(r"\s*\d{4}-", text):
            moment = datetime.fromisoformat(text.strip().upper())
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        else:
            moment = at + parse_duration(text)
    except (ValueError, OverflowError, InputError):
        raise InputError(
            f"--expires: {shown(text)} is not a time. Write it as 30m, 14d, 2030-01-31T18:00Z or never."
        ) from None
    if moment <= at:
        raise InputError(f"{moment:%Y-%m-%d %H:%M %Z} has passed. To end access now: hostward user revoke NAME")
    return moment.replace(microsecond=0)


def _split(line: str) -> PublicKey | None:
    try:
        return split_line(line)
    except InputError:
        return None


def _login(login: str) -> str:
    if login == "root":
        raise InputError("root is the host's own account. Give the person a login of their own, with --sudo.")
    if not re.fullmatch(LOGIN, login):
        rule = "Give --login, with at most 32 lower-case letters, digits, '-', '_' and '.', and a letter first."
        raise InputError(f"{shown(login)} cannot be a login. {rule}")
    return login


def _groups(words: list[str]) -> tuple[str, ...]:
    groups = tuple(dict.fromkeys(filter(None, (part.strip(" ") for word in words for part in word.split(",")))))
    if bad := next((group for group in groups if not re.fullmatch(GROUP, group)), None):
        raise InputError(f"{shown(bad)} cannot name a group. Use at most 32 letters, digits, '-', '_' and '.'.")
    if len(groups) > GROUPS_LIMIT:
        raise InputError(f"That is more than the limit of {GROUPS_LIMIT} groups.")
    return groups


def _describe(verb: str, user: HostUser) -> None:
    spec = user.spec
    terms = [f"login {spec.login}", "sudo" if spec.sudo else "no sudo", counted(len(spec.keys), "key")]
    terms += [f"groups {','.join(spec.groups)}"] if spec.groups else []
    terms += [f"hosts with {spec.host_selector}"] if str(spec.host_selector) else []
    terms += [f"until {spec.expires_at:%Y-%m-%d %H:%M:%S %Z}"] if spec.expires_at else []
    terms += ["keeps its logins"] if spec.keep_logins else []
    output.say(f"{verb} user {user.key}: {', '.join(terms)}.")
    for key in map(_split, spec.keys):
        words = (key.fingerprint, key.type, key.comment, ",".join(key.options)) if key else ("(not a valid key)",)
        output.say("  " + "  ".join(filter(None, words)))
