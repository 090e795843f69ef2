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
async def test_any_writes_are_undone_exactly(new_bench, present, writes):
    bench = new_bench()
    for name, content in present.items():
        (bench.root / name).parent.mkdir(parents=True, exist_ok=True)
        (bench.root / name).write_bytes(content)
        (bench.root / name).chmod(0o640)
    before = bench.listing()
    steps = [bench.write(name, content, 0o4711, append=append) for name, content, append in writes]
    assert (await bench.run(*steps)).state == SUCCEEDED
    assert (await bench.revert()).state == SUCCEEDED
    assert bench.listing() == before
    assert list(bench.state.record.iterdir()) == []


async def test_undoing_an_append_keeps_what_others_added_since(bench):
    hosts = bench.root / "hosts"
    hosts.write_text("old\n")
    await bench.run(bench.write("hosts", b"ours\n", append=True), bench.script("echo theirs >>hosts"))
    await bench.revert()
    assert hosts.read_text() == "old\ntheirs\n"


async def test_special_mode_bits_are_written_exactly(bench):
    await bench.run(bench.write("tool", mode=0o4111, owner=f"{os.getuid()}:{os.getgid()}"))
    assert (bench.root / "tool").stat().st_mode & 0o7777 == 0o4111


async def test_an_unknown_owner_fails_before_anything_is_written(bench):
    report = await bench.run(bench.write("dir/file", owner="nobody-at-all"))
    assert (report.state, bench.listing()) == (FAILED, {})
    assert "nobody-at-all" in report.steps[0].output


async def test_a_watched_folder_loses_only_what_is_new_and_links_are_not_followed(bench):
    await bench.run(bench.script("mkdir -p etc/sub data; echo keep >etc/sub/old; echo precious >data/file"))
    before = bench.listing()
    script = "mkdir -p etc/new fresh/a; touch etc/new/key etc/sub/key fresh/a/b; ln -s ../data etc/link"
    await bench.run(bench.script(script, undo=[bench.watch("etc"), bench.watch("fresh")]))
    assert (await bench.revert()).state == SUCCEEDED
    assert bench.listing() == before


async def test_a_folder_that_another_program_uses_is_left_alone(bench):
    await bench.run(bench.script("mkdir etcd; touch etcd/wal-1"))
    await bench.run(bench.script("touch etcd/wal-2", undo=[bench.watch("etcd", only_if_empty=True)]))
    await bench.revert()
    assert sorted(bench.listing()) == ["etcd", "etcd/wal-1", "etcd/wal-2"]


@pytest.mark.integration
@pytest.mark.skipif(os.geteuid() != 0, reason="mounting needs root")
async def test_a_volume_is_unmounted_and_never_emptied_and_a_busy_one_fails_the_clean_up(bench):
    point = bench.root / "kubelet/a volume"
    script = "mkdir -p data 'kubelet/a volume'; echo precious >data/file; mount --bind data 'kubelet/a volume'"
    assert (await bench.run(bench.script(script, undo=[bench.watch("kubelet")]))).state == SUCCEEDED
    try:
        with (point / "file").open():
            busy = await bench.revert()
        assert (busy.state, busy.steps[0].output.splitlines()[-1]) == (FAILED, f"{point} is still mounted.")
        assert (await bench.revert()).state == SUCCEEDED
    finally:
        subprocess.run(["umount", point], capture_output=True)
    assert sorted(bench.listing()) == ["data", "data/file"]


async def test_a_failed_check_keeps_the_record_and_the_tools_for_the_next_try(bench):
    check = f"! test -e {bench.root}/stuck || {{ echo it is stuck; exit 1; }}"
    undo = pb.Undo(script=pb.UndoScript(name="the daemon", check=check))
    await bench.run(bench.write("tool"), bench.script("touch stuck", undo=[undo]))
    report = await bench.revert()
    assert (report.state, report.steps[0].output) == (FAILED, "it is stuck\nThe check failed for the daemon.\n")
    assert Record(bench.state.record).footprint() == ["the daemon", str(bench.root / "tool")]
    (bench.root / "stuck").unlink()
    assert (await bench.revert()).state == SUCCEEDED
    assert bench.listing() == {}


