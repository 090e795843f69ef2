"""An agent whose own files are damaged starts, says so, and repeats nothing."""

import pytest

from hostward.agent import damage
from hostward.agent.record import Record
from hostward.agent.shell import Shell
from hostward.agent.state import write_json
from hostward.base import keys
from hostward.base.errors import HostwardError
from hostward.wire import link_pb2 as pb
from hostward.wire.token import HubAddress

State = pb.TaskReport


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize("spoil", [cut_short, lambda path: path.write_bytes(b""), lambda path: path.write_text("[]")])
async def test_a_task_whose_file_is_damaged_is_uncertain_and_never_runs_again(harness, spoil):
    step = harness.script("echo ran >>runs")
    await harness.run(step)
    spoil(next(harness.state.tasks.glob("*.json")))

    for _ in range(2):  # and after a further restart
        report = harness.runner().accept(pb.Task(id="task-1", steps=[step]))
        assert report.state == State.UNCERTAIN
    assert [str(path) in report.steps[0].output for path in harness.state.damaged_files()] == [True]
    assert (await harness.run(harness.script("echo other >>runs"))).state == State.SUCCEEDED
    assert (harness.root / "runs").read_text().split() == ["ran", "other"]


async def test_no_step_runs_from_a_file_of_steps_that_is_cut_anywhere(harness):
    steps = [harness.script("touch first"), harness.script("touch second")]
    size = pb.Task(id="t000", steps=steps, record="claim").ByteSize()
    for length in (0, 3, size // 2, size - len("..claim")):
        task = pb.Task(id=f"t{length:03}", steps=steps, record="claim")
        harness.runner().accept(task)
        (path,) = harness.state.tasks.glob("*.steps")
        path.write_bytes(path.read_bytes()[:length])
        assert (await harness.finish(harness.runner(), task.id)).state == State.UNCERTAIN
    assert harness.listing() == {}


@pytest.mark.parametrize("name", ["entries.jsonl", "name.json"])
async def test_a_damaged_record_fails_changes_and_the_clean_up_until_it_is_restored(harness, name):
    await harness.run(harness.write("file"), record="claim")
    path = harness.state.record / name
    whole = path.read_bytes()
    path.write_bytes(b"\0\0" + whole)
    assert Record(harness.state.record).damaged_files == [path]
    assert Record(harness.state.record).footprint()
    for report in (await harness.run(harness.write("more"), record="claim"), await harness.revert(record="claim")):
        assert report.state == State.FAILED
        assert f"{path} is damaged" in report.steps[-1].output

    runner = harness.runner()
    path.write_bytes(whole)
    runner.accept(pb.Task(id="again", record="claim", steps=[pb.Step(revert=pb.Revert())]))
    assert (await harness.finish(runner, "again")).state == State.SUCCEEDED
    assert harness.listing() == {}


def test_the_key_and_the_hubs_address_come_back_from_their_copies(harness):
    state, hub = harness.state, HubAddress("hub.example", 7443, 7444, "ca")
    key = damage.read_with_backup(state.key, keys.load_or_create).private_bytes_raw()
    write_json(state.hub_file, hub)
    state.repair_hub_file()
    cut_short(state.key)
    cut_short(state.hub_file)
    (state.path / "format").write_bytes(b"")

    state.prepare()
    state.repair_hub_file()
    assert (damage.read_with_backup(state.key, keys.load_or_create).private_bytes_raw(), state.hub()) == (key, hub)
    assert [path.name for path in state.damaged_files()] == ["format.damaged", "hub.json.damaged", "key.damaged"]

    state.key.unlink()
    assert damage.read_with_backup(state.key, keys.load_or_create).private_bytes_raw() != key


def test_a_damaged_address_with_no_copy_names_the_remedy(harness):
    harness.state.hub_file.write_text("{")
    harness.state.repair_hub_file()
    with pytest.raises(HostwardError, match="hostward token create"):
        harness.state.hub()


async def test_a_damaged_note_of_a_running_script_is_dropped(harness):
    (harness.state.scratch / "process.json").write_text('{"pid": 1')
    await Shell(harness.state.scratch, {}).end_leftover()
    assert list(harness.state.scratch.iterdir()) == []
