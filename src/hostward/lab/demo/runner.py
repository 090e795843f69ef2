"""Runs the demo, with a lab or with only a hub, and afterwards removes everything that it made."""

import contextlib
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from hostward.base.errors import HostwardError
from hostward.lab import lifecycle, network
from hostward.lab.demo.chapters import CHAPTERS, HOSTS
from hostward.lab.demo.session import DemoSession, Narrator
from hostward.lab.hub import Hub
from hostward.lab.processes import last_lines, run, wait_for
from hostward.lab.record import Folder
from hostward.lab.service import is_http_ok

LOOPBACK = "127.0.0.1"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_with_lab(cache: Path, owner: tuple[int, int], explore: Callable[[Folder], str] | None) -> None:
    """Run every chapter. This needs root.

    With `explore`, which returns example commands, the lab stays up afterwards until the user presses Enter.
    """
    narrator = Narrator()
    with _stoppable() as ignore_stop_signals:
        folder = Folder(Path(tempfile.mkdtemp(prefix="hostward-demo-", dir="/var/tmp")).resolve())
        try:
            folder.path.chmod(0o755)
            narrator.heading("Start a lab")
            narrator.say("A hub, a Kubernetes control plane and three empty Linux hosts, all on this machine.")
            narrator.command(f"hostward lab up --dir {folder.path} --hosts {HOSTS} --no-enrol --bare")
            lifecycle.up(
                folder, cache, HOSTS, owner, lambda text: print(f"{text}...", flush=True), enrol=False, bare=True
            )
            narrator.command(f"cd {folder.path} && export KUBECONFIG=$PWD/kubeconfig PATH=$PWD/bin:$PATH")
            demo = DemoSession(Hub(folder, cache))
            for number, chapter in enumerate(CHAPTERS, 1):
                demo.heading(f"{number}. {chapter.title}")
                chapter.run(demo)
            if explore:
                narrator.heading("Look around")
                print(f"\nThe lab is still up. In another terminal:\n\n{explore(folder)}")
                _wait_for_enter("take the lab down")
        finally:
            ignore_stop_signals()
            lifecycle.down(folder)
            with contextlib.suppress(OSError):
                folder.path.rmdir()
    narrator.say("The lab is gone.")


def run_hub_only(reason: str, address: str, *, stay: bool) -> None:
    """Run a hub as this user, and print the line that enrols a real host."""
    narrator = Narrator()
    narrator.heading("The hub alone")
    narrator.say(f"No node can be shown here: {reason}. The hub needs no root, so it runs by itself.")
    with _stoppable() as ignore_stop_signals, tempfile.TemporaryDirectory(prefix="hostward-demo-") as scratch:
        data, log = Path(scratch, "hub"), Path(scratch, "hub.log")
        ports = network.free_ports(LOOPBACK)
        start = ["hub", "--data-dir", str(data), "--advertise", address]
        start += ["--link-port", str(ports.link), "--web-port", str(ports.web), "--health-port", str(ports.health)]
        hostward = ["env", f"XDG_STATE_HOME={scratch}", sys.executable, "-m", "hostward"]
        kubeconfig = ["--kubeconfig", str(data / "kubeconfig")]
        narrator.command(shlex.join(["hostward", *start]))
        with log.open("wb") as output:
            hub = subprocess.Popen([*hostward, *start], stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:

            def ready() -> bool:
                if hub.poll() is not None:
                    raise HostwardError(f"The hub did not start: {last_lines(log.read_text(errors='replace'))}")
                return is_http_ok(LOOPBACK, ports.health, "/readyz")

            wait_for(ready, "the hub is not ready. Run the command above to see why.", timeout=600)
            narrator.say("Paste this line on a Linux host that has systemd and curl, and can reach that address.")
            narrator.command(shlex.join(["hostward", "token", "create", *kubeconfig]))
            print(run([*hostward, "token", "create", *kubeconfig], what="hostward token create").strip(), flush=True)
            if address == LOOPBACK:
                narrator.say("No other host can reach 127.0.0.1. For one that can: hostward demo --advertise ADDRESS")
            if stay:
                print(f"\nThen, in another terminal:\n\n  {shlex.join([*hostward[2:], 'host', 'list', *kubeconfig])}")
                _wait_for_enter("stop the hub")
        finally:
            ignore_stop_signals()
            hub.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                hub.wait(60)
            hub.kill()
            hub.wait()
    narrator.say("The hub is gone, and its line no longer works. For a hub that keeps its data, run: hostward hub")


def _wait_for_enter(action: str) -> None:
    with contextlib.suppress(KeyboardInterrupt, EOFError):
        input(f"\nPress Enter or Ctrl-C to {action}. ")


@contextlib.contextmanager
def _stoppable() -> Iterator[Callable[[], None]]:
    """Turn the first stop signal into KeyboardInterrupt, and ignore later ones so that the clean-up can finish.

    The block gets a function that starts ignoring the signals at once.
    """

    def handle(action: Callable[[int, object], None] | signal.Handlers) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, action)

    def interrupt(number: int, frame: object) -> None:
        handle(lambda number, frame: None)  # not SIG_IGN yet, which programs still being started would inherit
        raise KeyboardInterrupt

    before = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
    handle(interrupt)
    try:
        yield lambda: handle(signal.SIG_IGN)
    finally:
        for number, action in before.items():
            signal.signal(number, action)
