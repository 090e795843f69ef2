"""Users, from the commands down to the link. The hosts are simulated; `tests/lab/test_users.py` has real ones."""

import csv
import io
import json

import msgspec
import pytest

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.api.names import PAUSED, SYSTEM_NAMESPACE
from hostward.api.rosters import AccessRoster
from hostward.api.selectors import parse_selector
from hostward.api.users import HostUser, HostUserID, HostUserSpec
from hostward.base.supervise import running
from hostward.hub.features.access.revocation_cache import RevocationCache
from hostward.hub.runtime.caches import Caches
from hostward.kube.errors import Invalid
from hostward.wire import access
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import UNKNOWN_SETTING
from tests.support.hub import hostward
from tests.support.hub_site import message_of
from tests.support.ssh_keys import Key
from tests.support.waiting import eventually


async def team_host(site, name="m", **labels):
    simulated = await site.enrol(labels=labels)
    await site.install_on(simulated, name)
    return simulated


async def declare(site, name, *keys, namespace=None, selector="", **spec):
    spec = HostUserSpec(**{"login": name, **spec}, keys=keys or (Key().line,), host_selector=parse_selector(selector))
    return await site.client.create(
        HostUser(metadata=ObjectMeta(name=name, namespace=namespace or site.team), spec=spec)
    )


async def audit(site, *words):
    return (await site.cli("user", "audit", "-l", site.selector, *words, "-o", "json")).json()


def unrevoked(status):
    return [group for group in status.json()["groups"] if group["state"] == "unrevoked"]


def documents(simulated):
    return [setting for setting in simulated.got("setting") if setting.name == "access" and setting.document]


@pytest.fixture(autouse=True)
async def _open(site):
    await site.open_for_machines()


async def test_a_teams_user_reaches_only_its_hosts_and_the_hubs_own_reaches_any(site, other_site):
    await other_site.open_for_machines()
    leeds, york = await team_host(site, "a", town="leeds"), await team_host(site, "b", town="york")
    free, theirs = await site.enrol(), await team_host(other_site)
    key = Key()
    added = await site.cli("user", "add", "dana", "-l", "town=leeds", piped=key.rfc_4716().encode())
    assert (added.code, key.fingerprint in added.out, "In effect on 1 of 1 host." in added.out) == (0, True, True)
    await declare(site, site.team, namespace=SYSTEM_NAMESPACE, selector=site.selector)
    await eventually(
        lambda: [each.logins for each in (leeds, york, free)] == [{"dana", site.team}, {site.team}, {site.team}]
    )
    assert leeds.accounts.keys() > york.accounts.keys() == free.accounts.keys()

    sent = [len(documents(each)) for each in (york, free)]
    assert (await site.cli("user", "add", "dana", "--sudo")).code == 0
    assert (await site.reaches(HostUser, "dana", "Confirmed")).status.confirmed == 1
    for each in (york, free, theirs):
        await site.flush(each)
    assert [len(documents(each)) for each in (york, free, theirs)] == [*sent, 0]
    assert (await site.get(Host, theirs.name)).status.access is None

    await site.change(Host, york.name, metadata={"labels": {"town": "leeds"}})
    await site.until(HostUser, "dana", lambda user: user.status.confirmed == 2)
    await site.client.delete(await site.get(HostwardMachine, "a"))
    await eventually(lambda: leeds.logins == {site.team})
    await site.until(HostUser, "dana", lambda user: (user.status.hosts, user.status.stale) == (1, 0))
    assert await eventually(lambda: [task.steps[1].revert.ends_claim for task in leeds.got("task")[1:]]) == [True]


