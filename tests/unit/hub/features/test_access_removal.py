"""What paused and held hosts lose when a user is edited, and which logins an old agent has left open."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from hostward.api.selectors import parse_selector
from hostward.hub.features.access.decide import Disposition, after_restore, plan_while_paused
from hostward.hub.features.access.desired import desired_account
from hostward.hub.features.access.old_logins import with_old_logins
from hostward.hub.runtime.user_rights import ever_granted, is_deselected
from tests.support.objects import NOW
from tests.unit.hub.features.test_access_plans import KEY, OTHER, UID, account_for, user

FORCED, FORCED_ANEW = (f'command="{name}" {KEY.line}' for name in ("backup", "restore"))
SOON = NOW + timedelta(days=1)


def edited(before, **changes):
    """The user after the hub has seen it, and someone has changed it."""
    status = replace(before.status, ever_granted=ever_granted(before))
    return replace(before, spec=replace(before.spec, **changes), status=status)


def on_host(declared, reports_lines=True):
    listed = desired_account(declared, UID).roster_entry
    return listed if reports_lines else replace(listed, key_lines=(), ends_logins=False)


def paused_plan(declared, account):
    return plan_while_paused(
        [desired_account(declared, UID)], [account], lambda _: Disposition.KEEP, "shop", lambda _: None
    )


@pytest.mark.parametrize(
    "changes",
    [{"groups": ("video",)}, {"keys": (FORCED, OTHER.line)}, {"keys": (OTHER.line,)}, {"keep_logins": True}],
)
def test_an_edit_that_takes_nothing_from_a_held_hosts_account_leaves_its_newer_key_and_rights(changes):
    newer = account_for(keys=(OTHER.line,), sudo=True, groups=("adm",)).roster_entry
    restored = user(keys=(FORCED,), expires_at=SOON)
    assert after_restore(newer, edited(restored, **changes), ()) is Disposition.KEEP


@pytest.mark.parametrize(
    ("changes", "left"),
    [
        ({"groups": ()}, ((KEY.line,), True, ("adm",), 0)),
        ({"expires_at": SOON}, ((KEY.line,), True, ("adm", "video"), SOON.timestamp())),
        ({"keys": ()}, ((), True, ("adm", "video"), 0)),
        ({"keys": (FORCED,)}, ((FORCED,), True, ("adm", "video"), 0)),
        ({"revoked_keys": (OTHER.fingerprint,)}, ((KEY.line,), True, ("adm", "video"), 0)),
    ],
)
def test_a_held_host_loses_what_the_user_has_lost_since_the_restore_and_keeps_newer_rights(changes, left):
    newer = account_for(keys=(KEY.line, OTHER.line), sudo=True, groups=("adm", "video")).roster_entry
    sent = after_restore(newer, edited(user(groups=("video",)), **changes), ()).account
    assert (sent.keys, sent.sudo, sent.groups, sent.expires) == left


def test_what_is_given_and_taken_away_again_after_a_restore_is_lost_too():
    newer = account_for(keys=(KEY.line, OTHER.line), sudo=True).roster_entry
    given = edited(user(), keys=(KEY.line, OTHER.line), sudo=True)
    assert after_restore(newer, given, ()) is Disposition.KEEP
    sent = after_restore(newer, edited(given, sudo=False), ()).account
    assert (sent.keys, sent.sudo) == ((KEY.line, OTHER.line), False)


def test_a_held_host_loses_the_account_only_to_a_selector_that_has_stopped_fitting_since_the_restore():
    narrower = edited(user(host_selector=parse_selector("os=a")), host_selector=parse_selector("os=a,town=leeds"))
    hosts = ({"os": "a", "town": "leeds"}, {"os": "a", "town": "york"}, {"os": "b"})
    assert [is_deselected(narrower, labels) for labels in hosts] == [False, True, False]
    assert after_restore(account_for().roster_entry, narrower, (), is_deselected=True) is Disposition.REMOVE_AND_END


@pytest.mark.parametrize(
    ("had", "changes", "sent", "sent_to_old_agent"),
    [
        (KEY.line, {"keys": (FORCED,)}, (FORCED,), ()),
        (FORCED, {"keys": (FORCED_ANEW,)}, (), ()),
        (FORCED, {"keys": (KEY.line,), "sudo": False}, (), ()),  # the forced command must not become a shell
        (FORCED, {"keys": (FORCED, KEY.line), "sudo": False}, (FORCED,), ()),
        (FORCED, {"sudo": False}, (FORCED,), (FORCED,)),
        (FORCED, {"keys": (KEY.line,)}, None, None),
        (FORCED, {"keys": (f"{FORCED} another comment", OTHER.line)}, None, None),
    ],
    ids=lambda value: "key" if isinstance(value, str) else None,  # the keys are new in each process
)
def test_a_paused_host_keeps_no_key_with_looser_options_and_gets_none(had, changes, sent, sent_to_old_agent):
    before = user(keys=(had,), sudo=True)
    for reports_lines, lines in ((True, sent), (False, sent_to_old_agent)):
        plan = paused_plan(edited(before, **changes), on_host(before, reports_lines))
        assert (plan and plan.accounts[0].account.keys) == lines


def test_an_old_agent_keeps_a_key_whose_options_changed_before_the_pause():
    before = edited(user(), keys=(FORCED,))
    assert paused_plan(edited(before, sudo=True), on_host(before, reports_lines=False)) is None


@pytest.mark.parametrize(
    ("changes", "is_loss"),
    [({"keys": (OTHER.line,)}, True), ({"sudo": False}, True), ({"groups": ()}, True), ({"expires_at": SOON}, False)],
)
def test_only_a_loss_under_an_old_agent_leaves_old_logins(changes, is_loss):
    before = user(sudo=True, groups=("adm",))
    had, has = on_host(before, False), on_host(edited(before, **changes), False)
    assert with_old_logins([has], [had], (), ()) == with_old_logins([has], (), [had], ()) == [has] * is_loss
    assert with_old_logins([replace(has, ends_logins=True)], [had], (), ()) == []


def test_old_logins_stay_marked_until_the_agent_has_ended_them_and_a_paused_host_is_asked_to():
    upgraded = account_for().roster_entry
    marked = replace(upgraded, old_logins=True)
    assert with_old_logins([upgraded], [marked], (), ended=()) == [upgraded]
    assert with_old_logins([upgraded], [marked], (), ended=[UID]) == []
    plan = paused_plan(user(), marked)
    assert (plan.keep, plan.end_old_logins) == ((UID,), (UID,))
    assert paused_plan(user(keep_logins=True), marked) is None
