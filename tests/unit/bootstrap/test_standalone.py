"""The scripts for hosts with no agent, run for real on a temporary folder."""

import asyncio
import hashlib
import http.server
import os
import shutil
import signal
import stat
import subprocess
import threading
from functools import partial

import pytest

from hostward.base.errors import HostwardError
from hostward.bootstrap import standalone, steps
from hostward.bootstrap.cloud_config import ANY_HOST, compile_cloud_config
from hostward.wire import link_pb2 as pb
from tests.support.flaky_mirror import flaky_mirror
from tests.support.processes import is_running
from tests.support.waiting import eventually

SHELLS = [shell for shell in (["dash"], ["bash", "--posix"], ["busybox", "sh"]) if shutil.which(shell[0])]


class Box:
    def __init__(self, folder, shell):
        self.root, self.home, self.marks, self.shell = folder / "root", folder / "home", folder / "marks", shell
        self.root.mkdir()

    def script(self, *task_steps, record="claim", **fields):
        return standalone.install_script(pb.Task(steps=task_steps, record=record, **fields), str(self.home))

    def sh(self, script):
        return subprocess.run(self.shell, input=script, capture_output=True, text=True, timeout=60)

    def start(self, script):
        process = subprocess.Popen(self.shell, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        process.stdin.write(script)
        process.stdin.close()
        return process

    def install(self, *task_steps, code=0, **options):
        done = self.sh(self.script(*task_steps, **options))
        assert done.returncode == code, done.stderr
        return done.stderr

    def uninstall(self, record="claim", code=0):
        done = self.sh(standalone.uninstall_script(record, str(self.home)))
        assert done.returncode == code, done.stderr
        return done.stderr

    def confirmed(self, record="claim"):
        return self.sh(standalone.confirm_script(record, str(self.home))).returncode == 0

    def write(self, name, content, mode=0o644, *, append=False):
        step = steps.write(f"{self.root}/{name}", content, mode)
        step.write_file.append = append
        return step

    def run(self, script, *undo, timeout=30):
        return steps.run("the script", f"cd {self.root}\n{script}", timeout=timeout, repeatable=False, undo=undo)

    def watch(self, name, **options):
        return pb.Undo(directory=pb.Directory(path=f"{self.root}/{name}", **options))

    def mark(self, word):
        return f"echo {word} >>{self.marks}\n"

    def marked(self):
        return self.marks.read_text().split() if self.marks.exists() else []

    def listing(self):
        return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in self.root.rglob("*")}


@pytest.fixture
def sandbox(tmp_path):
    return Box(tmp_path, ["sh"])


def wait_for(check):
    asyncio.run(eventually(check, 30))


@pytest.mark.parametrize("shell", SHELLS, ids=lambda shell: shell[0])
def test_an_install_is_done_once_and_undone_whole(tmp_path, shell):
    sandbox = Box(tmp_path, shell)
    for name in ("old", "motd", "data/theirs", "data/deep/.it's [a]\nname"):
        (sandbox.root / name).parent.mkdir(parents=True, exist_ok=True)
        (sandbox.root / name).write_text("before\n")
    (sandbox.root / "old").chmod(0o4711)
    (sandbox.root / "link").symlink_to("old")
    before = sandbox.listing()
    task = [
        sandbox.write("a b/$(c)/new", "it's\0new", 0o640),
        sandbox.write("link", "after"),
        sandbox.write("motd", "more\n", 0o600, append=True),
        sandbox.write("log", "first\n", append=True),
        sandbox.run(
            sandbox.mark("ran") + "mkdir -p data/x/y fresh/z; touch data/deep/..new; ln -s .. data/up",
            *(sandbox.watch("data"), sandbox.watch("fresh")),
            pb.Undo(script=pb.UndoScript(name="it", run=sandbox.mark("undone"), check=sandbox.mark("checked"))),
        ),
    ]
    assert not sandbox.confirmed()

    sandbox.install(*task)
    installed = sandbox.listing()
    assert installed[sandbox.root / "a b/$(c)/new"] == (stat.S_IFREG | 0o640, b"it's\0new")
    assert installed[sandbox.root / "a b"][0] == stat.S_IFDIR | 0o755
    assert installed[sandbox.root / "old"] == (stat.S_IFREG | 0o644, b"after")
    assert (sandbox.root / "motd").read_text() == "before\nmore\n"
    assert (sandbox.confirmed(), sandbox.confirmed("another")) == (True, False)
    assert "installed already" in sandbox.install(*task)
    assert sandbox.listing() == installed

    sandbox.uninstall()
    assert sandbox.listing() == before
    assert "nothing to undo" in sandbox.uninstall()
    assert sandbox.marked() == ["ran", "undone", "checked"]
    assert not sandbox.home.exists()


