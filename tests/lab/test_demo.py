"""Runs `hostward demo`, with and without a lab."""

import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hostward.lab.demo.chapters import CHAPTERS
from hostward.lab.record import Folder
from tests.support.lab import HOSTWARD, leftovers, run
from tests.support.waiting import eventually


def folder_in(output):
    return Path(re.search(r"/[^ ]*hostward-demo-\w+", output)[0])


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_the_demo_plays_every_chapter_and_takes_its_lab_down(can_run_hosts):
    done = run([*HOSTWARD, "demo", "--once"], timeout=1480)
    shown = done.stdout
    titles = [f"== {number}. {chapter.title} ==" for number, chapter in enumerate(CHAPTERS, 1)]
    assert [line for line in shown.splitlines() if line in titles] == titles
    assert re.search(r"^192\.0\.2\.100 +\S+ +host-1 +hub-\w+\.blue\.db +bound$", shown, re.MULTILINE)
    assert "lease of 192.0.2.100 obtained from 192.0.2.1" in done.stderr
    assert shown.count("node host-1 is Ready") == 3
    assert {"Hello from pod hello", "Hello from pod hello-again"} <= set(shown.splitlines())
    assert shown.splitlines().count("/usr/local/bin/kubelet") == 1  # found before the clean-up, and not after
    assert re.search(r"^host-2\nuid=\d+\(dana\).*\nroot$", shown, re.MULTILINE)
    assert re.search(r"STILL ACCEPT.*\n  host-3 ", shown)
    assert len(re.findall(r"^\d+ sleep 3600$", shown, re.MULTILINE)) == 1  # before the revocation, and not after
    assert re.search(r"^42 orders\n(.*\n)+host-1 +Quarantined(.*\n)+host-1 +Available", shown, re.MULTILINE)
    assert "/srv/orders/today" not in shown.splitlines()
    outcomes = re.findall(r"^\w+: (?:allowed|blocked)$", shown, re.MULTILINE)
    assert outcomes == ["other: allowed", "frontend: allowed", "other: blocked"]
    killed = re.search(r"The install is at step \d+ of (\d+)\..*Each of the \1 steps ran once", shown, re.DOTALL)
    assert re.findall(r", step (\d+) of", killed[0]) == [str(number + 1) for number in range(int(killed[1]))]
    assert re.findall(r"^hub-leader +([a-z]+)-", shown, re.MULTILINE) == ["embedded", "second", "embedded"]
    assert re.search(r"^3 hosts: 3 healthy$", shown.partition("kill $SECOND_HUB")[2], re.MULTILINE)
    assert "never saw fewer than 2 ready" in shown
    for part in shown.split("$ hostward restore "):  # after the upgrade, and after the restore
        assert len(re.findall(r"^host-\d +Ready .* v1\.34\.3$", part, re.MULTILINE)) == 3
    assert re.search(r"^  halted +1 +upgrade patch: .*\s+hostward why upgrade/patch$", shown, re.MULTILINE)
    assert re.search(r"^upgrade patch: halted\n.*task.*\n.*failed.*\n +Cannot reach the package", shown, re.MULTILINE)
    assert re.search(r"^https://\S+/ui/enter#\S+$", shown, re.MULTILINE)
    assert re.search(r"^host-2 .*Behind(.*\n)+.* is on 3 of 3 hosts", shown, re.MULTILINE)
    assert re.search(r"^3 hosts: 3 healthy$", shown.partition("hostward restore")[2], re.MULTILINE)
    assert re.search(r'"state": ?"shutting-down".*"New kernel"', shown)
    assert re.search(r"^Notice from hostward: New kernel\n(.*\n)*Saved \d+$", shown, re.MULTILINE)
    assert re.search(r"^  unreachable +Service shop/db +loses its last endpoint$", shown, re.MULTILINE)
    assert "Canceled: 1 of 3 steps done." in shown
    assert "Cluster corner is up" in shown
    assert "it is protected; set spec.protected" in done.stderr
    assert "a stand-in plays them" in " ".join(shown.split())
    assert len(re.findall(r"^shop-\S+ +host-[12] +hostward://\S+ +Running$", shown, re.MULTILINE)) == 2
    assert "/run/kubeadm/kubeadm-join-config.yaml" in shown.partition(titles[-1])[2]
    assert not folder_in(shown).exists()


@pytest.mark.extended
async def test_in_a_terminal_the_demo_stays_up_until_enter(can_run_hosts, tmp_path):
    terminal, inner = pty.openpty()
    os.set_blocking(terminal, False)
    screen = bytearray()

    def shows(text):
        try:
            screen.extend(os.read(terminal, 1 << 16))
        except BlockingIOError:
            assert demo.poll() is None, screen.decode()
        return text in screen

    shortened = f"from {CHAPTERS[0].__module__} import CHAPTERS; CHAPTERS.clear(); import hostward.__main__"
    with subprocess.Popen([sys.executable, "-c", shortened, "demo"], stdin=inner, stdout=inner, stderr=inner) as demo:
        try:
            await eventually(lambda: shows(b"Press Enter") or demo.poll() is not None, timeout=240)
            assert demo.poll() is None, screen.decode()
            path = folder_in(screen.decode())
            record = Folder(path).load()
            hints = [line for line in screen.decode().splitlines() if line.startswith(("  export ", "  kubectl "))]
            assert f"--kubeconfig {Folder(path).cluster_kubeconfig} get nodes" in hints[-1]
            assert "No resources found" in run(["sh", "-ec", "\n".join(hints)], env={"HOME": str(tmp_path)}).stderr
            os.write(terminal, b"\n")
            assert demo.wait(60) == 0
        finally:
            demo.terminate()
    os.close(terminal)
    os.close(inner)
    assert leftovers(record, path) == []


@pytest.mark.extended
def test_a_demo_that_is_interrupted_takes_its_lab_down(can_run_hosts):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([*HOSTWARD, "demo"], **options) as demo:
        try:
            path = folder_in(next(line for line in demo.stdout if "lab up" in line))
            next(line for line in demo.stdout if "lab exec" in line)
            record = Folder(path).load()
        finally:
            os.killpg(demo.pid, signal.SIGINT)  # as Ctrl-C does
            demo.communicate(timeout=120)
    assert demo.returncode == 130
    assert leftovers(record, path) == []
    assert not path.exists()


@pytest.mark.parametrize(
    ("wrapper", "reason"),
    [
        # The same user and files, under another id and with no capabilities.
        (["unshare", "--user", "--map-user=12345", "--map-group=12345"], "need root"),
        (["setpriv", "--bounding-set=-sys_admin"], "allows no new namespaces"),
    ],
    ids=["no root", "no namespaces"],
)
@pytest.mark.extended
def test_where_no_lab_can_run_the_demo_says_so_and_runs_the_hub_alone(can_run_hosts, wrapper, reason):
    shown = run([*wrapper, *HOSTWARD, "demo"]).stdout
    assert re.search(f"No node can be shown here: [^.]*{reason}", " ".join(shown.split()))
    assert re.search(r"^echo hw1\..*https://127\.0\.0\.1:.*curl", shown, re.MULTILINE)
    assert not folder_in(shown).exists()
