"""`hostward user revoke`, which revokes a user or some of its keys, and says where the keys still work."""

from typing import Annotated

from typer import Option

from hostward.api.host_access import AccessOverview, Reach
from hostward.api.meta import Key
from hostward.api.users import HostUser
from hostward.base.clock import now, parse_duration
from hostward.base.errors import HostwardError, InputError, PartialError, describe
from hostward.base.text import counted
from hostward.cli import output
from hostward.cli.arguments import UserName
from hostward.cli.commands.user import key_files
from hostward.cli.commands.user.guards import confirm_losing_last_sudo
from hostward.cli.commands.user.overview import read_overview, until
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout, Yes, confirm
from hostward.cli.store import Store
from hostward.hub.features.access import actions, findings
from hostward.hub.features.access.remaining_access import RemainingAccess, remaining_access
from hostward.wire.access import UNKNOWN_KEYS
from hostward.wire.ssh_keys import fingerprints_in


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
    seconds = parse_duration(timeout).total_seconds()
    user = Key(store.namespace, actions.check_user_name(name))
    named_keys = key_files.read_fingerprints(key or ())
    found = await store.find(HostUser, name)
    before = await _overview_before(store, found, yes)
    accounts = findings.of_user(before, user)
    if not (found or accounts):
        output.note(f"Note: {await actions.check_missing_user(store.client, before, user)}")
    if named_keys and not found:
        raise InputError(f"There is no user {name} in {user.namespace}. To remove what hosts have of it, omit --key.")

    on_hosts = {fingerprint for each in accounts for fingerprint in each.account.keys}
    declared = {fingerprint for line in found.spec.keys for fingerprint in fingerprints_in(line)} if found else set()
    keys = named_keys or (declared | on_hosts) - {UNKNOWN_KEYS}
    hosts = {each.host.name for each in accounts if not named_keys or each.accepts(named_keys)}
    what = f"{counted(len(named_keys), 'key')} of {user}" if named_keys else f"the user {user}"
    what += f", on {counted(len(hosts), 'host')}{', and end its logins' if end_logins else ''}"

    has_asked = False
    if found and not found.revoked:
        after = actions.without_keys(found, named_keys) if named_keys else None
        has_asked = await confirm_losing_last_sudo(store, before, user, after, yes=yes, dry_run=dry_run)
    if (found or (accounts and end_logins)) and not has_asked:
        confirm(f"Revoke {what}?", yes or dry_run)
    if named_keys:
        await actions.revoke_keys(store.client, user, named_keys, on_hosts, end_logins)
    elif found or accounts or findings.unknown_hosts(before, user.namespace):
        await actions.revoke_user(store.client, user, end_logins)
    if dry_run and form is Format.TEXT:
        return output.say(f"Would revoke {what}.")
    if dry_run:
        return output.document({"user": str(user), "keys": sorted(keys), "hosts": sorted(hosts)}, form)

    async def is_over(overview: AccessOverview) -> bool:
        return no_wait or remaining_access(overview, user, keys, not named_keys, now()).is_over(end_logins)

    try:
        overview = await until(store, seconds, is_over)
    except HostwardError as error:
        raise PartialError(f"The revocation is stored, but what hosts have is not known. {describe(error)}") from None
    remaining = remaining_access(overview, user, keys, not named_keys, now())
    if form is Format.TEXT:
        _print_result(overview, user, hosts, remaining, "that key" if named_keys else f"a key of {name}")
        if end_logins and remaining.old_logins:
            output.say(findings.old_logins_advice(user, remaining.old_logins))
        if named_keys and not end_logins:
            output.say(f"From now on {name} keeps its logins when it loses access or expires. To undo that:")
            output.say(f"  hostward user add {name} -n {user.namespace} --end-logins")
        if remaining.others:
            output.say(f"To check again: hostward user audit {' '.join(f'--key {each}' for each in sorted(keys))}")
    else:
        output.document(_document(overview, user, hosts, remaining), form)
    return _raise_if_access_remains(remaining, end_logins)


async def _overview_before(store: Store, found: HostUser | None, yes: bool) -> AccessOverview:
    """Read what hosts have. A team that cannot reach the hub's port must still be able to revoke."""
    try:
        return await read_overview(store)
    except HostwardError as error:
        if found and (yes or not found.spec.sudo):
            return AccessOverview(hosts=(), rosters={})
        advice = " To revoke without knowing if this is a host's last user with sudo, add --yes." if found else ""
        raise HostwardError(f"{describe(error).rstrip('.')}.{advice}") from None


def _print_result(overview: AccessOverview, user: Key, hosts: set[str], remaining: RemainingAccess, what: str) -> None:
    left = {host.name for host in remaining.accepting}
    if hosts | left:
        output.say(f"Removed from {len(hosts - left):,} of {counted(len(hosts | left), 'host')}.")
    else:
        output.say(f"No host accepts {what}, for the account of {user}.")
    if left:
        away = all(host.reach is Reach.OFFLINE for host in remaining.accepting)
        output.say(f"These STILL ACCEPT {what}, or may{', until they reconnect' if away else ''}:")
        width = max(map(len, left))
        for host in remaining.accepting:
            output.say(f"  {host.name:<{width}}  {findings.why_waiting(overview, host, str(user), now())}")
    for other, names in remaining.others.items():
        output.say(f"The same key STILL OPENS the user {other}, on {findings.name_some(names)}.")
    if remaining.running:
        output.say("The account is locked on these, and goes when what it runs has ended:")
        for name, logins in remaining.running.items():
            output.say(f"  {name}  {counted(logins, 'open login') if logins else 'processes, and no login'}")
        output.say(f"To end them: hostward user revoke {user.name} -n {user.namespace}")


def _document(overview: AccessOverview, user: Key, hosts: set[str], remaining: RemainingAccess) -> dict[str, object]:
    left = {host.name: findings.why_waiting(overview, host, str(user), now()) for host in remaining.accepting}
    return {
        "user": str(user),
        "removedFrom": sorted(hosts - left.keys()),
        "stillAccept": [{"host": name, "why": why} for name, why in left.items()],
        "stillOpens": [{"user": str(other), "hosts": names} for other, names in remaining.others.items()],
        "stillRunning": [{"host": name, "logins": logins} for name, logins in remaining.running.items()],
        "loginsNotEnded": remaining.old_logins,
    }


def _raise_if_access_remains(remaining: RemainingAccess, ends_logins: bool) -> None:
    accepting = {host.name for host in remaining.accepting} | {
        name for each in remaining.others.values() for name in each
    }
    if accepting:
        raise PartialError(f"The key still works, or may, on {counted(len(accepting), 'host')}.")
    if ends_logins and remaining.running:
        raise PartialError(f"The user still has something running on {counted(len(remaining.running), 'host')}.")
    if ends_logins and remaining.old_logins:
        hosts = counted(len(remaining.old_logins), "host")
        command = findings.upgrade_command(remaining.old_logins)
        raise PartialError(f"The user's logins were not ended on {hosts}. To end them: {command}")
