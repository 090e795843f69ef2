"""`hostward user audit`, which lists the accounts that hosts have."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated

import msgspec
from typer import Argument, Option

from hostward.api.host_access import AccessOverview, Reach
from hostward.api.rosters import Account
from hostward.api.selectors import parse_selector
from hostward.api.users import HostUser
from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.base.text import counted
from hostward.cli import output
from hostward.cli.commands.user import key_files
from hostward.cli.commands.user.overview import read_overview
from hostward.cli.options import Format, HostSelector
from hostward.cli.store import Store
from hostward.hub.features.access import findings
from hostward.kube.errors import Forbidden
from hostward.wire.access import UNKNOWN_KEYS

Declared = Mapping[str, Mapping[str, HostUser]]
"""The users in the store, by namespace and name. A namespace is left out if the caller may not see its users."""


class AuditFormat(StrEnum):
    """The output formats of `user audit`."""

    TEXT = "text"
    JSON = "json"
    YAML = "yaml"
    CSV = "csv"


class Row(msgspec.Struct, frozen=True, rename="camel"):
    """One account on one host. Its fields are the keys of `-o json`."""

    host: str
    reach: str
    state: str
    user: str = ""
    login: str = ""
    uid: int | None = None
    sudo: bool = False
    groups: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    expires_at: datetime | None = None
    open_logins: int = 0
    note: str = ""


async def audit(
    store: Store,
    name: Annotated[str | None, Argument(help="Only this user or login, of any team.")] = None,
    host: Annotated[list[str] | None, Option(help="Only this host. Repeatable.")] = None,
    selector: HostSelector = "",
    key: Annotated[list[str] | None, Option("--key", "-k", help="Only this key: its fingerprint, or a file.")] = None,
    form: Annotated[AuditFormat, Option("--output", "-o", help="The form of the output.")] = AuditFormat.TEXT,
) -> None:
    """Say who can log in where, from what hosts have confirmed: on all hosts, or your team's if you may not see all."""
    keys = key_files.read_fingerprints(key or ())
    labels = parse_selector(selector)
    overview = await read_overview(store)
    if missing := {*(host or ())} - {each.name for each in overview.hosts}:
        raise InputError(
            f"There is no host {findings.name_some(missing)} with Hostward's agent. See: hostward host list"
        )
    hosts = tuple(each for each in overview.hosts if (not host or each.name in host) and labels.matches(each.labels))

    def wanted(account: Account) -> bool:
        is_named = name is None or name.lower() in (account.login, account.key.name, account.user)
        return is_named and (not keys or any(each in keys or each == UNKNOWN_KEYS for each in account.keys))

    overview = msgspec.structs.replace(overview, hosts=hosts)
    found = list(findings.accounts_where(overview, wanted))
    rows = audit_rows(overview, found, await _declared(store, {each.account.key.namespace for each in found}), now())
    if form is AuditFormat.CSV:
        output.csv_of(Row, rows)
    elif form is AuditFormat.TEXT:
        _write_table(rows, len(hosts))
    else:
        output.document(list(rows), Format(form.value))


def audit_rows(
    overview: AccessOverview, found: Iterable[findings.HostAccount], declared: Declared, at: datetime
) -> Iterator[Row]:
    """Yield a row for each account, and one for each host whose accounts are not known."""
    for each in found:
        account = each.account
        problems = findings.problems(overview, each.host, each.account.user)
        notes = [_difference_from_declared(each, declared), *(problem.message for problem in problems)]
        yield Row(
            host=each.host.name,
            reach=each.host.reach.value,
            state=_state(each, bool(problems), at),
            user=account.user,
            login=account.login,
            uid=account.uid,
            sudo=account.sudo,
            groups=account.groups,
            keys=account.keys,
            expires_at=datetime.fromtimestamp(account.expires, UTC) if account.expires else None,
            open_logins=account.logins,
            note=" ".join(filter(None, (*notes, each.host.access.error if each.host.access else ""))),
        )
    for host in findings.unknown_hosts(overview):
        yield Row(
            host.name, host.reach.value, "unknown", note="It has not reported to this store, and may have anyone."
        )


def _state(found: findings.HostAccount, has_problem: bool, at: datetime) -> str:
    if not found.confirmed:
        return "failed" if has_problem and found.host.reach is Reach.ONLINE else "unconfirmed"
    if not found.account.keys:
        return "locked" if found.account.locked else "no keys"
    return "expired" if found.has_expired(at) else "active"


def _difference_from_declared(found: findings.HostAccount, declared: Declared) -> str:
    account, key, host = found.account, found.account.key, found.host
    if account.locked and account.logins:
        return f"{counted(account.logins, 'open login')}."
    if account.locked:
        return "It still runs something." if account.running else ""
    if key.namespace not in declared:
        return ""
    user = declared[key.namespace].get(key.name)
    if user is None or user.revoked:
        return "Its user is revoked, or missing from the store."
    if user.metadata.unreadable:
        return "Its user cannot be read, and so grants nothing."
    if not (host.takes_users and user.selects(host.team, host.labels)):
        return "Its user no longer applies to this host."
    return "It is not as its user is now declared." if user.status.revision not in ("", account.revision) else ""


async def _declared(store: Store, namespaces: set[str]) -> Declared:
    declared = {}
    for namespace in filter(None, namespaces):
        with contextlib.suppress(Forbidden):
            declared[namespace] = {user.name: user for user in await store.client.list(HostUser, namespace)}
    return declared


def _write_table(rows: Iterable[Row], hosts: int) -> None:
    """Print the rows. Hosts that report the same of an account share a line."""
    hosts_by_row: dict[Row, list[str]] = {}
    for row in rows:
        hosts_by_row.setdefault(msgspec.structs.replace(row, host=""), []).append(row.host)
    if not hosts_by_row:
        return output.say(f"No such account is on any of {counted(hosts, 'host')}.")
    lines = [
        (
            *(row.user, row.login, row.state, "yes" if row.sudo else "no", ",".join(row.groups)),
            findings.name_some([key[:15] for key in row.keys], 2),
            findings.name_some(names) + ("" if row.reach == Reach.ONLINE else f" ({row.reach})"),
            " ".join(filter(None, (f"Until {row.expires_at:%Y-%m-%d %H:%M %Z}." if row.expires_at else "", row.note))),
        )
        for row, names in sorted(hosts_by_row.items(), key=lambda item: (item[0].login, item[0].user, item[1]))
    ]
    return output.table(("USER", "LOGIN", "STATE", "SUDO", "GROUPS", "KEYS", "HOSTS", "NOTE"), lines)