async def test_revoking_lists_the_hosts_that_still_accept_the_key_also_once_the_user_is_gone(site):
    online, offline = await team_host(site, "a"), await team_host(site, "b")
    key = Key()
    await site.cli("user", "add", "dana", "--key", key.line)
    first_uid = (await site.get(HostUser, "dana")).status.uid
    await site.go_offline(offline)

    revoked = await site.cli("user", "revoke", "dana")
    assert "on 1 host" in revoked.error(3)
    assert revoked.out.splitlines()[0] == "Removed from 1 of 2 hosts."
    assert (offline.name in revoked.out, online.name in revoked.out, online.logins) == (True, False, set())
    await site.gone(HostUser, "dana")
    (row,) = await audit(site)
    assert (row["host"], row["state"], row["keys"], row["reach"]) == (
        offline.name,
        "active",
        [key.fingerprint],
        "offline",
    )
    assert "revoked" in row["note"]
    again = await site.cli("user", "revoke", "dana", "-o", "json")
    assert (again.code, [each["host"] for each in json.loads(again.out)["stillAccept"]]) == (3, [offline.name])

    await offline.connect()
    assert (await site.cli("user", "revoke", "dana")).code == 0
    assert await audit(site) == []
    await site.cli("user", "add", "dana", "--key", key.line)
    assert first_uid not in online.accounts
    assert online.logins == {"dana"}


async def test_a_host_that_was_sent_a_key_and_never_answered_is_not_taken_for_one_without_it(site):
    simulated = await team_host(site)
    simulated.confirms = False
    await declare(site, "dana")
    await eventually(lambda: simulated.logins)
    await site.go_offline(simulated)
    assert [row["state"] for row in await audit(site)] == ["unconfirmed"]
    revoked = await site.cli("user", "revoke", "dana")
    assert (revoked.code, simulated.name in revoked.out) == (3, True)


async def test_a_rotated_key_is_pending_on_an_offline_host_and_found_under_another_user(site):
    online, offline = await team_host(site, "a"), await team_host(site, "b")
    old, new = Key(), Key()
    await site.cli("user", "add", "dana", "--key", old.line)
    await site.go_offline(offline)
    rotated = await site.cli("user", "add", "dana", "--replace", "--key", new.line)
    assert (rotated.code, f"{offline.name}: STILL GIVES" in rotated.err) == (3, True)
    assert [row["host"] for row in await audit(site, "--key", old.fingerprint)] == [offline.name]
    (line,) = unrevoked(await site.cli("status", "-o", "json"))
    assert (line["level"], [each["name"] for each in line["subjects"]]) == ("NeedsYou", [offline.name])
    assert (old.fingerprint in line["cause"], new.fingerprint in line["cause"]) == (True, False)
    for subject in ("user/dana", offline.name):
        assert f"{offline.name}: still accepts the key {old.fingerprint}" in (await site.cli("why", subject)).out

    await site.cli("user", "add", "deploy", "--key", new.line)
    revoked = await site.cli("user", "revoke", "dana", "--key", new.fingerprint)
    assert (revoked.code, f"STILL OPENS the user {site.team}/deploy, on {online.name}." in revoked.out) == (3, True)
    assert (await site.get(HostUser, "dana")).spec.keys == ()


async def test_a_store_that_lacks_a_user_takes_nothing_from_a_host_until_it_is_revoked(site):
    simulated = await site.enrol()
    stranger = access.ObservedAccount(f"{SYSTEM_NAMESPACE}/{site.team}", "erin", 71234, (Key().fingerprint,))
    simulated.accounts = {stranger.uid: stranger}
    simulated.settings["access"] = pb.Setting(name="access", revision="lost", document=b'{"version":1,"accounts":[]}')
    await simulated.connect()
    await eventually(lambda: documents(simulated))
    assert simulated.logins == {"erin"}
    assert "missing from the store" in (await eventually(lambda: audit(site)))[0]["note"]

    assert f"-n {SYSTEM_NAMESPACE}" in (await site.cli("user", "revoke", site.team)).error(2)
    revoked = await site.cli("user", "revoke", site.team, "-n", SYSTEM_NAMESPACE)
    # Any host may have an administrator's user, so the command also names other tests' hosts that never reported.
    assert (revoked.code in (0, 3), simulated.name in revoked.out) == (True, False), revoked
    assert simulated.logins == set()


async def test_a_host_whose_status_was_lost_may_have_anyone(site):
    simulated = await team_host(site)
    await site.cli("user", "add", "dana", "--key", Key().line)
    await simulated.disconnect()
    lost = {"status": {"link": None, "facts": None, "access": None}}
    await site.client.patch(await site.get(Host, simulated.name), lost, status=True, checked=False)
    assert [row["state"] for row in await audit(site)] == ["unknown"]
    assert (await site.cli("user", "revoke", "dana")).code == 3
    await simulated.connect()
    await eventually(lambda: not simulated.logins)