def test_a_failed_step_is_named_and_the_next_attempt_starts_clean(sandbox):
    task = [
        sandbox.write("log", "line\n", append=True),
        sandbox.run(f"[ -e {sandbox.marks} ] || exit 7"),
        sandbox.write("last", ""),
    ]
    assert "step 2 of 3 (the script) failed: exit code 7." in sandbox.install(*task, code=1)
    assert not sandbox.confirmed()
    assert not (sandbox.root / "last").exists()
    sandbox.marks.touch()
    sandbox.install(*task)
    assert (sandbox.root / "log").read_text() == "line\n"


def test_an_install_is_not_done_again_when_nobody_reads_the_output(sandbox):
    script = sandbox.script(sandbox.run(sandbox.mark("ran") + "echo said"))
    for _ in range(2):
        reader, writer = os.pipe()
        os.close(reader)
        assert subprocess.run(sandbox.shell, input=script.encode(), stderr=writer).returncode == 0
        os.close(writer)
    assert sandbox.marked() == ["ran"]


def test_a_retry_undoes_a_success_and_then_runs_once(sandbox):
    step = sandbox.run(sandbox.mark("ran"), pb.Undo(script=pb.UndoScript(name="it", run=sandbox.mark("undone"))))
    sandbox.install(step, id="first")
    for _ in range(2):
        sandbox.install(pb.Step(name="undo", revert=pb.Revert()), step, id="second", preempts=True)
    sandbox.install(step, id="first")
    assert sandbox.marked() == ["ran", "undone", "ran"]


@pytest.mark.skipif(
    subprocess.run(["sh", "-c", steps.script() + "port_in_use 10250"]).returncode == 0, reason="a kubelet runs here"
)
def test_an_install_with_a_failed_command_and_no_kubelet_has_failed(sandbox):
    data = f"#cloud-config\nruncmd: [ls {sandbox.root}/missing, echo success]".encode()
    (runcmd,) = compile_cloud_config(data, ANY_HOST).steps
    runcmd.run.script = f"TMPDIR={sandbox.root}\n{runcmd.run.script}"
    said = sandbox.install(runcmd, sandbox.run("true", timeout=1), code=1)
    assert "the install failed: no kubelet runs. Failed on the way: runcmd entry 1 (ls)" in said
    assert not sandbox.confirmed()


def test_two_copies_at_once_install_once(sandbox):
    script = sandbox.script(sandbox.run(sandbox.mark("ran") + "until [ -e open ]; do sleep 0.05; done"))
    copies = [sandbox.start(script) for _ in range(3)]
    wait_for(sandbox.marked)
    (sandbox.root / "open").touch()
    assert [copy.wait(30) for copy in copies] == [0, 0, 0]
    assert sandbox.marked() == ["ran"]


def test_a_step_that_outlives_a_killed_script_is_waited_for_and_then_undone(sandbox):
    undo = pb.Undo(script=pb.UndoScript(name="it", run=sandbox.mark("undone")))
    gate = "until [ -e open ]; do sleep 0.05; done\n"
    script = sandbox.script(sandbox.run(sandbox.mark("began") + gate + sandbox.mark("ended"), undo))
    first = sandbox.start(script)
    wait_for(sandbox.marked)
    first.kill()
    first.wait()
    assert subprocess.run(["flock", "--nonblock", sandbox.home / "lock", "true"]).returncode == 1
    second = sandbox.start(script)
    (sandbox.root / "open").touch()
    assert second.wait(30) == 0
    assert sandbox.marked() == ["began", "ended", "undone", "began", "ended"]


