"""The script that `bootstrap render` prints, run on a temporary folder."""

import base64
import json
import shutil
import stat
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hostward.bootstrap import standalone
from hostward.bootstrap.cloud_config import HostVariables, compile_cloud_config
from hostward.wire import link_pb2 as pb

SHELLS = [shell for shell in (["dash"], ["bash"], ["busybox", "sh"]) if shutil.which(shell[0])] or [["sh"]]


def run_step(script):
    return pb.Step(name="script", run=pb.Run(script=script))


def write_step(path, content=b"", mode=0o644, **fields):
    return pb.Step(name=f"write {path}", write_file=pb.WriteFile(path=str(path), content=content, mode=mode, **fields))


def run_plain(steps, shell=("sh",), **options):
    return subprocess.run(shell, input=standalone.plain_script(steps).encode(), capture_output=True, **options)


@pytest.mark.parametrize("failing", ["command", "owner"])
def test_a_rendered_script_stops_at_a_failed_step_and_names_it(tmp_path, failing):
    step = run_step("exit 3") if failing == "command" else write_step(tmp_path / "owned", owner="no-such-user")
    done = run_plain([step, write_step(tmp_path / "later")])
    assert done.returncode == 1
    assert f"step 1 of 2 ({step.name}) failed".encode() in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_step_may_empty_the_temporary_folder(tmp_path):
    steps = [run_step(f"rm -r {tmp_path}/*"), write_step(tmp_path / "later")]
    assert run_plain(steps, env={"TMPDIR": str(tmp_path)}).returncode == 0
    assert list(tmp_path.iterdir()) == [tmp_path / "later"]


awkward = st.lists(st.sampled_from([*"'\"\\$`%*-;# \n\r\t\x01\x7f07cé", "$(x)", "\\c", "EOF", "\u2028"])).map("".join)
names = (awkward | st.text(st.characters(codec="utf-8", exclude_characters="/\0"))).filter(
    lambda name: name not in ("", ".", "..") and len(name.encode()) <= 255
)
contents = st.binary() | (awkward | st.text()).map(str.encode)


@pytest.mark.parametrize("shell", SHELLS, ids=lambda shell: shell[0])
@settings(max_examples=25)
@given(files=st.dictionaries(names, contents, min_size=1, max_size=3), mode=st.integers(0o400, 0o777))
@example(
    files={"-n\n": bytes(range(256)) + b"\x001\n\n", "a" * 255: b"x" * 300_000, ".hostward-new": b"x"}, mode=0o4711
)
def test_any_name_and_content_survive_a_script(tmp_path_factory, shell, files, mode):
    root = tmp_path_factory.mktemp("root")
    done = run_plain([write_step(root / name / name, data, mode) for name, data in files.items()], shell)
    assert done.returncode == 0, done.stderr
    found = {path: (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) for path in root.glob("*/*")}
    assert found == {root / name / name: (data, mode) for name, data in files.items()}


@settings(max_examples=25)
@given(name=names.map(lambda name: "".join(filter(str.isprintable, name)) + "x"), content=contents)
def test_any_printable_name_and_any_content_survive_from_cloud_config(tmp_path_factory, name, content):
    root = tmp_path_factory.mktemp("root")
    file = {"path": f"{root}/{name[-60:]}", "encoding": "base64", "content": base64.b64encode(content).decode()}
    data = f"#cloud-config\n{json.dumps({'write_files': [file]}, ensure_ascii=False)}".encode()
    assert run_plain(compile_cloud_config(data, HostVariables("h", "i", "p")).steps, SHELLS[0]).returncode == 0
    assert {path.name: path.read_bytes() for path in root.iterdir()} == {name[-60:]: content}
