"""The `access` setting, which tells each host its accounts and records what it reports. This runs on every replica.

Whatever a host may have is recorded on its Host before the host can have it: anything that grants access is first
recorded as offered, and stays so until the host reports on it. So a host that falls silent is never mistaken for one
without a key. Taking access away waits for no write.
"""

import asyncio
import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta

from hostward.api.holds import hold_of
from hostward.api.host_access import team_of
from hostward.api.hosts import AccessStatus, Host, Repair
from hostward.api.rosters import AccessRoster, Account, Problem
from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json
from hostward.base.limiters import KeyedConcurrencyLimiter, TokenBucket
from hostward.base.text import printable, shortened
from hostward.hub.features.access import decide, old_logins
from hostward.hub.features.access.coalesced_requests import CoalescedRequests
from hostward.hub.features.access.plans import PlanCache
from hostward.hub.features.access.rosters import EMPTY_ROSTER, InternedRoster, RosterInterner
from hostward.hub.gateway.protocols import SettingDeferred
from hostward.hub.runtime.caches import Context
from hostward.kube.codec import to_json
from hostward.kube.errors import Conflict
from hostward.wire import link_pb2 as pb
from hostward.wire.access import ACCOUNTS_LIMIT, MESSAGE_LIMIT
from hostward.wire.protocol import ACCESS_SETTING

REPORT_LIMIT = 2**21
_MAX_CONCURRENT_WRITES = 64
"""Twice the requests that a client makes at once, so that it always has the next one ready."""
_Accounts = Annotated[tuple[Account, ...], Meta(max_length=2 * ACCOUNTS_LIMIT)]


class AccessEvent(StrEnum):
    """The reasons of the Events that this setting records on a Host."""

    REPAIRED = "AccessRepaired"
    SETTING_FAILED = "SettingFailed"


class _Repair(msgspec.Struct):
    at: Annotated[int, Meta(ge=0, lt=2**33)]
    what: Annotated[str, Meta(max_length=MESSAGE_LIMIT)]


class _State(msgspec.Struct):
    """A host's report, `wire.access.State`, with limits on what is accepted."""

    accounts: _Accounts = ()
    coming: _Accounts = ()
    problems: tuple[Problem, ...] = ()
    repair: _Repair | None = None
    ended_old_logins: frozenset[int] = msgspec.field(default=frozenset(), name="endedOldLogins")


def read_state(state: bytes) -> _State:
    """Decode a host's report. Raises a msgspec error if it is invalid or too large."""
    if len(state) > REPORT_LIMIT:
        raise msgspec.ValidationError(f"it is larger than the limit of {REPORT_LIMIT >> 20} MiB")
    return decode_json(state, type=_State)


@dataclass(frozen=True)
class _Report:
    """A decoded report, with its rosters interned."""

    reported: InternedRoster
    coming: InternedRoster
    repair: Repair | None
    ended_old_logins: frozenset[int]


class AccessSource:
    """What the connections of one replica share for the `access` setting."""

    name = ACCESS_SETTING

    def __init__(self, context: Context) -> None:
        self.context = context
        self.plans = PlanCache(context.caches)
        self.rosters = RosterInterner()
        self.writes = KeyedConcurrencyLimiter[str](_MAX_CONCURRENT_WRITES)
        self.requests = CoalescedRequests(context.client)
        self.read = functools.lru_cache(8)(self._read)  # most hosts report the same
        self.offer = functools.lru_cache(8)(self._offer)
        self._with_old_logins = functools.lru_cache(8)(self._find_old_logins)
        self._marked = functools.lru_cache(8)(self._mark)

    def on_change(self, wake: Callable[[str], None]) -> None:
        caches = self.context.caches

        def roster_changed(old: AccessRoster | None, new: AccessRoster | None) -> None:
            if old and not new:  # a host that still needs the roster creates it again
                for host in caches.hosts_with_roster(old.name):
                    wake(host.name)

        self.plans.on_change(wake)
        self.writes.subscribe(wake)
        caches.rosters.subscribe(roster_changed)

    def open(self, host: Host) -> "_Channel":
        return _Channel(self, host)

    def _read(self, state: bytes) -> _Report:
        decoded = read_state(state)
        last = decoded.repair
        repair = Repair(at=datetime.fromtimestamp(last.at, UTC), what=printable(last.what)) if last else None
        reported = self.rosters.of(decoded.accounts, decoded.problems[:ACCOUNTS_LIMIT])
        return _Report(reported, self.rosters.of(decoded.coming), repair, decoded.ended_old_logins)

    def confirmed(self, parsed: _Report, before: InternedRoster, offered: InternedRoster) -> InternedRoster:
        """Give the roster that a host has reported, with a mark on each account that may have old logins."""
        uids = set()
        for account in self._with_old_logins(parsed, before, offered):
            user = self.context.caches.users.get(account.key.name, account.key.namespace)
            if not (user and user.spec.keep_logins):
                uids.add(account.uid)
        return self._marked(parsed.reported, frozenset(uids)) if uids else parsed.reported

    def _find_old_logins(self, parsed: _Report, before: InternedRoster, offered: InternedRoster) -> list[Account]:
        ended = parsed.ended_old_logins
        return old_logins.with_old_logins(parsed.reported.accounts, before.accounts, offered.accounts, ended)

    def _mark(self, reported: InternedRoster, uids: frozenset[int]) -> InternedRoster:
        return self.rosters.of(old_logins.marked(reported.accounts, uids), reported.roster.spec.problems)

    def _offer(self, offered: InternedRoster, more: InternedRoster) -> InternedRoster:
        return self.rosters.of(decide.merged((*offered.accounts, *more.accounts))) if more.accounts else offered


