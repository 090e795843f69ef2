"""`hostward user add`, which creates or changes a user and waits for its hosts."""

import contextlib
import os
import re
import stat
import sys
from datetime import UTC, datetime
from typing import Annotated

from typer import Argument, Option

from hostward.api.meta import Key
from hostward.api.selectors import parse_selector
from hostward.api.users import GROUP, HostUser
from hostward.base.clock import now, parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.base.text import counted
from hostward.cli import output
from hostward.cli.commands.user import key_files
from hostward.cli.commands.user.guards import confirm_losing_last_sudo
from hostward.cli.commands.user.overview import read_overview
from hostward.cli.commands.user.wait import wait_for_hosts
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout, Yes
from hostward.cli.store import Store
from hostward.hub.features.access import actions
from hostward.wire.access import GROUPS_LIMIT
from hostward.wire.ssh_keys import PublicKey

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
    seconds = parse_duration(timeout).total_seconds()
    user = Key(store.namespace, actions.check_user_name(name))
    keys = key_files.read_all(key or ())
    fields: dict[str, object] = {}
    if sudo is not None:
        fields["sudo"] = sudo
    if group is not None:
        fields["groups"] = _groups(group)
    if selector is not None:
        fields["host_selector"] = parse_selector(selector)
    if keep_logins is not None:
        fields["keep_logins"] = keep_logins
    if expires is not None:
        fields["expires_at"] = expiry(expires, now())

    existing = await store.find(HostUser, name)
    if existing and existing.revoked:
        existing = await actions.find_unrevoked(store.client, user)
    if not keys:
        keys = _keys_from_input(are_required=existing is None or replace_keys, changes_fields=bool(fields))
    overview = None
    if existing and replace_keys:
        with contextlib.suppress(HostwardError):  # a team that cannot reach the hub's port can still replace a key
            overview = await read_overview(store)
    edit = actions.plan_edit(user, existing, keys, fields, login=login, replace_keys=replace_keys, overview=overview)
    if existing and existing.spec.sudo and edit.patch:
        await confirm_losing_last_sudo(store, await read_overview(store), user, edit.desired, yes=yes, dry_run=dry_run)

    stored = await actions.save_edit(store.client, edit)
    if form is Format.TEXT:
        _describe(_verb(edit, dry_run), edit.desired)
    else:
        output.manifests([edit.desired if dry_run else stored], form)
    if not (dry_run or no_wait):
        await wait_for_hosts(store, stored, seconds, quiet=form is not Format.TEXT)


def _keys_from_input(*, are_required: bool, changes_fields: bool) -> list[PublicKey]:
    """Read keys from standard input, for a command that was given no --key."""
    if are_required:
        if sys.stdin.isatty():
            raise InputError("Give the user's public key: --key FILE")
        return key_files.read_all(["-"])
    if not (changes_fields or sys.stdin.isatty()):
        return key_files.read_input_if_any()
    if _is_piped():  # in a loop, the input is likelier to be the loop's own
        print("Note: standard input was not read. To take a key from it, add: --key -", file=sys.stderr)
    return []


def _verb(edit: actions.UserEdit, dry_run: bool) -> str:
    if dry_run:
        return "Would set"
    if edit.existing is None:
        return "Created"
    return "Changed" if edit.patch else "Kept"


def _is_piped() -> bool:
    with contextlib.suppress(OSError):
        return stat.S_IFMT(os.fstat(sys.stdin.fileno()).st_mode) in (stat.S_IFIFO, stat.S_IFREG)
    return False


def expiry(text: str, at: datetime) -> datetime | None:
    """Parse the value of --expires. A date means its first moment, and a time with no zone is in UTC."""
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
            f"--expires: {actions.safely_quoted(text)} is not a time. Write it as 30m, 14d, 2030-01-31T18:00Z or never."
        ) from None
    if moment <= at:
        raise InputError(f"{moment:%Y-%m-%d %H:%M %Z} has passed. To end access now: hostward user revoke NAME")
    return moment.replace(microsecond=0)


def _groups(words: list[str]) -> tuple[str, ...]:
    groups = tuple(dict.fromkeys(filter(None, (part.strip(" ") for word in words for part in word.split(",")))))
    if bad := next((group for group in groups if not re.fullmatch(GROUP, group)), None):
        raise InputError(
            f"{actions.safely_quoted(bad)} cannot name a group. Use at most 32 letters, digits, '-', '_' and '.'."
        )
    if len(groups) > GROUPS_LIMIT:
        raise InputError(f"That is more than the limit of {GROUPS_LIMIT} groups.")
    return groups


def _describe(verb: str, user: HostUser) -> None:
    spec = user.spec
    terms = [f"login {spec.login}", "sudo" if spec.sudo else "no sudo", counted(len(spec.keys), "key")]
    if spec.groups:
        terms.append(f"groups {','.join(spec.groups)}")
    if str(spec.host_selector):
        terms.append(f"hosts with {spec.host_selector}")
    if spec.expires_at:
        terms.append(f"until {spec.expires_at:%Y-%m-%d %H:%M:%S %Z}")
    if spec.keep_logins:
        terms.append("keeps its logins")
    output.say(f"{verb} user {user.key}: {', '.join(terms)}.")
    for key in map(actions.parse_key_line, spec.keys):
        words = (key.fingerprint, key.type, key.comment, ",".join(key.options)) if key else ("(not a valid key)",)
        output.say("  " + "  ".join(filter(None, words)))
