"""Lets a chapter of the demo explain a step, show its command, and run it."""

import contextlib
import shlex
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Console

from hostward.base.errors import HostwardError
from hostward.base.files import write_atomic
from hostward.base.terminal import unescaped
from hostward.lab import cluster, images
from hostward.lab.binaries import RELEASES
from hostward.lab.hub import Hub
from hostward.lab.processes import run
from hostward.lab.service import no_proxy_prefix, tools_cgroup

JOIN = ("--cluster", cluster.NAME, "--version", RELEASES[0])
"""The flags of a machine in the lab's cluster."""
_STEP_SECONDS = 600


class Narrator:
    """Prints the demo's headings, explanations and commands."""

    def __init__(self) -> None:
        self._console = Console(file=unescaped(sys.stdout), markup=False, highlight=False, emoji=False, soft_wrap=True)

    def heading(self, text: str) -> None:
        self._console.print(f"\n== {text} ==", style="bold")

    def say(self, text: str) -> None:
        self._console.print("\n" + textwrap.fill(text, min(self._console.width, 100), break_on_hyphens=False))

    def command(self, line: str) -> None:
        self._console.print(f"$ {line}", style="cyan")


class DemoSession(Narrator):
    """Shows commands and runs them against a lab.

    Commands are shown as a user would type them in the lab's folder, with its `bin` on PATH and its hub as KUBECONFIG.
    """

    def __init__(self, hub: Hub) -> None:
        super().__init__()
        self.hub = hub
        self.folder = hub.folder
        self.hosts = list(hub.folder.load().hosts)

    def hostward(self, *words: str, exits: int = 0) -> None:
        """Show and run a `hostward` command against the lab's hub. It must end with the exit code `exits`."""
        self.command(shlex.join(["hostward", *words]))
        # With the variable set, the commands that it suggests are shown without the lab's --kubeconfig.
        self._run(["env", f"KUBECONFIG={self.folder.kubeconfig}", *self.hub.command(*words)], exits=exits)

    def hostward_json(self, *words: str) -> Any:
        """Show and run a `hostward` command, and return its JSON output in place of printing it."""
        self.command(shlex.join(["hostward", *words, "-o", "json"]))
        return self.hub.read(*words)

    def hostward_into(self, file: str, *words: str) -> None:
        """Show and run a `hostward` command, and save its output in a file."""
        self.command(f"{shlex.join(['hostward', *words])} > manifests/{file}")
        self.save(file, self.hub.run(*words), 0o644)

    def save(self, file: str, text: str, mode: int = 0o600) -> str:
        """Write a file where `lab down` will remove it, and return its path relative to the lab's folder."""
        path = self.folder.path / "manifests" / file
        path.parent.mkdir(exist_ok=True)
        write_atomic(path, text, mode, self.folder.load().owner)
        return f"manifests/{file}"

    def read(self, *words: str) -> Any:
        """Run a `hostward` command without showing it, and return its JSON output."""
        return self.hub.read(*words)

    def read_store(self, *words: str) -> str:
        """Run kubectl against the hub's store without showing it, and return its output."""
        return self.read_cluster(self.folder.kubeconfig.name, *words)

    def read_cluster(self, kubeconfig: str, *words: str) -> str:
        """Run kubectl with a kubeconfig of the lab's folder without showing it, and return its output."""
        line = [*self._kubectl(self.folder.path / kubeconfig), *words]
        return run(line, inside=tools_cgroup(self.folder.load()), what=shlex.join(["kubectl", *words[:2]]))

    def kubectl(self, *words: str, kubeconfig: str = "") -> None:
        """Run kubectl against the cluster `lab`, or with another kubeconfig of the lab's folder."""
        kubeconfig = kubeconfig or self.folder.cluster_kubeconfig.name
        self.command(shlex.join(["kubectl", "--kubeconfig", kubeconfig, *words]))
        self._run([*self._kubectl(self.folder.path / kubeconfig), *words])

    @contextlib.contextmanager
    def watching(self, resource: str, path: str) -> Iterator[list[str]]:
        """Watch a JSONPath in the workload cluster. After the block, the list holds every value that it had."""
        values: list[str] = []
        words = ["get", resource, "--watch", "-o", f'jsonpath={path}{{"\\n"}}']
        line = tools_cgroup(self.folder.load()).wrap([*self._kubectl(self.folder.cluster_kubeconfig), *words])
        with subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as watch:
            try:
                yield values
            finally:
                watch.terminate()
            values += watch.communicate()[0].splitlines()

    def apply(self, file: str, manifest: str) -> None:
        """Save a manifest in the lab's folder, and apply it to the workload cluster."""
        self.kubectl("apply", "-f", self.save(file, manifest))

    def run_hello_pod(self, pod: str, node: str) -> None:
        """Run a pod on the node, and show its log."""
        placed, script = f'--overrides={{"spec":{{"nodeName":"{node}"}}}}', "echo Hello from pod $HOSTNAME; exec /pause"
        self.kubectl("run", pod, f"--image={images.BUSYBOX}", placed, "--", "sh", "-c", script)
        self.kubectl("wait", "--for=condition=Ready", f"pod/{pod}", "--timeout=3m")
        self.kubectl("get", "pod", pod, "-o", "wide")
        self.kubectl("logs", pod)

    def hub_kubectl(self, *words: str, exits: int = 0) -> None:
        """Run kubectl against the hub's store."""
        self.command(shlex.join(["kubectl", *words]))
        self._run([*self._kubectl(self.folder.kubeconfig), *words], exits=exits)

    def save_secret(self, name: str, file: str) -> None:
        """Put the `value` of a Secret in the hub's store into a file, which only the lab's owner can read."""
        words = ["get", "secret", name, "-o", "go-template={{.data.value | base64decode}}"]
        self.command(f"{shlex.join(['kubectl', *words])} > {file}")
        write_atomic(self.folder.path / file, self.read_store(*words), owner=self.folder.load().owner)

    def on_host(self, host: str, *command: str, stdin: str = "", stdin_shown: str = "", exits: int = 0) -> None:
        """Run a command on a lab host. `stdin_shown` is the command that is shown as the source of `stdin`."""
        self.without_hub(
            "lab", "exec", "--dir", ".", host, "--", *command, stdin=stdin, stdin_shown=stdin_shown, exits=exits
        )

    def without_hub(self, *words: str, stdin: str = "", stdin_shown: str = "", exits: int = 0) -> None:
        """Run a `hostward` command that takes no kubeconfig."""
        self.command((f"{stdin_shown} | " if stdin_shown else "") + shlex.join(["hostward", *words]))
        self._run([sys.executable, "-m", "hostward", *words], stdin, exits)

    def _kubectl(self, kubeconfig: Path) -> list[str]:
        return [*no_proxy_prefix(self.folder.load()), *cluster.kubectl(self.folder, kubeconfig)]

    def _run(self, command: list[str], stdin: str = "", exits: int = 0) -> None:
        line = tools_cgroup(self.folder.load()).wrap(command)
        try:
            code = subprocess.run(line, input=stdin, text=True, cwd=self.folder.path, timeout=_STEP_SECONDS).returncode
        except subprocess.TimeoutExpired:
            raise HostwardError(f"The demo's last command did not end within {_STEP_SECONDS} s.") from None
        if code != exits:
            raise HostwardError(f"The demo's last command ended with exit code {code}. Its output is above.")