STUBBORN = "(trap '' TERM; exec sleep 300) &\necho $! >pid.new; mv pid.new pid; wait\n"


def test_a_step_past_its_limit_is_ended_with_all_that_it_started(sandbox):
    assert "(the script) failed: stopped after 1 seconds" in sandbox.install(sandbox.run(STUBBORN, timeout=1), code=1)
    wait_for(lambda: not is_running(int((sandbox.root / "pid").read_text())))


def test_stopping_the_script_ends_its_step(sandbox):
    process = sandbox.start(sandbox.script(sandbox.run(STUBBORN)))
    wait_for((sandbox.root / "pid").exists)
    process.terminate()
    assert process.wait(30) == 1
    wait_for(lambda: not is_running(int((sandbox.root / "pid").read_text())))


def test_a_daemon_that_a_step_leaves_holds_up_nothing(sandbox):
    sandbox.install(sandbox.run("sleep 300 & echo $! >pid"))
    pid = int((sandbox.root / "pid").read_text())
    try:
        sandbox.uninstall()
        assert is_running(pid)
    finally:
        os.kill(pid, signal.SIGKILL)


def test_secrets_are_in_no_output_no_command_line_and_no_open_file(sandbox):
    secret = r"s3cr.t\n*'&"
    spy = "cat key; echo; for pid in $$ $PPID $(cut -d' ' -f4 /proc/$PPID/stat); do cat /proc/$pid/cmdline; done >seen"
    said = sandbox.install(
        sandbox.write("key", f"a {secret}{secret} z", 0o600), sandbox.run(spy), secrets=[secret, "s3cr"]
    )
    assert "a [redacted][redacted] z" in said
    assert b"timeout" in (sandbox.root / "seen").read_bytes()
    assert b"s3cr" not in (sandbox.root / "seen").read_bytes()
    assert not [path for path in (sandbox.home, *sandbox.home.rglob("*")) if path.stat().st_mode & 0o077]
    assert not [path for path in sandbox.home.rglob("*") if path.is_file() and b"s3cr" in path.read_bytes()]


def test_a_failed_check_stops_the_uninstall_and_keeps_the_record(sandbox):
    check = pb.UndoScript(name="the node", check=f"[ -e {sandbox.marks} ] || ! echo still here")
    sandbox.install(sandbox.write("tool", ""), sandbox.run(":", pb.Undo(script=check)))
    said = sandbox.uninstall(code=1)
    assert "still here" in said
    assert "the node" in said
    assert (sandbox.root / "tool").exists()
    assert not sandbox.confirmed()
    sandbox.marks.touch()
    assert subprocess.run(["sh", sandbox.home / "uninstall.sh"], capture_output=True).returncode == 0
    assert sandbox.listing() == {}


def test_a_file_that_an_undo_script_took_away_does_not_come_back_at_the_second_try(sandbox):
    stubborn = pb.Undo(script=pb.UndoScript(check=f"[ -e {sandbox.marks} ]"))
    once = pb.Undo(script=pb.UndoScript(name="the home", run=f"[ -e {sandbox.marks} ] || rm -r {sandbox.root}/home"))
    sandbox.install(
        sandbox.run("mkdir home; echo skeleton >home/profile", stubborn, once), sandbox.write("home/profile", "ours")
    )
    sandbox.uninstall(code=1)
    sandbox.marks.touch()
    sandbox.uninstall()
    assert sandbox.listing() == {}


def test_another_claims_install_is_left_alone_until_a_new_one_changes_something(sandbox):
    sandbox.install(sandbox.write("first", ""))
    assert "from another install" in sandbox.uninstall("another")
    sandbox.install(sandbox.run("false"), record="another", code=1)
    assert sandbox.confirmed()
    sandbox.install(sandbox.write("second", ""), record="another")
    sandbox.uninstall("another")
    assert list(sandbox.listing()) == [sandbox.root / "first"]


