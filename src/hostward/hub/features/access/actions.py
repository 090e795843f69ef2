"""The verbs of SSH users: adding or changing a user, and revoking a user or some of its keys.

With a client in dry-run mode, each verb makes the same checks and stores nothing.
"""

import asyncio
import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from msgspec.structs import replace

from hostward.api.holds import HELD
from hostward.api.host_access import AccessOverview
from hostward.api.meta import Key, ObjectMeta
from hostward.api.names import ACCESS_FINALIZER, REVOKE
from hostward.api.users import END_LOGINS, KEEP_LOGINS, LOGIN, HostUser, HostUserID, HostUserSpec
from hostward.base.clock import now
from hostward.base.errors import HostwardError, InputError
from hostward.base.text import quoted
from hostward.hub.features.access import findings
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.edits import patch_as_read
from hostward.kube.errors import Forbidden, NotFound
from hostward.wire.access import UNKNOWN_KEYS
from hostward.wire.ssh_keys import KEYS_LIMIT, PublicKey, fingerprints_in, looks_private, split_line

_USER_NAME = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*"


@dataclass(frozen=True)
class UserEdit:
    """A change to one user that has been checked, and not yet stored."""

    existing: HostUser | None
    desired: HostUser
    patch: dict[str, Any]
    """The merge patch for the existing user's spec."""


def check_user_name(name: str) -> str:
    """Give the name back, or raise InputError if no user can have it."""
    if len(name) > 63 or not re.fullmatch(_USER_NAME, name):
        rule = "Use at most 63 lower-case letters, digits, '-' and '.', with a letter or digit at each end."
        raise InputError(f"{safely_quoted(name)} cannot name a user. {rule}")
    return name


def safely_quoted(text: str) -> str:
    """Quote input at the start of an error message, unless it looks like a private key."""
    return "That" if looks_private(text) else quoted(text, 40)


async def find_unrevoked(client: Client, user: Key) -> HostUser | None:
    """Read a user. If it is being revoked, wait a few seconds for it to go, so that its name can be used again."""
    for _ in range(50):
        found = await client.get(HostUser, user.name, user.namespace)
        if found is None or not found.revoked:
            return found
        await asyncio.sleep(0.1)
    raise HostwardError(f"The user {user.name} is still being revoked. Is the hub running?")


def plan_edit(
    user: Key,
    existing: HostUser | None,
    keys: Sequence[PublicKey],
    fields: Mapping[str, Any],
    *,
    login: str | None = None,
    replace_keys: bool = False,
    overview: AccessOverview | None = None,
) -> UserEdit:
    """Check a new or changed user. `fields` are the fields of its spec to set; the others stay as they are.

    When keys are replaced, those that `overview` shows on held hosts and that the store lacks are recorded as revoked.
    A held host loses such a key only if it is named.
    """
    _refuse_expired(keys)
    if existing and login not in (None, existing.spec.login):
        current = existing.spec.login
        raise InputError(f"The login of {user.name} is {current}, and cannot be changed. Revoke the user first.")
    spec = existing.spec if existing else HostUserSpec(login=_check_login(login or user.name))
    spec = replace(spec, keys=merge_keys(() if replace_keys else spec.keys, keys), **fields)
    if existing and replace_keys and overview:
        spec = _with_revoked_keys(spec, _keys_newer_than_backup(overview, existing) - {key.fingerprint for key in keys})

    patch = merge_patch(to_json(existing.spec), to_json(spec)) if existing else {}
    if existing and "spec.expiresAt" in existing.metadata.unreadable:
        if "expires_at" not in fields:
            raise InputError(f"{existing.why_unreadable} Set the expiry again, with --expires.")
        patch["expiresAt"] = to_json(spec.expires_at)
    return UserEdit(existing, HostUser(metadata=ObjectMeta(name=user.name, namespace=user.namespace), spec=spec), patch)


async def save_edit(client: Client, edit: UserEdit) -> HostUser:
    """Store an edit. It is refused if someone has changed the user since the edit was planned.

    What the hub changes by itself does not count: the status, the finalizers, and the hold after a restore.
    """
    if edit.existing is None:
        return await client.create(edit.desired)
    if not edit.patch:
        return edit.existing
    return await patch_as_read(client, edit.existing, {"spec": edit.patch}, ignored_annotations=[HELD])


def merge_keys(stored: tuple[str, ...], given: Sequence[PublicKey]) -> tuple[str, ...]:
    """Add keys to a user's lines. A key that is given again replaces its old line, unless that would lose an option."""
    lines: list[str] = []
    for line in stored:
        given_again = [key for key in given if key.fingerprint in fingerprints_in(line)]
        old = parse_key_line(line) if given_again else None
        if old and not any(set(old.options) <= set(key.options) for key in given_again):
            raise InputError(
                f"The key {old.fingerprint} has the options {','.join(old.options)}, which would be lost. "
                "To set all of the user's keys anew, add --replace."
            )
        lines += [key.line for key in given_again] or [line]
    merged = tuple(dict.fromkeys((*lines, *(key.line for key in given))))
    if len(merged) > KEYS_LIMIT:
        raise InputError(f"That makes {len(merged)} keys, and the limit for one user is {KEYS_LIMIT}.")
    return merged


def parse_key_line(line: str) -> PublicKey | None:
    """Parse a stored line, or give None if it is not a valid key."""
    try:
        return split_line(line)
    except InputError:
        return None


