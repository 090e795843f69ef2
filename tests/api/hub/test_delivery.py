"""How tasks and settings reach a simulated host, and how its reports are stored."""

import json

import pytest

from hostward.api.hosts import Host, HostPhase
from hostward.api.machines import HostwardMachine
from hostward.api.tasks import Action, HostTask, HostTaskSpec, TaskPhase
from hostward.kube.events import Event
from hostward.wire import link_pb2 as pb
from tests.support.hub_site import BOOTSTRAP_SECRET, message_of
from tests.support.simulated_host import State
from tests.support.waiting import eventually


async def begin_install(site, name="m"):
    """A host in the middle of an install, and its task."""
    simulated = await site.enrol()
    simulated.install_ends = State.RUNNING
    await site.machine(name, f"hostward.dev/name={simulated.name}")
    machine = await site.reaches(HostwardMachine, name, "Installing")
    return simulated, await site.get(HostTask, machine.status.task)


@pytest.fixture(autouse=True)
async def _open(site):
    await site.open_for_machines()


async def test_a_setting_is_sent_whole_only_when_the_host_lacks_its_revision(site):
    simulated = await site.enrol()
    (first,) = await eventually(lambda: simulated.got("setting"))
    assert json.loads(first.document)["name"] == simulated.name

    await simulated.connect()
    assert await eventually(lambda: simulated.got("setting")) == [pb.Setting(name=first.name, revision=first.revision)]

    await site.change(Host, simulated.name, metadata={"annotations": {"note": "not in the document"}})
    await site.change(Host, simulated.name, metadata={"labels": {"rack": "4"}})
    (second,) = await eventually(lambda: simulated.got("setting")[1:])
    assert json.loads(second.document)["labels"]["rack"] == "4"
    assert second.revision != first.revision


async def test_a_setting_that_cannot_be_applied_gives_a_warning(site):
    simulated = await site.enrol()
    await eventually(lambda: simulated.settings)
    await simulated.send(setting_report=pb.SettingReport(name="host", error="No space left on device"))
    about = f"involvedObject.name={simulated.name},reason=SettingFailed"
    (event,) = await eventually(lambda: site.client.list(Event, fields=about))
    assert "No space left" in event.message


async def test_a_task_is_offered_again_after_a_reconnect_and_its_steps_are_not(site):
    simulated, task = await begin_install(site)
    assert [sent.id for sent in simulated.got("task")] == [task.journal_id]
    await simulated.disconnect()
    await simulated.report(task.journal_id, State.SUCCEEDED)  # into its journal; the hub does not hear it

    await simulated.connect()
    await site.until(HostTask, task.name, lambda seen: seen.succeeded)
    assert (simulated.got("task_offer"), simulated.got("task")) == ([pb.TaskOffer(id=task.journal_id)], [])

    await simulated.connect()
    await site.flush(simulated)
    assert simulated.got("task_offer") == []


async def test_steps_that_were_lost_on_the_way_are_sent_again(site):
    simulated = await site.enrol()
    simulated.install_ends = None
    await site.machine()
    (lost,) = await eventually(lambda: simulated.got("task"))
    simulated.install_ends = State.SUCCEEDED
    await simulated.connect()
    await site.reaches(HostwardMachine, "m", "WaitingForNode")
    assert simulated.got("task") == [lost]


async def test_a_lost_journal_makes_a_begun_task_uncertain(site):
    simulated, task = await begin_install(site)
    simulated.journal.clear()
    await simulated.connect()
    await site.until(HostTask, task.name, lambda seen: seen.status.phase is TaskPhase.UNCERTAIN)
    assert "no longer knows it" in message_of(await site.reaches(HostwardMachine, "m", "InstallUncertain"))
    assert simulated.got("task") == []


