"""One suite of cases for the agent and for the shell script that stands in for it. They must leave the same files."""

import asyncio
import subprocess

import pytest

from hostward.base.errors import HostwardError
from hostward.bootstrap import standalone
from hostward.wire import link_pb2 as pb


class Agent:
    def __init__(self, harness):
        self._bench = harness

    async def install(self, *steps, record="claim"):
        return (await self._bench.run(*steps, record=record)).state == pb.TaskReport.SUCCEEDED

    async def undo(self, record="claim"):
        return (await self._bench.revert(record=record)).state == pb.TaskReport.SUCCEEDED


class Script:
    def __init__(self, harness):
        self._home = str(harness.root.with_name("home"))

    async def install(self, *steps, record="claim"):
        try:
            script = standalone.install_script(pb.Task(steps=steps, record=record), self._home)
        except HostwardError:
            return False
        return await self._run(script)

    async def undo(self, record="claim"):
        return await self._run(standalone.uninstall_script(record, self._home))

    async def _run(self, script):
        done = await asyncio.to_thread(subprocess.run, ["sh"], input=script, text=True, timeout=60, check=False)
        return done.returncode == 0


@pytest.fixture(params=[Agent, Script])
def executor(request, harness):
    for name in ("old", "folder/old"):
        (harness.root / name).parent.mkdir(exist_ok=True)
        (harness.root / name).write_text("before\n")
    (harness.root / "old").chmod(0o640)
    (harness.root / "link").symlink_to("old")
    return request.param(harness)


def texts(harness):
    return {name: content.decode() for name, (_, content) in harness.listing().items() if content is not False}


def on_undo(harness, run="", check=""):
    scripts = {name: text and f"cd {harness.root}\n{text}" for name, text in (("run", run), ("check", check))}
    return pb.Undo(script=pb.UndoScript(name="it", **scripts))


def unless(step, script):
    step.unless = script
    return step


# For each case: its steps, whether they succeed, and the files that they change.
CASES = {
    "a new file in new folders": (lambda b: [b.write("a b/$(c)/new")], True, {"a b/$(c)/new": "new"}),
    "a file that is replaced twice": (lambda b: [b.write("old", b"1"), b.write("old", b"2")], True, {"old": "2"}),
    "a write through a link": (lambda b: [b.write("link")], True, {"old": "new"}),
    "an append": (lambda b: [b.write("old", b"more\n", append=True)], True, {"old": "before\nmore\n"}),
    "an append to no file": (lambda b: [b.write("log", append=True)], True, {"log": "new"}),
    "a write over a folder": (lambda b: [b.write("folder")], False, {}),
    "a step that is not needed": (lambda b: [unless(b.write("new"), "true")], True, {}),
    "a step that is needed": (lambda b: [unless(b.write("new"), "false")], True, {"new": "new"}),
    "a failure": (lambda b: [b.write("a"), b.script("exit 3"), b.write("b")], False, {"a": "new"}),
    "a time limit": (lambda b: [b.script("sleep 60", timeout_seconds=1), b.write("b")], False, {}),
    "watched folders": (
        lambda b: [b.script("mkdir -p new/x; : >new/x/y; : >folder/.z", undo=[b.watch("folder"), b.watch("new")])],
        True,
        {"new/x/y": "", "folder/.z": ""},
    ),
    "undo scripts, last first": (
        lambda b: [b.script("mkdir d; : >d/f", undo=[on_undo(b, "rmdir d", "[ ! -e d ]"), on_undo(b, "rm d/f")])],
        True,
        {"d/f": ""},
    ),
    "a step of no known sort": (lambda b: [pb.Step(name="future")], False, {}),
}


@pytest.mark.parametrize("case", CASES)
async def test_steps_change_the_same_files_and_are_undone_whole(harness, executor, case):
    steps_on, succeeds, changes = CASES[case]
    before, expected = harness.listing(), texts(harness) | changes
    assert await executor.install(*steps_on(harness)) is succeeds
    assert texts(harness) == expected | {"link": expected["old"]}
    for _ in range(2):
        assert await executor.undo()
        assert harness.listing() == before


async def test_a_folder_that_was_in_use_is_left_alone_if_it_had_to_be_empty(harness, executor):
    assert await executor.install(harness.script(": >folder/new", undo=[harness.watch("folder", only_if_empty=True)]))
    assert await executor.undo()
    assert (harness.root / "folder/new").exists()


async def test_what_others_have_appended_since_is_kept(harness, executor):
    assert await executor.install(harness.write("old", b"ours\n", append=True))
    (harness.root / "old").write_text("first\nbefore\nours\ntheirs\n")
    assert await executor.undo()
    assert texts(harness)["old"] == "first\nbefore\ntheirs\n"


async def test_a_failed_check_stops_the_undoing_and_a_second_try_ends_it(harness, executor):
    assert await executor.install(
        harness.write("tool"), harness.script(": >left", undo=[on_undo(harness, "", "! ls left")])
    )
    assert not await executor.undo()
    assert (harness.root / "tool").exists()
    (harness.root / "left").unlink()
    assert await executor.undo()
    assert not (harness.root / "tool").exists()


async def test_the_install_of_another_claim_is_not_undone(harness, executor):
    assert await executor.install(harness.write("new"))
    assert await executor.undo("another")
    assert (harness.root / "new").exists()


@pytest.mark.parametrize("undo", [pb.Undo(), pb.Undo(directory=pb.Directory())], ids=["no known sort", "no path"])
async def test_both_refuse_an_undo_that_names_nothing(harness, undo):
    """The script is only made here, never run: if it were made, its undoing would unmount everything."""
    step = harness.script(": >new", undo=[undo])
    assert not await Agent(harness).install(step)
    assert harness.listing() == {}
    with pytest.raises(HostwardError):
        standalone.install_script(pb.Task(steps=[step]))


def test_an_undo_that_only_the_agent_knows_is_refused_for_a_script(harness):
    task = pb.Task(steps=[harness.script("true", undo=[pb.Undo(file=str(harness.root / "file"))])])
    with pytest.raises(HostwardError, match="needs Hostward's agent"):
        standalone.install_script(task)