async def hosts_losing_last_sudo(
    client: Client, overview: AccessOverview, user: Key, after: HostUser | None
) -> list[str]:
    """Name the hosts that would have no user with sudo once this user is as `after`, or is revoked if that is None."""
    sudoers = {found.account.key for found in findings.accounts_where(overview, lambda account: account.sudo)}
    if user not in sudoers:
        return []
    declared: dict[Key, HostUser | None] = {}
    for namespace in {key.namespace for key in sudoers}:
        with contextlib.suppress(Forbidden):
            listed = {each.key: each for each in await client.list(HostUser, namespace)}
            declared |= {key: listed.get(key) for key in sudoers if key.namespace == namespace}
    return findings.left_without_sudo(overview, user, after, declared, now())


async def check_missing_user(client: Client, overview: AccessOverview, user: Key) -> str:
    """Refuse to revoke a user that neither the store nor a host has, if that looks like a mistake. Else give a note.

    A mistyped name, or a forgotten -n, must not look like a revocation. But a user that once existed is only being
    revoked again, and one that the store has lost may be on a host that has not reported.
    """
    once_existed = None  # a team may not list HostUserIDs
    with contextlib.suppress(Forbidden):
        once_existed = any(record.user == user for record in await client.list(HostUserID))
    missing = f"There is no user {user.name} in {user.namespace}"
    namesakes = findings.accounts_where(overview, lambda each: each.opens and user.name in (each.login, each.key.name))
    if other := next((found.account.key for found in namesakes), None):
        missing += f", but hosts have {other}. To revoke that: hostward user revoke {other.name} -n {other.namespace}"
        if once_existed is False or user.namespace == "default":
            raise InputError(missing)
        return missing
    if once_existed is False and not findings.unknown_hosts(overview, user.namespace):
        raise InputError(f"{missing}, and never was. See: hostward user list")
    return f"{missing}."


def without_keys(user: HostUser, fingerprints: set[str]) -> HostUser:
    """Give the user as it would be without these keys."""
    kept = tuple(line for line in user.spec.keys if fingerprints.isdisjoint(fingerprints_in(line)))
    return replace(user, spec=replace(user.spec, keys=kept))


async def revoke_keys(client: Client, user: Key, fingerprints: set[str], on_hosts: set[str], end_logins: bool) -> None:
    """Remove keys from a user. `on_hosts` are the fingerprints that hosts have for it.

    A key that hosts have and the user lacks, as after a restore, is recorded so that held hosts lose it too.
    """

    async def attempt() -> None:
        found = await client.get(HostUser, user.name, user.namespace)
        if found is None:
            raise InputError(f"There is no user {user.name} in the namespace {user.namespace}. See: hostward user list")
        spec = without_keys(found, fingerprints).spec
        if spec == found.spec:
            spec = _with_revoked_keys(spec, fingerprints & on_hosts)
        spec = replace(spec, keep_logins=not end_logins)
        if changes := merge_patch(to_json(found.spec), to_json(spec)):
            await client.patch(found, {"spec": changes})

    await retry_on_conflict(attempt)


async def revoke_user(client: Client, user: Key, end_logins: bool) -> None:
    """Revoke and delete a user.

    A user that the store lacks is created, already revoked, and deleted. That is how a team, which may not write
    HostUserIDs, has the hub record the revocation.
    """
    annotations = {REVOKE: END_LOGINS if end_logins else KEEP_LOGINS}

    async def attempt() -> None:
        found = await client.get(HostUser, user.name, user.namespace)
        if found and found.revoked and not end_logins:
            return  # an earlier revocation that ends logins must not be weakened
        if found:
            with contextlib.suppress(NotFound):
                found = await client.patch(found, {"metadata": {"annotations": annotations}}, checked=False)
                await client.delete(found)
                return
        await _revoke_missing_user(client, user, annotations)

    await retry_on_conflict(attempt)


async def _revoke_missing_user(client: Client, user: Key, annotations: dict[str, str]) -> None:
    metadata = ObjectMeta(
        name=user.name, namespace=user.namespace, annotations=annotations, finalizers=(ACCESS_FINALIZER,)
    )
    # If the team's namespace is gone or going, the clean-up of its hosts removes its users.
    try:
        await client.delete(await client.create(HostUser(metadata=metadata, spec=HostUserSpec(login="_"))))
    except NotFound:
        pass
    except Forbidden as error:
        if not error.is_namespace_terminating:
            raise


def _with_revoked_keys(spec: HostUserSpec, fingerprints: set[str]) -> HostUserSpec:
    new = sorted(fingerprints - set(spec.revoked_keys))
    return replace(spec, revoked_keys=(*spec.revoked_keys, *new)[-KEYS_LIMIT:])


def _keys_newer_than_backup(overview: AccessOverview, user: HostUser) -> set[str]:
    """Give the fingerprints that held hosts have for this user, and that the store lacks."""
    on_hosts = findings.of_user(overview, user.key)
    keys = {key for found in on_hosts if found.host.may_be_newer for key in found.account.keys}
    return keys - {UNKNOWN_KEYS, *fingerprints_in("\n".join(user.spec.keys))}


def _refuse_expired(keys: Sequence[PublicKey]) -> None:
    """Refuse a key whose `expiry-time` has passed. With no zone that is the host's time, at most 12 h behind UTC."""
    for key in keys:
        for stamp, zone in re.findall(r'(?im)^expiry-time="(\d+)(z?)"$', "\n".join(key.options)):
            if stamp.ljust(14, "0") <= f"{now() - timedelta(hours=0 if zone else 12):%Y%m%d%H%M%S}":
                raise InputError(f"The expiry-time of the key {key.fingerprint} has passed, and sshd would refuse it.")


def _check_login(login: str) -> str:
    if login == "root":
        raise InputError("root is the host's own account. Give the person a login of their own, with --sudo.")
    if not re.fullmatch(LOGIN, login):
        rule = "Give --login, with at most 32 lower-case letters, digits, '-', '_' and '.', and a letter first."
        raise InputError(f"{safely_quoted(login)} cannot be a login. {rule}")
    return login
