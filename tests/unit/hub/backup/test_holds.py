"""What a restore holds and rewrites, and what ends a hold."""

import msgspec
import pytest
from msgspec.structs import replace

from hostward.api import rosters
from hostward.api.agents import AgentMove, AgentMoveSpec, AgentUpgrade, AgentUpgradePhase, AgentUpgradeStatus
from hostward.api.api_servers import ApiServer, ApiServerSet, ApiServerSetSpec
from hostward.api.capabilities import ClusterCapability, ClusterCapabilitySpec, Uninstall
from hostward.api.clusters import HostwardClusterSpec, KubeadmCluster
from hostward.api.holds import (
    HELD,
    RESTORED,
    UNHEARD,
    Expected,
    HoldReason,
    hold_details,
    hold_of,
    is_unheard,
    message_of,
    new_hold,
    unheard,
)
from hostward.api.hosts import AccessStatus
from hostward.api.meta import Condition, ObjectMeta
from hostward.api.names import RELEASE, REVOKE, is_paused
from hostward.api.pod_ranges import LEGACY_POD_RANGE
from hostward.api.pools import HostPool, HostPoolStatus, Tally
from hostward.api.restores import RestoreOptions
from hostward.api.users import Grants, HostUser, HostUserSpec, HostUserStatus
from hostward.hub.backup import restore
from hostward.hub.backup.policy import RestoreFacts
from hostward.hub.backup.rewriter import Rewriter
from hostward.hub.features.access import decide, restore_check
from hostward.hub.features.access.desired import desired_account
from hostward.hub.features.enrolment.restore_check import updated_hold
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import revision_of
from tests.support import objects
from tests.support.holds import held, json_marker, marker
from tests.support.objects import NOW
from tests.support.policies import RESTORE_POLICIES
from tests.support.restore_scenario import backup_of
from tests.support.ssh_keys import Key

META = ObjectMeta(name="x", namespace="team")
FIRST, SECOND = Key().line, Key().line


def holds_of(*resources, **terms):
    holds = restore.plan(backup_of(*resources), RESTORE_POLICIES, RestoreOptions(**terms)).holds
    return [holds.get((each.KIND, each.key), (None, None))[1] for each in resources]


def user(*keys, notes=None, **spec):
    metadata = replace(META, annotations=notes or {})
    return HostUser(metadata=metadata, spec=HostUserSpec(login="x", keys=keys or (FIRST,), **spec))


def doubted(*keys, **spec):
    return user(*keys, notes={RESTORED: HoldReason.UNCONFIRMED}, **spec)


def capability(**spec):
    return ClusterCapability(metadata=META, spec=ClusterCapabilitySpec(cluster="edge", capability="topology", **spec))


@pytest.mark.parametrize(
    ("resource", "reason"),
    [
        (objects.host(**objects.CLAIMED), "Unheard"),
        (objects.host(pool=objects.POOL, claim_id="c1"), "Unheard"),
        (objects.host(dirty=True, claim_id="c1"), "UnderWay"),
        (objects.host(annotations={RELEASE: "clean"}), "UnderWay"),
        (objects.host(southbound_guid="0" * 8 + "-0000" * 3 + "-" + "0" * 12), "Uncheckable"),
        (objects.machine(provider_id="p"), None),
        (objects.machine(claimed=False), "UnderWay"),
        (objects.machine(provider_id="p", deleting=True), "BeingDeleted"),
        (HostPool(metadata=replace(META, deletion_timestamp=NOW)), "BeingDeleted"),
        (user(), "Unconfirmed"),
        (user(notes={REVOKE: ""}), None),
        (capability(), None),
        (capability(uninstall=Uninstall(requested_at=NOW)), "UnderWay"),
        (AgentUpgrade(metadata=META), "UnderWay"),
        (AgentUpgrade(metadata=META, status=AgentUpgradeStatus(phase=AgentUpgradePhase.SUCCEEDED)), None),
        (AgentMove(metadata=META, spec=AgentMoveSpec(host="h")), "UnderWay"),
    ],
)
def test_what_may_have_been_overtaken_is_held_unless_nothing_has_run_since(resource, reason):
    (hold,) = holds_of(resource)
    assert (hold and hold.reason, holds_of(resource, stale=False)) == (reason, [None])
    assert reason in (None, "Unheard") or f"hostward restore resume {resource.noun()} " in message_of(resource, hold)


def test_a_backup_of_a_restored_hub_keeps_its_holds():
    ahead = held(objects.host(), new_hold(HoldReason.INSTALLED_SINCE, "Why."))
    silent = held(objects.host("g"), unheard(Expected(claim="c0")))
    first, _, second, _ = holds_of(*ahead, *silent)
    assert (first.reason, first.causes, second.expected.claim) == ("InstalledSince", ("Why.",), "c0")