@pytest.mark.parametrize(
    ("edited", "left"),
    [("a\nb\na\nlater\n", "a\nb\nlater\n"), ("top\na\nb\na\nend\n", "top\na\nb\nend\n"), ("a\n", "a\n")],
)
def test_edits_by_others_survive_the_undoing_of_an_append(sandbox, edited, left):
    (sandbox.root / "file").write_text("a\nb\n")
    sandbox.install(sandbox.write("file", "a\n", append=True))
    (sandbox.root / "file").write_text(edited)
    sandbox.uninstall()
    assert (sandbox.root / "file").read_text() == left


def test_a_folder_that_another_program_uses_is_not_watched(sandbox):
    (sandbox.root / "etcd/member").mkdir(parents=True)
    (sandbox.root / "empty/lost+found").mkdir(parents=True)
    watches = (sandbox.watch(name, only_if_empty=True) for name in ("etcd", "empty"))
    sandbox.install(sandbox.run("touch etcd/new empty/new", *watches))
    sandbox.uninstall()
    assert ((sandbox.root / "etcd/new").exists(), (sandbox.root / "empty/new").exists()) == (True, False)


def test_a_step_is_left_out_if_its_condition_holds(sandbox):
    task = [sandbox.write("skipped", ""), sandbox.write("written", "it")]
    task[0].unless, task[1].unless = "true", "false"
    sandbox.install(*task)
    assert {path.name: content for path, (_, content) in sandbox.listing().items()} == {"written": b"it"}


def test_a_record_in_a_later_format_is_refused(sandbox):
    sandbox.install(sandbox.write("file", ""))
    (sandbox.home / "record/format").write_text("2\n")
    assert "format" in sandbox.uninstall(code=1)
    assert (sandbox.root / "file").exists()


def test_a_script_that_is_cut_short_does_nothing(sandbox):
    script = sandbox.script(sandbox.write("first", ""), sandbox.write("second", ""))
    assert sandbox.sh(script[: script.index("step 2")]).returncode != 0
    assert sandbox.listing() == {}


def test_a_reboot_cannot_be_part_of_a_script(sandbox):
    with pytest.raises(HostwardError, match="needs Hostward's agent"):
        sandbox.script(pb.Step(name="reboot", reboot=pb.Reboot()))


@pytest.mark.skipif(not (shutil.which("curl") or shutil.which("wget")), reason="needs curl or wget")
def test_a_download_takes_its_place_only_with_the_right_checksum(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "program").write_bytes(b"\x7fELF")
    server = http.server.HTTPServer(("127.0.0.1", 0), partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()

    def download(name, content):
        url, checksum = f"http://127.0.0.1:{server.server_port}/{name}?sig=hush", hashlib.sha256(content).hexdigest()
        action = pb.Download(path=f"{sandbox.root}/bin/program", url=url, sha256=checksum, mode=0o755)
        return pb.Step(name="download", download=action)

    try:
        failures = sandbox.install(download("program", b"other"), code=1) + sandbox.install(
            download("missing", b""), code=1
        )
        assert not (sandbox.root / "bin/program").exists()
        sandbox.install(download("program", b"\x7fELF"))
    finally:
        server.shutdown()
        server.server_close()
    assert "does not have the sha256" in failures
    assert "could not download" in failures
    assert "hush" not in failures
    assert sandbox.listing()[sandbox.root / "bin/program"] == (stat.S_IFREG | 0o755, b"\x7fELF")
    sandbox.uninstall()
    assert sandbox.listing() == {}


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize("resumes", [True, False])
def test_a_download_that_breaks_off_goes_on(sandbox, monkeypatch, resumes):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    body = b"program" * 1000
    with flaky_mirror(body, [1000], resumes=resumes) as (url, starts):
        action = pb.Download(
            path=f"{sandbox.root}/program", url=url, sha256=hashlib.sha256(body).hexdigest(), mode=0o755
        )
        sandbox.install(pb.Step(name="download", download=action))
    assert ((sandbox.root / "program").read_bytes(), starts[-1]) == (body, 1000 if resumes else 0)
