"""The gateway's source of the `access` setting. It runs on every replica.

What a host may have is on its Host before the host can have it: anything that gives access is first recorded as
offered, and stays so until the host reports on it. So a host that falls silent is never taken for one without a key.
Taking access away waits for no write.
"""

import asyncio
import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

import msgspec
from msgspec import Meta

from hostward.api.holds import hold_of
from hostward.api.host_access import team_of
from hostward.api.hosts import AccessStatus, Host, Repair
from hostward.api.rosters import AccessRoster, Account, Problem
from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json
from hostward.base.limiters import TokenBucket
from hostward.base.text import printable, shortened
from hostward.hub.features.access import decide, old_logins
from hostward.hub.features.access.desks import Desks
from hostward.hub.features.access.plans import Plans
from hostward.hub.features.access.rosters import NOBODY, Listed, Shelf
from hostward.hub.features.access.shared import SharedRequests
from hostward.hub.gateway.protocols import SettingDeferred
from hostward.hub.runtime.caches import Context
from hostward.kube.codec import to_json
from hostward.kube.errors import Conflict
from hostward.wire import link_pb2 as pb
from hostward.wire.access import ACCOUNTS_LIMIT, MESSAGE_LIMIT
from hostward.wire.protocol import ACCESS_SETTING

REPORT_LIMIT = 2**21
_Accounts = Annotated[tuple[Account, ...], Meta(max_length=2 * ACCOUNTS_LIMIT)]


class _Repair(msgspec.Struct):
    at: Annotated[int, Meta(ge=0, lt=2**33)]
    what: Annotated[str, Meta(max_length=MESSAGE_LIMIT)]


class _State(msgspec.Struct):
    """`wire.access.State`, as far as a host is believed."""

    accounts: _Accounts = ()
    coming: _Accounts = ()
    problems: tuple[Problem, ...] = ()
    repair: _Repair | None = None
    ended_old_logins: frozenset[int] = msgspec.field(default=frozenset(), name="endedOldLogins")


def read_state(state: bytes) -> _State:
    if len(state) > REPORT_LIMIT:
        raise msgspec.ValidationError(f"it is larger than the limit of {REPORT_LIMIT >> 20} MiB")
    return decode_json(state, type=_State)


@dataclass(frozen=True)
class _Heard:
    held: Listed
    coming: Listed
    repair: Repair | None
    ended_old_logins: frozenset[int]


class AccessSource:
    name = ACCESS_SETTING

    def __init__(self, context: Context) -> None:
        self.context = context
        self.plans = Plans(context.caches)
        self.shelf = Shelf()
        self.desks = Desks()
        self.shared = SharedRequests(context.client)
        self.read = functools.lru_cache(8)(self._read)  # most hosts say the same
        self.offer = functools.lru_cache(8)(self._offer)
        self._with_old_logins = functools.lru_cache(8)(self._find_old_logins)
        self._marked = functools.lru_cache(8)(self._mark)

    def on_change(self, wake: Callable[[str], None]) -> None:
        caches = self.context.caches

        def roster_changed(old: AccessRoster | None, new: AccessRoster | None) -> None:
            for host in caches.hosts_with_roster(old.name) if old and not new else ():
                wake(host.name)

        self.plans.on_change(wake)
        self.desks.on_turn(wake)
        caches.rosters.subscribe(roster_changed)

    def open(self, host: Host) -> "_Channel":
        return _Channel(self, host)

    def _read(self, state: bytes) -> _Heard:
        said = read_state(state)
        last = said.repair
        repair = Repair(at=datetime.fromtimestamp(last.at, UTC), what=printable(last.what)) if last else None
        held = self.shelf.of(said.accounts, said.problems[:ACCOUNTS_LIMIT])
        return _Heard(held, self.shelf.of(said.coming), repair, said.ended_old_logins)

    def confirmed(self, heard: _Heard, before: Listed, offered: Listed) -> Listed:
        """Give the roster that a host has reported, with a mark on each account that may have old logins."""
        uids = set()
        for account in self._with_old_logins(heard, before, offered):
            user = self.context.caches.users.get(account.key.name, account.key.namespace)
            if not (user and user.spec.keep_logins):
                uids.add(account.uid)
        return self._marked(heard.held, frozenset(uids)) if uids else heard.held

    def _find_old_logins(self, heard: _Heard, before: Listed, offered: Listed) -> list[Account]:
        ended = heard.ended_old_logins
        return old_logins.with_old_logins(heard.held.accounts, before.accounts, offered.accounts, ended)

    def _mark(self, held: Listed, uids: frozenset[int]) -> Listed:
        return self.shelf.of(old_logins.marked(held.accounts, uids), held.roster.spec.problems)

    def _offer(self, offered: Listed, more: Listed) -> Listed:
        return self.shelf.of(decide.merged((*offered.accounts, *more.accounts))) if more.accounts else offered