async def test_a_file_that_comes_back_during_clean_up_fails_the_check(bench):
    undo = pb.Undo(script=pb.UndoScript(name="a writer", run=f"touch {bench.root}/key"))
    await bench.run(bench.script("true", undo=[undo]), bench.write("key"))
    report = await bench.revert()
    assert (report.state, report.steps[0].output) == (FAILED, f"The check failed: {bench.root}/key is still there.\n")


async def test_a_line_of_the_record_that_a_crash_cut_off_is_dropped(bench):
    await bench.run(bench.write("a"))
    with (bench.state.record / "entries.jsonl").open("ab") as log:
        log.write(b'{"type":"Crea')
    await bench.run(bench.write("b"))
    assert Record(bench.state.record).footprint() == [str(bench.root / "b"), str(bench.root / "a")]


async def test_a_file_that_was_appended_to_and_then_replaced_is_as_it_first_was(bench):
    (bench.root / "file").write_text("old\n")
    await bench.run(bench.write("file", b"more\n", append=True), bench.write("file", b"other\n"))
    assert (await bench.revert()).state == SUCCEEDED
    assert (bench.root / "file").read_text() == "old\n"


async def test_a_file_that_an_append_made_stays_if_others_have_added_to_it(bench):
    await bench.run(bench.write("keys", b"ours\n", append=True), bench.script("echo theirs >>keys"))
    assert (await bench.revert()).state == SUCCEEDED
    assert (bench.root / "keys").read_text() == "theirs\n"


async def test_an_install_is_undone_only_under_its_own_name_and_forgotten_once_another_changes_the_host(bench):
    await bench.run(bench.write("first"), record="a")
    await bench.run(bench.script("exit 1"), record="b")
    assert (await bench.revert(record="b")).state == SUCCEEDED
    assert Record(bench.state.record).footprint() == [str(bench.root / "first")]
    await bench.run(bench.write("second"), record="c")
    await bench.revert(record="c")
    assert (list(bench.listing()), Record(bench.state.record).footprint()) == (["first"], [])


@pytest.mark.integration
@pytest.mark.skipif(os.geteuid() != 0, reason="mounting needs root")
@pytest.mark.parametrize("source", ["data", "watched"])
async def test_a_volume_mounted_on_a_watched_folder_itself_is_not_emptied(bench, source):
    script = f"mkdir data watched; touch data/precious watched/key; mount --bind {source} watched"
    assert (await bench.run(bench.script(script, undo=[bench.watch("watched")]))).state == SUCCEEDED
    try:
        report = await bench.revert()
    finally:
        subprocess.run(["umount", bench.root / "watched"], capture_output=True)
    assert (bench.root / "data/precious").exists()
    # A folder that is bound onto itself, as a kubelet may do, is no volume.
    assert (report.state, (bench.root / "watched").exists()) == (
        (FAILED, True) if source == "data" else (SUCCEEDED, False)
    )


async def test_a_step_whose_condition_holds_is_left_out_but_its_undo_is_kept(bench):
    skipped, written = bench.write("skipped"), bench.write("written")
    skipped.unless, written.unless = "true", "false"
    skipped.undo.add(script=pb.UndoScript(name="it", run=f"touch {bench.root}/undone"))
    assert (await bench.run(skipped, written)).state == SUCCEEDED
    assert list(bench.listing()) == ["written"]
    await bench.revert()
    assert list(bench.listing()) == ["undone"]


@pytest.mark.parametrize("tries", [1, 2])
async def test_an_undo_script_may_take_away_a_file_that_a_later_step_replaced(bench, tmp_path, tries):
    mended = tmp_path / "mended"
    stubborn = pb.Undo(script=pb.UndoScript(check=f"[ -e {mended} ]" if tries == 2 else "true"))
    once = pb.Undo(script=pb.UndoScript(name="the home", run=f"[ -e {mended} ] || rm -r {bench.root}/home"))
    await bench.run(
        bench.script("mkdir home; echo x >home/profile", undo=[stubborn, once]), bench.write("home/profile")
    )
    if tries == 2:
        assert (await bench.revert()).state == FAILED
        mended.touch()
    assert (await bench.revert()).state == SUCCEEDED
    assert bench.listing() == {}