class _Channel:
    """The state of the setting on one host's connection."""

    def __init__(self, source: AccessSource, host: Host) -> None:
        self._source = source
        self._context = source.context
        self._stored = stored = host.status.access or AccessStatus()
        self._in_doubt = False
        """Whether the last write may or may not have happened."""
        self._reported = self._interned(stored.confirmed)
        self._offered = self._interned(stored.offered)
        self._error, self._repair = stored.error, stored.repair
        self._in_use = host.status.access is not None
        self._has_reported = False
        self._new_rosters = TokenBucket(per_second=5, burst=20)
        """Limits new rosters, so that a host cannot fill the store by reporting ever new accounts."""

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._in_use = True
        self._error = printable(shortened(report.error, MESSAGE_LIMIT))
        if report.error_code == pb.SettingReport.UNKNOWN_SETTING:
            self._error = "Its agent is too old to keep users. Paste a line from `hostward token create` on it."
            self._offered = EMPTY_ROSTER
        elif report.state:
            try:
                parsed = self._source.read(report.state)
            except msgspec.MsgspecError as error:
                self._error = f"Its report cannot be read: {printable(shortened(str(error), 200))}"
            else:
                self._reported = self._source.confirmed(
                    parsed, self._reported, self._offered if latest else EMPTY_ROSTER
                )
                self._repair = parsed.repair
                self._has_reported = True
                self._offered = parsed.coming if latest else self._source.offer(self._offered, parsed.coming)

    def document(self, host: Host) -> bytes | None:
        """Give the host's document, or None to send nothing, as for a host that has never had a user."""
        plan = self._source.plans.of(host, self._reported, self._offered)
        if plan is None:
            return None
        self._in_use = self._in_use or bool(plan.accounts or plan.left_out)
        if not self._in_use:
            return None
        is_claim_known = team_of(host) and not hold_of(host)  # a held host may have a later claim than the store
        return plan.document(host.spec.claim_id if is_claim_known else "")

    async def before_sending(self, host: Host) -> None:
        """Record new access as offered, and check against the store that it is still desired."""
        plan = self._source.plans.of(host, self._reported, self._offered)
        granting = [each.roster_entry for each in plan.accounts if not each.is_reduced] if plan else []
        new = [account for account in granting if account.revision not in self._reported.revisions]
        not_offered = [account for account in new if account.revision not in self._offered.revisions]
        if not new or not (not_offered or self._in_doubt or self._offered.name != self._stored.offered):
            return
        before = self._offered
        self._offered = self._source.offer(self._offered, self._source.rosters.of(not_offered))
        try:
            # Being a compare-and-swap, the write also proves that the team still holds the host. A revocation that
            # comes after the read finds the write.
            await self._store(host, checked=True)
            await self._source.requests.require_current(new)
        except (HostwardError, SettingDeferred):
            self._offered = before
            raise

    async def record(self, host: Host) -> None:
        """Write what the host has reported to its Host, unless that is there already."""
        wiped = host.status.access is None and self._stored != AccessStatus()
        rosters = self._context.caches.rosters
        missing = any(each.name and not rosters.get(each.name) for each in (self._reported, self._offered))
        if self._in_doubt or wiped or self._status() != self._stored:
            await self._store(host, checked=False)
        elif missing:
            await self._create_rosters()

    def _interned(self, name: str) -> InternedRoster:
        roster = self._context.caches.rosters.get(name)
        return self._source.rosters.intern(roster) if roster else EMPTY_ROSTER

    def _status(self) -> AccessStatus:
        """Give the status to store.

        Until the host reports, a missing roster stays named, as a sign that nothing is known.
        """
        confirmed = self._reported.name if self._has_reported else self._stored.confirmed
        return AccessStatus(confirmed=confirmed, offered=self._offered.name, error=self._error, repair=self._repair)

    async def _store(self, host: Host, *, checked: bool) -> None:
        """Record the status on the Host, or raise SettingDeferred if too many hosts are being written.

        The host is then woken later. Waiting here would hold memory, and delay the host's next revocation.
        """
        with self._source.writes.try_acquire(host.name) as acquired:
            if not acquired:
                raise SettingDeferred
            await self._write(host, checked=checked)

    async def _write(self, host: Host, *, checked: bool) -> None:
        status = self._status()
        before = self._stored
        await self._create_rosters()
        fields = dict.fromkeys(AccessStatus.__struct_encode_fields__) | to_json(status)
        was_in_doubt = self._in_doubt
        self._in_doubt = True
        try:
            await self._context.client.patch(host, {"status": {"access": fields}}, status=True, checked=checked)
        except Conflict:
            self._in_doubt = was_in_doubt
            raise
        self._stored = status
        self._in_doubt = False
        if status.repair and status.repair != before.repair:
            self._context.events.warning(
                host, AccessEvent.REPAIRED, f"Changed by hand, and put right: {status.repair.what}."
            )
        if status.error and status.error != before.error:
            self._context.events.warning(host, AccessEvent.SETTING_FAILED, f"{ACCESS_SETTING}: {status.error}")

    async def _create_rosters(self) -> None:
        for interned in (self._reported, self._offered):
            if interned.name and not self._context.caches.rosters.get(interned.name):
                await asyncio.sleep(self._new_rosters.reserve(time.monotonic()))
                await self._source.requests.create_roster(interned.roster)
