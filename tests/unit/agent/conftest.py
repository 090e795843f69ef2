"""The agent's parts on a state folder and a stand-in root, both temporary. No step here names any other path."""

import pytest

from hostward.agent.access.applier import AccessApplier
from hostward.agent.journal import Journal
from hostward.agent.record import Record
from hostward.agent.runner import Runner
from hostward.agent.shell import Shell
from hostward.agent.state import StateDir
from hostward.agent.steps import StepExecutor
from hostward.base.supervise import running
from hostward.wire import link_pb2 as pb
from tests.support.small_disk import small_disk
from tests.support.waiting import eventually


class AgentHarness:
    def __init__(self, folder, state=None):
        self.root = folder / "root"
        self.root.mkdir(parents=True)
        self.state = StateDir(state or folder / "state")
        self.state.prepare()
        self._count = 0

    def runner(self, on_change=lambda report: None):
        """What a newly started agent would have."""
        steps = StepExecutor(
            Record(self.state.record), Shell(self.state.scratch, {}), AccessApplier(self.root / "no ledger")
        )
        return Runner(Journal(self.state.tasks), steps, on_change)

    async def finish(self, runner, task_id):
        async with running(runner.run()):
            await eventually(lambda: runner.report(task_id).state != pb.TaskReport.RUNNING, interval=0.005)
        return runner.report(task_id)

    async def run(self, *steps, **fields):
        self._count += 1
        runner, task = self.runner(), pb.Task(id=f"task-{self._count}", steps=steps, **fields)
        runner.accept(task)
        return await self.finish(runner, task.id)

    async def revert(self, **fields):
        return await self.run(pb.Step(name="revert", repeatable=True, revert=pb.Revert()), **fields)

    def script(self, text, **fields):
        return pb.Step(name="script", run=pb.Run(script=f"cd {self.root}\n{text}"), **fields)

    def write(self, name, content=b"new", mode=0o644, **fields):
        action = pb.WriteFile(path=str(self.root / name), content=content, mode=mode, **fields)
        return pb.Step(name=f"write {name}", write_file=action)

    def watch(self, name, **fields):
        return pb.Undo(directory=pb.Directory(path=str(self.root / name), **fields))

    def listing(self):
        paths = sorted(self.root.rglob("*"))
        return {str(p.relative_to(self.root)): (p.lstat().st_mode, p.is_file() and p.read_bytes()) for p in paths}


@pytest.fixture
def harness(tmp_path):
    return AgentHarness(tmp_path)


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", 2) as mounted:
        yield mounted


@pytest.fixture
def small_disk_harness(tmp_path, disk, monkeypatch):
    """A harness whose state folder is on `disk`."""
    monkeypatch.setattr("hostward.agent.disk_space.RETRY_SECONDS", 0.02)
    return AgentHarness(tmp_path, disk.path / "state")


@pytest.fixture
def new_harness(tmp_path_factory):
    return lambda: AgentHarness(tmp_path_factory.mktemp("bench"))
