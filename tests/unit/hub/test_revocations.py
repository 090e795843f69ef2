"""Where access that was taken away still works, and what the dashboard says of each user."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from hostward.api.host_access import HostAccess, Reach
from hostward.api.names import REVOKE
from hostward.api.rosters import AccessRosterSpec, Problem
from hostward.api.selectors import parse_selector
from hostward.hub.dashboard.pages.access import Login, rows_of
from hostward.hub.features.access.host_groups import HostGroup
from hostward.hub.features.access.revocations import Excess, Loss, next_expiry, pending_revocations
from tests.support.objects import NOW
from tests.unit.hub.features.test_access_plans import KEY, OTHER, UID, account_for, user
from tests.unit.hub.features.test_access_removal import edited, on_host

RIGHTS = {"keys": (KEY.line, OTHER.line), "sudo": True, "groups": ("docker",)}
ACCOUNT = account_for(**RIGHTS).roster_entry
BOTH = (KEY.fingerprint, OTHER.fingerprint)


def group(confirmed=(), offered=(), problems=(), team="shop"):
    hosts = [HostAccess(name=town, reach=Reach.OFFLINE, labels={"town": town}) for town in ("leeds", "york")]
    rosters = AccessRosterSpec(accounts=confirmed, problems=problems), AccessRosterSpec(accounts=offered)
    return HostGroup(*rosters, team, Reach.OFFLINE, 0, hosts)


def pending(declared, hosts, team=""):
    return {each.excess: each.hosts for each in pending_revocations([hosts], lambda _: declared, NOW, team)}


@pytest.mark.parametrize(
    ("declared", "excess"),
    [
        (user(**RIGHTS), None),
        (user(**RIGHTS | {"groups": ("docker", "adm"), "expires_at": NOW + timedelta(days=1)}), None),
        (user(**RIGHTS | {"keys": (KEY.line,)}), Excess(Loss.PART, BOTH[1:])),
        (user(**RIGHTS | {"sudo": False, "groups": ()}), Excess(Loss.PART, (), True, ("docker",))),
        (user(**RIGHTS, expires_at=NOW), Excess(Loss.EXPIRY, BOTH, True)),
        (user(**RIGHTS, notes={REVOKE: "yes"}), Excess(Loss.USER, BOTH, True)),
        (user(**RIGHTS, uid=UID + 1), Excess(Loss.USER, BOTH, True)),  # another person has the name now
        (None, Excess(Loss.USER, BOTH, True)),
    ],
)
def test_each_way_of_losing_access_is_pending_on_a_host_that_has_or_was_sent_the_old_account(declared, excess):
    for hosts in (group(confirmed=(ACCOUNT,)), group(offered=(ACCOUNT,))):
        assert pending(declared, hosts) == ({excess: ("leeds", "york")} if excess else {})


def test_a_narrower_selector_and_another_team_are_pending_only_where_the_user_no_longer_applies():
    whole = Excess(Loss.HOST, BOTH, True)
    narrower = user(**RIGHTS | {"sudo": False}, host_selector=parse_selector("town=leeds"))
    assert pending(narrower, group((ACCOUNT,))) == {Excess(Loss.PART, sudo=True): ("leeds",), whole: ("york",)}
    assert pending(user(**RIGHTS), group((ACCOUNT,), team="")) == {whole: ("leeds", "york")}


def test_kept_logins_are_pending_and_a_team_hears_only_of_its_own_users():
    locked = replace(ACCOUNT, keys=(), sudo=False, locked=True)
    assert pending(None, group((locked,))) == {}
    assert list(pending(None, group((replace(locked, running=True),)))) == [Excess(Loss.LOGINS)]
    assert pending(None, group((ACCOUNT,)), team="factory") == {}


@pytest.mark.parametrize("reports_lines", [True, False])
def test_a_key_whose_options_were_tightened_is_pending_and_one_that_lost_them_is_not(reports_lines):
    plain, forced = user(), user(keys=(f'command="backup" {KEY.line}',))
    for before, after, excess in ((plain, forced, [Excess(Loss.OPTIONS, BOTH[:1])]), (forced, plain, [])):
        account = on_host(before, reports_lines)
        assert list(pending(edited(before, keys=after.spec.keys), group((account,)))) == excess


@pytest.mark.parametrize(
    ("facts", "is_pending"),
    [({"old_logins": True}, True), ({"ends_logins": False, "expires": 1}, True), ({"expires": 1}, False)],
)
def test_logins_that_an_old_agent_cannot_end_are_pending_unless_they_are_to_be_kept(facts, is_pending):
    hosts = group((replace(ACCOUNT, **facts),))
    assert list(pending(user(**RIGHTS), hosts)) == [Excess(Loss.OLD_AGENT)] * is_pending
    assert pending(user(**RIGHTS, keep_logins=True), hosts) == {}


def test_the_answer_may_change_at_the_next_expiry_of_a_user_or_of_an_account():
    sooner, later = NOW + timedelta(hours=1), NOW + timedelta(hours=2)
    hosts = [group((replace(ACCOUNT, expires=int(later.timestamp())),))]
    assert next_expiry(hosts, [user(expires_at=sooner), user(expires_at=NOW), user()], NOW) == sooner
    assert next_expiry(hosts, [user(expires_at=sooner)], sooner) == later


def test_the_dashboard_counts_only_hosts_that_let_the_user_in():
    def problem(reason):
        return (Problem(reason=reason, message="", user=ACCOUNT.user),)

    groups = [
        group((ACCOUNT,), offered=(ACCOUNT,)),
        group((ACCOUNT,), problems=problem("NoSudo")),
        group((ACCOUNT,), problems=problem("SshdRefuses")),
        group(offered=(ACCOUNT,), problems=problem("Conflict")),
        group(offered=(ACCOUNT,)),
        group((replace(ACCOUNT, expires=int(NOW.timestamp())),)),
    ]
    (row,) = rows_of(groups, NOW).values()
    assert row.logins == {Login.WORKS: 4, Login.REFUSED: 4, Login.UNCONFIRMED: 2, Login.EXPIRED: 2}