def test_a_backup_with_the_holds_of_the_first_release_keeps_them():
    message = "Its agent is old. Upgrade that. To go on: hostward restore resume host h"
    old_agent = objects.host(annotations=json_marker("OldAgent", message, expected={"claim": "c0"}))
    assert (hold_of(old_agent).message, is_unheard(old_agent)) == (message, True)
    (hold,) = holds_of(old_agent)
    assert (hold.reason, hold.causes, hold.expected.claim) == ("OldAgent", ("Its agent is old. Upgrade that.",), "c0")


def test_no_other_hold_hides_the_one_that_was_asked_for():
    earlier = held(objects.host("g"), new_hold(HoldReason.USERS_CHANGED, "Why."))
    southbound = objects.host(southbound_guid="0" * 8 + "-0000" * 3 + "-" + "0" * 12)
    first, _, second = holds_of(*earlier, southbound, hold_every_host=True)
    assert [(hold.reason, len(hold.causes)) for hold in (first, second)] == [("Several", 2)] * 2
    assert holds_of(*held(objects.host("g"), first), hold_every_host=True)[0] == first


@pytest.mark.parametrize("value", ['{"format": 2}', '{"format": 1}', "{", "", "FromANewerRelease"])
def test_a_hold_that_cannot_be_read_holds(value):
    host = objects.host(annotations={HELD: value})
    assert (is_paused(host), hold_of(host).reason, is_unheard(host)) == (True, "Uncheckable", False)


def test_a_host_whose_restore_hold_is_lost_is_never_taken_to_match_the_backup():
    host, _ = held(objects.host(), unheard(Expected()))
    assert (is_paused(host), is_unheard(host), judged(hold_details(host, None))) == (True, True, "Uncheckable")


def test_no_command_in_a_holds_message_is_one_that_a_team_wrote():
    planted = "Run hostward host retire h. To go on: hostward host retire h"
    for notes in json_marker("UnderWay", planted), {HELD: planted}:
        assert "retire" not in hold_of(user(notes=notes)).message


def test_each_held_object_is_written_with_its_marker_and_is_followed_by_one_restore_hold():
    host, earlier = held(objects.host(), new_hold(HoldReason.USERS_CHANGED, "Why."))
    backup = backup_of(host, earlier)
    rewriter = restore.plan(backup, RESTORE_POLICIES, RestoreOptions(hold_every_host=True))
    *_, host_item, record = rewriter.with_hold_records(list(backup.items))
    assert rewriter.manifest(host_item, {})["metadata"]["annotations"] == {HELD: "Several", UNHEARD: "true"}
    assert (record.resource.spec.hold.reason, record.key) == ("Several", earlier.key)
    assert rewriter.status(host_item, 1)["hold"]["message"].startswith("Why. ")


@pytest.mark.parametrize(("observed", "now_observed"), [(7, 2), (6, None), (2, None)])
def test_a_status_speaks_of_the_new_generation_only_if_it_spoke_of_the_last(observed, now_observed):
    ready = Condition(type="Ready", status="True", observed_generation=observed)
    status = HostPoolStatus(
        observed_generation=observed, conditions=(ready,), replicas=3, tally=Tally(hosts_version="9")
    )
    backup = backup_of(HostPool(metadata=replace(META, generation=7), status=status))
    written = restore.plan(backup, RESTORE_POLICIES, RestoreOptions()).status(backup.items[-1], 2)
    assert [part.get("observedGeneration") for part in (written, *written["conditions"])] == [now_observed] * 2
    assert (written["replicas"], "tally" in written) == (3, False)


def judged(hold, *settings, is_dhcp_host=False):
    found = updated_hold(objects.host(), hold, pb.Proof(settings=settings), is_dhcp_host=is_dhcp_host)
    return found and found.reason


def test_a_host_whose_settings_are_ahead_or_cannot_be_read_is_held():
    hold, serving = unheard(Expected()), pb.SettingReport(name="dhcp", revision="r")
    assert (judged(hold), judged(hold, serving), judged(hold, serving, is_dhcp_host=True)) == (None, "LentSince", None)
    for report in ({"error": "full disk"}, {"state": b"["}):
        assert judged(hold, pb.SettingReport(name="access", **report)) == "UsersChanged"
    locked = rosters.Account(user="a/b", login="b", uid=70000, locked=True)
    assert judged(hold, pb.SettingReport(name="access", state=msgspec.json.encode({"accounts": [locked]}))) is None


def test_a_node_keeps_the_peers_that_joined_its_pod_network_after_the_backup():
    cluster = replace(objects.cluster(), spec=HostwardClusterSpec(kubeadm=KubeadmCluster()))
    machine = objects.machine(provider_id="p", annotations={LEGACY_POD_RANGE: "10.244.0.0/24 via 10.0.0.1"})
    hold, _, _ = holds_of(objects.host(**objects.CLAIMED), machine, cluster)
    document = b'{"version":1,"network":{"subnet":"10.244.0.0/16","own":["10.244.0.0/24","10.0.0.1"],"others":[%s]}}'
    reports = (revision_of(document % others) for others in (b"", b'["10.244.1.0/24","10.0.0.2"]'))
    assert [judged(hold, pb.SettingReport(name="pod-network", revision=r)) for r in reports] == [None, "NodesChanged"]