class _Channel:
    def __init__(self, source: AccessSource, host: Host) -> None:
        self._source = source
        self._context = source.context
        self._stored = stored = host.status.access or AccessStatus()
        self._in_doubt = False
        """Whether the last write may or may not have happened."""
        self._held, self._offered = self._listed(stored.confirmed), self._listed(stored.offered)
        self._error, self._repair = stored.error, stored.repair
        self._in_use = host.status.access is not None
        self._has_spoken = False
        self._new_rosters = TokenBucket(per_second=5, burst=20)
        """A host cannot fill the store by reporting ever new accounts."""

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._in_use, self._error = True, printable(shortened(report.error, MESSAGE_LIMIT))
        if report.error_code == pb.SettingReport.UNKNOWN_SETTING:
            self._error = "Its agent is too old to keep users. Paste a line from `hostward token create` on it."
            self._offered = NOBODY
        elif report.state:
            try:
                heard = self._source.read(report.state)
            except msgspec.MsgspecError as error:
                self._error = f"Its report cannot be read: {printable(shortened(str(error), 200))}"
            else:
                self._held = self._source.confirmed(heard, self._held, self._offered if latest else NOBODY)
                self._repair, self._has_spoken = heard.repair, True
                self._offered = heard.coming if latest else self._source.offer(self._offered, heard.coming)

    def document(self, host: Host) -> bytes | None:
        """A host that has never had a user is sent nothing."""
        plan = self._source.plans.of(host, self._held, self._offered)
        if plan is None:
            return None
        self._in_use = self._in_use or bool(plan.accounts or plan.left_out)
        is_claim_known = team_of(host) and not hold_of(host)  # a held host may have a later claim than the store
        return plan.document(host.spec.claim_id if is_claim_known else "") if self._in_use else None

    async def before_sending(self, host: Host) -> None:
        plan = self._source.plans.of(host, self._held, self._offered)
        giving = [each.listed for each in plan.accounts if not each.is_reduced] if plan else []
        new = [account for account in giving if account.revision not in self._held.revisions]
        unheard_of = [account for account in new if account.revision not in self._offered.revisions]
        if not new or not (unheard_of or self._in_doubt or self._offered.name != self._stored.offered):
            return
        before, self._offered = self._offered, self._source.offer(self._offered, self._source.shelf.of(unheard_of))
        try:
            # Being a compare-and-swap, the write also proves that the team still holds the host. A revocation that
            # comes after the read finds the write.
            await self._store(host, checked=True)
            await self._source.shared.check(new)
        except (HostwardError, SettingDeferred):
            self._offered = before
            raise

    async def record(self, host: Host) -> None:
        wiped = host.status.access is None and self._stored != AccessStatus()
        rosters = self._context.caches.rosters
        missing = any(each.name and not rosters.get(each.name) for each in (self._held, self._offered))
        if self._in_doubt or wiped or self._status() != self._stored:
            await self._store(host, checked=False)
        elif missing:
            await self._make_rosters()

    def _listed(self, name: str) -> Listed:
        roster = self._context.caches.rosters.get(name)
        return self._source.shelf.shared(roster) if roster else NOBODY

    def _status(self) -> AccessStatus:
        """A roster that cannot be found stays named, as a sign that nothing is known, until the host has reported."""
        confirmed = self._held.name if self._has_spoken else self._stored.confirmed
        return AccessStatus(confirmed=confirmed, offered=self._offered.name, error=self._error, repair=self._repair)

    async def _store(self, host: Host, *, checked: bool) -> None:
        with self._source.desks.taken_by(host.name):
            await self._write(host, checked=checked)

    async def _write(self, host: Host, *, checked: bool) -> None:
        status, before = self._status(), self._stored
        await self._make_rosters()
        fields = dict.fromkeys(AccessStatus.__struct_encode_fields__) | to_json(status)
        was_in_doubt, self._in_doubt = self._in_doubt, True
        try:
            await self._context.client.patch(host, {"status": {"access": fields}}, status=True, checked=checked)
        except Conflict:
            self._in_doubt = was_in_doubt
            raise
        self._stored, self._in_doubt = status, False
        if status.repair and status.repair != before.repair:
            self._context.events.warning(
                host, "AccessRepaired", f"Changed by hand, and put right: {status.repair.what}."
            )
        if status.error and status.error != before.error:
            self._context.events.warning(host, "SettingFailed", f"{ACCESS_SETTING}: {status.error}")

    async def _make_rosters(self) -> None:
        for listed in (self._held, self._offered):
            if listed.name and not self._context.caches.rosters.get(listed.name):
                await asyncio.sleep(self._new_rosters.reserve(time.monotonic()))
                await self._source.shared.make(listed.roster)