async def test_a_roster_that_is_deleted_is_made_again_and_a_paused_user_stays_as_it_is(site):
    simulated = await team_host(site)
    await site.cli("user", "add", "dana", "--key", Key().line)
    roster = await site.get(AccessRoster, (await site.get(Host, simulated.name)).status.access.confirmed)
    await site.client.delete(roster)
    await site.until(AccessRoster, roster.name, lambda made: made.metadata.uid != roster.metadata.uid)

    before = dict(simulated.accounts)
    await site.change(HostUser, "dana", metadata={"annotations": {PAUSED: ""}}, spec={"sudo": True})
    await eventually(lambda: b'"keep"' in simulated.settings["access"].document)
    assert simulated.accounts == before
    await site.client.delete(await site.get(HostUser, "dana"))
    await eventually(lambda: not simulated.logins)


async def test_a_paused_host_loses_keys_and_users_and_gets_no_new_one(site):
    simulated, kept, lost = await team_host(site), Key(), Key()
    await site.cli("user", "add", "dana", "--key", kept.line, "--key", lost.line)
    await site.pause(Host, simulated.name)
    await site.cli("user", "add", "erin", "--key", Key().line)
    await site.cli("user", "add", "dana", "--sudo", "--key", Key().line)
    assert (await site.cli("user", "revoke", "dana", "--key", lost.fingerprint)).code == 0
    assert [(held.login, held.keys, held.sudo) for held in simulated.accounts.values()] == [
        ("dana", (kept.fingerprint,), False)
    ]
    (uid,) = simulated.accounts
    assert (await site.cli("user", "revoke", "dana")).code == 0
    assert (simulated.logins, json.loads(documents(simulated)[-1].document)["endLogins"]) == (set(), [uid])


async def test_logins_that_an_old_agent_left_open_are_reported_until_an_upgraded_one_has_ended_them(site):
    simulated, kept, stolen = await team_host(site), Key(), Key()
    simulated.is_of_first_release = True
    added = await site.cli("user", "add", "dana", "--key", kept.line, "--key", stolen.line, "--expires", "30d")
    assert (added.code, "too old to end logins when the user expires" in added.err) == (0, True)
    assert unrevoked(await site.cli("status", "-o", "json")) == []

    revoked = await site.cli("user", "revoke", "dana", "--key", stolen.fingerprint, "-o", "json")
    assert f"hostward agents upgrade {simulated.name}" in revoked.error(3)
    assert json.loads(revoked.out)["loginsNotEnded"] == [simulated.name]
    await simulated.connect()
    assert simulated.name in (await site.cli("user", "add", "dana", "--sudo")).err
    (line,) = unrevoked(await site.cli("status", "-o", "json"))
    assert ([each["name"] for each in line["subjects"]], "too old" in line["cause"]) == ([simulated.name], True)

    assert json.loads(simulated.settings["access"].document)["endOldLogins"] == list(simulated.accounts)
    simulated.is_of_first_release = False
    await simulated.connect()
    await eventually(lambda: b"endOldLogins" not in simulated.settings["access"].document)
    await site.flush(simulated)
    assert unrevoked(await site.cli("status", "-o", "json")) == []


async def test_pending_revocations_are_worked_out_again_only_when_something_that_they_depend_on_changes(site):
    simulated = await team_host(site, town="leeds")
    await site.cli("user", "add", "dana", "--key", Key().line, "-l", "town=leeds")
    await site.go_offline(simulated)
    caches = Caches(site.client)
    cache, informers = RevocationCache(caches), (caches.hosts, caches.users, caches.rosters)
    async with running(*(each.run() for each in informers)):
        await eventually(lambda: all(each.synced for each in informers))
        assert cache.pending(site.team) == []
        await site.change(Host, simulated.name, metadata={"labels": {"town": "york"}})
        (found,) = await eventually(lambda: cache.pending(site.team))
        assert (found.hosts, cache.pending("another")) == ((simulated.name,), [])
    assert cache.pending(site.team)[0] is cache.pending(site.team)[0]


