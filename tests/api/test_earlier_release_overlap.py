"""Today's code beside a running hub of Hostward 0.1.0, and after a restore that 0.1.0 did not finish."""

import asyncio

import pytest

from hostward.api.core import Namespace
from hostward.api.holds import HoldReason, has_json_hold, hold_of
from hostward.api.hosts import Host, HostSpec
from hostward.api.init_locks import ClusterInitLock
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.api.names import BINDINGS, REPLICA_LABEL, SYSTEM_NAMESPACE
from hostward.api.network_bindings import NetworkBindingTable
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.pod_ranges import LEGACY_POD_RANGE, NodePodRange
from hostward.api.restores import RestoreRun
from hostward.api.users import HostUser, HostUserSpec
from hostward.base.supervise import running
from hostward.hub.backup import file
from hostward.hub.gateway.replicas import Replicas
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.lease import keep_alive
from hostward.wire.protocol import POD_NETWORK_SETTING
from tests.api.hub.test_network_policy import running_cluster
from tests.support.earlier_release import EarlierRelease, run_python
from tests.support.hub import Hub, hostward
from tests.support.hub_site import site_on
from tests.support.networks import TeamMember, define
from tests.support.restore_scenario import backup_of
from tests.support.simulated_host import SimulatedHost
from tests.support.store import start_store
from tests.support.waiting import eventually

pytestmark = pytest.mark.extended

_CUT_OFF_RESTORE = """
from hostward.base.errors import HostwardError
from hostward.cli.main import main
from hostward.hub.backup.writing import Writer

write_all = Writer.write_all

async def write_some(self):
    self._items = [item for item in self._items if item.meta.name != "late"]
    await write_all(self)
    raise HostwardError("The line is cut")

Writer.write_all = write_some
main()
"""


@pytest.fixture
def earlier(tmp_path):
    return EarlierRelease(tmp_path)


async def test_a_new_replica_serves_agents_and_migrates_nothing_while_an_earlier_one_runs(earlier, tmp_path):
    with (
        earlier.hub(tmp_path / "old") as old,
        Hub(tmp_path / "new", old.kubeconfig) as new,
        Hub(tmp_path / "successor", old.kubeconfig) as successor,
    ):
        async with site_on(old.start()) as site:
            simulated = await running_cluster(site)
            await define(site)
            member = await TeamMember.of(site)

            async def bind(hub):
                return (await member.bind(site.team, await member.sign(await member.challenge(site.team)), hub=hub))[0]

            assert await bind(old) == 200
            routes = simulated.settings[POD_NETWORK_SETTING].document

            # With a scope of its own, the new replica finds its leader Lease free.
            await asyncio.to_thread(new.start, "--namespace", site.team)
            await simulated.disconnect()
            simulated.token, simulated.hub = None, site.address(new)
            simulated.settings.clear()
            await simulated.connect()
            assert (await eventually(lambda: simulated.settings.get(POD_NETWORK_SETTING))).document == routes
            await eventually(lambda: "0.1.0 still runs on this store, as embedded" in new.log, 30)
            status = await site.cli("status")
            assert "0.1.0 still runs" in status.out + status.err
            assert (new.health("/readyz")[0], new.metric("hostward_leader"), await bind(new)) == (200, 0, 503)
            for kind in NodePodRange, ClusterInitLock, NetworkBindingTable:
                assert await site.client.list(kind) == []
            assert LEGACY_POD_RANGE in (await site.get(HostwardMachine, "m")).metadata.annotations
            assert BINDINGS in (await site.client.get(NetworkDefinition, site.team)).metadata.annotations

            with old.frozen():  # its store goes on, and a successor takes its name, as in a StatefulSet
                await asyncio.to_thread(successor.start, "--namespace", "other", "--replica", "embedded")
                await eventually(lambda: site.client.list(NodePodRange), 20)
                await eventually(lambda: site.client.list(NetworkBindingTable), 20)
                assert (new.metric("hostward_leader"), successor.metric("hostward_leader")) == (1, 1)


async def test_a_predecessor_of_another_name_is_not_waited_out(tmp_path):
    with start_store(tmp_path / "store") as store:
        async with Client(load_kubeconfig([store.kubeconfig])) as client:
            await client.create(Namespace(metadata=ObjectMeta(name=SYSTEM_NAMESPACE)))
            renewed = asyncio.Event()
            lease = (client, SYSTEM_NAMESPACE, "replica-old", {REPLICA_LABEL: ""}, 10)
            async with running(keep_alive(*lease, on_attempt=lambda _: renewed.set())):
                await renewed.wait()
            replicas = Replicas(client, "new")
            async with running(replicas.run()):
                assert await eventually(replicas.outdated) == ["old"]
                await eventually(replicas.may_migrate, 10)


async def test_a_restore_that_the_earlier_release_left_half_done_is_finished(earlier, tmp_path):
    def user(name):
        return HostUser(metadata=ObjectMeta(name=name, namespace="team", uid=name), spec=HostUserSpec(login=name))

    def host(name):
        spec = HostSpec(public_key=SimulatedHost(None).stored_key, approved=True)
        return Host(metadata=ObjectMeta(name=name, uid=f"host-{name}"), spec=spec)

    hosts = host("early"), host("late")
    team = Namespace(metadata=ObjectMeta(name="team", uid="team"))
    (backup := tmp_path / "backup").write_bytes(file.encode(backup_of(team, user("early"), user("late"), *hosts)))
    with Hub(tmp_path / "hub") as hub:
        command = ("restore", backup, "--data-dir", hub.data_dir, "--hold-all")
        cut = await asyncio.to_thread(run_python, earlier.home, "-c", _CUT_OFF_RESTORE, *command, **earlier.variables)
        assert "The line is cut" in cut.err, cut
        finished = await hostward(tmp_path, *command, "-o", "json")
        assert finished.json()["restored"]

        async with site_on(hub.start()) as site:

            async def converted():
                held = [*await site.client.list(Host), *await site.client.list(HostUser, "team")]
                return not any(map(has_json_hold, held)) and held

            reasons = [hold_of(each).reason for each in await eventually(converted)]
            assert reasons == [HoldReason.HELD_ON_REQUEST] * 2 + [HoldReason.UNCONFIRMED] * 2
            assert len(await site.client.list(RestoreRun)) == 1
        assert "Traceback" not in hub.log