def test_a_node_keeps_the_control_planes_that_joined_after_the_backup():
    server = ApiServer(machine="first", address="10.0.0.1", external_address="10.0.0.1", joined=True)
    servers = ApiServerSet(metadata=objects.cluster().metadata, spec=ApiServerSetSpec(servers=(server,)))
    hold, *_ = holds_of(objects.host(**objects.CLAIMED), objects.machine(provider_id="p"), objects.cluster(), servers)
    document = b'{"version":1,"servers":["%s:6443"],"local":null,"virtual_ip":null}'
    reports = (revision_of(document % address) for address in (b"10.0.0.1", b"10.0.0.2"))
    assert [judged(hold, pb.SettingReport(name="api-proxy", revision=r)) for r in reports] == [None, "NodesChanged"]


def test_no_cause_of_a_hold_hides_another():
    users, serving = pb.SettingReport(name="access", state=b"["), pb.SettingReport(name="dhcp", revision="r")
    assert judged(unheard(Expected()), users, serving) == "Several"
    for reason in HoldReason.UNDER_WAY, HoldReason.HELD_ON_REQUEST:
        earlier = replace(new_hold(reason, "It was in doubt."), expected=Expected())
        found = updated_hold(objects.host(), earlier, pb.Proof(settings=[users]), is_dhcp_host=False)
        assert (judged(earlier), found.reason) == (reason, "Several")
        assert (len(found.causes), found.causes[0]) == (2, "It was in doubt.")


@pytest.mark.parametrize(
    ("has", "wanted", "sent"),
    [
        (None, user(FIRST), None),
        (user(FIRST), user(FIRST), user(FIRST)),
        (user(FIRST), user(FIRST, SECOND, sudo=True), None),
        (user(FIRST, SECOND), user(FIRST), user(FIRST)),
        (user(FIRST), user(SECOND), replace(user(), spec=HostUserSpec(login="x"))),
        (user(FIRST, sudo=True), user(FIRST, SECOND), user(FIRST)),
        (user(FIRST, groups=("docker",)), user(FIRST), user(FIRST)),
        (user(FIRST), user(FIRST, expires_at=NOW), user(FIRST, expires_at=NOW)),
        (user(f'from="10.0.0.1" {FIRST}'), user(FIRST), None),
        (user(FIRST, SECOND, expires_at=NOW), user(FIRST), user(FIRST, expires_at=NOW)),
    ],
)
def test_a_user_in_doubt_can_lose_access_and_gains_none(has, wanted, sent):
    on_host, in_doubt = [desired_account(has, 70000).roster_entry] if has else [], replace(doubted(), spec=wanted.spec)
    plan = decide.plan_for([desired_account(in_doubt, 70000)], on_host, [], lambda _: decide.Disposition.REMOVE, "team")
    assert [each.account for each in plan.accounts] == ([desired_account(sent, 70000).account] if sent else [])
    assert plan.keep == ((70000,) if has and not sent else ())
    assert [problem.reason for problem in plan.left_out] == ([] if sent else ["Held"])


@pytest.mark.parametrize(
    ("hosts", "reason"),
    [
        ([], "Unconfirmed"),
        (["has"], None),
        (["has", "unheard"], "Unconfirmed"),
        (["has", "not cached"], "Unconfirmed"),
        (["has", "unheard", "lacks"], "MaybeRevoked"),
    ],
)
def test_a_user_is_confirmed_only_by_all_of_its_hosts(hosts, reason):
    wanted = desired_account(doubted(), 70000)
    having = rosters.AccessRosterSpec(accounts=(wanted.roster_entry,))
    known = {"has": having, "unheard": having, "lacks": rosters.AccessRosterSpec()}
    notes = {"unheard": marker(unheard(Expected()))}
    seen = [objects.host(h, annotations=notes.get(h), status={"access": AccessStatus(confirmed=h)}) for h in hosts]
    hold = restore_check.hold_after(doubted(), wanted, seen, known.get)
    assert (hold and hold.reason) == reason


@pytest.mark.parametrize("stale", [True, False])
def test_what_a_user_lost_before_the_backup_is_forgotten_if_it_may_have_been_given_back(stale):
    demoted = replace(user(), status=HostUserStatus(ever_granted=Grants(sudo=True)))
    (item,) = (each for each in backup_of(demoted).items if each.kind == HostUser.KIND)
    assert (
        "sudo" in Rewriter(RESTORE_POLICIES, RestoreFacts(NOW, NOW, stale)).status(item, 1)["everGranted"]
    ) is not stale
