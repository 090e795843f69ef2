"""`hostward user revoke`."""

import contextlib
from typing import Annotated

from msgspec.structs import replace
from typer import Option

from hostward.api.host_access import AccessOverview, Reach
from hostward.api.meta import Key, ObjectMeta
from hostward.api.names import ACCESS_FINALIZER, REVOKE
from hostward.api.users import END_LOGINS, KEEP_LOGINS, HostUser, HostUserID, HostUserSpec
from hostward.base.clock import now, parse_duration
from hostward.base.errors import HostwardError, InputError, PartialError, describe
from hostward.base.text import counted
from hostward.cli import changes, output
from hostward.cli.arguments import UserName
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout, Yes, confirm
from hostward.cli.store import Store
from hostward.cli.user import findings, key_files
from hostward.cli.user.guards import checked_user_name, guard_last_sudo
from hostward.cli.user.overview import read_overview, until
from hostward.cli.user.remains import Remains, remains_of
from hostward.kube.client import retry_on_conflict
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.errors import Forbidden, NotFound
from hostward.wire.access import UNKNOWN_KEYS
from hostward.wire.ssh_keys import KEYS_LIMIT, fingerprints_in


async def revoke(
    store: Store,
    name: UserName,
    key: Annotated[
        list[str] | None, Option("--key", "-k", help="Only this key: its fingerprint, or a file. Repeatable.")
    ] = None,
    end_logins: Annotated[
        bool, Option("--end-logins/--keep-logins", help="End their logins and all that they run, or let those go on.")
    ] = True,
    no_wait: NoWait = False,
    timeout: Timeout = "1m",
    dry_run: DryRun = False,
    yes: Yes = False,
    form: Output = Format.TEXT,
) -> None:
    """Take a person's keys, sudo and account off every host, end their logins, and say where the keys still work.

    Their homes stay. The exit code is 3 while any host accepts a key. Run it again at any time, to see what is left.
    """
    seconds, user = parse_duration(timeout).total_seconds(), Key(store.namespace, checked_user_name(name))
    only = key_files.read_fingerprints(key or ())
    found = await store.find(HostUser, name)
    before = await _look_before(store, found, yes)
    had = findings.of_user(before, user)
    declared = {fingerprint for line in (found.spec.keys if found else ()) for fingerprint in fingerprints_in(line)}
    keys = only or (declared | {each for held in had for each in held.account.keys}) - {UNKNOWN_KEYS}
    if not (found or had):
        await _refuse_if_mistaken(store, before, user)
    if only and not found:
        raise InputError(f"There is no user {name} in {user.namespace}. To remove what hosts have of it, omit --key.")
    hosts = {each.host.name for each in had if not only or each.accepts(only)}

    after = _without(found, only) if found and only else None
    what = f"{counted(len(only), 'key')} of {user}" if only else f"the user {user}"
    what += f", on {counted(len(hosts), 'host')}{', and end its logins' if end_logins else ''}"
    asked = bool(found and not found.revoked) and await guard_last_sudo(
        store, before, user, after, yes=yes, dry_run=dry_run
    )
    if dry_run:
        await changes.require_right(store, "patch", *filter(None, [found]))
        if form is Format.TEXT:
            return output.say(f"Would revoke {what}.")
        return output.document({"user": str(user), "keys": sorted(keys), "hosts": sorted(hosts)}, form)
    if (found or (had and end_logins)) and not asked:
        confirm(f"Revoke {what}?", yes)
    if found and only:
        on_hosts = {fingerprint for each in had for fingerprint in each.account.keys}
        await _remove_keys(store, name, only, on_hosts, end_logins)
    elif found or had or findings.unknown_hosts(before, user.namespace):
        await retry_on_conflict(lambda: _revoke(store, user, end_logins))

    async def is_over(overview: AccessOverview) -> bool:
        return no_wait or remains_of(overview, user, keys, not only, now()).is_over(end_logins)

    try:
        overview = await until(store, seconds, is_over)
    except HostwardError as error:
        raise PartialError(f"The revocation is stored, but what hosts have is not known. {describe(error)}") from None
    remains = remains_of(overview, user, keys, not only, now())
    if form is Format.TEXT:
        _say(overview, user, hosts, remains, "that key" if only else f"a key of {name}")
        if end_logins and remains.old_logins:
            output.say(findings.old_logins_advice(user, remains.old_logins))
        if only and not end_logins:
            output.say(f"From now on {name} keeps its logins when it loses access or expires. To undo that:")
            output.say(f"  hostward user add {name} -n {user.namespace} --end-logins")
        if remains.others:
            output.say(f"To check again: hostward user audit {' '.join(f'--key {each}' for each in sorted(keys))}")
    else:
        output.document(_document(overview, user, hosts, remains), form)
    return _exit(remains, end_logins)


async def _look_before(store: Store, found: HostUser | None, yes: bool) -> AccessOverview:
    """That a team cannot reach the hub's port must not keep it from revoking."""
    try:
        return await read_overview(store)
    except HostwardError as error:
        if found and (yes or not found.spec.sudo):
            return AccessOverview(hosts=(), rosters={})
        advice = " To revoke without knowing if this is a host's last user with sudo, add --yes." if found else ""
        raise HostwardError(f"{describe(error).rstrip('.')}.{advice}") from None