async def test_a_task_that_the_host_had_no_room_to_store_is_sent_again(site):
    simulated = await site.enrol()
    simulated.install_ends = None
    await site.machine()
    (lost,) = await eventually(lambda: simulated.got("task"))
    waiting = pb.StepReport(name="waiting: No space left on device", state=State.RUNNING)
    await simulated.send(task_report=pb.TaskReport(id=lost.id, state=State.RUNNING, steps=[waiting]))
    await site.until(HostTask, lost.id.split("/")[1], lambda task: task.status.steps)
    simulated.install_ends = State.SUCCEEDED
    await simulated.connect()
    await site.reaches(HostwardMachine, "m", "WaitingForNode")


async def test_a_task_that_has_ended_is_not_changed_by_a_later_report(site):
    simulated, task = await begin_install(site)
    await simulated.report(task.journal_id, State.FAILED, "it broke")
    await site.reaches(HostwardMachine, "m", "InstallFailed")
    await simulated.report(task.journal_id, State.SUCCEEDED)
    await site.flush(simulated)
    assert (await site.get(HostTask, task.name)).status.phase is TaskPhase.FAILED


async def test_the_largest_report_is_stored(site):
    simulated, task = await begin_install(site)
    steps = [pb.StepReport(number=n, name="<" * 999, state=State.FAILED, output="<\x1b" * 30_000) for n in range(60)]
    await simulated.send(task_report=pb.TaskReport(id=task.journal_id, state=State.FAILED, step_count=60, steps=steps))
    assert "\x1b" not in message_of(await site.reaches(HostwardMachine, "m", "InstallFailed"))


async def test_a_host_can_neither_report_on_nor_ask_for_anothers_task(site):
    _, task = await begin_install(site)
    intruder = await site.enrol()
    await intruder.send(task_report=pb.TaskReport(id=task.journal_id))
    await site.flush(intruder)
    await intruder.report(task.journal_id, State.SUCCEEDED)
    await intruder.report("no/such", State.SUCCEEDED)
    await site.flush(intruder)
    assert (intruder.got("task"), intruder.got("task_offer"), intruder.ended) == ([], [], None)
    assert (await site.get(HostTask, task.name)).status.phase is TaskPhase.RUNNING


async def test_tasks_that_a_team_writes_itself_are_never_delivered(site, other_site):
    held, task = await begin_install(site)
    free, claim = await site.enrol(), task.spec.claim_id
    forged = [
        (other_site, HostTaskSpec(host=held.name, action=Action.INSTALL, claim_id=claim, machine="m")),
        (other_site, HostTaskSpec(host=held.name, action=Action.CLEAN_UP, claim_id=claim)),
        (site, HostTaskSpec(host=held.name, action=Action.CLEAN_UP, claim_id=claim)),
        (site, HostTaskSpec(host=held.name, action=Action.INSTALL, claim_id="earlier", machine="m")),
        (site, HostTaskSpec(host=free.name, action=Action.INSTALL, claim_id=claim, machine="m")),
    ]
    for number, (team, spec) in enumerate(forged):
        await site.client.create(HostTask(metadata=team.meta(f"forged-{number}"), spec=spec))
    for simulated in held, free:
        await site.flush(simulated)
    assert (held.got("task_offer"), free.got("task_offer")) == ([pb.TaskOffer(id=task.journal_id)], [])


async def test_bootstrap_data_goes_to_the_host_and_into_no_resource_or_log(site, hub):
    token = await site.token()
    await site.simulate(token).connect()
    await site.machine()
    await site.register_node()
    (simulated,) = site.simulated
    assert BOOTSTRAP_SECRET.encode() in simulated.got("task")[0].SerializeToString()
    assert (await site.reaches(Host, simulated.name, "Running")).status.phase is HostPhase.RUNNING

    stored = [await site.client.request("GET", cls.KIND.path(site.team)) for cls in (HostTask, HostwardMachine, Event)]
    logs = [path.read_bytes() for path in (hub.home / "log", hub.home / "out", *(hub.data_dir / "logs").iterdir())]
    key = hub.kubeconfig.read_text().partition("client-key-data: ")[2].strip()
    for secret in BOOTSTRAP_SECRET, token.secret, key, "PRIVATE KEY":
        assert not any(secret.encode() in text for text in (*stored, *logs))