async def test_the_last_user_with_sudo_goes_only_with_consent(site):
    simulated = await team_host(site)
    for name in ("dana", "erin"):
        await site.cli("user", "add", name, "--sudo", "--key", Key().line)
    assert (await site.cli("user", "revoke", "erin")).code == 0
    for words in (("revoke", "dana"), ("add", "dana", "--no-sudo"), ("add", "dana", "-l", "town=york")):
        assert f"last user with sudo that Hostward keeps on {simulated.name}" in (await site.cli("user", *words)).error(
            2
        )
    assert (await site.cli("user", "revoke", "dana", typed="n\n")).code == 1
    assert simulated.logins == {"dana"}
    assert (await site.cli("user", "revoke", "dana", typed="y\n")).code == 0
    assert simulated.logins == set()


async def test_one_bad_user_delays_no_other(site):
    simulated, good = await team_host(site), Key()
    await site.cli("user", "add", "dana", "--key", Key().line)
    await declare(site, "damaged", good.bare[:-4], good.line)
    twice = await site.cli("user", "add", "second", "--login", "dana", "--key", Key().line)
    assert (twice.code, f"The login dana is also that of {site.team}/dana" in twice.err) == (1, True)
    await site.reaches(HostUser, "second", "Conflict")
    assert "keys[0] is left out" in message_of(await site.reaches(HostUser, "damaged", "BadKey"))
    await site.reaches(HostUser, "dana", "Confirmed")
    assert {held.user.partition("/")[2] for held in simulated.accounts.values()} == {"dana", "damaged"}


async def test_a_team_cannot_choose_a_uid_by_writing_its_status(site):
    simulated = await team_host(site)
    user = await declare(site, "dana")
    await eventually(lambda: simulated.logins)
    (uid,) = simulated.accounts
    await site.client.patch(user, {"status": {"uid": uid ^ 1}}, status=True, checked=False)
    await site.until(HostUser, "dana", lambda seen: seen.status.uid == uid)
    await site.flush(simulated)
    assert not any(str(uid ^ 1).encode() in setting.document for setting in documents(simulated))
    assert [each.uid for each in await site.client.list(HostUserID) if each.user == user.key] == [uid]


async def test_a_team_that_may_not_list_hosts_gets_the_same_truth_from_the_hub(site, tmp_path):
    kept, lost = await team_host(site, "a"), await team_host(site, "b")
    await site.enrol()
    await declare(site, site.team, namespace=SYSTEM_NAMESPACE, selector=site.selector)
    await site.allow({"kind": "ServiceAccount", "name": "lead", "namespace": site.team}, "hostusers")
    (tmp_path / "config").write_text(site.kubeconfig_with({"token": await site.service_account_token("lead")}))

    async def as_team(*words, team=site.team):
        return await hostward(tmp_path, "--kubeconfig", tmp_path / "config", "-n", team, "user", *words)

    assert "In effect on 2 of 2 hosts" in (await as_team("add", "dana", "--key", Key().line)).out
    await site.go_offline(lost)
    await site.cli("machine", "delete", "b", "--force")
    await site.until(Host, lost.name, lambda host: host.spec.pool is None)
    rows = {(row["host"], row["login"]) for row in (await as_team("audit", "-o", "json")).json()}
    assert rows == {(kept.name, "dana"), (kept.name, site.team), (lost.name, "dana")}
    revoked = await as_team("revoke", "dana", "--end-logins")
    assert (revoked.code, lost.name in revoked.out, kept.logins) == (3, True, {site.team})
    await site.allow({"kind": "ServiceAccount", "name": "lead", "namespace": site.team}, "hostpools")
    (line,) = unrevoked(
        await hostward(tmp_path, "--kubeconfig", tmp_path / "config", "-n", site.team, "status", "-ojson")
    )
    assert [each["name"] for each in line["subjects"]] == [lost.name]
    assert "may not list hostusers" in (await as_team("audit", team="default")).error(1)


