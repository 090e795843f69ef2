"""Tests the SSH accounts that the hub plans for a host, and what the agent does with that plan."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.agent.access import desired, logins
from hostward.agent.access.ledger import Entry
from hostward.agent.access.sync_context import choose_accounts
from hostward.api.meta import Key as Name
from hostward.api.meta import ObjectMeta
from hostward.api.names import PAUSED, REVOKE, SYSTEM_NAMESPACE
from hostward.api.users import HostUser, HostUserID, HostUserIDSpec, HostUserSpec, HostUserStatus
from hostward.hub.features.access.controller import RecountSchedule
from hostward.hub.features.access.decide import Disposition, disposition_of, merged, plan_for, plan_while_paused
from hostward.hub.features.access.desired import desired_account
from hostward.hub.features.access.ids import free_uid
from hostward.wire.access import UIDS
from tests.support.ssh_keys import Key

KEY, OTHER = Key(), Key()
UID = UIDS[0]


def user(name="dana", team="shop", uid=UID, notes=None, **spec):
    metadata = ObjectMeta(name=name, namespace=team, annotations=notes or {})
    spec = HostUserSpec(**{"login": name, "keys": (KEY.line,), **spec})
    return HostUser(metadata=metadata, spec=spec, status=HostUserStatus(uid=uid))


def account_for(name="dana", team="shop", uid=UID, **spec):
    return desired_account(user(name, team, **spec), uid)


def record(uid=UID, **spec):
    return HostUserID(metadata=ObjectMeta(name=str(uid)), spec=HostUserIDSpec(namespace="shop", name="dana", **spec))


@pytest.mark.parametrize(
    ("declared", "records", "fate"),
    [
        (None, [], Disposition.KEEP),  # an empty store
        (None, [record()], Disposition.KEEP),  # half way through a restore
        (user(uid=0), [], Disposition.KEEP),
        (user(uid=0), [record()], Disposition.KEEP),  # restored without its status
        (None, [record(UID + 1, revoked=True), record()], Disposition.KEEP),
        (user(), [record()], Disposition.REMOVE_AND_END),  # it no longer selects the host
        (user(notes={PAUSED: ""}), [record()], Disposition.REMOVE_AND_END),
        (user(keep_logins=True), [record()], Disposition.REMOVE),
        (user(uid=UID + 1), [record(UID + 1)], Disposition.REMOVE),
        (user(uid=0), [record(revoked=True)], Disposition.REMOVE),
        (user(notes={PAUSED: "", REVOKE: "yes"}), [record()], Disposition.REMOVE_AND_END),
        (user(notes={REVOKE: "keep-logins"}), [record()], Disposition.REMOVE),
        (user(notes={REVOKE: "end-logins"}, keep_logins=True), [record()], Disposition.REMOVE_AND_END),
        (None, [record(UID + 1, revoked=True)], Disposition.REMOVE),
        (None, [record(UID + 1, revoked=True, from_backup=True)], Disposition.KEEP),  # added again after the backup
        (None, [record(revoked=True, from_backup=True)], Disposition.REMOVE),
        (user(notes={REVOKE: "end-logins"}), [], Disposition.REMOVE_AND_END),
        (None, [record(revoked=True, end_logins=True)], Disposition.REMOVE_AND_END),
    ],
)
def test_only_a_decision_takes_an_account_away(declared, records, fate):
    assert disposition_of(UID, declared, records) is fate


@pytest.mark.parametrize(("team", "kept"), [(None, 2), ("shop", 2), ("", 1), ("factory", 1)])
def test_an_unknown_account_of_a_team_is_not_kept_on_a_host_that_has_moved_on(team, kept):
    held = [account_for("admin", SYSTEM_NAMESPACE).roster_entry, account_for(uid=UID + 1).roster_entry]
    assert plan_for([], held, (), lambda account: Disposition.KEEP, team).keep == (UID, UID + 1)[:kept]


@pytest.mark.parametrize(
    ("now", "sent"),
    [
        ({"keys": (KEY.line, OTHER.line), "sudo": True, "groups": ("adm",)}, None),
        ({"keys": (OTHER.line,), "sudo": True}, ((), True, ())),
        ({"keys": (KEY.line, OTHER.line), "groups": ("adm",)}, ((KEY.fingerprint,), False, ())),
    ],
)
def test_a_paused_host_or_user_loses_what_is_taken_away_and_gains_nothing(now, sent):
    held, new = [account_for(sudo=True).roster_entry], account_for("erin", uid=UID + 1)
    of_host = plan_while_paused(
        [account_for(**now), new], held, lambda _: Disposition.REMOVE_AND_END, "shop", lambda _: None
    )
    paused_user = desired_account(user(notes={PAUSED: ""}, **now), UID)
    of_user = plan_for([paused_user], held, (), lambda _: Disposition.REMOVE_AND_END, "shop")
    if sent is None:
        assert (of_host, of_user.accounts, of_user.keep, of_user.end_logins) == (None, (), (UID,), ())
        return
    for plan in (of_host, of_user):
        assert [
            (each.roster_entry.keys, each.roster_entry.sudo, each.roster_entry.groups) for each in plan.accounts
        ] == [sent]


@pytest.mark.parametrize(
    ("change", "ends"),
    [
        ({}, False),
        ({"keys": (f"{KEY.bare} another comment", OTHER.line), "groups": ("adm", "video")}, False),
        ({"keys": (OTHER.line,)}, True),
        ({"sudo": False}, True),
        ({"groups": ("video",)}, True),
    ],
)
def test_logins_end_when_an_account_loses_something_also_if_the_agent_stopped_half_way(change, ends):
    rights = {"sudo": True, "groups": ("adm",)}
    before, account = Entry(account_for(**rights).account, "in place"), account_for(**rights | change).account
    assert logins.must_end(before, account, desired.DesiredAccounts()) is ends
    assert logins.must_end(Entry(account, "changing", logins_to_end=ends), account, desired.DesiredAccounts()) is ends
    assert not logins.must_end(before, account, desired.DesiredAccounts(keep_logins=frozenset([UID])))


def test_of_two_users_with_one_login_the_hosts_own_stays_and_else_the_hubs_wins():
    teams, hubs = account_for(), account_for(team=SYSTEM_NAMESPACE, uid=UID + 1)
    for held, winner, loser in (((), hubs, teams), ([teams.roster_entry], teams, hubs)):
        plan = plan_for([teams, hubs], held, (), lambda account: Disposition.REMOVE, "shop")
        assert plan.accounts == (winner,)
        assert [(each.reason, each.user) for each in plan.left_out] == [("Conflict", loser.account.user)]


def test_past_a_hosts_limit_new_users_are_left_out_and_those_that_it_has_stay():
    users = [account_for(f"u{number:04}", uid=UID + number) for number in range(1001)]
    plan = plan_for(users, [users[-1].roster_entry], (), lambda account: Disposition.REMOVE, "shop")
    assert plan.accounts == (*users[:999], users[1000])
    assert [(each.user, each.message) for each in plan.left_out] == [
        ("shop/u0999", "The host is at its limit of 1,000 users.")
    ]


def test_a_bad_key_is_left_out_and_named_and_the_others_work():
    found = account_for(keys=(KEY.bare[:-4], f"{OTHER.line}\n"))
    assert (found.account.keys, found.roster_entry.keys) == ((OTHER.line,), (OTHER.fingerprint,))
    assert [message[:40] for message in found.bad_keys] == ["keys[0] is left out. The key is damaged:"]


@given(st.lists(st.tuples(st.integers(0, 2), st.sets(st.sampled_from([KEY, OTHER])), st.booleans()), max_size=6))
def test_merging_offers_forgets_nothing_that_any_of_them_gave(offers):
    listed = [
        account_for(uid=UID + n, keys=tuple(k.line for k in keys), sudo=sudo).roster_entry for n, keys, sudo in offers
    ]
    by_uid = {account.uid: account for account in merged(listed)}
    for account in listed:
        assert {*account.keys} <= {*by_uid[account.uid].keys}
        assert account.sudo <= by_uid[account.uid].sudo


def test_a_uid_follows_from_the_name_and_is_never_one_that_was_given():
    first = free_uid(Name("shop", "dana"), lambda uid: False)
    assert (
        first == free_uid(Name("shop", "dana"), lambda uid: False) != free_uid(Name("shop", "bob"), lambda uid: False)
    )
    assert free_uid(Name("shop", "dana"), lambda uid: uid == first) not in (first, None)
    assert free_uid(Name("shop", "dana"), lambda uid: uid != UIDS[-1]) == UIDS[-1]
    assert free_uid(Name("shop", "dana"), lambda uid: True) is None


def test_the_agent_reads_what_the_hub_plans_and_reports_what_the_hub_expects():
    dana = account_for(sudo=True, groups=("video", "adm"))
    read = desired.parse_document(plan_for([dana], (), (), None, "shop").document("c1"))
    assert msgspec.json.encode(read.accounts[UID].observed) == msgspec.json.encode(dana.roster_entry)


@pytest.mark.parametrize(
    "change",
    [{"login": "dana\n"}, {"login": "-o"}, {"keys": [f"{KEY.line}\n{OTHER.line}"]}, {"groups": ["a,sudo"]}, {"uid": 0}],
)
def test_the_agent_takes_no_line_from_a_hub_on_trust_and_goes_on_with_the_other_users(change):
    accounts = [msgspec.to_builtins(account_for().account) | change, account_for("bob", uid=UID + 1).account]
    read = desired.parse_document(msgspec.json.encode({"version": 1, "accounts": accounts}))
    assert (list(read.accounts), read.keep) == ([UID + 1], {accounts[0]["uid"]})
    assert [(each.reason, each.user) for each in read.problems] == [("NotUnderstood", "shop/dana")]


def test_a_document_from_before_a_clean_up_brings_none_of_the_teams_accounts_back():
    teams, hubs = account_for(), account_for("admin", SYSTEM_NAMESPACE, UID + 1)
    read = desired.parse_document(plan_for([teams, hubs], (), (), None, "shop").document("c1"))
    assert list(choose_accounts(read, [], ("c0",))[0]) == [UID, UID + 1]
    assert list(choose_accounts(read, [], ("c1",))[0]) == [UID + 1]
    present = [Entry(teams.account, "in place", "c1"), Entry(hubs.account, "in place")]
    assert list(choose_accounts(desired.DesiredAccounts(), present, ("c1",))[0]) == [UID + 1]


def test_a_new_host_has_the_users_counted_ten_a_second_and_a_changed_user_does_not_queue():
    schedule, names = RecountSchedule(), [Name("shop", f"u{number}") for number in range(500)]
    waits = [schedule.wait(name, 100.0) for name in names]
    assert (waits.count(0), max(waits)) == (50, pytest.approx(45))
    assert schedule.wait(names[-1], 101.0) == pytest.approx(44)
    schedule.changed(names[-1], 101.0)
    assert (schedule.wait(names[-1], 101.0), schedule.wait(names[-1], 101.5)) == (0.5, 0)