async def _refuse_if_mistaken(store: Store, overview: AccessOverview, user: Key) -> None:
    """A slip in the name, or a forgotten -n, must not look like a revocation. A user that there once was is only being
    revoked again, and one that the store has lost may be on a host that has not reported."""
    absent, once_was = f"There is no user {user.name} in {user.namespace}", None
    with contextlib.suppress(Forbidden):
        once_was = any(record.user == user for record in await store.client.list(HostUserID))
    namesakes = findings.findings(overview, lambda each: each.opens and user.name in (each.login, each.key.name))
    if other := next((found.account.key for found in namesakes), None):
        absent += f", but hosts have {other}. To revoke that: hostward user revoke {other.name} -n {other.namespace}"
        if once_was is False or user.namespace == "default":
            raise InputError(absent)
    elif once_was is False and not findings.unknown_hosts(overview, user.namespace):
        raise InputError(f"{absent}, and never was. See: hostward user list")
    output.note(f"Note: {absent}{'' if other else '.'}")


def _without(user: HostUser, fingerprints: set[str]) -> HostUser:
    kept = tuple(line for line in user.spec.keys if fingerprints.isdisjoint(fingerprints_in(line)))
    return replace(user, spec=replace(user.spec, keys=kept))


async def _remove_keys(store: Store, name: str, fingerprints: set[str], on_hosts: set[str], end_logins: bool) -> None:
    """A key that hosts have and the user lacks, as after a restore, is written down so that held hosts lose it too."""

    async def attempt() -> None:
        user = await store.require(HostUser, name, "user")
        spec = _without(user, fingerprints).spec
        if spec == user.spec:
            undeclared = sorted((fingerprints & on_hosts) - set(spec.revoked_keys))
            spec = replace(spec, revoked_keys=(*spec.revoked_keys, *undeclared)[-KEYS_LIMIT:])
        spec = replace(spec, keep_logins=not end_logins)
        if changes := merge_patch(to_json(user.spec), to_json(spec)):
            await store.client.patch(user, {"spec": changes})

    await retry_on_conflict(attempt)


async def _revoke(store: Store, user: Key, end_logins: bool) -> None:
    """A user that is gone is made again, revoked from the start: that is how a team tells the hub of its wish."""
    mark = END_LOGINS if end_logins else KEEP_LOGINS
    found = await store.find(HostUser, user.name)
    if found and (end_logins or not found.revoked):
        with contextlib.suppress(NotFound):
            found = await store.client.patch(found, {"metadata": {"annotations": {REVOKE: mark}}}, checked=False)
            return await store.client.delete(found)
    elif found:
        return None
    metadata = ObjectMeta(
        name=user.name, namespace=user.namespace, annotations={REVOKE: mark}, finalizers=(ACCESS_FINALIZER,)
    )
    try:
        await store.client.delete(await store.client.create(HostUser(metadata=metadata, spec=HostUserSpec(login="_"))))
    except (NotFound, Forbidden) as error:
        # Where the team is gone or going, clean-up removes its users.
        if isinstance(error, Forbidden) and "being terminated" not in str(error):
            raise
    return None


def _say(overview: AccessOverview, user: Key, hosts: set[str], remains: Remains, what: str) -> None:
    left = {host.name for host in remains.accepting}
    if hosts | left:
        output.say(f"Removed from {len(hosts - left):,} of {counted(len(hosts | left), 'host')}.")
    else:
        output.say(f"No host accepts {what}, for the account of {user}.")
    if left:
        away = all(host.reach is Reach.OFFLINE for host in remains.accepting)
        output.say(f"These STILL ACCEPT {what}, or may{', until they reconnect' if away else ''}:")
        width = max(map(len, left))
        for host in remains.accepting:
            output.say(f"  {host.name:<{width}}  {findings.why_waiting(overview, host, str(user), now())}")
    for other, names in remains.others.items():
        output.say(f"The same key STILL OPENS the user {other}, on {findings.named(names)}.")
    if remains.running:
        output.say("The account is locked on these, and goes when what it runs has ended:")
        for name, logins in remains.running.items():
            output.say(f"  {name}  {counted(logins, 'open login') if logins else 'processes, and no login'}")
        output.say(f"To end them: hostward user revoke {user.name} -n {user.namespace}")


def _document(overview: AccessOverview, user: Key, hosts: set[str], remains: Remains) -> dict[str, object]:
    left = {host.name: findings.why_waiting(overview, host, str(user), now()) for host in remains.accepting}
    return {
        "user": str(user),
        "removedFrom": sorted(hosts - left.keys()),
        "stillAccept": [{"host": name, "why": why} for name, why in left.items()],
        "stillOpens": [{"user": str(other), "hosts": names} for other, names in remains.others.items()],
        "stillRunning": [{"host": name, "logins": logins} for name, logins in remains.running.items()],
        "loginsNotEnded": remains.old_logins,
    }


def _exit(remains: Remains, ends_logins: bool) -> None:
    accepting = {host.name for host in remains.accepting} | {name for each in remains.others.values() for name in each}
    if accepting:
        raise PartialError(f"The key still works, or may, on {counted(len(accepting), 'host')}.")
    if ends_logins and remains.running:
        raise PartialError(f"The user still has something running on {counted(len(remains.running), 'host')}.")
    if ends_logins and remains.old_logins:
        hosts, command = counted(len(remains.old_logins), "host"), findings.upgrade_command(remains.old_logins)
        raise PartialError(f"The user's logins were not ended on {hosts}. To end them: {command}")
