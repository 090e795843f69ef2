"""Tests that the agent undoes a task's changes exactly from its record of them."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hostward.agent.record import Record
from hostward.wire import link_pb2 as pb

SUCCEEDED, FAILED = pb.TaskReport.SUCCEEDED, pb.TaskReport.FAILED
names = st.sampled_from(["a", "b", "dir/a", "dir/deep/er", "odd name\n'$x'"])
contents = st.sampled_from([b"", b"x", b"xx", b"line\n", b"line\nline\n"])


@settings(max_examples=40)
@given(st.dictionaries(names, contents, max_size=3), st.lists(st.tuples(names, contents, st.booleans()), max_size=5))
async def test_any_writes_are_undone_exactly(new_harness, present, writes):
    harness = new_harness()
    for name, content in present.items():
        (harness.root / name).parent.mkdir(parents=True, exist_ok=True)
        (harness.root / name).write_bytes(content)
        (harness.root / name).chmod(0o640)
    before = harness.listing()
    steps = [harness.write(name, content, 0o4711, append=append) for name, content, append in writes]
    assert (await harness.run(*steps)).state == SUCCEEDED
    assert (await harness.revert()).state == SUCCEEDED
    assert harness.listing() == before
    assert list(harness.state.record.iterdir()) == []


async def test_undoing_an_append_keeps_what_others_added_since(harness):
    hosts = harness.root / "hosts"
    hosts.write_text("old\n")
    await harness.run(harness.write("hosts", b"ours\n", append=True), harness.script("echo theirs >>hosts"))
    await harness.revert()
    assert hosts.read_text() == "old\ntheirs\n"


async def test_special_mode_bits_are_written_exactly(harness):
    await harness.run(harness.write("tool", mode=0o4111, owner=f"{os.getuid()}:{os.getgid()}"))
    assert (harness.root / "tool").stat().st_mode & 0o7777 == 0o4111


async def test_an_unknown_owner_fails_before_anything_is_written(harness):
    report = await harness.run(harness.write("dir/file", owner="nobody-at-all"))
    assert (report.state, harness.listing()) == (FAILED, {})
    assert "nobody-at-all" in report.steps[0].output


async def test_a_watched_folder_loses_only_what_is_new_and_links_are_not_followed(harness):
    await harness.run(harness.script("mkdir -p etc/sub data; echo keep >etc/sub/old; echo precious >data/file"))
    before = harness.listing()
    script = "mkdir -p etc/new fresh/a; touch etc/new/key etc/sub/key fresh/a/b; ln -s ../data etc/link"
    await harness.run(harness.script(script, undo=[harness.watch("etc"), harness.watch("fresh")]))
    assert (await harness.revert()).state == SUCCEEDED
    assert harness.listing() == before


async def test_a_folder_that_another_program_uses_is_left_alone(harness):
    await harness.run(harness.script("mkdir etcd; touch etcd/wal-1"))
    await harness.run(harness.script("touch etcd/wal-2", undo=[harness.watch("etcd", only_if_empty=True)]))
    await harness.revert()
    assert sorted(harness.listing()) == ["etcd", "etcd/wal-1", "etcd/wal-2"]


@pytest.mark.integration
@pytest.mark.skipif(os.geteuid() != 0, reason="mounting needs root")
async def test_a_volume_is_unmounted_and_never_emptied_and_a_busy_one_fails_the_clean_up(harness):
    point = harness.root / "kubelet/a volume"
    script = "mkdir -p data 'kubelet/a volume'; echo precious >data/file; mount --bind data 'kubelet/a volume'"
    assert (await harness.run(harness.script(script, undo=[harness.watch("kubelet")]))).state == SUCCEEDED
    try:
        with (point / "file").open():
            busy = await harness.revert()
        assert (busy.state, busy.steps[0].output.splitlines()[-1]) == (FAILED, f"{point} is still mounted.")
        assert (await harness.revert()).state == SUCCEEDED
    finally:
        subprocess.run(["umount", point], capture_output=True)
    assert sorted(harness.listing()) == ["data", "data/file"]


async def test_a_failed_check_keeps_the_record_and_the_tools_for_the_next_try(harness):
    check = f"! test -e {harness.root}/stuck || {{ echo it is stuck; exit 1; }}"
    undo = pb.Undo(script=pb.UndoScript(name="the daemon", check=check))
    await harness.run(harness.write("tool"), harness.script("touch stuck", undo=[undo]))
    report = await harness.revert()
    assert (report.state, report.steps[0].output) == (FAILED, "it is stuck\nThe check failed for the daemon.\n")
    assert Record(harness.state.record).footprint() == ["the daemon", str(harness.root / "tool")]
    (harness.root / "stuck").unlink()
    assert (await harness.revert()).state == SUCCEEDED
    assert harness.listing() == {}


async def test_a_file_that_comes_back_during_clean_up_fails_the_check(harness):
    undo = pb.Undo(script=pb.UndoScript(name="a writer", run=f"touch {harness.root}/key"))
    await harness.run(harness.script("true", undo=[undo]), harness.write("key"))
    report = await harness.revert()
    assert (report.state, report.steps[0].output) == (FAILED, f"The check failed: {harness.root}/key is still there.\n")


async def test_a_line_of_the_record_that_a_crash_cut_off_is_dropped(harness):
    await harness.run(harness.write("a"))
    with (harness.state.record / "entries.jsonl").open("ab") as log:
        log.write(b'{"type":"Crea')
    await harness.run(harness.write("b"))
    assert Record(harness.state.record).footprint() == [str(harness.root / "b"), str(harness.root / "a")]


async def test_a_file_that_was_appended_to_and_then_replaced_is_as_it_first_was(harness):
    (harness.root / "file").write_text("old\n")
    await harness.run(harness.write("file", b"more\n", append=True), harness.write("file", b"other\n"))
    assert (await harness.revert()).state == SUCCEEDED
    assert (harness.root / "file").read_text() == "old\n"


async def test_a_file_that_an_append_made_stays_if_others_have_added_to_it(harness):
    await harness.run(harness.write("keys", b"ours\n", append=True), harness.script("echo theirs >>keys"))
    assert (await harness.revert()).state == SUCCEEDED
    assert (harness.root / "keys").read_text() == "theirs\n"


async def test_an_install_is_undone_only_under_its_own_name_and_forgotten_once_another_changes_the_host(harness):
    await harness.run(harness.write("first"), record="a")
    await harness.run(harness.script("exit 1"), record="b")
    assert (await harness.revert(record="b")).state == SUCCEEDED
    assert Record(harness.state.record).footprint() == [str(harness.root / "first")]
    await harness.run(harness.write("second"), record="c")
    await harness.revert(record="c")
    assert (list(harness.listing()), Record(harness.state.record).footprint()) == (["first"], [])


@pytest.mark.integration
@pytest.mark.skipif(os.geteuid() != 0, reason="mounting needs root")
@pytest.mark.parametrize("source", ["data", "watched"])
async def test_a_volume_mounted_on_a_watched_folder_itself_is_not_emptied(harness, source):
    script = f"mkdir data watched; touch data/precious watched/key; mount --bind {source} watched"
    assert (await harness.run(harness.script(script, undo=[harness.watch("watched")]))).state == SUCCEEDED
    try:
        report = await harness.revert()
    finally:
        subprocess.run(["umount", harness.root / "watched"], capture_output=True)
    assert (harness.root / "data/precious").exists()
    # A folder that is bound onto itself, as a kubelet may do, is no volume.
    assert (report.state, (harness.root / "watched").exists()) == (
        (FAILED, True) if source == "data" else (SUCCEEDED, False)
    )


async def test_a_step_whose_condition_holds_is_left_out_but_its_undo_is_kept(harness):
    skipped, written = harness.write("skipped"), harness.write("written")
    skipped.unless, written.unless = "true", "false"
    skipped.undo.add(script=pb.UndoScript(name="it", run=f"touch {harness.root}/undone"))
    assert (await harness.run(skipped, written)).state == SUCCEEDED
    assert list(harness.listing()) == ["written"]
    await harness.revert()
    assert list(harness.listing()) == ["undone"]


@pytest.mark.parametrize("tries", [1, 2])
async def test_an_undo_script_may_take_away_a_file_that_a_later_step_replaced(harness, tmp_path, tries):
    mended = tmp_path / "mended"
    stubborn = pb.Undo(script=pb.UndoScript(check=f"[ -e {mended} ]" if tries == 2 else "true"))
    once = pb.Undo(script=pb.UndoScript(name="the home", run=f"[ -e {mended} ] || rm -r {harness.root}/home"))
    await harness.run(
        harness.script("mkdir home; echo x >home/profile", undo=[stubborn, once]), harness.write("home/profile")
    )
    if tries == 2:
        assert (await harness.revert()).state == FAILED
        mended.touch()
    assert (await harness.revert()).state == SUCCEEDED
    assert harness.listing() == {}