async def test_what_a_host_says_stays_text_and_cannot_break_the_hub(site):
    simulated = await team_host(site)
    await site.cli("user", "add", "dana", "--key", Key().line)
    report, before = simulated.report_on("access"), await audit(site)
    for state in (b"{", b'{"accounts":[{"user":"a/b/c","login":"x","uid":1}]}', b" " * 2**21 + b"{}"):
        await simulated.send(setting_report=pb.SettingReport(name="access", revision=report.revision, state=state))
        await site.flush(simulated)
        assert "cannot be read" in (await site.get(Host, simulated.name)).status.access.error
    assert [row["keys"] for row in await audit(site)] == [row["keys"] for row in before]

    problem = access.Problem("Failed", '=HYPERLINK("x")\n\x1b[2J, y')
    report.state = msgspec.json.encode(access.State(tuple(simulated.accounts.values()), problems=(problem,)))
    await simulated.send(setting_report=report)
    await site.reaches(HostUser, "dana", "Failed")
    (row,) = csv.DictReader(io.StringIO((await site.cli("user", "audit", "--host", simulated.name, "-o", "csv")).out))
    assert (row["login"], row["sudo"], row["note"]) == ("dana", "false", '\'=HYPERLINK("x") , y')
    assert "\x1b" not in (await site.cli("user", "audit", "--host", simulated.name)).out


async def test_an_agent_that_knows_no_users_is_named_and_still_gets_its_tasks(site):
    simulated = await site.enrol()
    simulated.confirms = False
    await declare(site, site.team, namespace=SYSTEM_NAMESPACE, selector=site.selector)
    (sent,) = await eventually(lambda: documents(simulated))
    await simulated.send(setting_report=pb.SettingReport(name="access", revision=sent.revision, error=UNKNOWN_SETTING))
    await site.until(Host, simulated.name, lambda host: "too old" in host.status.access.error)
    assert await audit(site) == []
    await site.machine()
    await site.reaches(HostwardMachine, "m", "WaitingForNode")


async def test_no_text_can_add_a_line_and_no_private_key_is_echoed(site):
    key, other = Key(), Key()
    bad = {
        "login": ["dana\nroot", "dana\n", "-o", "a:b", 'a"b', "root"],
        "groups": [["adm\nsudo"], ["adm,sudo"], ["-r"]],
    }
    bad["keys"] = [[f"{key.line}\n{other.line}"], [f"{key.line}\r{other.line}"], [key.private()]]
    for field, value in ((field, value) for field, values in bad.items() for value in values):
        manifest = {"apiVersion": HostUser.KIND.api_version, "kind": "HostUser", "metadata": {"name": "dana"}}
        with pytest.raises(Invalid, match=field.removesuffix("n") if value != "root" else "root") as refusal:
            await site.client.request(
                "POST", HostUser.KIND.path(site.team), manifest | {"spec": {"login": "a", field: value}}
            )
        assert key.private().splitlines()[2] not in str(refusal.value)
    for words in (["--login", "dana\nroot"], ["--group", "adm\nsudo"], ["--key", key.private()], [key.private()]):
        refusal = (await site.cli("user", "add", "dana", "--key", key.line, *words)).error(2)
        assert key.private().splitlines()[2] not in refusal
    assert await site.get(HostUser, "dana") is None


async def test_a_mistyped_name_is_no_revocation_and_a_piped_key_is_not_ignored(site):
    simulated, first, second = await team_host(site), Key(), Key()
    await site.cli("user", "add", "dana", "--key", first.line)
    assert "never was" in (await site.cli("user", "revoke", "dnaa")).error(2)
    assert (await site.cli("user", "add", "dana", piped=second.line.encode())).code == 0
    assert [held.keys for held in simulated.accounts.values()] == [(first.fingerprint, second.fingerprint)]
    for option in ('from="10.1.2.3/24"', 'expiry-time="20200101"'):
        assert "sshd would refuse" in (await site.cli("user", "add", "dana", "--key", f"{option} {first.line}")).error(
            2
        )


async def test_a_paused_user_keeps_its_login_and_a_revoked_one_is_no_other_way_in(site):
    simulated = await team_host(site)
    for name in ("dana", "erin"):
        await site.cli("user", "add", name, "--sudo", "--key", Key().line)
    await site.pause(HostUser, "dana")
    other = await site.cli("user", "add", "other", "--login", "dana", "--key", Key().line)
    assert (other.code, f"also that of {site.team}/dana" in other.err) == (1, True)
    assert {held.user for held in simulated.accounts.values()} == {f"{site.team}/dana", f"{site.team}/erin"}

    await site.go_offline(simulated)
    assert (await site.cli("user", "revoke", "erin")).code == 3
    assert "last user with sudo" in (await site.cli("user", "revoke", "dana")).error(2)
