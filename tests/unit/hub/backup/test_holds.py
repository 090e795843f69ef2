"""What a restore holds and rewrites, and what ends a hold."""

import msgspec
import pytest
from msgspec.structs import replace

from hostward.api import rosters
from hostward.api.agents import AgentMove, AgentMoveSpec, AgentUpgrade, AgentUpgradePhase, AgentUpgradeStatus
from hostward.api.capabilities import ClusterCapability, ClusterCapabilitySpec, Uninstall
from hostward.api.clusters import HostwardClusterSpec, KubeadmCluster
from hostward.api.holds import HELD, RESTORED, Expected, HoldReason, hold_of, new_hold, unheard
from hostward.api.host_facts import Facts
from hostward.api.hosts import AccessStatus
from hostward.api.meta import Condition, ObjectMeta
from hostward.api.names import RELEASE, REVOKE, is_paused
from hostward.api.pod_ranges import LEGACY_POD_RANGE
from hostward.api.pools import HostPool, HostPoolStatus, Tally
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
from tests.support.objects import NOW
from tests.support.policies import RESTORE_POLICIES
from tests.support.restore_scenario import backup_of
from tests.support.ssh_keys import Key

META = ObjectMeta(name="x", namespace="team")
FIRST, SECOND = Key().line, Key().line


def holds_of(*resources, **terms):
    holds = restore.plan(backup_of(*resources), RESTORE_POLICIES, restore.RestoreOptions(**terms)).holds
    return [holds.get((each.KIND, each.key), (None, None))[1] for each in resources]


def user(*keys, notes=None, **spec):
    metadata = replace(META, annotations=notes or {})
    return HostUser(metadata=metadata, spec=HostUserSpec(login="x", keys=keys or (FIRST,), **spec))


def doubted(*keys, **spec):
    return user(*keys, notes={RESTORED: new_hold(user(), HoldReason.UNCONFIRMED, "Why.").encode()}, **spec)


def idle(agent_version):
    return objects.host(pool=objects.POOL, claim_id="c1", status={"facts": Facts(agent_version=agent_version)})


def capability(**spec):
    return ClusterCapability(metadata=META, spec=ClusterCapabilitySpec(cluster="edge", capability="topology", **spec))


@pytest.mark.parametrize(
    ("resource", "reason"),
    [
        (objects.host(**objects.CLAIMED), "Unheard"),
        (idle("0.1.0+0123456789abcdef"), "Unheard"),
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
    assert reason in (None, "Unheard") or "hostward restore resume " in hold.message


def test_a_backup_of_a_restored_hub_keeps_its_holds():
    ahead = new_hold(objects.host(), HoldReason.INSTALLED_SINCE, "Why.")
    silent = objects.host("g", annotations={HELD: unheard(Expected(claim="c0")).encode()})
    first, second = holds_of(objects.host(annotations={HELD: ahead.encode()}), silent)
    assert (first.reason, second.expected.claim) == ("InstalledSince", "c0")


def test_no_other_hold_hides_the_one_that_was_asked_for():
    earlier = objects.host("g", annotations={HELD: new_hold(objects.host(), HoldReason.USERS_CHANGED, "Why.").encode()})
    southbound = objects.host(southbound_guid="0" * 8 + "-0000" * 3 + "-" + "0" * 12)
    holds = holds_of(earlier, southbound, hold_every_host=True)
    assert [(hold.reason, hold.message.count("revoked")) for hold in holds] == [("Several", 1)] * 2
    assert holds_of(objects.host("g", annotations={HELD: holds[0].encode()}), hold_every_host=True) == holds[:1]


def test_a_hold_that_cannot_be_read_holds():
    host = objects.host(annotations={HELD: '{"format": 2}'})
    assert (is_paused(host), hold_of(host).reason) == (True, "Uncheckable")


@pytest.mark.parametrize(("observed", "now_observed"), [(7, 2), (6, None), (2, None)])
def test_a_status_speaks_of_the_new_generation_only_if_it_spoke_of_the_last(observed, now_observed):
    ready = Condition(type="Ready", status="True", observed_generation=observed)
    status = HostPoolStatus(
        observed_generation=observed, conditions=(ready,), replicas=3, tally=Tally(hosts_version="9")
    )
    backup = backup_of(HostPool(metadata=replace(META, generation=7), status=status))
    written = restore.plan(backup, RESTORE_POLICIES, restore.RestoreOptions()).status(backup.items[-1], 2)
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


def test_no_cause_of_a_hold_hides_another():
    users, serving = pb.SettingReport(name="access", state=b"["), pb.SettingReport(name="dhcp", revision="r")
    assert judged(unheard(Expected()), users, serving) == "Several"
    for reason in HoldReason.UNDER_WAY, HoldReason.HELD_ON_REQUEST:
        earlier = replace(new_hold(objects.host(), reason, "It was in doubt."), expected=Expected())
        found = updated_hold(objects.host(), earlier, pb.Proof(settings=[users]), is_dhcp_host=False)
        assert (judged(earlier), found.reason) == (reason, "Several")
        assert found.message.startswith("It was in doubt. Its SSH accounts are not")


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
    held, in_doubt = [desired_account(has, 70000).roster_entry] if has else [], replace(doubted(), spec=wanted.spec)
    plan = decide.plan_for([desired_account(in_doubt, 70000)], held, [], lambda _: decide.Disposition.REMOVE, "team")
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
    notes = {"unheard": {HELD: unheard(Expected()).encode()}}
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
